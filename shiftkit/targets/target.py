"""What every kind of target answers, with the answers for having none: weights are then taken as given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Matrix, Vector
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
from shiftkit.targets.labelled import Labelled
from shiftkit.variance.adjustment import Adjustment
from shiftkit.variance.inference import Inference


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

    balance: pd.DataFrame
    depends_on_label: bool

    @property
    def values(self) -> Vector: ...

    @property
    def source_importance(self) -> Vector: ...

    @property
    def per_row(self) -> Any: ...

    @property
    def function(self) -> Any: ...

    @property
    def groups(self) -> Array | None: ...

    @property
    def shifted(self) -> list[str]: ...

    @property
    def importance_size(self) -> float: ...

    def mean(self, values: Vector) -> Inference: ...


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


@dataclass
class BoundTarget:
    """A target beside a source. It answers for its balance, its coverage and its sampling error."""

    shift: Shift
    labelled: Labelled | None = None
    label_figures: Sequence[Figure] = ()
    """Figures on the label that came with target rows. They are met by a shift of level, not by the weights."""
    source_positions: Array | None = field(default=None, kw_only=True)
    """Where the source's rows stand among the target's, if they are some of them."""
    shows_target: ClassVar[bool] = False
    """Whether there are figures or rows to hold the weighted source against."""
    population_origin: ClassVar[str] = "from the figures"
    is_exact: ClassVar[bool] = False
    """Whether the shift is known in full, so that the part which can be seen hints at no other."""
    may_follow_label: ClassVar[bool] = False
    """Whether importance may depend on the label without our knowing."""

    @property
    def description(self) -> str:
        return "without a target"

    @property
    def rows(self) -> Rows | None:
        """The target's rows, if it has any."""
        return next(iter(self.shift.sides[1:]), None)

    @property
    def population(self) -> float | None:
        """Its size, if that was published."""
        return None

    def for_whole_table(self, values: Array) -> Array:
        """Values of the source's rows, with 0 for the other rows if the source is a part of the user's table."""
        if self.source_positions is None or self.rows is None:
            return values
        result = np.zeros((len(self.rows), *values.shape[1:]))
        result[self.source_positions] = values
        return result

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

    def label_functions(self) -> Matrix | None:
        """Source rows × the figures on the label: functions whose means are 0 where those figures are met."""
        return None

    def check_label(self, weighed: Weighed) -> None:
        """Warn if what is known of the target's label contradicts the weighted source."""

    def balance(self, weights: Vector) -> pd.DataFrame:
        return balance_of_features(self.shift.source, weights, *self.shift.sides[1:])

    def differences(self, weighed: Weighed) -> Differences:
        return differences_made(self.shift, weighed.balance)

    def effect(self, differences: Differences, balance: pd.DataFrame) -> str:
        """How much of the imbalance the weights remove, in words."""
        return findings.effect_on_figures(balance)

    @property
    def is_scant(self) -> bool:
        """Whether so little is known that an imbalance which sampling could explain must still be told."""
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

    def adjustment(self, weighed: Weighed) -> Adjustment | None:
        """How the fitting of these weights bears on standard errors, or None if only replicates can show that."""
        return Adjustment()
