import pytest

import symloss
from symloss import LossError

FILE = r"""version = 1

[tilted]
formula = "huber(u, delta=c) + a*u"
variable = "u"
domain = "[-5, 5]"
assume = ["-1 < a < 1", "c > 0"]
defaults = { a = 0.1, c = "3/2" }
family = "regression"
aliases = ["leaning huber"]

[doubled]
formula = '2 \operatorname{tilted}(r, 1, 0)'
"""


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "losses.toml"
        path.write_bytes(text.encode(encoding))
        return path

    return save


def test_a_file_gives_its_losses_in_order(saved):
    losses = symloss.load_losses(saved(FILE))
    assert list(losses) == ["tilted", "doubled"]
    assert losses["tilted"].at_defaults().label == "tilted(c=1.5, a=0.1)"
    assert str(losses["tilted"].variable.domain) == "[-5, 5]"
    assert losses["doubled"].parameters == ()


def test_a_file_is_usable_wherever_a_name_is(saved):
    path = saved(FILE)
    assert symloss.loss(f"{path}:Leaning-Huber(c=2)", a=0).label == "tilted(c=2, a=0)"
    with pytest.raises(LossError, match="several losses: tilted, doubled"):
        symloss.loss(path)
    with pytest.raises(LossError, match="Did you mean tilted"):
        symloss.loss(f"{path}:tiltd")
    assert symloss.loss(saved(FILE.partition("[doubled]")[0])).name == "tilted"


@pytest.mark.parametrize(
    "text",
    ["\ufeff" + FILE, FILE.replace("\n", "\r\n"), "# Mine\n\n" + FILE.replace("\n", " \t\n  ")],
    ids=["byte-order mark", "Windows line ends", "comments and spaces"],
)
def test_files_as_people_save_them(saved, text):
    assert symloss.load_losses(saved(text)) == symloss.load_losses(saved(FILE))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "", "starts with the line: version = 1"),
        ("version = 1", "version = 2", "not of version 1"),
        ("[tilted]", "", "'formula' must come under a heading"),
        ("[tilted]", "[tilted", "not valid TOML.*line 3"),
        ("[tilted]", '["<b>"]', "A name is"),
        ("family", "familly", "entry 'tilted': There is no key 'familly'. Did you mean family"),
        ('formula = "h', 'note = "h', "entry 'tilted': The key formula is missing"),
        ("a*u", "a*", "entry 'tilted', key formula: Expected"),
        ("a*u", r"\frac{a}{2}", "key formula: A backslash"),
        ("a*u", r"\alpha", "single quotes"),
        ("a*u", "doubled(u)", "key formula: .* in a circle"),
        ('"u"', '"w"', "key variable: The variable w is not in the formula"),
        ('"[-5, 5]"', "[-5, 5]", "key domain: This must be text"),
        ('"[-5, 5]"', '"[5, -5]"', "key domain: .*empty"),
        ('"c > 0"', '"d > 0"', "key assume: .*'d', not a parameter"),
        ("a = 0.1", "a = 2", "key defaults: The default a = 2 breaks a < 1"),
        ("a = 0.1", "a = 1979-05-27", "key defaults: .*not date"),
        ("a = 0.1", "a = 1e9999", "key defaults: .*the limit"),
        ("leaning huber", "Doubled", "already a name of 'tilted'"),
        ("[doubled]", "#" * 3_000_000, "the limit"),
        ("[doubled]", "a." * 100_000 + "a = 1", "nested too deeply"),
        ("[doubled]", "a = " + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda text: text[:16],
)
def test_an_error_names_the_file_the_entry_and_the_key(saved, old, new, message):
    with pytest.raises(LossError, match=rf"losses\.toml.*{message}"):
        symloss.load_losses(saved(FILE.replace(old, new, 1)))


def test_unreadable_files(saved, tmp_path):
    with pytest.raises(LossError, match="missing.toml: The file cannot be read"):
        symloss.loss(tmp_path / "missing.toml")
    with pytest.raises(LossError, match="Save it as UTF-8"):
        symloss.loss(saved(FILE, "utf-16"))
