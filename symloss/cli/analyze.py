"""`symloss analyze`: one loss, its derivatives, and what is proved of it."""

from symloss.cli.options import Assume, Domain, OneLoss, Output, Param, Var, read_loss


def command(
    loss: OneLoss,
    param: Param = None,
    assume: Assume = None,
    var: Var = None,
    domain: Domain = None,
    output: Output = None,
) -> None:
    """Derive a loss's gradient and Hessian, and prove its properties."""
    from symloss.analysis import analyze
    from symloss.report.files import write

    write(output, f"{analyze(read_loss(loss, param, assume, var, domain))}\n")
