"""The moment-matching weight estimator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np

from shiftkit.plugin import Matrix, Range, Rows, Shift, ShiftkitError, Vector, WeightEstimator, needs_column, warn
from shiftkit_builtin.weights.moment_matching import diagnosis
from shiftkit_builtin.weights.moment_matching.basis import Basis
from shiftkit_builtin.weights.moment_matching.calibration import Calibration
from shiftkit_builtin.weights.moment_matching.free_links import FreeLink, checked_box
from shiftkit_builtin.weights.moment_matching.links import LINKS, Exponential, Link

_FREE_LINK_ROWS = 1_000_000


@dataclass
class MomentMatching(WeightEstimator):
    """Weights g(z, α) under which the source has the target's means, shares and other figures.

    link: exponential is raking, linear is regression calibration, logistic needs `upper`, and quadratic is
        Σ (αⱼφⱼ)². In Python it may be a function g(frame, alpha), with a `box` of (low, high) pairs.
    lower, upper: bounds on a weight over its design weight, at mean 1.
    basis: what the link is built from, as in x1+2*x2+x1*y^2, or a function of a frame. Left out, it is the
        moment functions. `starts` descents are made where the problem is not convex.
    nearest: if the figures cannot be met, come as near as possible and report each miss.

    Reference: Bertail, Clémençon, Guyonvarch and Noiry (2021), Learning from biased data: a semi-parametric
    approach.
    """

    link: Literal["exponential", "linear", "logistic", "quadratic"] | Callable[..., Any] = "exponential"
    lower: Annotated[float, Range(least=0, below=1)] = 0.0
    upper: Annotated[float, Range(above=1)] | None = None
    basis: str | Callable[..., Any] | None = None
    box: Sequence[Any] | None = None
    starts: Annotated[int, Range(1, 1000)] = 8
    nearest: bool = False
    targets = ("moments", "sample")
    streams = True

    def depends_on_label(self, shift: Shift) -> bool:
        source, link, basis = shift.source, self.link, self.basis
        if source.label is None:
            return False
        if callable(link):
            inside = checked_box(self.box) @ [0.3, 0.7]
            return needs_column(lambda frame: link(frame, inside), source.label, source)
        if basis is not None:
            return needs_column(Basis(basis), source.label, source)
        return shift.kind == "moments" and shift.moments.involves(source.label, source)

    def fit(self, shift: Shift) -> None:
        self.functions_, self.free_ = shift.moments, self._free_link(shift.trim)
        self.missed_: dict[str, str] = {}
        if self.free_:
            self._fit_free(self.free_, shift)
        else:
            self._fit_convex(Calibration(shift.designs), shift.trim)
        if self.missed_:
            shown = "; ".join(f"{name} {miss}" for name, miss in list(self.missed_.items())[:12])
            warn(f"The nearest fit misses {len(self.missed_)} of the figures: {shown}.")

    def _convex_link(self, trim: float | None) -> Link:
        upper = min(self.upper or np.inf, trim or np.inf)
        if self.link == "logistic" and upper == np.inf:
            raise ShiftkitError("The logistic link needs an upper bound: moment-matching:link=logistic,upper=5.")
        return LINKS[str(self.link)](self.lower, upper)

    def _free_link(self, trim: float | None) -> FreeLink | None:
        if self.link in LINKS and self.box is None:
            return FreeLink(self._convex_link(trim), Basis(self.basis)) if self.basis else None
        if self.lower or self.upper:
            raise ShiftkitError("Bounds need the exponential, linear or logistic link.")
        if callable(self.link) and self.basis is None:
            return FreeLink(self.link, None)
        if self.link != "quadratic" or self.basis is None or self.box is not None:
            raise ShiftkitError(
                "The quadratic link needs a basis, as in moment-matching:link=quadratic,basis=x1+x2+y. "
                "A link function of your own takes a box and no basis."
            )
        return FreeLink(None, Basis(self.basis))

    def _fit_convex(self, calibration: Calibration, trim: float | None) -> None:
        link = self.link_ = self._convex_link(trim)
        if (alpha := calibration.exact(link)) is not None:
            self.alpha_ = alpha
            return
        if not self.nearest:
            untrimmed = replace(link, upper=self.upper) if self.upper else Exponential(self.lower)
            if link.upper == untrimmed.upper or not calibration.is_feasible(untrimmed):
                raise ShiftkitError(diagnosis.explain(calibration, untrimmed))
            warn(f"No weights trimmed at {trim:g} can meet the figures.")
        self.alpha_ = calibration.nearest(link)
        self.missed_ = diagnosis.missed(calibration, calibration.misses_at(link, self.alpha_))

    def _fit_free(self, link: FreeLink, shift: Shift) -> None:
        if not shift.source.in_memory and len(shift.source) > _FREE_LINK_ROWS:
            warn(f"This link cannot stream: it was fitted on {_FREE_LINK_ROWS:,} random rows.")
        rows = shift.source if shift.source.in_memory else shift.source.sample(_FREE_LINK_ROWS, shift.seed)
        calibration, design = (
            Calibration(shift.designs),
            self.functions_.design(rows.frame, rows.weights / len(rows)),
        )
        link.fit(
            rows,
            lambda g: design.sums(design.weights * g) / calibration.scale,
            self.box,
            self.starts,
            shift.seed,
        )
        self.alpha_, weights = link.alpha, design.weights * link.weight(rows)
        self.missed_ = diagnosis.missed(calibration, design.sums(weights) / design.bases(weights))
        # Shares of one variable add up to 1, so one of them is no further demand.
        demands = 1 + len(self.functions_.goals) - len(self.functions_.shares)
        if self.missed_ and not self.nearest and len(link.alpha) >= demands:
            shown = "; ".join(f"{name} {miss}" for name, miss in self.missed_.items())
            raise ShiftkitError(
                diagnosis.lone_fault(shift.designs) or f"This link comes no nearer than {shown}. {diagnosis.NEAREST}"
            )

    def importance(self, rows: Rows) -> Vector:
        if self.free_:
            return self.free_.weight(rows)
        return self.link_.weight(self.functions_.design(rows.frame, strict=False).times(self.alpha_))

    def source_importance(self, shift: Shift) -> Vector:
        if self.free_:
            return super().source_importance(shift)
        return shift.designs.map(lambda design: self.link_.weight(design.times(self.alpha_)))

    def slopes(self, importance: Vector) -> Vector:
        """The link's slope F′ at rows of this importance."""
        return importance if self.free_ else self.link_.slope(importance)

    def tangents(self, rows: Rows) -> Matrix | None:
        """∂g/∂α for each row, or None if the link is built from the moment functions."""
        return self.free_.tangents(rows, self.box) if self.free_ else None

    def describe(self) -> dict[str, Any]:
        if not self.free_:
            names = [
                "constant",
                *(f"{figure.subject} ({figure.detail})" for figure in self.functions_.figures),
            ]
        else:
            terms = self.free_.basis.terms if self.free_.basis else []
            names = ["constant", *terms] if isinstance(self.free_.form, Link) else terms
        if len(set(names)) != len(self.alpha_):
            names = [f"α{number + 1}" for number in range(len(self.alpha_))]
        return {"alpha": dict(zip(names, self.alpha_.tolist(), strict=True)), "missed": self.missed_}
