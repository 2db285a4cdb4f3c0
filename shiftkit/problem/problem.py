"""A user's inputs, checked once: which column plays which part, and the shift that they describe."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from shiftkit.base.errors import ShiftkitError, collecting, flag, listing, warn
from shiftkit.data.decoding import naming_encodings
from shiftkit.data.designs import read_sampling
from shiftkit.data.features import LazyEncoder
from shiftkit.data.missing import blanked_table, codes_by_column
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.data.suspects import screen
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row
from shiftkit.parallel.tasks import one_thread
from shiftkit.problem.columns import (
    copied_column,
    declared_kinds,
    named,
    own_column,
    same_values,
    screen_target,
    stored_like_source,
    warn_of_ignored_figures,
    with_published_columns,
)
from shiftkit.problem.options import checked_cap, checked_jobs, checked_seed
from shiftkit.problem.preparation import Preparation
from shiftkit.problem.recoding import recoded_table
from shiftkit.problem.settings import RowSettings, refuse_values_as_weights, with_one_name
from shiftkit.strategies.contracts import WeightEstimator
from shiftkit.strategies.specs import name_of, resolve
from shiftkit.targets.target import BoundTarget, Target

__all__ = ["Problem", "Weighing", "copied_column", "estimator_for", "own_column", "posed", "same_values"]

_DESIGN = ("sample_weight", *RowSettings.__annotations__)
"""The options that say how the rows were drawn."""
_TARGET_NAMES = {
    "moments": "published figures (Moments, --moments)",
    "sample": "target rows (Sample, --target)",
    "selection": "probabilities of selection (Selection, --selection)",
    "none": "no target",
}


def estimator_for(weights: Any, kind: str) -> WeightEstimator:
    """A fresh weight estimator that takes this kind of target."""
    refuse_values_as_weights(weights)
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
        """None for known probabilities and for weights made elsewhere, which may depend on the label unseen."""
        if self.depends_on_label:
            return True
        if self.target.may_follow_label or self.estimator.reserved_columns():
            return None
        return False


@contextmanager
def posed(
    X: Any, y: Any, target: Target | None, weights: Any, reserved: Sequence[Any] = (), **settings: Any
) -> Iterator["Problem"]:
    """The one path from a user's arguments to a problem. Work on it inside the block, where warnings are recorded."""
    with one_thread(), collecting() as warnings, naming_encodings():
        problem = Problem(X, y, target, weights, reserved, **settings)
        problem.warnings = warnings
        yield problem
        problem.warn_of_idle_options()


class Problem:
    """Source, label, sampling design, target and settings, with every name resolved.

    `reserved` are further columns, or their values, that are no features. `given`, `given_table` and `given_target`
    are as the user passed them. `table` has the label among its columns, and it and `target` have been prepared.
    """

    warnings: list[str]
    _screened = False

    def __init__(
        self, X: Any, y: Any, target: Target | None, weights: Any, reserved: Sequence[Any] = (), **settings: Any
    ) -> None:
        if not isinstance(target, Target | None):
            raise ShiftkitError(
                f"The target must be a Moments, a Sample or a Selection, or AllRows, not {type(target).__name__}. "
                "Wrap unlabelled rows as shiftkit.Sample(rows)."
            )
        self.settings = with_one_name(settings)
        self.trim = checked_cap(settings.get("trim"), "trim", "importance")
        self.max_weight = checked_cap(settings.get("max_weight"), "max-weight", "the final weight")
        self.n_jobs = checked_jobs(settings.get("n_jobs"))
        self.seed = checked_seed(settings.get("random_state"))
        self.preparation = Preparation.of(settings)
        self.missing = self.preparation.missing

        self.given = X
        self.given_target = target
        self.given_table = as_table(X, "the source")
        label_column = self.given_table.find(y) if isinstance(y, str) else None
        self.given_columns = [name for name in self.given_table.columns if name != label_column]
        self.within = self._column_of_groups()
        loaded = stored_like_source(target or Target(), self.given_table).loaded()
        self.estimator = self._estimator(weights, loaded.kind)

        design = {key: settings.get(key) for key in _DESIGN}
        design_columns = {
            key: copied_column(given, self.given_table) for key, given in design.items() if given is not None
        }
        self.sampling_names = {key: name or "(array)" for key, name in design_columns.items()}
        self._spared = [*design_columns.values(), *self.estimator.reserved_columns()]
        if loaded.holds_design:
            self._spared += loaded.roles(self.given_table, None)

        table, self.label = _with_label(self.given_table, y)
        table = with_published_columns(table, loaded)
        self.preparation.check(table, loaded, reserved)
        self.target = self.preparation.target(loaded, table, self.label or _name_of_first(reserved))
        table = blanked_table(table, self.missing, self._spared)
        # The design is read first, so that merging the levels of a column does not merge strata.
        self.sampling = self._sampling(table, design)
        self.table = recoded_table(table, self.preparation.recode)

        self.features = self._features(y, design_columns, reserved)
        self.encoder = self._encoder()

    def _column_of_groups(self) -> str | None:
        within = self.settings.get("within")
        if not isinstance(within, str | None):
            raise ShiftkitError(f"{flag('within')} takes the name of one column of {self.given_table.name}.")
        return None if within is None else self.given_table.find(within)

    def _estimator(self, weights: Any, kind: str) -> WeightEstimator:
        try:
            return estimator_for(weights, kind)
        except ShiftkitError as error:
            if not (isinstance(weights, str) and match_column(weights, self.given_table.columns)):
                raise
            advice = f'If the column "{weights}" holds weights, name it in {flag("sample-weight")}.'
            raise ShiftkitError(f"{error} {advice}") from None

    def _sampling(self, table: Table, design: dict[str, Any]) -> Sampling:
        sampling = read_sampling(table, design["sample_weight"], design["strata"], design["clusters"], design["fpc"])
        if design["sample_weight"] is None and (self.target.holds_design or self.estimator.reserved_columns()):
            # The weights that `fpc` implies are part of the probabilities or the column already.
            return replace(sampling, weights=None, scale=1.0)
        return sampling

    def _features(self, y: Any, design_columns: dict[str, str | None], reserved: Sequence[Any]) -> list[str]:
        """The columns that were chosen, or else all, without those that play another part."""
        given = self.given_table
        namesake = own_column(y, given)
        if namesake and not copied_column(y, given):
            warn(
                f'Left out "{namesake}": the Series of the label has its name, and so may be derived from it. '
                "To keep the column as a feature, rename the Series."
            )
        roles = [self.label, namesake, self.within]
        roles += self.target.roles(given, design_columns.get("strata"))
        roles += [name for key, name in design_columns.items() if key != "strata"]
        roles += [copied_column(each, given) for each in (*self.estimator.reserved_columns(), *reserved)]
        apart = {self.table.find(name) for name in roles if name}
        chosen = set(named(self.settings.get("columns"), self.table) or given.columns)
        chosen -= set(named(self.settings.get("ignore"), self.table))
        declared = [name for kind in ("dates", "text") for name in named(self.settings.get(kind), self.table)]
        if idle := [name for name in declared if name not in chosen and name not in apart]:
            warn(f"--dates and --text do nothing for {listing(idle)}, which --features or --ignore leaves out.")
        return [name for name in given.columns if name in chosen and name not in apart]

    def _encoder(self) -> LazyEncoder:
        categorical, dates, text = declared_kinds(self.settings, self.table)
        codes = self.missing
        if any(self._spared):  # New rows must be spared what the source's were.
            codes = codes_by_column(codes, self.table.columns, self._spared)
        return LazyEncoder(
            self.table.only(self.features),
            categorical=categorical,
            weights=self.sampling.weights,
            dates=dates,
            text=text,
            missing=codes,
            recode=self.preparation.recode,
            n_jobs=self.n_jobs,
        )

    def prepared(self, table: Table) -> Table:
        """Further rows of the source, blanked and recoded as `table` is."""
        return self.preparation.table(table, self._spared)

    def outcome(self, column: pd.Series) -> pd.Series:
        """Values for each row, such as `per_row` gives, blanked and recoded by their name."""
        column = self.preparation.column(column)
        name = str(column.name)
        if name != self.label and name not in self.encoder.categorical:
            screen(MemoryTable(column.to_frame(name), self.table.name), [name])
        return column

    @cached_property
    def bound(self) -> BoundTarget:
        return self.bind(self.target)

    def bind(self, target: Target) -> BoundTarget:
        source = Rows(self.table, self.encoder, self.sampling, self.label, self.n_jobs)
        return target.bind(source, self.seed, self.trim)

    def require_units(self) -> None:
        """One cluster, on either side, shows nothing of its own sampling error."""
        for rows, where in zip(self.bound.shift.sides, ("source", "target"), strict=False):
            is_clustered = rows.sampling.clusters is not None
            if rows.sampling.n_units < 2 and (where == "source" or is_clustered):
                noun = "clusters" if is_clustered else "rows"
                raise ShiftkitError(f"An interval needs at least 2 {noun} with weight in the {where}.")

    def weighing(self, weights: Any = None) -> Weighing:
        """For the problem's own estimator, or another. The label is hidden from one that does not depend on it."""
        estimator = self.estimator if weights is None else estimator_for(weights, self.target.kind)
        if self.label is None and estimator.reads_label:
            raise ShiftkitError(f'"{name_of(estimator)}" needs the label. Give it with --label (y= in Python).')
        source = self.bound.shift.source.weighted(self.sampling.weights)
        target = replace(self.bound, shift=replace(self.bound.shift, source=source))
        depends_on_label = bool(self.label and estimator.depends_on_label(target.shift))
        if not depends_on_label:
            source.label = None
            if self.label and not target.needs(self.label):
                source.table = self.table.only([name for name in self.table.columns if name != self.label])
        if not self._screened:
            self._screened = True
            screen_target(target, self.table, self.label, self.encoder)
        return Weighing(estimator, target, depends_on_label)

    def warn_of_idle_options(self) -> None:
        """Once the work is done, name the options that had nothing to act on."""
        if not self._screened:
            return  # Nothing was weighed.
        if self.trim and self.target.kind == "none" and self.estimator.always_equal:
            warn(
                f"{flag('trim')} caps the weights that are fitted to a target, and without one it does nothing. "
                f"To cap design weights, use {flag('max-weight')}."
            )
        if self.encoder.fitted is None:
            warn_of_ignored_figures(self.settings, self.table, self.target)


def _with_label(table: Table, y: Any) -> tuple[Table, str | None]:
    """The label lives in the table, so that figures and links can name it like any column."""
    if y is None:
        return table, None
    if isinstance(y, str):
        return table, table.find(y)
    if not isinstance(table, MemoryTable):
        raise ShiftkitError("With a streamed table, give the label as the name of its column.")
    labels = per_row(y, table, "y")
    name = str(labels.name)
    if name in table.columns and not same_values(labels, table.frame[name]):
        name = "label"
    return table.with_column(name, labels), name


def _name_of_first(reserved: Sequence[Any]) -> str | None:
    """An outcome that is given as a Series is the first thing to be reserved."""
    name = getattr(reserved[0], "name", None) if len(reserved) else None
    return None if name is None else str(name)
