"""Columns that hold many terms at once: the levels of a category, the words of a text, the row of a sparse matrix."""

import weakref
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from shiftkit.base.arrays import Array, Vector
from shiftkit.data.levels import factorize, match_levels
from shiftkit.data.places import column_of
from shiftkit.data.sparse import matrix_of
from shiftkit.data.text import as_text

SHOWN = 50
"""Terms that become columns of their own, and lines in the table of balance. The others count through a score."""
LENGTH = "mean length in words"
_TERMS = 50_000  # A bound on a model's size.
_FEWEST_ROWS = 3  # A term of one or two rows teaches nothing.
_LONGEST = 40  # Letters. What is longer is a code or an address, and would widen the array of all words.
_read: dict[tuple[int, str, int], tuple[Array, Any]] = {}
"""Many features come of one column, so it is read once for as long as its frame lives."""


@dataclass(eq=False)
class Reader(ABC):
    """Turns a column into a matrix with a column for each term."""

    name: str
    terms: Array
    is_wide: ClassVar[bool] = True
    """Whether it has terms beyond those that are features."""

    @abstractmethod
    def matrix(self, cells: pd.Series) -> Any:
        """A CSC array, or a dense one."""

    def __call__(self, frame: pd.DataFrame) -> Any:
        key = id(frame), self.name, id(self.terms)
        if key not in _read:
            _read[key] = self.terms, self.matrix(column_of(frame, self.name))
            weakref.finalize(frame, _read.pop, key, None)
        return _read[key][1]

    def term(self, frame: pd.DataFrame, at: int) -> Vector:
        matrix = self(frame)
        values = np.zeros(len(frame))
        span = slice(*matrix.indptr[at : at + 2])
        values[matrix.indices[span]] = matrix.data[span]
        return values

    def features(self) -> list[tuple[str, str]]:
        """For each of the first terms, its variable and its line in the table of balance."""
        return []


def _marks(rows: Array, terms: Array, shape: tuple[int, int]) -> Any:
    """1 where a row has a term. A negative term is unknown."""
    known = terms >= 0
    result = sparse.csc_array((np.ones(known.sum()), (rows[known], terms[known])), shape=shape)
    result.data[:] = 1.0
    return result


def _commonest(matrix: Any) -> Array:
    counts = np.diff(matrix.indptr)
    order = np.argsort(-counts, kind="stable")[:_TERMS]
    return np.asarray(order[counts[order] >= _FEWEST_ROWS])


class Levels(Reader):
    """Which level a row has."""

    def matrix(self, cells: pd.Series) -> Any:
        codes, seen = factorize(cells)
        levels = match_levels(seen, self.terms.tolist(), merge=True)[codes]
        return _marks(np.arange(len(cells)), levels, (len(cells), len(self.terms)))


class Words(Reader):
    """A text's length, and which words it has, whatever their case."""

    @classmethod
    def of(cls, cells: pd.Series) -> "Words":
        rows, words = _words(cells)
        positions, distinct = pd.factorize(words.to_pandas(), sort=True)
        positions = np.where(distinct.str.len().to_numpy()[positions] <= _LONGEST, positions, -1)
        chosen = _commonest(_marks(rows, positions, (len(cells), len(distinct))))
        return cls(str(cells.name), np.array([LENGTH, *distinct[chosen]]))

    def matrix(self, cells: pd.Series) -> Any:
        rows, words = _words(cells)
        positions = pc.index_in(words, pa.array(self.terms[1:].tolist(), words.type)).fill_null(-1).to_numpy()
        lengths = sparse.csc_array(np.bincount(rows, minlength=len(cells))[:, None].astype(np.float64))
        return sparse.hstack([lengths, _marks(rows, positions, (len(cells), len(self.terms) - 1))], format="csc")

    def features(self) -> list[tuple[str, str]]:
        return [(self.name, word) for word in self.terms[: SHOWN + 1].tolist()]


def _words(cells: pd.Series) -> tuple[Array, pa.Array]:
    """Every word, and its row. In scripts that are written without spaces, each character is a word."""
    text = pc.utf8_lower(pc.utf8_normalize(pa.chunked_array(pa.array(as_text(cells))).combine_chunks(), "NFKD"))
    text = pc.replace_substring_regex(text, r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{So}]\pM*)", r" \1 ")
    split = pc.utf8_split_whitespace(pc.replace_substring_regex(text, r"[^\pL\pN\pM\p{So} ]+", " "))
    words = split.flatten()
    rows = pc.list_parent_indices(split).to_numpy()
    filled = pc.binary_length(words).to_numpy() > 0
    return rows[filled], words.filter(filled)


class Entries(Reader):
    """The columns of a sparse matrix that the source fills."""

    @classmethod
    def of(cls, cells: pd.Series) -> "Entries":
        chosen = _commonest(matrix_of(cells).tocsc())
        return cls(str(cells.name), chosen if len(chosen) else np.arange(1))

    def matrix(self, cells: pd.Series) -> Any:
        return matrix_of(cells)[:, self.terms].tocsc()

    def features(self) -> list[tuple[str, str]]:
        return [(f"x{position}", "mean") for position in self.terms[:SHOWN].tolist()]
