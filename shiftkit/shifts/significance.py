"""Which of many imbalances are significant, when the probability of a false alarm is shared among them."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import chdtrc, chdtri

from shiftkit.base.arrays import Vector
from shiftkit.shifts.contrasts import Contrast

MEANS = "means"
SHAPE = "shape"
DEPENDENCE = "dependence"
_ALARMS = {MEANS: 0.008, SHAPE: 0.003, DEPENDENCE: 0.002}
"""The probability of a false alarm that each kind may spend, shared among its scores by Bonferroni's rule.
Together that is about the conventional 1%, most of it for the kind that is commonest."""
_FEW_LEVELS = 4  # With no more than these, a test of them all adds little to those of each.


@dataclass
class Imbalances:
    """The scores of one column or pair."""

    kind: str
    names: tuple[str, ...]
    contrast: Contrast
    after: Vector | None = None
    """The imbalances under the final weights, where the table of balance does not have them."""
    tries: float = 0
    """How many scores these were picked from."""

    @property
    def largest(self) -> float:
        return float(np.abs(self.contrast.sizes).max())


@dataclass
class Differences:
    """The imbalances that chance does not explain, and how large a one it could."""

    significant: list[Imbalances] = field(default_factory=list)
    largest: tuple[float, str] = (0.0, "")
    """The largest imbalance in a mean or share, in standard deviations, and its variable."""
    standard_error: float = 0.0
    """Of that imbalance."""

    @classmethod
    def among(cls, tested: list[Imbalances]) -> "Differences":
        significant = []
        for kind, alarms in _ALARMS.items():
            family = [each for each in tested if each.kind == kind]
            level = alarms / max(sum(each.tries for each in family), 1)
            beyond = [each for each in family if each.contrast.p_values.min(initial=1) < level]
            significant += sorted(beyond, key=lambda each: -each.largest)
        means = [each for each in tested if each.kind == MEANS and len(each.contrast.sizes)]
        if not means:
            return cls(significant)
        widest = max(means, key=lambda each: each.largest)
        return cls(
            significant=significant,
            largest=(widest.largest, widest.names[0]),
            standard_error=widest.contrast.errors[np.abs(widest.contrast.sizes).argmax()],
        )

    def names(self, *kinds: str) -> list[str]:
        """The columns that differ in these kinds, or in any."""
        wanted = [each for each in self.significant if each.kind in (kinds or _ALARMS)]
        return list(dict.fromkeys(name for each in wanted for name in each.names))


def of_variable(name: str, contrast: Contrast, is_independent: bool) -> Imbalances:
    """The mean or the shares of one variable. Two levels are one test."""
    tries = int(np.count_nonzero(contrast.errors > 1e-12))
    if tries == 2 and np.ptp(np.abs(contrast.sizes[:2])) < 1e-9:
        tries = 1
    imbalances = Imbalances(MEANS, (name,), contrast, tries=tries)
    return with_joint_test(imbalances) if is_independent else imbalances


def with_joint_test(imbalances: Imbalances) -> Imbalances:
    """Among many levels, small imbalances can add up to a shift that none shows alone.

    Pearson's test of them all gets as much of the probability of an alarm as the levels have together. It does not
    hold for clusters.
    """
    tries = imbalances.tries
    if tries <= _FEW_LEVELS:
        return imbalances
    p_values = imbalances.contrast.p_values
    overall = chdtrc(tries, chdtri(1, p_values.clip(1e-300)).sum()) / tries
    contrast = replace(imbalances.contrast, p_values=np.r_[p_values, overall])
    return replace(imbalances, contrast=contrast, tries=2 * tries)
