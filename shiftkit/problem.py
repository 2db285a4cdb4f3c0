"""A user's inputs, checked once: which column plays which part, and the shift that they describe."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.contracts import WeightEstimator
from shiftkit.data.cells import looks_like_cells
from shiftkit.data.encoding import Encoder, LazyEncoder
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import read_sampling
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row
from shiftkit.errors import ShiftkitError, counted, flag, listing, warn
from shiftkit.shift import Shift
from shiftkit.specs import name_of, resolve
from shiftkit.targets import Moments, Sample, Selection, Target

_FEW_TARGET_ROWS = 30
_TARGET_NAMES = {
    "moments": "published figures (Moments, --moments)",
    "sample": "target rows (Sample, --target)",
    "selection": "chances of selection (Selection, --selection)",
    "none": "no target",
}
Names = Sequence[str] | str | None


@dataclass(frozen=True)
class Settings:
    """The options that every call shares."""

    columns: Names = None
    ignore: Names = None
    categorical: Names = None
    trim: float | None = None
    random_state: Any = 0
    n_jobs: int | None = None
    strata: Any = None
    clusters: Any = None
    fpc: Any = None

    def __post_init__(self) -> None:
        if self.trim is not None and not (isinstance(self.trim, numbers.Real) and 1 < self.trim < np.inf):
            raise ShiftkitError(f"{flag('trim')} caps importance at a multiple of its mean: give a number above 1.")
        if self.n_jobs is not None and not (isinstance(self.n_jobs, numbers.Integral) and self.n_jobs):
            raise ShiftkitError("The number of jobs must be a whole number other than 0; -1 uses every core.")

    def draw_seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            return int(np.random.default_rng(self.random_state).integers(2**31))
        if not (isinstance(self.random_state, numbers.Integral) and 0 <= int(self.random_state) < 2**32 - 1000):
            raise ShiftkitError(f"The seed must be a whole number from 0 to 4,000,000,000, not {self.random_state}.")
        return int(self.random_state)


def kind_of_target(target: Target | None) -> str:
    if target is not None and not isinstance(target, Target):
        raise ShiftkitError(
            f"The target must be a Moments, a Sample or a Selection, not {type(target).__name__}. "
            "Wrap unlabelled rows as shiftkit.Sample(rows)."
        )
    return "none" if target is None else target.kind


def estimator_for(weights: Any, target: Target | None) -> WeightEstimator:
    """A fresh weight estimator that takes this target."""
    kind = kind_of_target(target)
    estimator = resolve("weights", weights).for_target(kind)
    if kind not in estimator.targets:
        takes = " or ".join(_TARGET_NAMES.get(name, name) for name in estimator.targets)
        raise ShiftkitError(
            f'The weight estimator "{name_of(estimator)}" takes {takes}, but was given {_TARGET_NAMES[kind]}. '
            'Choose another, or "auto".'
        )
    return estimator


class Problem:
    """Source, label, design weights and target, with every name resolved."""

    def __init__(
        self,
        X: Any,
        y: Any,
        target: Target | None,
        sample_weight: Any,
        settings: Settings,
        reserved: Sequence[str] = (),
    ) -> None:
        self.target, self.settings, self.seed = target, settings, settings.draw_seed()
        self.table = table = as_table(X, "the source")
        design = {
            "sample_weight": sample_weight,
            **{key: getattr(settings, key) for key in ("strata", "clusters", "fpc")},
        }
        self.sampling = read_sampling(table, *design.values())
        self.design = self.sampling.weights
        self.given_columns = [name for name in table.columns if not (isinstance(y, str) and name == table.find(y))]
        self.design_names = {
            key: None if given is None else copied_column(given, table) or "(array)" for key, given in design.items()
        }
        self.label = self._join_label(y)
        roles = [self.label, own_column(y, table), *reserved]
        roles += [copied_column(given, table) for given in (sample_weight, settings.clusters, settings.fpc)]
        if isinstance(target, Sample):
            self._drawn = target.drawn()
            # Strata are often a variable that both sides have, such as a region. Otherwise they are mere codes.
            if (name := copied_column(settings.strata, table)) and not match_column(name, self._drawn[0].columns):
                roles.append(name)
            roles += [match_column(name, table.columns) for name in (target.clusters,) if isinstance(name, str)]
        if isinstance(target, Selection) and isinstance(target.chance, str):
            roles.append(target.chance)
        apart = {self.table.find(name) for name in roles if name} | set(self._named(settings.ignore))
        chosen = self._named(settings.columns) or table.columns
        self.features = [name for name in table.columns if name in chosen and name not in apart]
        categorical = self._named(settings.categorical)
        self.encoder = LazyEncoder(table.only(self.features), categorical, self.design)
        self._known: Any = None
        if (name := own_column(y, table)) and not copied_column(y, table):
            warn(
                f'Left out "{name}": the Series of the label has its name, and so may be derived from it. '
                "To keep the column as a feature, rename the Series."
            )

    def _named(self, names: Names) -> list[str]:
        if names is None:
            return []
        return [self.table.find(name) for name in ([names] if isinstance(names, str) else names)]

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

    def require_units(self) -> None:
        """One cluster, on either side, shows nothing of its own noise."""
        sides = [self.sampling, *([self._drawn[1]] if isinstance(self.target, Sample) else [])]
        for sampling, where in zip(sides, ("source", "target"), strict=False):
            if sampling.n_units < 2 and (where == "source" or sampling.clusters is not None):
                noun = "rows" if sampling.clusters is None else "clusters"
                raise ShiftkitError(f"An interval needs at least 2 {noun} with weight in the {where}.")

    def usable_encoder(self) -> Encoder:
        encoder = self.encoder()
        if not encoder.columns:
            aside = f" (left out: {listing(encoder.left_out)})" if encoder.left_out else ""
            raise ShiftkitError(f"No column of {self.table.name} can serve as a feature{aside}.")
        return encoder

    def shift_for(self, estimator: WeightEstimator) -> tuple[Shift, bool]:
        """The shift as this estimator may see it, and whether its weights depend on the label."""
        known: Any = self._target_rows() if isinstance(self.target, Sample) else self.target
        encoder = known.encoder if isinstance(known, Rows) else self.encoder
        source = Rows(self.table, encoder, self.sampling, self.label, self.settings.n_jobs)
        shift = Shift(source, known, self.seed, self.settings.trim)
        if self.label is None:
            if estimator.reads_label:
                raise ShiftkitError(f'"{name_of(estimator)}" needs the label. Give it with --label (y= in Python).')
            return shift, False
        if estimator.depends_on_label(shift):
            return shift, True
        source.label = None
        # Figures about the label need its column, if only for the table of balance.
        if not (isinstance(known, Moments) and shift.moments.involves(self.label, source)):
            source.table = self.table.only([name for name in self.table.columns if name != self.label])
        return shift, False

    def _target_rows(self) -> Rows:
        assert isinstance(self.target, Sample)
        if self._known is None:
            table, sampling = self._drawn
            encoder = self.usable_encoder()
            absent = encoder.absent_from(table.columns)
            if absent and (not self.target.partial or len(absent) == len(encoder.columns)):
                raise ShiftkitError(
                    f"The source's columns {listing(absent)} are missing from {table.name}, which has "
                    f"{listing(table.columns)}. Leave them out with {flag('ignore')}, or weigh on the shared "
                    "columns alone with --partial (Sample(rows, partial=True) in Python)."
                )
            if absent:
                warn(f"The columns {listing(absent)} are missing from {table.name} and play no part in the weights.")
            shared = encoder.only([name for name in encoder.names if name not in absent])
            self._known = Rows(table, shared, sampling, n_jobs=self.settings.n_jobs)
            if self.target.counts is None and self.target.weights is not None and looks_like_cells(self._known):
                warn(
                    f"Each row of {table.name} is another combination of levels, as in a table of cells, but was "
                    "taken as one sampled row. If the weights count the people in each cell, give them with "
                    "--target-count (Sample(cells, counts=) in Python)."
                )
            elif len(table) < _FEW_TARGET_ROWS:
                warn(f"The target has only {counted(len(table), 'row')}, so little can be learnt about it.")
        known: Rows = self._known
        return known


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
