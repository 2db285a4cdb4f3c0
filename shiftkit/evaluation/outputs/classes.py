"""The classes of a label, and the other spellings by which a file may refer to them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.labels import classes_of, read_label
from shiftkit.data.levels import UNKNOWN, factorize, level_text, match_levels
from shiftkit.data.numbers import codes_of


@dataclass(frozen=True, eq=False)
class Classes:
    values: Array
    codes: dict[str, str] = field(default_factory=dict)
    """If the label's column has value labels, the code behind each."""

    @classmethod
    def of(cls, labels: pd.Series, values: Array | None = None) -> "Classes":
        """A model's `values`, or else the label's own. Value labels come in the order of their codes, as in a CSV."""
        behind = codes_of(labels)
        codes = {}
        if behind is not None:
            pairs = pd.DataFrame({"label": labels.to_numpy(), "code": behind.to_numpy()}).dropna().drop_duplicates()
            pairs = pairs.sort_values("code")
            codes = dict(zip(map(level_text, pairs["label"]), map(level_text, pairs["code"]), strict=True))
        if values is None:
            values = classes_of(read_label(labels), str(labels.name))
            if codes:
                rank = {label: at for at, label in enumerate(codes)}
                values = values[np.argsort([rank.get(level_text(each), len(rank)) for each in values], kind="stable")]
        return cls(values, codes)

    def __len__(self) -> int:
        return len(self.values)

    def find(self, levels: Sequence[str]) -> Array:
        """The position of each level's class, or UNKNOWN. They go by name or by code, whichever matches more."""
        names = [level_text(each) for each in self.values]
        readings = [match_levels(levels, names, merge=True)[:-1]]
        if self.codes:
            codes_of_names = [self.codes.get(name, name) for name in names]
            codes_of_levels = [self.codes.get(level, level) for level in levels]
            readings.append(match_levels(levels, codes_of_names, merge=True)[:-1])
            readings.append(match_levels(codes_of_levels, names, merge=True)[:-1])
        return max(readings, key=_matches)

    def positions(self, column: pd.Series) -> Array:
        """The position of each row's class, or UNKNOWN. A column's own value labels give way to codes that match."""
        readings = []
        for cells in (column, codes_of(column)):
            if cells is not None:
                rows, levels = factorize(cells)
                readings.append(np.append(self.find(levels), UNKNOWN)[rows])
        return max(readings, key=_matches)

    def marks(self, column: pd.Series) -> Array:
        """A column of truth values for each class, which marks its rows."""
        cells = pd.Series(read_label(column))
        positions = self.positions(cells if codes_of(column) is None else column)
        unknown = positions == UNKNOWN
        if unknown.any():
            strangers = factorize(cells[unknown])[1]
            message = f'The classes are {listing(self.values)}, but "{column.name}" has {listing(strangers)}.'
            if unknown.all():
                raise ShiftkitError(message)
            warn(f"{message} Those rows count as errors.")
        return np.asarray(positions[:, None] == np.arange(len(self)))

    def named_by(self, columns: Sequence[str]) -> "tuple[Classes, list[int]] | None":
        """If each class has a column named after it, as "cat" or "p_cat": the classes, and the column of each.

        A further column stands for a class that the model knows and the labelled rows happen to lack.
        """
        for names in (list(columns), _without_prefix(columns)):
            found = self.find(names)
            if sorted(found[found != UNKNOWN]) != list(range(len(self))):
                continue
            order = [found.tolist().index(at) for at in range(len(self))]
            absent = np.flatnonzero(found == UNKNOWN).tolist()
            if not absent:
                return self, order
            values = np.array([*self.values, *(names[at] for at in absent)], np.object_)
            by_name = np.argsort([level_text(each) for each in values])
            return Classes(values[by_name], self.codes), np.array(order + absent)[by_name].tolist()
        return None


def _matches(positions: Array) -> int:
    return int(np.count_nonzero(positions != UNKNOWN))


def _without_prefix(names: Sequence[str]) -> list[str]:
    """Without the words with which they all start."""
    prefixes = [names[0][: separator.end()] for separator in re.finditer(r"[\W_]", names[0])]
    shared = [prefix for prefix in prefixes if all(name.startswith(prefix) for name in names)]
    prefix = max(shared, key=len, default="")
    return [name.removeprefix(prefix) for name in names]
