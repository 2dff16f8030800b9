import pickle
import subprocess
import sys
from fractions import Fraction

import pytest
from parse.agreement import evaluate

import symloss
from symloss import LossError, catalog
from symloss.catalog import Collection

ENTRIES = catalog.builtin().entries


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_every_entry_is_complete(entry):
    loss = symloss.loss(entry.name)
    assert (loss.name, loss.values) == (entry.name, {})
    assert loss.family and loss.citation
    assert not any(parameter.presumed_positive for parameter in loss.parameters)
    assert pickle.loads(pickle.dumps(loss)) == loss
    assert all(symloss.loss(alias) == loss for alias in entry.aliases)


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_a_label_reads_back_as_its_loss(entry):
    loss = catalog.builtin()[entry.name].at_defaults()
    assert symloss.loss(loss.label).values == loss.values


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Huber", "huber"),
        (" huber loss\n", "huber"),
        ("Log-Cosh", "log_cosh"),
        ("logcosh", "log_cosh"),
        ("Tukey's biweight", "tukey_biweight"),
        ("Geman–McClure", "geman_mcclure"),
        ("ε-insensitive", "epsilon_insensitive"),
        ("SmoothL1Loss", "smooth_l1"),
        ("sigmoid loss", "sigmoid_loss"),
        ("0-1", "zero_one"),
        ("1-z", None),
        ("y_true-y_pred", None),
        ("r", None),
        ("δr²", None),
        ("huber(r)", None),
    ],
)
def test_names_as_people_write_them(text, name):
    assert symloss.loss(text).name == name


def test_parameters_are_free_until_given_or_defaulted():
    free = symloss.loss("huber")
    assert free.free_parameters == ("delta",)
    assert free.at_defaults() == symloss.loss("huber", delta=1)
    assert symloss.loss("huber(δ=1.5)").at_defaults().values["delta"].value == Fraction(3, 2)


def test_a_default_that_other_values_rule_out_is_refused():
    with pytest.raises(LossError, match="default b = 4 breaks b >= a"):
        symloss.loss("hampel", a=5).at_defaults()


def test_a_called_loss_brings_its_ranges_and_notes_its_defaults():
    loss = symloss.loss("quantile(r, gamma=g) + huber(2*r)")
    assert str(loss).endswith("for 0 < g, g < 1")
    assert loss.notes == ("huber is called with its default delta = 1.",)
    assert evaluate(loss.formula, {"r": 2, "g": 0.25}) == 1.5 + 3.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hubr", "Did you mean huber"),
        ("pseudo hubr", "Did you mean pseudo_huber"),
        ("qwerty", "symloss list"),
        ("huber(2)", r"huber\(delta=2\)"),
        ("huber(delt=2)", "Did you mean delta"),
        ("hubr(delta=2)", "Did you mean huber"),
        ("huber(delta=-1)", "delta"),
    ],
)
def test_mistakes_get_a_suggestion(text, cause):
    with pytest.raises(LossError, match=cause):
        symloss.loss(text)


def test_one_entry_loads_without_reading_the_others():
    broken = catalog.Entry("broken", "losses.toml", "r +")
    assert Collection([broken, *ENTRIES])["huber"].name == "huber"


def test_listing_imports_nothing_heavy():
    script = (
        "import sys; from symloss import catalog; catalog.builtin().entries;"
        "print(*{'sympy', 'numpy', 'lark'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
