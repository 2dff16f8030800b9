import numpy as np
import pytest

from symloss.tracing.guessing import described


@pytest.fixture
def same_results():
    """Check a traced loss's generated code against its original, at other lengths."""

    def check(function, loss, description, library, wrt=(0,)):
        import symloss
        from symloss.tracing.subject import Subject

        other = description.replace("N", "3").replace("H", "4").replace("W", "2")
        examples = described(other, library, "float64")
        original = Subject.of(function, examples, wrt)
        generated = Subject.of(symloss.lambdify(loss, backend=library), examples, wrt)
        want, got = original(original.examples), generated(original.examples)
        assert got.value.shape == want.value.shape
        np.testing.assert_allclose(got.value, want.value, rtol=1e-6, atol=1e-9)
        for k, slope in want.gradients.items():
            np.testing.assert_allclose(got.gradients[k], slope, rtol=1e-6, atol=1e-9)

    return check
