"""What every kind of target answers, with the answers for having none: weights are then taken as given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.dates import DAYS
from shiftkit.data.missing import Codes
from shiftkit.data.readers import Words
from shiftkit.data.rows import Rows
from shiftkit.data.tables import Table
from shiftkit.moments.figures import Figure
from shiftkit.shifts import findings
from shiftkit.shifts.balance import balance_of_features
from shiftkit.shifts.differences import Differences, differences_made
from shiftkit.shifts.overlap import Overlap
from shiftkit.shifts.shift import Shift
from shiftkit.targets.adjustment import Adjustment
from shiftkit.targets.intervals import Linearised, Noise
from shiftkit.targets.means import TargetMean

_EXPLAINED = 1e-7  # Of a score: more than the rounding in the residuals of one that the figures give.


class Target:
    """What the user knows of the target."""

    kind: ClassVar[str] = "none"
    holds_design: ClassVar[bool] = False
    """Whether it says how the source was drawn."""

    def loaded(self) -> "Target":
        """The same target, ready to be asked many times."""
        return self

    def held(self, seed: int) -> "Target":
        """The same loaded target, with no more rows than can be worked on in memory."""
        return self

    def own_columns(self) -> list[str]:
        """The columns of any rows that it has."""
        return []

    def blanked(self, codes: Codes) -> "Target":
        """The same loaded target, with the codes for a missing value taken as missing."""
        return self

    def roles(self, source: Table, strata: str | None) -> list[str | None]:
        """Columns of the source that this target keeps from being features."""
        return []

    def bind(self, source: Rows, seed: int, trim: float | None) -> "BoundTarget":
        return BoundTarget(Shift(source, None, seed, trim))

    def recipe(self) -> tuple[dict[str, Any], str]:
        """A description as plain values, and as Python."""
        return {}, "None"


class Weighed(Protocol):
    """What standard errors need to know of fitted weights."""

    values: Vector
    source_importance: Vector
    balance: pd.DataFrame
    depends_on_label: bool

    @property
    def function(self) -> Any: ...

    @property
    def shifted(self) -> list[str]: ...

    @property
    def importance_size(self) -> float: ...

    def column(self) -> Any: ...


@dataclass(frozen=True)
class Variable:
    """One variable of the table of balance, for plots."""

    columns: Sequence[str]
    read: Callable[[pd.DataFrame], Vector] | None
    """Its numbers, from a frame of `needed`, or else of `columns`. None for a variable that has shares."""
    needed: Sequence[str] = ()
    figures: Sequence[Figure] = ()
    is_date: bool = False
    """Whether its numbers are days since 1970."""


@dataclass(frozen=True)
class Labelled:
    """The target's rows whose label is known, taken to be a random few."""

    positions: Array
    values: pd.Series
    """The labels as they came."""

    def mean(self, target: Rows, values: Vector, least_spread: float = 0.0) -> Linearised:
        """The mean of one value for each of these rows. So few can miss a tail, so their variance has a floor."""
        rows = target.sampling.take(self.positions)
        shares = target.weights[self.positions] / target.weights[self.positions].sum()
        mean = float(shares @ values)
        noise = Noise.of(replace(rows, strata=None, fractions=None), shares, values - mean)
        return Linearised(mean, [replace(noise, variance=max(noise.variance, least_spread * float(shares @ shares)))])


@dataclass
class BoundTarget:
    """A target beside a source. It answers for its balance, its coverage and its noise."""

    shift: Shift
    labelled: Labelled | None = None
    label_figures: Sequence[Figure] = ()
    """Figures on the label that came with target rows. They are met by a shift of level, not by the weights."""
    shows_target: ClassVar[bool] = False
    """Whether there are figures or rows to hold the weighted source against."""
    is_exact: ClassVar[bool] = False
    """Whether the shift is known in full, so that the part which can be seen hints at no other."""
    may_follow_label: ClassVar[bool] = False
    """Whether importance may depend on the label without our knowing."""

    @property
    def description(self) -> str:
        return "without a target"

    @property
    def population(self) -> float | None:
        """Its size, if that was published."""
        return None

    def assumption(self, outcome: str, depends_on_label: bool) -> str:
        """What must hold for an estimate to be right."""
        return "The rows, with any weights that were given, stand for the target."

    @property
    def columns(self) -> list[str]:
        """The source's columns in which the target can be seen."""
        return []

    def needs(self, label: str) -> bool:
        """Whether the table of balance needs the label's column."""
        return False

    def left_out(self, features: Sequence[str]) -> list[str]:
        return []

    def variable(self, name: str) -> Variable:
        column = next(column for column in self.shift.source.encoder.columns if column.name == name)
        has_shares = column.levels is not None or isinstance(column.reader, Words)
        return Variable([column.source], None if has_shares else column.read, is_date=column.line == DAYS)

    def missing(self) -> dict[str, int]:
        return {column.name: column.missing for column in self.shift.source.encoder.columns if column.missing}

    def details(self, weights: Vector) -> dict[str, Any]:
        """Further lines of the summary."""
        return {}

    def check_label(self, weighed: Weighed) -> None:
        """Warn if what is known of the target's label contradicts the weighted source."""

    def balance(self, weights: Vector) -> pd.DataFrame:
        return balance_of_features(self.shift.source, weights, *self.shift.sides[1:])

    def differences(self, weighed: Weighed) -> Differences:
        return differences_made(self.shift, weighed.balance)

    def effect(self, differences: Differences, balance: pd.DataFrame) -> str:
        """How much of the gap the weights remove, in words."""
        return findings.effect_on_figures(balance)

    @property
    def is_scant(self) -> bool:
        """Whether so little is known that a small gap which chance could explain must still be told."""
        return False

    def screen(self) -> None:
        """Refuse, before any fit, a target that no weights can stand for."""

    def overlap(self, balance: pd.DataFrame) -> Overlap:
        return Overlap()

    def coverage(self, share: float, columns: Sequence[str]) -> str:
        """The uncovered share, for the report."""
        return f"No source row stands for {share:.1%} of the target."

    def takes_as_fixed(self, weighed: Weighed) -> bool:
        """Whether standard errors know nothing of how the weights were found."""
        return True

    def weighted_mean(self, weighed: Weighed, values: Vector) -> Linearised:
        """The weighted mean. Whatever the weights were fitted to explain is taken out of its error."""
        shares = weighed.values / weighed.values.sum()
        mean = float(shares @ values)
        residuals = self.unexplained(weighed, values - mean)
        noise = Noise.of(self.shift.source.sampling, shares, residuals)
        return self.among_carriers(Linearised(mean, [noise]), weighed, values - mean, residuals)

    def among_carriers(self, mean: Linearised, weighed: Weighed, centred: Vector, residuals: Vector) -> Linearised:
        """The same, with the degrees of freedom that are left to the source's noise."""
        source, shares = self.shift.source, weighed.values / weighed.values.sum()
        if not np.abs(residuals).max() > _EXPLAINED * np.abs(centred).max():
            return mean
        adjustment = None if source.sampling.clusters is None else self.adjustment(weighed)
        noise = mean.noises[0].among_carriers(
            source.sampling, shares * centred, adjustment.constraints if adjustment else 0
        )
        return replace(mean, noises=[noise, *mean.noises[1:]])

    def adjustment(self, weighed: Weighed) -> Adjustment | None:
        """How the fitting of these weights bears on standard errors, or None if only replicates can show that."""
        if (known := vars(self).get("_adjustment")) is None or known[0] is not weighed:
            known = vars(self)["_adjustment"] = weighed, self.find_adjustment(weighed)
        return known[1]

    def find_adjustment(self, weighed: Weighed) -> Adjustment | None:
        return Adjustment()

    def unexplained(self, weighed: Weighed, values: Vector) -> Vector:
        """Centred values, less the part that is cancelled when the weights are fitted."""
        return (self.adjustment(weighed) or Adjustment()).residuals(self.shift.source, weighed.values, values)

    def best_mean(self, weighed: Weighed, values: Vector) -> TargetMean:
        """The best estimate of the target's mean."""
        mean, method = self.weighted_mean(weighed, values), "weighted" if self.takes_as_fixed(weighed) else "calibrated"
        return TargetMean(f"{method} mean", mean, self.unexplained(weighed, values - mean.value))
