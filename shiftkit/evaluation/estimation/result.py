"""The result of `estimate`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

from shiftkit.base.display import Plot, Section
from shiftkit.base.errors import listing
from shiftkit.base.text import number, rounded, span
from shiftkit.evaluation.estimation import unseen as unseen_shift
from shiftkit.evaluation.estimation.assessment import Assessment
from shiftkit.evaluation.estimation.quantities import Quantity
from shiftkit.evaluation.estimation.sensitivity import Sensitivity
from shiftkit.weighing.result import Weights
from shiftkit.weighing.sections import balance_section
from shiftkit.weighing.summary import Result

_SENSITIVITY = (
    "How far the estimate could move if each weight were off by up to this factor, in the worst way. At 2, rows that "
    "are alike in all that was measured may differ fourfold in their odds of being in the source. Sampling error comes "
    "on top."
)


@dataclass(repr=False, eq=False, kw_only=True)
class Estimate(Result):
    """A mean or a metric in the target, as `estimate` returns it.

    Attributes
    ----------
    value, standard_error : float
    low, high : float
        The interval, at `level`. It allows for sampling error, if what the estimate `assumes` holds.
    plausible : pair of float
        A range that also allows for a shift in the label that the features do not show.
    unweighted : float
        The same quantity in the source, with design weights alone.
    labels_to_halve : int or None
        How many labelled target rows, in all, would halve the plausible range.
    labelled : int
        The labelled target rows that were used.
    without_labels : float
        The share of the target that is unlike any of those rows, if they were not a random few.
    unanswered : int
        Rows without a value, which are left out of this figure.
    unseen : list of str
        Columns that the judged model uses, and the weights do not.
    frame : DataFrame
        The figures in one row.
    """

    value: float
    standard_error: float
    low: float
    high: float
    level: float
    unweighted: float
    name: str
    method: str
    weights: Weights
    recipe: dict[str, Any]
    warnings: list[str]
    plausible: tuple[float, float]
    labels_to_halve: int | None
    sensitivity: Sensitivity
    assumes: str
    labelled: int = 0
    without_labels: float = 0.0
    unanswered: int = 0
    unseen: Sequence[str] = ()
    factors: Sequence[float] = ()
    goals: Sequence[float] = ()
    """With `factors`, what `showing` was asked for."""

    key_fact_names = ("Assumes", "Plausible range", "Bounds at", "Tipping point")

    @classmethod
    def of(
        cls,
        quantity: Quantity,
        assessment: Assessment,
        outcome: str,
        unseen: Sequence[str],
        recipe: dict[str, Any],
        warnings: list[str],
    ) -> "Estimate":
        analysis = quantity.analysis
        estimated = assessment.found.in_target
        ranges = assessment.ranges
        return cls(
            value=ranges.value,
            standard_error=ranges.standard_error,
            low=ranges.interval[0],
            high=ranges.interval[1],
            level=analysis.level,
            unweighted=assessment.found.in_source,
            name=quantity.name,
            method=estimated.method + (", and the labels" if assessment.n_labelled else ""),
            weights=analysis.weights,
            recipe=recipe,
            warnings=warnings,
            plausible=ranges.plausible,
            labels_to_halve=_labels_to_halve(quantity, assessment),
            sensitivity=Sensitivity.of(ranges.value, quantity.limits, estimated.weights, estimated.residuals),
            assumes=_assumption(analysis.weights, assessment, outcome),
            labelled=assessment.n_labelled,
            without_labels=assessment.selection.lacking if assessment.selection else 0.0,
            unanswered=assessment.found.unanswered,
            unseen=unseen,
        )

    def bounds(self, factor: float) -> tuple[float, float]:
        """The lowest and highest estimate if something unmeasured changes each weight by at most this `factor`."""
        return self.sensitivity.bounds(factor)

    def tipping_point(self, value: float) -> float:
        """The least factor at which `bounds` reach this `value`. It is infinite if none does."""
        return self.sensitivity.tipping_point(value)

    def showing(self, bounds: Sequence[float] = (), tipping_points: Sequence[float] = ()) -> "Estimate":
        """The same estimate, with the `bounds` at these factors and these `tipping_points` in all its outputs."""
        return replace(self, factors=tuple(bounds), goals=tuple(tipping_points))

    @property
    def frame(self) -> pd.DataFrame:
        row = {name: getattr(self, name) for name in ("name", "value", "standard_error", "low", "high")}
        row |= {"plausible_low": self.plausible[0], "plausible_high": self.plausible[1], "unweighted": self.unweighted}
        return pd.DataFrame([row])

    @property
    def verdict(self) -> str:
        sentences = []
        if self.weights.uncovered_notice:
            sentences.append(self.weights.uncovered_notice)
            if not self.labelled:
                sentences.append("The interval does not allow for that.")
        error = self._shown_error
        ranges = f"{self.level * 100:g}% interval {span(self.low, self.high, error)}"
        if self._allows_for_more:
            ranges += f"; plausible range {span(*self.plausible, error)}"
        sentences.append(
            f"In the target, {self.name} is {rounded(self.value, error)} ({ranges}); "
            f"in the source it is {rounded(self.unweighted, error)}."
        )
        if self.without_labels:
            sentences.append(f"The labels are not random, and say nothing of {self.without_labels:.0%} of the target.")
        if self.unseen:
            sentences.append(f"The model also uses {listing(self.unseen, 4)}, whose shift is not corrected.")
        elif self.weights.left_out:
            sentences.append(self.weights.left_out_notice)
        return " ".join(sentences)

    @property
    def _allows_for_more(self) -> bool:
        """Whether the plausible range is wider than the interval."""
        return self.high - self.low < (self.plausible[1] - self.plausible[0]) * (1 - 1e-9)

    @property
    def _shown_error(self) -> float:
        """It decides the digits. A proportion of 0 has no standard error, but an interval."""
        return self.standard_error or (self.high - self.low) / 4

    def _meanings(self) -> dict[str, str]:
        interval = "Sampling error alone, if the assumption holds."
        if self.labelled:
            interval = "The labels and the source together. It can be too narrow where they disagree a little."
        if self.without_labels:
            plausible = "Rests on the labels where there are any, and elsewhere allows for a shift of a usual size."
        elif self.labelled:
            plausible = "Rests on the labels alone, and so holds whatever has shifted."
        elif self._allows_for_more:
            plausible = "Also allows for a shift that the features do not show, of a size that is usual in real tables."
        else:
            plausible = "The same as the interval, since what was given is taken to be the whole shift."
        if self.labels_to_halve:
            plausible += f" About {self.labels_to_halve:,} labelled target rows would halve it."
        return {"Interval": interval, "Plausible range": plausible}

    def facts(self) -> dict[str, str]:
        facts = {"Assumes": self.assumes, **self._meanings()}
        for factor in self.factors:
            bounds = span(*self.bounds(factor), self._shown_error)
            facts[f"Bounds at {factor:g}"] = f"{bounds}, if each weight is off by up to that factor"
        for goal in self.goals:
            factor = self.tipping_point(goal)
            reach = f"Weights that are off by a factor of {factor:.3g} could reach it"
            facts[f"Tipping point for {goal:g}"] = (
                reach if math.isfinite(factor) else "No change of weights can reach it"
            )
        facts |= {"Standard error": number(self.standard_error), "Method": self.method, "Shift": self.weights.finding}
        return facts | self.weights.facts()

    def sections(self) -> list[Section]:
        plot = Plot("ranges.sensitivity", "The bounds at each strength of unmeasured selection", _SENSITIVITY)
        sensitivity = Section("If selection depends on something unmeasured", [plot], id="sensitivity", shown="page")
        return [sensitivity, balance_section(self.weights)]

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> Weights:
        return self.weights

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values."""
        apart = ("recipe", "sensitivity", "factors", "goals", "weights", "warnings")
        return self._json(
            **{each.name: getattr(self, each.name) for each in fields(self) if each.name not in apart},
            meanings=self._meanings(),
            bounds=[dict(zip(("factor", "low", "high"), (f, *self.bounds(f)), strict=True)) for f in self.factors],
            tipping_points=[{"value": goal, "factor": self.tipping_point(goal)} for goal in self.goals],
            weights=self.weights.to_dict(),
        )


def _assumption(weights: Weights, assessment: Assessment, outcome: str) -> str:
    if assessment.found.in_target.is_published:
        return "The published figure is right."
    if not assessment.n_labelled:
        return weights.target.assumption(f'"{outcome}"', weights.depends_on_label)
    if assessment.selection is None:
        return f"The {assessment.n_labelled:,} labelled rows are a random few of the target."
    columns = listing(assessment.selection.columns, 3)
    return f"Among rows that are alike in {columns}, the {assessment.n_labelled:,} labelled ones are a random few."


def _labels_to_halve(quantity: Quantity, assessment: Assessment) -> int | None:
    """None where every row has its label already, or where the weights are known and no shift can hide."""
    target = quantity.analysis.weights.target
    if target.rows is not None and (assessment.n_labelled >= len(target.rows) or target.is_exact):
        return None
    low, high = assessment.ranges.plausible
    return unseen_shift.labels_to_halve(assessment.found.in_target, high - low, quantity.analysis.level)
