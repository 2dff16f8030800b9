"""Everything that is proved of one loss. Each verdict is worked out when first asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from symloss.errors import LossError
from symloss.formula.expression import Expression
from symloss.formula.printing import to_text
from symloss.formula.tree import Node
from symloss.lazy import lazy
from symloss.model import Domain, Loss
from symloss.parse.messages import suggestion
from symloss.parse.samples import per_sample
from symloss.parse.stop_gradient import stops_a_variable, without_stop_gradient
from symloss.pieces import Curve, Family, family
from symloss.properties import CORE, PROPERTIES
from symloss.properties.attributes import VerdictAttributes
from symloss.properties.cases import verdict
from symloss.properties.derivatives import Derivatives, derivatives, piecewise
from symloss.properties.efficiency import efficient_scale, scale_parameter
from symloss.properties.finding import Finding
from symloss.reading import loss as read_loss
from symloss.terms.budget import Undecided, allowance, forget
from symloss.theory import THEORY, estimates_in_words
from symloss.verdict import Verdict

_KINDS = {"z": "margin z", "r": "residual r"}
_OF_VALUES = ("bounded", "supremum", "infimum", "limit_lower", "limit_upper", "jumps", "rays")
_OF_ONE_SAMPLE = ("estimates", "calibrated", "proper", "link", "bayes_risk", "psi")
_NOT_OF_SAMPLES = Verdict(
    None, "it is for one sample's loss of one prediction, or a sum of those", applicable=False
)


def analyze(source: object, /, **options: Any) -> Analysis:
    """Differentiate a loss and prove its properties, each when it is first asked for.

    Args:
        source: A `Loss`, or whatever `symloss.loss` reads.
        options: Those of `symloss.loss`, such as `delta=2` or `form="logit"`.

    >>> analysis = analyze("log(cosh(r))")
    >>> analysis.gradient, analysis.convex.value, analysis.lipschitz.value
    ('tanh(r)', True, '1')
    """
    loss = source if isinstance(source, Loss) and not options else read_loss(source, **options)
    return JointAnalysis(loss) if loss.is_multivariate else Analysis(loss)


class Analysis(VerdictAttributes):
    """`analysis.convex` and `analysis["convex"]` are the same `Verdict`."""

    core = tuple(CORE)
    titles = {name: entry.title for name, entry in (PROPERTIES | THEORY).items()}

    def __init__(self, loss: Loss) -> None:
        forget()
        self.loss = loss
        self._verdicts: dict[str, Verdict] = {}

    def __getitem__(self, name: str) -> Verdict:
        if name not in self.titles:
            hint = suggestion(name, self.titles) or f" There are: {', '.join(self.titles)}."
            raise LossError(f"There is no property {name!r}.{hint}")
        if name not in self._verdicts:
            decide = self._decide_if_of_values if self._stops_a_variable else self._decide
            found, symbols = decide(name), self.loss.sympy_symbols
            self._verdicts[name] = found.in_symbols(symbols) if symbols else found
        return self._verdicts[name]

    if not TYPE_CHECKING:  # Or a type checker would accept any misspelling.

        def __getattr__(self, name: str) -> Verdict:
            if name not in self.titles:
                raise AttributeError(f"An analysis has no {name!r}.{suggestion(name, self.titles)}")
            return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.titles]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.loss,), {"_verdicts": self._verdicts}

    def __repr__(self) -> str:
        return f"<Analysis of {self.loss}>"

    def _repr_markdown_(self) -> str:
        from symloss.report.summary.markdown import notebook

        return notebook(self)

    def __str__(self) -> str:
        return "\n".join([str(self.loss), *(f"{self.titles[n]}: {self[n]}" for n in self.core)])

    @lazy
    def derivatives(self) -> tuple[Derivatives, ...]:
        """The pieces and kinks, for each range of the parameters in which they differ."""
        try:
            with allowance(3_000_000):
                return derivatives(self._family)
        except Undecided:
            return ()

    @property
    def gradient(self) -> Expression | None:
        """In SymPy's syntax. None if the loss could not be cut into pieces."""
        node = self.derivative(1)
        return Expression(node, self.loss.sympy_symbols) if node else None

    @property
    def hessian(self) -> Expression | None:
        node = self.derivative(2)
        return Expression(node, self.loss.sympy_symbols) if node else None

    def derivative(self, order: int) -> Node | None:
        """The gradient (1) or the Hessian (2), as a tree."""
        if self._stops_a_variable:
            from symloss.multivariate.derivatives import derivative_node

            return derivative_node(self.loss, order)
        return piecewise(self.derivatives, self.loss.variable.name, order)

    @property
    def warnings(self) -> tuple[str, ...]:
        """The jumps, since a jump between pieces is usually a slip."""
        jumps = self["jumps"]
        if jumps.value is not None:
            return () if jumps.value == "none" else (f"{jumps.reason}.",)
        cases = (case for case in jumps.cases if case.value != "none")
        return tuple(f"If {case.when}: {case.reason}." for case in cases)

    @lazy
    def estimates_in_words(self) -> Verdict:
        """`estimates`, with a phrase such as "the 0.9 quantile" for each value that has one."""
        if self._stops_a_variable:
            return self._decide_if_of_values("estimates")
        return self._beside_defaults(estimates_in_words)

    def scale_for_efficiency(self, efficiency: float) -> Verdict:
        """The scale that has a given efficiency under unit Gaussian noise.

        That is the value of the one free parameter if it is a scale, and otherwise the k in L(r/k).
        """
        if not 0 < efficiency < 1:
            raise LossError(f"An efficiency lies between 0 and 1, unlike {efficiency}.")
        found = self.loss.variable.name == "r" and scale_parameter(self.loss, efficiency)
        if isinstance(found, Verdict):
            return found
        return self._verdict(partial(efficient_scale, wanted=efficiency), "r")

    def differs_by_constant(self, other: object, orthonormal: str | None = None) -> Verdict:
        """Whether another loss of the same variables is this one plus what none of them changes.

        `orthonormal` names a matrix whose columns are taken to be so. The verdict is never false.
        """
        raise LossError("This is for several variables. For one, there is symloss.equivalent.")

    def to_latex(self, everything: bool = False) -> str:
        """The formula, its derivatives and the verdicts, for the packages amsmath and booktabs.

        Args:
            everything: Whether to add the further properties, as `--all` does.
        """
        from symloss.report.summary import latex, summarise

        return latex.document(summarise(self, everything))

    def to_dict(self, properties: Iterable[str] | None = None) -> dict[str, Any]:
        """What `--format json` prints. `properties` defaults to the core ones."""
        loss = self.loss
        return {
            "name": loss.name,
            "formula": to_text(loss.formula),
            **self._inputs(),
            "parameters": {p.name: p.value and to_text(p.value) for p in loss.parameters},
            "assumptions": [to_text(assumption) for assumption in loss.assumptions],
            "notes": list(map(str, loss.notes)),
            "warnings": list(self.warnings),
            "gradient": self.gradient and str(self.gradient),
            "hessian": self.hessian and str(self.hessian),
            "properties": {n: self[n].to_dict() for n in (properties or self.core)},
        }

    @lazy
    def _family(self) -> Family:
        return family(self.loss)

    def _inputs(self) -> dict[str, str]:
        return {"variable": self.loss.variable.name, "domain": str(self.loss.variable.domain)}

    def _decide(self, name: str) -> Verdict:
        if name == "efficient_scale":
            return self.scale_for_efficiency(0.95)
        if name in THEORY:
            return self._beside_defaults(THEORY[name].decide)
        return self._verdict(PROPERTIES[name].decide, PROPERTIES[name].variable)

    @lazy
    def _stops_a_variable(self) -> bool:
        return stops_a_variable(self.loss)

    @lazy
    def _of_values(self) -> Analysis:
        return analyze(without_stop_gradient(self.loss))

    def _decide_if_of_values(self, name: str) -> Verdict:
        """Under stop_gradient, what is true of the value's slope is not true of training."""
        if name in _OF_VALUES:
            return self._of_values[name]
        reason = "stop_gradient makes the slope differ from that of the value"
        return Verdict(None, reason, applicable=False)

    def _verdict(self, decide: Callable[[Curve], Finding], kind: str | None) -> Verdict:
        variable = self.loss.variable
        if kind and (variable.name != kind or variable.domain != Domain()):
            reason = f"it is a property of losses of the {_KINDS[kind]}, on the whole line"
            return Verdict(None, reason, applicable=False)
        return self._beside_defaults(
            lambda loss: verdict(self._family if loss is self.loss else family(loss), decide)
        )

    def _beside_defaults(self, decide: Callable[[Loss], Verdict]) -> Verdict:
        """The verdict and, if that is incomplete, the one at the parameters' defaults."""
        found = decide(self.loss)
        with suppress(LossError):  # What the user assumed may rule the defaults out.
            if not found.complete and (defaults := self.loss.at_defaults()) != self.loss:
                return replace(found, at_defaults=decide(defaults))
        return found


class JointAnalysis(Analysis):
    """Of a loss of several variables. The core properties are those of all of them together."""

    def __init__(self, loss: Loss) -> None:
        from symloss.multivariate.verdicts import Verdicts

        super().__init__(loss)
        self._source = Verdicts(loss)
        self.titles = {name: each.title for name, each in self._source.properties.items()}
        self.titles |= {name: THEORY[name].title for name in _OF_ONE_SAMPLE}

    @lazy
    def estimates_in_words(self) -> Verdict:
        return self._one_sample.estimates_in_words if self._one_sample else _NOT_OF_SAMPLES

    @lazy
    def derivatives(self) -> tuple[Derivatives, ...]:
        return ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._source.warnings()

    def derivative(self, order: int) -> Node | None:
        """The gradient (1) or the Hessian (2), with a part for each variable or pair of them."""
        return self._source.derivative(order)

    def differs_by_constant(self, other: object, orthonormal: str | None = None) -> Verdict:
        return self._source.differs_by_constant(read_loss(other), orthonormal)

    def scale_for_efficiency(self, efficiency: float) -> Verdict:
        return Verdict(None, f"it is a property of losses of the {_KINDS['r']}", applicable=False)

    def _inputs(self) -> dict[str, str]:
        domains = (f"{v.name} in {v.domain}" for v in self.loss.variables)
        return {"variable": self.loss.signature, "domain": ", ".join(domains)}

    @lazy
    def _one_sample(self) -> Analysis | None:
        """A sum or a mean over samples makes a model predict what the loss of one sample does."""
        one = per_sample(self.loss)
        return None if one is self.loss else analyze(one)

    def _decide(self, name: str) -> Verdict:
        if name in self._source.properties:
            return self._source.decide(name)
        return self._one_sample[name] if self._one_sample else _NOT_OF_SAMPLES
