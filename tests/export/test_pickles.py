"""Generated functions pickle as plain, versioned state, and those of the first release open."""

import pickle
import pickletools
from pathlib import Path

import pytest
from export.reference import BACKENDS, library

import symloss

STORED = Path(__file__).parent / "stored" / "functions_version_1.pickle"


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_function_survives_pickling(backend):
    library(backend)
    f = symloss.lambdify("huber(delta=2)", backend)
    copy = pickle.loads(pickle.dumps(f))
    assert (copy.source, copy.accuracy, float(copy(3.0))) == (f.source, f.accuracy, 4)


def test_the_first_version_opens_and_is_saved_as_plain_state():
    functions = pickle.loads(STORED.read_bytes())
    saved = pickle.dumps(functions, protocol=2)
    classes = {name for op, name, _ in pickletools.genops(saved) if op.name == "GLOBAL"}
    assert classes == {"symloss.export.function LossFunction"}
    for huber, chirp in (functions, pickle.loads(saved)):
        assert huber.evaluate(1.0, 4.0) == (4, 2, 0) and huber.accuracy.points
        assert "is off" in str(chirp.accuracy.shortfalls[0])


def test_a_later_version_is_refused():
    f = symloss.lambdify("huber")
    with pytest.raises(symloss.LossError, match="later symloss"):
        f.__setstate__(f.__getstate__() | {"version": 99})
