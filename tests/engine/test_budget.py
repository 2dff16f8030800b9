"""The work that a loss takes, and so what fits in a budget, does not depend on earlier losses."""

import pytest

import symloss
from symloss.export.stabilise import stabilise
from symloss.pieces.family import _family
from symloss.terms import budget

RELATED = ["-log(erfc(r/sqrt(2))/2)", "log(cosh(r)) + erf(r)^2", "log(1 + exp(r))*erfc(r)"]


def work(job, loss):
    _family.cache_clear()
    stabilise.cache_clear()
    with budget.allowance(10**9):
        job(loss)
        return 10**9 - budget._meter.left


@pytest.mark.slow
@pytest.mark.parametrize("job", [symloss.lambdify, lambda loss: symloss.analyze(loss).to_dict()])
def test_earlier_losses_make_no_work_free(job):
    loss = "log(cosh(r)) - log(erfc((r - 3)/sqrt(2))/2)"
    work(job, loss)  # Tables of constants are built once.
    budget.forget()
    alone = work(job, loss)
    for other in RELATED:
        job(other)
    assert work(job, loss) == alone > 1000
