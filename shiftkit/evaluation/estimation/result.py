"""The result of `estimate`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from shiftkit.base.errors import listing
from shiftkit.base.text import number, to_json
from shiftkit.evaluation.estimation.sensitivity import Sensitivity
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result

_DIGITS = 5  # Enough to tell the ends of a narrow interval apart.


@dataclass(repr=False, eq=False)
class Estimate(Result):
    """A mean or a metric in the target."""

    value: float
    standard_error: float
    low: float
    high: float
    level: float
    unweighted: float
    """The same quantity in the source, with design weights alone."""
    name: str
    method: str
    weights: Weights
    recipe: dict[str, Any]
    warnings: list[str]
    plausible: tuple[float, float]
    """A range that also allows for a shift in the label that the features do not show."""
    labels_to_halve: int | None
    """How many labelled target rows, in all, would halve it."""
    sensitivity: Sensitivity
    assumes: str
    """What must hold for the estimate to be right."""
    labelled: int = 0
    """The labelled target rows that were used."""
    unanswered: int = 0
    """Rows without a value, which are left out of this figure."""
    unseen: Sequence[str] = ()
    """Columns that the scored model uses, and the weights do not."""
    factors: Sequence[float] = ()
    goals: Sequence[float] = ()
    """With `factors`, what `showing` was asked for."""

    def bounds(self, factor: float) -> tuple[float, float]:
        """The lowest and highest estimate if something unmeasured changes each weight by at most this factor."""
        return self.sensitivity.bounds(factor)

    def tipping_point(self, value: float) -> float:
        """The least factor at which `bounds` reach this value. It is infinite if none does."""
        return self.sensitivity.tipping_point(value)

    def showing(self, bounds: Sequence[float] = (), tipping_points: Sequence[float] = ()) -> "Estimate":
        """The same estimate, with these in its summary, JSON and report."""
        return replace(self, factors=tuple(bounds), goals=tuple(tipping_points))

    @property
    def verdict(self) -> str:
        interval, plausible = _span(self.low, self.high), _span(*self.plausible)
        sentences = [
            f"In the target, {self.name} is {number(self.value, _DIGITS)} ({self.level * 100:g}% interval {interval}; "
            f"plausible range {plausible}); in the source it is {number(self.unweighted, _DIGITS)}."
        ]
        if notice := self.weights.uncovered_notice:
            sentences[:0] = notice, *["The interval does not allow for that."] * (not self.labelled)
        if self.unseen:
            sentences.append(f"The model also uses {listing(self.unseen, 4)}, whose shift is not corrected.")
        elif self.weights.left_out:
            sentences.append(self.weights.left_out_notice)
        return " ".join(sentences)

    def _meanings(self) -> dict[str, str]:
        interval = "Sampling noise alone, if the assumption holds."
        if self.labelled:
            interval = "The labels and the source together. It can be too narrow where they disagree a little."
            plausible = "Rests on the labels alone, and so holds whatever has shifted."
        elif self.high - self.low < (self.plausible[1] - self.plausible[0]) * (1 - 1e-9):
            plausible = "Also allows for a shift that the features do not show, of a size that is usual in real tables."
        else:
            plausible = "The same as the interval, since what was given is taken to be the whole shift."
        if self.labels_to_halve:
            plausible += f" About {self.labels_to_halve:,} labelled target rows would halve it."
        return {"Interval": interval, "Plausible range": plausible}

    def facts(self) -> dict[str, str]:
        own = {"Assumes": self.assumes, **self._meanings()}
        for factor in self.factors:
            own[f"Bounds at {factor:g}"] = f"{_span(*self.bounds(factor))}, if each weight is off by up to that factor"
        for goal in self.goals:
            factor = self.tipping_point(goal)
            reach = f"Weights that are off by a factor of {factor:.3g} could reach it"
            own[f"Tipping point for {goal:g}"] = reach if math.isfinite(factor) else "No change of weights can reach it"
        own |= {"Standard error": number(self.standard_error), "Method": self.method, "Shift": self.weights.finding}
        return own | self.weights.facts()

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> Weights:
        return self.weights

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values."""
        own = {
            key: value for key, value in vars(self).items() if key not in ("recipe", "sensitivity", "factors", "goals")
        }
        result: dict[str, Any] = to_json({
            "verdict": self.verdict,
            **own,
            "meanings": self._meanings(),
            "bounds": [dict(zip(("factor", "low", "high"), (f, *self.bounds(f)), strict=True)) for f in self.factors],
            "tipping_points": [{"value": goal, "factor": self.tipping_point(goal)} for goal in self.goals],
            "weights": self.weights.to_dict(),
        })  # fmt: skip
        return result

    def __repr__(self) -> str:
        return self.summary()


def _span(low: float, high: float) -> str:
    return f"{number(low, _DIGITS)} to {number(high, _DIGITS)}"
