"""From candidates' held-out losses to one sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftkit.arrays import Array, Vector
from shiftkit.evaluation.intervals import Linearised
from shiftkit.evaluation.means import weighted_mean
from shiftkit.weights import Weights


@dataclass(frozen=True)
class Scored:
    names: dict[str, str]
    loss: float
    difference: Linearised | None
    """From the same learner unweighted, row by row."""
    is_baseline: bool

    def row(self) -> dict[str, Any]:
        found: dict[str, Any] = {**self.names, "loss": self.loss}
        if self.difference:
            found["difference"] = self.difference.value
            found["low"], found["high"] = self.difference.interval(0.95)
        return found


def score(
    found: Weights,
    clusters: Array | None,
    names: dict[str, str],
    losses: Vector,
    plain: Vector | None,
    is_baseline: bool,
) -> Scored:
    difference = None if plain is None else weighted_mean(found, losses - plain).clustered(clusters)
    return Scored(names, float(np.average(losses, weights=found.values)), difference, is_baseline)


def conclude(ranked: Sequence[Scored], averages: bool) -> tuple[int, str]:
    """Which of the candidates, best first, to recommend, and why. `averages` is that of the first's combiner."""
    best = ranked[0]
    plain = next((at for at, each in enumerate(ranked) if each.is_baseline), None)
    if plain is not None and ranked[plain].loss <= best.loss * (1 + 1e-3):
        return plain, f"Weighting does not help here: use {ranked[plain].names['learner']} unweighted."
    choice = "{learner} (weights {weights}, combiner {combiner})".format(**best.names)
    if best.difference is None:
        return 0, f"The least loss is that of {choice}; the learner could not be tried unweighted."
    base = best.loss - best.difference.value
    low, high = best.difference.interval(0.95)
    gain = f"{-best.difference.value / base:.1%} (95% interval {-high / base:.1%} to {-low / base:.1%})"
    gain += ", counting any gain from averaging models" if averages else ""
    # The best of many looks good by luck alone, so the bar rises with their number.
    rivals = sum(not each.is_baseline for each in ranked)
    if best.difference.interval(1 - 0.05 / rivals)[1] < 0:
        return 0, f"Weighting helps: {choice} lowers the target's loss by {gain}."
    return 0, f"Weighting may help, but chance could explain it: {choice} lowers the target's loss by {gain}."
