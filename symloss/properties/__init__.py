"""Each property is one function of a curve. None has a prover of its own."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from symloss.pieces import Curve
from symloss.properties import (
    bounds,
    convexity,
    efficiency,
    forms,
    landmarks,
    margins,
    slopes,
    smoothness,
    symmetry,
)
from symloss.properties.finding import ENDLESS, Finding
from symloss.terms.budget import Undecided


class Property(NamedTuple):
    decide: Callable[[Curve], Finding]
    title: str
    variable: str | None = None  # If set, it means something only for a loss of this on the line.


CORE = {
    "convex": Property(convexity.convex, "convex"),
    "strictly_convex": Property(convexity.strictly_convex, "strictly convex"),
    "quasiconvex": Property(slopes.quasiconvex, "quasiconvex"),
    "smoothness": Property(smoothness.smoothness, "smoothness"),
    "bounded": Property(bounds.bounded, "bounded"),
    "supremum": Property(partial(bounds.extreme, direction=1), "supremum"),
    "infimum": Property(partial(bounds.extreme, direction=-1), "infimum"),
    "lipschitz": Property(bounds.lipschitz, "Lipschitz constant"),
    "symmetric": Property(symmetry.symmetric, "symmetric"),
    "sidedness": Property(symmetry.sidedness, "sidedness"),
    "limit_lower": Property(partial(bounds.end_limit, side=-1), "limit at lower end"),
    "limit_upper": Property(partial(bounds.end_limit, side=1), "limit at upper end"),
}
MORE = {
    "bounded_influence": Property(bounds.bounded_influence, "bounded influence"),
    "form_lower": Property(partial(forms.end_form, side=-1), "form at lower end"),
    "form_upper": Property(partial(forms.end_form, side=1), "form at upper end"),
    "form_at_minimum": Property(forms.form_at_minimum, "form at minimum"),
    "slope_lower": Property(partial(bounds.end_limit, side=-1, order=1), "slope at lower end"),
    "slope_upper": Property(partial(bounds.end_limit, side=1, order=1), "slope at upper end"),
    "redescending": Property(forms.redescending, "redescending"),
    "convex_on": Property(landmarks.convex_on, "convex on"),
    "rising_on": Property(partial(landmarks.monotone_on, direction=1), "rising on"),
    "falling_on": Property(partial(landmarks.monotone_on, direction=-1), "falling on"),
    "kinks": Property(partial(landmarks.breaks, order=1), "kinks"),
    "jumps": Property(partial(landmarks.breaks, order=0), "jumps"),
    "minimisers": Property(landmarks.minimisers, "minimisers"),
    "strong_convexity": Property(forms.strong_convexity, "strong convexity"),
    "gradient_lipschitz": Property(partial(bounds.lipschitz, order=2), "gradient Lipschitz"),
    "bounds_zero_one": Property(margins.bounds_zero_one, "bounds the 0-1 loss", "z"),
    "noise_tolerant": Property(margins.noise_tolerant, "noise tolerant", "z"),
    "gaussian_efficiency": Property(efficiency.gaussian_efficiency, "Gaussian efficiency", "r"),
    "efficient_scale": Property(efficiency.efficient_scale, "scale for 95% efficiency", "r"),
}


def _guarded(entry: Property, curve: Curve) -> Finding:
    # A few periods settle the core properties and the bound on the slope, but not the others.
    if curve.period and entry.decide is not bounds.bounded_influence:
        raise Undecided(ENDLESS)
    if entry.variable and not (curve.domain.lo.is_infinite and curve.domain.hi.is_infinite):
        raise Undecided("the domain is not the whole line")
    return entry.decide(curve)


PROPERTIES = CORE | {name: e._replace(decide=partial(_guarded, e)) for name, e in MORE.items()}
