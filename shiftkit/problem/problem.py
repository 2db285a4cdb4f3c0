"""A user's inputs, checked once: which column plays which part, and the shift that they describe."""

import numbers
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, collecting, flag, warn
from shiftkit.data.decoding import naming_encodings
from shiftkit.data.designs import read_sampling
from shiftkit.data.features import LazyEncoder
from shiftkit.data.missing import blanked_column, blanked_table, codes_by_column, codes_for, read_codes
from shiftkit.data.rows import Rows
from shiftkit.data.suspects import screen
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row
from shiftkit.parallel.tasks import one_thread
from shiftkit.problem.columns import (
    check_coded_columns,
    declared_kinds,
    named,
    screen_target,
    stored_like_source,
    with_published_columns,
)
from shiftkit.problem.settings import RowSettings, with_one_name
from shiftkit.strategies.contracts import WeightEstimator
from shiftkit.strategies.specs import name_of, resolve
from shiftkit.targets.target import BoundTarget, Target

_TARGET_NAMES = {
    "moments": "published figures (Moments, --moments)",
    "sample": "target rows (Sample, --target)",
    "selection": "chances of selection (Selection, --selection)",
    "none": "no target",
}


def estimator_for(weights: Any, kind: str) -> WeightEstimator:
    """A fresh weight estimator that takes this kind of target."""
    estimator = resolve("weights", weights).for_target(kind)
    if kind not in estimator.targets:
        takes = " or ".join(_TARGET_NAMES.get(name, name) for name in estimator.targets)
        raise ShiftkitError(
            f'The weight estimator "{name_of(estimator)}" takes {takes}, but was given {_TARGET_NAMES[kind]}. '
            'Choose another, or "auto".'
        )
    return estimator


@dataclass
class Weighing:
    """A weight estimator, with as much of the problem as it may see."""

    estimator: WeightEstimator
    target: BoundTarget
    depends_on_label: bool

    @property
    def label_dependence(self) -> bool | None:
        """None for chances, and weights that were made elsewhere: they may depend on the label without our knowing."""
        return self.depends_on_label or (
            None if self.target.may_follow_label or self.estimator.reserved_columns() else False
        )


@contextmanager
def posed(
    X: Any, y: Any, target: Target | None, weights: Any, reserved: Sequence[Any] = (), **settings: Any
) -> Iterator["Problem"]:
    """The one path from a user's arguments to a problem. Work on it inside the block, where warnings are recorded."""
    with one_thread(), collecting() as warnings, naming_encodings():
        problem = Problem(X, y, target, weights, reserved, **settings)
        problem.warnings = warnings
        yield problem


class Problem:
    """Source, label, sampling design, target and settings, with every name resolved.

    `reserved` are further columns, or their values, that are no features.
    """

    warnings: list[str]
    _screened = False

    def __init__(
        self, X: Any, y: Any, target: Target | None, weights: Any, reserved: Sequence[Any] = (), **settings: Any
    ) -> None:
        if not isinstance(target, Target | None):
            raise ShiftkitError(
                f"The target must be a Moments, a Sample or a Selection, not {type(target).__name__}. "
                "Wrap unlabelled rows as shiftkit.Sample(rows)."
            )
        target = target or Target()
        settings = with_one_name(settings)
        self.estimator, self.settings = estimator_for(weights, target.kind), settings
        self.trim, self.n_jobs, self.seed = _checked(*map(settings.get, ("trim", "n_jobs", "random_state")))
        self.max_weight = _checked_cap(settings.get("max_weight"))
        self.table = table = as_table(X, "the source")
        self.within = _column_of_groups(settings.get("within"), table)
        drawn: dict[str, Any] = {key: settings.get(key) for key in ("sample_weight", *RowSettings.__annotations__)}
        self.missing = read_codes(settings.get("missing"))
        self.target = stored_like_source(target, table).loaded().blanked(self.missing)
        names = {key: copied_column(given, table) for key, given in drawn.items() if given is not None}
        self.sampling_names = {key: name or "(array)" for key, name in names.items()}
        self.given_columns = [name for name in table.columns if not (isinstance(y, str) and name == table.find(y))]
        self.label = self._join_label(y)
        self.table = with_published_columns(self.table, self.target)
        check_coded_columns(self.missing, self.table, self.target, reserved)
        spared = [given for given in (*drawn.values(), *self.estimator.reserved_columns()) if isinstance(given, str)]
        self.table = blanked_table(self.table, self.missing, spared)
        self.sampling = read_sampling(
            self.table, *(drawn[key] for key in ("sample_weight", "strata", "clusters", "fpc"))
        )
        if drawn["sample_weight"] is None and (self.target.holds_design or self.estimator.reserved_columns()):
            # The weights that `fpc` implies are part of the chances or the column already.
            self.sampling = replace(self.sampling, weights=None, scale=1.0)
        roles = [
            self.label,
            self.within,
            own_column(y, table),
            *self.target.roles(table, names.pop("strata", None)),
            *names.values(),
        ]
        roles += [copied_column(given, table) for given in (*self.estimator.reserved_columns(), *reserved)]
        apart = {self.table.find(name) for name in roles if name} | set(named(settings.get("ignore"), self.table))
        chosen = named(settings.get("columns"), self.table) or table.columns
        self.features = [name for name in table.columns if name in chosen and name not in apart]
        categorical, dates, text = declared_kinds(settings, self.table)
        # New rows must be spared what the source's were.
        codes = codes_by_column(self.missing, self.table.columns, spared) if spared else self.missing
        self.encoder = LazyEncoder(
            self.table.only(self.features), categorical, self.sampling.weights, dates, text, codes, self.n_jobs
        )
        if (name := own_column(y, table)) and not copied_column(y, table):
            warn(
                f'Left out "{name}": the Series of the label has its name, and so may be derived from it. '
                "To keep the column as a feature, rename the Series."
            )

    def outcome(self, column: pd.Series) -> pd.Series:
        """Values for each row, such as `per_row` gives, without the codes for a missing one."""
        column = blanked_column(column, codes_for(name := str(column.name), self.missing))
        if name != self.label and name not in self.encoder.categorical:
            screen(MemoryTable(column.to_frame(name), self.table.name), [name])
        return column

    def _join_label(self, y: Any) -> str | None:
        """The label lives in the table, so that figures and links can name it like any column."""
        table = self.table
        if y is None or isinstance(y, str):
            return y and table.find(y)
        if not isinstance(table, MemoryTable):
            raise ShiftkitError("With a streamed table, give the label as the name of its column.")
        labels = per_row(y, table, "y")
        name = str(labels.name)
        if name in table.columns and not _same(labels, table.frame[name]):
            name = "label"
        frame = table.frame.copy(deep=False)
        frame[name] = labels
        self.table = MemoryTable(frame, table.name)
        return name

    @cached_property
    def bound(self) -> BoundTarget:
        return self.bind(self.target)

    def bind(self, target: Target) -> BoundTarget:
        return target.bind(Rows(self.table, self.encoder, self.sampling, self.label, self.n_jobs), self.seed, self.trim)

    def require_units(self) -> None:
        """One cluster, on either side, shows nothing of its own noise."""
        for rows, where in zip(self.bound.shift.sides, ("source", "target"), strict=False):
            if rows.sampling.n_units < 2 and (where == "source" or rows.sampling.clusters is not None):
                noun = "rows" if rows.sampling.clusters is None else "clusters"
                raise ShiftkitError(f"An interval needs at least 2 {noun} with weight in the {where}.")

    def weighing(self, weights: Any = None) -> Weighing:
        """For the problem's own estimator, or another. The label is hidden from one that does not depend on it."""
        estimator = self.estimator if weights is None else estimator_for(weights, self.target.kind)
        source = self.bound.shift.source.weighted(self.sampling.weights)
        target = replace(self.bound, shift=replace(self.bound.shift, source=source))
        if self.label is None and estimator.reads_label:
            raise ShiftkitError(f'"{name_of(estimator)}" needs the label. Give it with --label (y= in Python).')
        if self.label and estimator.depends_on_label(target.shift):
            return self._screen(Weighing(estimator, target, True))
        source.label = None
        if self.label and not target.needs(self.label):
            source.table = self.table.only([name for name in self.table.columns if name != self.label])
        return self._screen(Weighing(estimator, target, False))

    def _screen(self, weighing: Weighing) -> Weighing:
        """Warn, once, of values that look like codes for a missing one."""
        if not self._screened:
            self._screened = True
            screen_target(weighing.target, self.table, self.label, self.encoder)
        return weighing


def _checked(trim: Any, n_jobs: Any, random_state: Any) -> tuple[Any, Any, int]:
    if trim is not None and not (isinstance(trim, numbers.Real) and 1 < float(trim) < np.inf):
        raise ShiftkitError(f"{flag('trim')} caps importance at a multiple of its mean: give a number above 1.")
    if n_jobs is not None and not (isinstance(n_jobs, numbers.Integral) and n_jobs):
        raise ShiftkitError("The number of jobs must be a whole number other than 0; -1 uses every core.")
    if random_state is None or isinstance(random_state, np.random.RandomState | np.random.Generator):
        return trim, n_jobs, int(np.random.default_rng(random_state).integers(2**31))
    if not (isinstance(random_state, numbers.Integral) and 0 <= int(random_state) < 2**32 - 1000):
        raise ShiftkitError(f"The seed must be a whole number from 0 to 4,000,000,000, not {random_state}.")
    return trim, n_jobs, int(random_state)


def copied_column(values: Any, table: Table) -> str | None:
    """As `own_column`, if the values are that column's too. Arithmetic on a Series keeps its name, but not them."""
    name = own_column(values, table)
    if name is None or isinstance(values, str) or _same(per_row(values, table, name), table.column(name)):
        return name
    return None


def _same(first: pd.Series, second: pd.Series) -> bool:
    """By value and position, whatever the types, and with gaps equal to gaps."""
    first, second = first.reset_index(drop=True), second.reset_index(drop=True)
    return bool(first.equals(second) or first.astype(object).equals(second.astype(object)))


def own_column(values: Any, table: Table) -> str | None:
    """The column of the table that these per-row values are, by name, if any."""
    if isinstance(values, str):
        return table.find(values)
    name = values.columns[0] if isinstance(values, pd.DataFrame) else getattr(values, "name", None)
    return str(name) if name is not None and str(name) in table.columns else None


def _checked_cap(max_weight: Any) -> float | None:
    if max_weight is None:
        return None
    if not (isinstance(max_weight, numbers.Real) and 1 < float(max_weight) < np.inf):
        raise ShiftkitError(f"{flag('max-weight')} caps weights at a multiple of their mean: give a number above 1.")
    return float(max_weight)


def _column_of_groups(within: Any, table: Table) -> str | None:
    if not isinstance(within, str | None):
        raise ShiftkitError(f"{flag('within')} takes the name of one column of {table.name}.")
    return None if within is None else table.find(within)
