"""A loss with its kinks and jumps rounded off, by averaging over a window.

Averaging all of L keeps it convex and Lipschitz. But it needs antiderivatives, whose differences
are long and ill-conditioned. So the first choice is to average only the ramps that carry the jumps
of L and of its derivatives. For a loss made of parabolas that is the same, up to a constant. For
any other, the prover must confirm that nothing was lost.
"""

from __future__ import annotations

from math import factorial
from typing import Any

from flint import fmpq, fmpq_poly

from symloss import reading
from symloss.algebra.factoring import factor
from symloss.errors import LossError
from symloss.formula.tree import Node, apply
from symloss.model import Domain, Loss, Variable
from symloss.parse.functions import joined
from symloss.pieces import Curve, Joint, Piece
from symloss.pieces.cutting import cut_into_pieces
from symloss.pieces.evaluate import Evaluator
from symloss.properties.bounds import lipschitz
from symloss.properties.convexity import convex
from symloss.properties.finding import break_at
from symloss.prove.region import first_conclusive
from symloss.terms import MINUS_OO, OO, ZERO, Term, total
from symloss.terms.budget import Undecided, allowance
from symloss.transforms.assembly import (
    Construction,
    assembled,
    domain_of,
    exact_tree,
    in_pieces,
    with_size,
)
from symloss.transforms.integration import integral

_HIGHEST_ORDER = 6
_BUDGET = 500_000  # For confirming a result.
_T = fmpq_poly([0, 1])


def smooth(loss: object, /, width: object, order: int = 2, **options: Any) -> Loss:
    """The loss with `order` continuous derivatives. If it was convex or Lipschitz, it still is.

    Its Lipschitz constant does not grow. A loss that is smooth enough keeps its values.

    Args:
        loss: A loss of one variable, or whatever `symloss.loss` reads.
        width: How far the rounding reaches on each side of a kink or a jump: a positive number,
            or the name of a parameter to keep free.
        order: From 0 to 6.
        options: Those of `symloss.loss`.

    >>> print(smooth("abs(r)", 1, order=1))
    L(r) = -r if r < -1 else r^2/2 + 1/2 if r < 1 else r
    """
    if isinstance(order, bool) or order not in range(_HIGHEST_ORDER + 1):
        raise LossError(
            f"The order is a whole number from 0 to {_HIGHEST_ORDER}, unlike {order!r}."
        )
    given = reading.loss(loss, **options)
    widened, size = with_size(given, width, "width")

    def construct(curve: Curve) -> Construction:
        reach = Evaluator(curve.region).term(size)
        return Construction(_smoothed(curve, reach, int(order)), domain_of(curve))

    return assembled(widened, construct, f"{given.label} smoothed over a width of {width}")


def _smoothed(curve: Curve, width: Term, order: int) -> Node:
    if (broken := _first_broken_order(curve, order)) is None:
        return in_pieces(curve.pieces)
    kernel = _kernel(order - broken)
    is_on_line = curve.domain.lo.is_infinite and curve.domain.hi.is_infinite
    if is_on_line and all(piece.term(3) is ZERO for piece in curve.pieces):
        return _with_averaged_ramps(curve, kernel, width, degree=2)

    def at_joints() -> Node:
        formula = _with_averaged_ramps(curve, kernel, width, degree=order)
        with allowance(_BUDGET):
            _confirm(formula, curve, order)
        return formula

    def throughout() -> Node | None:
        return _convolution(curve, kernel, width) if is_on_line else None

    return first_conclusive([at_joints, throughout])


def _first_broken_order(curve: Curve, order: int) -> int | None:
    joints = [joint for joint in curve.joints if joint.value]
    orders = (k for k in range(order + 1) if any(break_at(curve, joint, k) for joint in joints))
    return next(orders, None)


def _kernel(power: int) -> fmpq_poly:
    """The density on [-1, 1] proportional to (1 - t^2)^power. It adds power + 1 derivatives."""
    shape = fmpq_poly([1, 0, -1]) ** power
    return shape / (2 * shape.integral()(1))


def _with_averaged_ramps(curve: Curve, kernel: fmpq_poly, width: Term, degree: int) -> Node:
    """L less its ramps, which is smooth, plus the average of each ramp."""
    rest, averages = [piece.formula for piece in curve.pieces], []
    for place, joint in enumerate(curve.joints[1:-1], start=1):
        ramp = _Ramp(curve, joint, width, degree)
        below, above = ramp.sides()
        rest = [f - (below if k < place else above) for k, f in enumerate(rest)]
        averages.append(in_pieces(ramp.averaged(kernel)))
    if any(factor(f - rest[0]).coefficient for f in rest):
        pieces = [Piece(piece.span, f) for f, piece in zip(rest, curve.pieces, strict=True)]
        return apply("add", in_pieces(pieces), *averages)
    if (common := factor(rest[0]).term) is ZERO:
        return joined("add", *averages)
    return apply("add", exact_tree(common), *averages)


class _Ramp:
    """Two polynomials that meet at a joint with the jumps of L and its derivatives there.

    Averaging lifts a parabola. So the ramp is zero on the side where the loss should stay as it
    is: towards large margins, or else towards the origin. At the origin, the sides share it.
    """

    def __init__(self, curve: Curve, joint: Joint, width: Term, degree: int) -> None:
        self.width, self.offset = width, curve.x.term - joint.at
        self.window = curve.domain.part(joint.at - width, joint.at + width)
        self.jumps = [_jump(curve, joint, order) for order in range(degree + 1)]
        side = -1 if curve.x.name == "z" else curve.region.order(joint.at, ZERO) or 0
        self.share_below = fmpq(1 - side, 2)

    def sides(self) -> tuple[Term, Term]:
        powers = [_T**k / factorial(k) for k in range(len(self.jumps))]
        whole = self._combined(powers)
        return -self.share_below * whole, (1 - self.share_below) * whole

    def averaged(self, kernel: fmpq_poly) -> list[Piece]:
        """The pieces below the window, in it and above it."""
        inside, outside = [], []
        # The average of max(0, t)^k/k! is the kernel's (k + 1)th integral, from -1.
        within, beyond = kernel, fmpq_poly()
        for _ in self.jumps:
            within = within.integral() - within.integral()(-1)
            beyond = beyond.integral() - beyond.integral()(1) + within(1)
            inside.append(within - self.share_below * beyond)
            outside.append(beyond)
        whole = self._combined(outside)
        window = self.window
        return [
            Piece(window.part(MINUS_OO, window.lo), -self.share_below * whole),
            Piece(window, self._combined(inside)),
            Piece(window.part(window.hi, OO), (1 - self.share_below) * whole),
        ]

    def _combined(self, shapes: list[fmpq_poly]) -> Term:
        """The sum of jump * width^k * shape(offset/width) over the orders k."""
        return total(
            jump * self.width ** (k - power) * self.offset**power * coefficient
            for k, (jump, shape) in enumerate(zip(self.jumps, shapes, strict=True))
            for power, coefficient in enumerate(shape.coeffs())
        )


def _jump(curve: Curve, joint: Joint, order: int) -> Term:
    left, right = joint.limits(order)
    if left is None or right is None or left.is_infinite or right.is_infinite:
        raise Undecided(str(break_at(curve, joint, order)))
    return factor(right - left).term


def _confirm(formula: Node, curve: Curve, order: int) -> None:
    """Raises Undecided unless the formula is smooth, and as convex and Lipschitz as the curve."""
    lo, hi, *closed = domain_of(curve)
    domain = Domain(exact_tree(lo), exact_tree(hi), *closed)
    rounded = cut_into_pieces(
        formula, Variable(curve.x.name, domain, domain_given=True), curve.region
    )
    if _first_broken_order(rounded, order) is not None:
        raise Undecided("it is not smooth at an end of its domain")
    if convex(curve).value and not convex(rounded).value:
        raise Undecided("rounding its joints over that width would not keep it convex")
    if (before := lipschitz(curve).value) is not OO:
        after = lipschitz(rounded).value
        assert isinstance(before, Term) and isinstance(after, Term)
        if curve.region.compare(after, before) > 0:
            raise Undecided("rounding its joints over that width would make it steeper")


def _convolution(curve: Curve, kernel: fmpq_poly, width: Term) -> Node:
    """By parts, as a sum of the curve's repeated integrals at the two ends of the window."""
    x, parts = curve.x, []
    for count in range(1, kernel.degree() + 2):
        curve = integral(curve)
        for side in (side for side in (1, -1) if kernel(-side)):
            weight = side * kernel(-side) * width**-count
            shifted = in_pieces(curve.pieces).substitute(
                {x.name: exact_tree(x.term + side * width)}
            )
            parts.append(apply("mul", exact_tree(weight), shifted))
        kernel = kernel.derivative()
    return apply("add", *parts)
