"""The moment-matching weight estimator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np

from shiftkit.plugin import Matrix, Range, Rows, Shift, ShiftkitError, Vector, WeightEstimator, needs_column, warn
from shiftkit_builtin.weights.moment_matching import diagnosis, sizes
from shiftkit_builtin.weights.moment_matching.basis import Basis
from shiftkit_builtin.weights.moment_matching.calibration import Calibration
from shiftkit_builtin.weights.moment_matching.free_links import FreeLink, checked_box
from shiftkit_builtin.weights.moment_matching.groups import Groups
from shiftkit_builtin.weights.moment_matching.links import LINKS, Exponential, Link
from shiftkit_builtin.weights.moment_matching.misses import Misses
from shiftkit_builtin.weights.moment_matching.rounding import fit_but_for_rounding

_FREE_LINK_ROWS = 1_000_000  # A bound on memory.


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
    same_for_source = True

    def depends_on_label(self, shift: Shift) -> bool:
        source = shift.source
        link = self.link
        basis = self.basis
        if source.label is None:
            return False
        if callable(link):
            inside = checked_box(self.box) @ [0.3, 0.7]
            return needs_column(lambda frame: link(frame, inside), source.label, source)
        if basis is not None:
            return needs_column(Basis(basis), source.label, source)
        return shift.kind == "moments" and shift.moments.involves(source.label, source)

    def fit(self, shift: Shift) -> None:
        self.functions_ = shift.moments
        self.free_ = self._free_link(shift.trim)
        self.missed_: dict[str, str] = {}
        groups = Groups(shift.matrices)
        if self.free_:
            self._fit_free(self.free_, shift, groups)
        else:
            self._fit_convex(Calibration(shift.matrices), groups, shift.trim)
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

    def _fit_convex(self, calibration: Calibration, groups: Groups, trim: float | None) -> None:
        link = self.link_ = self._convex_link(trim)
        untrimmed = replace(link, upper=self.upper) if self.upper else Exponential(self.lower)
        is_trimmed = link.upper < untrimmed.upper
        fit = sizes.exact(calibration, groups, link)
        if self.nearest:
            gives_way = not sizes.is_sound(fit, groups)
        elif fit is None:
            gives_way = is_trimmed and calibration.is_feasible(untrimmed)
            if not gives_way:
                fit = self._fit_but_for_rounding(calibration, groups, link, untrimmed)
        else:
            escapes = is_trimmed and not sizes.is_sound(fit, groups)
            gives_way = escapes and sizes.is_sound(sizes.exact(calibration, groups, untrimmed), groups)
        if fit is None or gives_way:
            unless = "" if fit is None else " without taking weight from the rows that they hold for"
            fit = sizes.nearest(calibration, groups, link)
            self.missed_ = diagnosis.missed(calibration, calibration.misses_at(fit.importance))
            if self.missed_ and not self.nearest:
                warn(f"No weights trimmed at {trim:g} can meet the figures{unless}.")
        self.alpha_ = fit.alpha
        self.offsets_ = fit.offsets
        if groups.matrices.skips_rows:
            groups.warn_of_moves(groups.sizes(fit.importance))

    def _fit_but_for_rounding(self, calibration: Calibration, groups: Groups, link: Link, untrimmed: Link) -> sizes.Fit:
        """For figures that no weights meet. Unless rounding is the cause, that is an error."""
        fit = fit_but_for_rounding(calibration, groups, link)
        if fit is None:
            raise ShiftkitError(diagnosis.explain(calibration, untrimmed))
        warn("Some figures follow from others, and contradict them by no more than rounding. The nearest fit is used.")
        self.missed_ = diagnosis.missed(calibration, calibration.misses_at(fit.importance))
        return fit

    def _fit_free(self, link: FreeLink, shift: Shift, groups: Groups) -> None:
        if not shift.source.in_memory and len(shift.source) > _FREE_LINK_ROWS:
            warn(f"This link cannot stream: it was fitted on {_FREE_LINK_ROWS:,} random rows.")
        rows = shift.source if shift.source.in_memory else shift.source.sample(_FREE_LINK_ROWS, shift.seed)
        calibration = Calibration(shift.matrices)
        misses = Misses(self.functions_.matrix(rows.frame, rows.weights / len(rows)), calibration.scale)
        link.fit(rows, misses, self.box, self.starts, shift.seed)
        if misses.matrix.skips_rows and (self.nearest or not misses.are_met(link.weight(rows))):
            guarded = replace(misses, floor=groups.floor * (groups.is_part & ~groups.is_given))
            if guarded.shortfalls(link.weight(rows)).any():
                link.fit(rows, guarded, self.box, self.starts, shift.seed)
        if misses.matrix.skips_rows:
            groups.warn_of_moves(misses.sizes(link.weight(rows)))
        self.alpha_ = link.alpha
        self.missed_ = diagnosis.missed(calibration, misses.of_figures(link.weight(rows)))
        # Shares of one variable add up to 1, so one of them is no further demand.
        demands = 1 + len(self.functions_.goals) - len(self.functions_.shares)
        if self.missed_ and not self.nearest and len(link.alpha) >= demands:
            shown = "; ".join(f"{name} {miss}" for name, miss in self.missed_.items())
            raise ShiftkitError(
                diagnosis.lone_fault(shift.matrices) or f"This link comes no nearer than {shown}. {diagnosis.NEAREST}"
            )

    @property
    def _fit(self) -> sizes.Fit:
        return sizes.Fit(self.link_, self.alpha_, getattr(self, "offsets_", None))  # Release 0.1 stored no offsets.

    def importance(self, rows: Rows) -> Vector:
        if self.free_:
            return self.free_.weight(rows)
        return self._fit.importance(self.functions_.matrix(rows.frame, strict=False))

    def source_importance(self, shift: Shift) -> Vector:
        if self.free_:
            return super().source_importance(shift)
        return shift.matrices.map(self._fit.importance)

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
