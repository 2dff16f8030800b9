"""Each property by name, for editors and type checkers. A test keeps the list complete."""

from symloss.verdict import Verdict


class VerdictAttributes:
    """One named after a variable, such as convex_in_mu, is `analysis["convex_in_mu"]` to them."""

    convex: Verdict
    strictly_convex: Verdict
    quasiconvex: Verdict
    smoothness: Verdict
    bounded: Verdict
    supremum: Verdict
    infimum: Verdict
    lipschitz: Verdict
    symmetric: Verdict
    sidedness: Verdict
    limit_lower: Verdict
    limit_upper: Verdict
    bounded_influence: Verdict
    form_lower: Verdict
    form_upper: Verdict
    form_at_minimum: Verdict
    slope_lower: Verdict
    slope_upper: Verdict
    redescending: Verdict
    convex_on: Verdict
    rising_on: Verdict
    falling_on: Verdict
    kinks: Verdict
    jumps: Verdict
    minimisers: Verdict
    strong_convexity: Verdict
    gradient_lipschitz: Verdict
    calibrated: Verdict
    bounds_zero_one: Verdict
    noise_tolerant: Verdict
    gaussian_efficiency: Verdict
    efficient_scale: Verdict
    estimates: Verdict
    proper: Verdict
    link: Verdict
    bayes_risk: Verdict
    psi: Verdict
    exp_concavity: Verdict
    # Of a loss of several variables.
    concave: Verdict
    convex_given_assignments: Verdict
    rays: Verdict
    shift_invariant: Verdict
    scale_invariant: Verdict
    rotation_invariant: Verdict
    decision_boundary: Verdict
    rises_until: Verdict
    convex_in_cosines: Verdict
    bounded_influence_in_cosines: Verdict
