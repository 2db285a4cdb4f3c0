"""The result of `estimate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shiftkit.base.errors import listing
from shiftkit.base.text import number, to_json
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result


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
    assumes: str = ""
    """What must hold for the estimate to be right."""
    unanswered: int = 0
    """Rows without a value, which are left out of this figure."""
    unseen: Sequence[str] = ()
    """Columns that the scored model uses, and the weights do not."""

    @property
    def verdict(self) -> str:
        sentences = [
            f"In the target, {self.name} is {number(self.value, 5)} ({self.level:.0%} interval {number(self.low, 5)} "
            f"to {number(self.high, 5)}); in the source it is {number(self.unweighted, 5)}."
        ]
        if notice := self.weights.uncovered_notice:
            sentences[:0] = notice, "The interval does not allow for that."
        if self.unseen:
            sentences.append(f"The model also uses {listing(self.unseen, 4)}, whose shift is not corrected.")
        elif self.weights.left_out:
            sentences.append(self.weights.left_out_notice)
        return " ".join(sentences)

    def facts(self) -> dict[str, str]:
        own = {
            "Assumes": self.assumes,
            "Standard error": number(self.standard_error),
            "Method": self.method,
            "Shift": self.weights.finding,
        }
        return own | self.weights.facts()

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> Weights:
        return self.weights

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values."""
        own = {name: value for name, value in vars(self).items() if name != "recipe"}
        result: dict[str, Any] = to_json({"verdict": self.verdict, **own, "weights": self.weights.to_dict()})
        return result

    def __repr__(self) -> str:
        return self.summary()
