"""From candidates' held-out losses to a verdict about the weights."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import listing
from shiftkit.variance.inference import Inference

_NEGLIGIBLE = 1e-3
"""A gain of less than this part of the loss would print as 0.0% or 0.1%, and is not worth a second model."""
_FEW_ROWS = 10
"""The customary least count of a class at which its mean is taken to be normal."""
_LONGEST_NAME = 60  # Characters: half a line.


@dataclass
class Judged:
    """A candidate's loss in the target, and its differences from two controls, row by row."""

    names: dict[str, str]
    loss: float
    is_baseline: bool
    difference: Inference | None = None
    """From the same learner unweighted."""
    over_shuffled: Inference | None = None
    """From the same learner and combiner, with the weights shuffled among the rows: all that is left is averaging."""
    is_single: bool = False
    """Whether one fitted estimator makes all its predictions."""

    @property
    def averaging(self) -> float:
        """The part of `difference` that shuffled weights give too."""
        if not (self.difference and self.over_shuffled):
            return 0.0
        return min(self.difference.value - self.over_shuffled.value, 0.0)

    @property
    def weighting(self) -> Inference | None:
        """The rest: the difference from the better control."""
        return self.over_shuffled if self.averaging else self.difference

    def beats_controls(self, level: float) -> bool:
        controls = [each for each in (self.difference, self.over_shuffled) if each]
        return bool(controls) and all(c.interval(level)[1] < 0 and -c.value > _NEGLIGIBLE * self.loss for c in controls)

    def row(self) -> dict[str, Any]:
        result: dict[str, Any] = {**self.names, "loss": self.loss, "single": self.is_single}
        if self.difference and self.weighting:
            result |= {"difference": self.difference.value, "averaging": self.averaging}
            result["weighting"] = self.weighting.value
            result["low"], result["high"] = self.difference.interval(0.95)
            result["weighting_low"], result["weighting_high"] = self.weighting.interval(0.95)
        return result


def rare_classes(classes: Array, truth: Array, losses: Vector, weights: Vector) -> list[Any]:
    """Classes of a handful of rows, if most of the loss is theirs. No interval can then be trusted."""
    is_rare = truth.sum(axis=0) < _FEW_ROWS
    theirs = truth[:, is_rare].any(axis=1)
    alone = np.count_nonzero(~is_rare) < 2
    return list(classes[is_rare]) if alone or weights[theirs] @ losses[theirs] > weights @ losses / 2 else []


def conclude(ranked: Sequence[Judged], rare: Sequence[Any]) -> tuple[int, str]:
    """Which of the candidates, best first, to recommend, and why."""
    best = ranked[0]
    baseline = next((at for at, each in enumerate(ranked) if each.is_baseline), None)
    # The best of many looks good by luck alone, so the bar rises with their number (Bonferroni).
    level = 1 - 0.05 / max(sum(not each.is_baseline for each in ranked), 1)
    proven = None
    if not rare:
        proven = next((each for each in ranked if not each.is_baseline and each.beats_controls(level)), None)
    aside = f" With {_choice(proven)}, the weights do lower the loss by {_gain(proven)}." if proven else ""
    if baseline is not None and ranked[baseline].loss <= best.loss * (1 + _NEGLIGIBLE):
        return baseline, f"Weighting does not help here: use {_learner(ranked[baseline])} unweighted.{aside}"
    if not (best.difference and best.weighting):
        return 0, f"The least loss is that of {_choice(best)}; the learner could not be tried unweighted."
    if rare:
        return (
            0,
            f"Too few rows have {listing(rare)} to tell whether weights help; {_choice(best)} loses least.",
        )
    averaging = -best.averaging / (best.loss - best.difference.value)
    besides = f" Averaging models gives {averaging:.1%} more, with or without them." if averaging > _NEGLIGIBLE else ""
    gain = f"in {_choice(best)}, the weights lower the target's loss by {_gain(best)}.{besides}"
    if best is proven:
        return 0, f"Weighting helps: {gain}"
    if best.averaging < best.weighting.value:
        return 0, (
            f"Averaging models helps more than the weights do: {_choice(best)} lowers the target's loss by "
            f"{averaging:.1%} even with shuffled weights, and the real ones add {_gain(best)}.{aside}"
        )
    return 0, f"Weighting may help, but chance could explain it: {gain}{aside}"


def cost_of_single(single: Judged, best: Judged, difference: Inference | None) -> str:
    """What it costs to ship one plain estimator in place of the recommended candidate."""
    if difference is None or not best.loss:
        return f"The best is {_choice(single)}."
    low, high = (end / best.loss for end in difference.interval(0.95))
    return (
        f"The best, {_choice(single)}, has a loss higher by {difference.value / best.loss:z.1%} "
        f"(95% interval {low:z.1%} to {high:z.1%}). In Python, its estimator_ runs without shiftkit."
    )


def _learner(candidate: Judged) -> str:
    """An estimator's text may be long, as a Pipeline's is. The table has all of it."""
    text = candidate.names["learner"]
    if len(text) <= _LONGEST_NAME or "(" not in text:
        return text
    classes = re.findall(r"([A-Z]\w*)\(", text)
    return f"{classes[0]}(… {classes[-1]})" if len(classes) > 1 else f"{text.partition('(')[0]}(…)"


def _choice(candidate: Judged) -> str:
    return f"{_learner(candidate)} (weights {candidate.names['weights']}, combiner {candidate.names['combiner']})"


def _gain(candidate: Judged) -> str:
    """The gain from the weights, as a part of the unweighted model's loss."""
    assert candidate.difference and candidate.weighting
    base = candidate.loss - candidate.difference.value
    low, high = candidate.weighting.interval(0.95)
    most = min(-low / base, 1)  # No loss falls below zero.
    return f"{-candidate.weighting.value / base:z.1%} (95% interval {-high / base:z.1%} to {most:z.1%})"
