"""Learning from the source which columns are features, of what kind, and with which levels or scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from shiftkit.base import limits
from shiftkit.base.arrays import Vector, random_positions
from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.dates import Dates
from shiftkit.data.embeddings import Embedding
from shiftkit.data.encoding import Column, Encoder
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import value_codes
from shiftkit.data.missing import Codes
from shiftkit.data.readers import Entries, Reader, Words
from shiftkit.data.recodes import Recodes
from shiftkit.data.sparse import NARROW
from shiftkit.data.suspects import warn_of_codes
from shiftkit.data.tables import Table
from shiftkit.data.tallies import Tally, tallies_of
from shiftkit.data.text import as_text

_SAMPLE_ROWS = 50_000  # A bound on cost. It meets nearly any form that 1 cell in 10,000 has.
_SPELT_OUT = 100  # A bound on cost: the most levels that each get a column.
_COMMON = 20  # A bound on cost: how many levels of a wider category do.
_UNUSABLE = {
    "date": f"dates. To use such a column, name it in {flag('dates')}",
    "id": f"ids or free text. To use such a column, name it in {flag('text')} or {flag('categorical')}",
    "list": "lists that do not each hold the same count of numbers, as an embedding does",
    "empty": "no values",
}


@dataclass
class LazyEncoder:
    """An encoder that is fitted when it is first called for: matching published figures needs none."""

    table: Table
    categorical: Sequence[str]
    weights: Vector | None
    dates: Mapping[str, str | None] = field(default_factory=dict)
    """Each with its format, if the user gave one."""
    text: Sequence[str] = ()
    missing: Codes | None = None
    n_jobs: int | None = None
    fitted: Encoder | None = None
    recode: Recodes | None = None

    def __call__(self) -> Encoder:
        if self.fitted is None:
            self.fitted = self._fit()
        return self.fitted

    def _fit(self) -> Encoder:
        """Learn each column's kind from a sample of the rows, and its levels or scale from all of them."""
        table = self.table
        sample = table.take(random_positions(len(table), _SAMPLE_ROWS))
        features = {name: self._features(sample[name]) for name in table.columns}
        for kind, what in _UNUSABLE.items():
            if names := [name for name in table.columns if features[name] == kind]:
                warn(f"Left out {listing(names)}: {what}.")
        columns = [column for each in features.values() if not isinstance(each, str) for column in each]
        tallies = tallies_of(columns, table, self.weights, self.n_jobs)
        for tally, column in zip(tallies, columns, strict=True):
            tally.describe(column)
            if column.levels is not None and (codes := value_codes(sample[column.name])):
                column.codes = [codes.get(level, level) for level in column.levels]
        _narrow(columns, tallies)
        encoder = Encoder(columns, order=list(features), missing=self.missing or None, recode=self.recode or None)
        _check_size(encoder)
        for column in encoder.columns:
            if column.is_number:
                warn_of_codes(sample[column.name], table.name, (column.low, column.high))
        return encoder

    def _features(self, cells: pd.Series) -> list[Column] | str:
        """What a column becomes, or else its kind."""
        name = str(cells.name)
        if name in self.categorical:
            return [Column(name, levels=[])]
        if name in self.text:
            return _derived(Words.of(cells))
        kind = kind_of(cells)
        if kind == "empty" and len(cells) < len(self.table):
            whole = self.table.column(name)
            cells = whole[as_text(whole) != ""]
            kind = kind_of(cells)
        if name in self.dates and kind != "empty":
            return _derived(Dates.of(cells, self.dates[name]))
        if kind == "sparse":
            return _derived(Entries.of(cells))
        if kind == "embedding":
            return _derived(Embedding.of(cells))
        if kind in _UNUSABLE:
            return kind
        return [Column(name, levels=None if kind == "number" else [])]


def _derived(reader: Reader) -> list[Column]:
    return [Column(name, reader=reader, term=at, line=line) for at, (name, line) in enumerate(reader.features())]


def _narrow(columns: list[Column], tallies: list[Tally]) -> None:
    """Keep only the common levels of the widest categories, until the matrix is narrow."""
    total = sum(len(tally.levels) for tally in tallies)
    for column, tally in sorted(zip(columns, tallies, strict=True), key=lambda pair: -len(pair[1].levels)):
        count = len(tally.levels)
        if column.levels and (count > _SPELT_OUT or (total > NARROW and count > 2 * _COMMON)):
            rows = np.array([tally.levels[level] for level in column.levels])
            order = np.argsort(-rows, kind="stable")[:_COMMON]
            column.common = sorted(order[rows[order] > rows.sum() / _SPELT_OUT].tolist())
            total -= count - len(column.common)


def _check_size(encoder: Encoder) -> None:
    for size, noun, most in (
        (len(encoder.features), "encoded columns", limits.ENCODED_COLUMNS),
        (encoder.n_lines, "levels and numbers", limits.LINES),
    ):
        if size > most:
            widest = listing(c.name for c in sorted(encoder.columns, key=lambda c: -len(c.levels or ()))[:3])
            raise ShiftkitError(
                f"The source would have {size:,} {noun}; the limit is {most:,}. "
                f"Leave some out with {flag('ignore')}. The widest are {widest}."
            )
