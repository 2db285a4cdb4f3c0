"""How a text file is written: what separates its cells, and whether it follows R's conventions."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import TextIO

import numpy as np

from shiftkit.base.errors import ShiftkitError, warn

_CANDIDATES = "\t;|,"
"""Of two that fit equally, the one that is rarer inside cells wins."""
_SAMPLE_LINES = 100  # Far more than a title and its notes take.
_OTHER_DELIMITER = re.compile(r"[\t;|]|,(?![ 0-9])|(?<![0-9]),[0-9]")
"""A comma before a space or between digits is at home in a cell."""
_CELL_CHARACTERS = 2**27
"""A quote that is never closed would otherwise take in the rest of a file of any size."""
_QUOTED = r'"(?:[^"]++|"")*+"'
_QUOTED_IN_LINE = r'"(?:[^"\r\n]++|"")*+"'
BARE_IN_R = r"NA|NaN|TRUE|FALSE|-?Inf|[-+]?[0-9][-+0-9.,:eE ]*"
"""The cells that R writes without quotes: missing values, truth values, numbers and dates."""
QUOTED_NA = "NA\ufdd0"
"""Stands for the text "NA" until it is told from R's missing value. Unicode keeps that character for such use."""


@dataclass(frozen=True)
class Style:
    delimiter: str
    aligned: bool = False
    """Whether a run of spaces is one separator."""
    quotes_all_text: bool = False
    """As R does, so that NA without quotes is a missing value."""
    unnamed_first_column: bool = False
    """Whether the header lacks a cell above the row names, as that of R's write.table does."""

    def tidied(self, text: str) -> str:
        """Whole lines as a strict reader takes them."""
        if self.aligned:
            pattern = rf"(?<![^ \r\n])({_QUOTED})|(?<![^\r\n]) +| +(?=[ \r\n]|\Z)"
            text = re.sub(pattern, r"\1", text)
        elif self.delimiter != " ":
            text = _unpadded(text, self.delimiter)
        if self.quotes_all_text:
            text = text.replace('"NA"', f'"{QUOTED_NA}"')
        return text


@contextmanager
def long_cells() -> Iterator[None]:
    """The limit is a setting of the whole process, so it is put back."""
    before = csv.field_size_limit(_CELL_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def usual_width(widths: list[int]) -> int:
    """The length of the rows that hold most of the cells."""
    return max(Counter(widths).items(), key=lambda item: (item[1] * item[0], item[0]))[0]


def find_style(text: TextIO, name: str, delimiter: str | None) -> Style:
    """From the first lines. `delimiter` is the one that the user named."""
    lines = list(islice(filter(str.strip, text), _SAMPLE_LINES))
    text.seek(0)
    if "\0" in "".join(lines[:1]):  # Further down, it is the padding of a cell.
        raise ShiftkitError(
            f"{name} is not plain text. Check that its name ends as its format does (.xlsx, .parquet, .gz), "
            "or name its encoding with --encoding."
        )
    if not lines:
        return Style(delimiter or ",")
    sample = "".join(lines)
    stated = re.fullmatch(r'"?sep=([^"\w])"?', lines[0].rstrip("\r\n"))  # Excel's convention.
    if delimiter is None and stated:
        delimiter = stated[1]
    if delimiter is None and _is_spaced(sample):
        delimiter = " "
        if '"' not in sample:
            warn(f"Took spaces as the separator in {name}. If it has one column, give --delimiter , instead.")
    style = _spaced_style(sample) if delimiter == " " else Style(delimiter or _best_delimiter(sample))
    quoted = _quotes_all_text(style.tidied(sample), style.delimiter)
    is_delimited_surely = style.delimiter == "\t" or (quoted and sample.startswith('"'))
    has_row_names = _has_row_names(_rows(sample, style)[0], any_names=is_delimited_surely)
    if has_row_names and not quoted:
        warn(f"The header of {name} is one name short, so the first column was taken for R's row names.")
    return replace(style, quotes_all_text=quoted, unnamed_first_column=has_row_names)


def _unpadded(text: str, delimiter: str) -> str:
    """Without the spaces round a quoted cell, as in `a, "b"`."""
    if '"' not in text or (' "' not in text and '" ' not in text):  # A search for one character is far quicker.
        return text
    ends = re.escape(delimiter) + r"\r\n"
    if not re.search(rf'[{ends}] +"|" +[{ends}]', f"\n{text}\n"):
        return text
    # The first choice passes over a sound cell, so that nothing inside it is touched.
    return re.sub(rf"(?<![^{ends}])(?:({_QUOTED})| *({_QUOTED_IN_LINE}) *)(?![^{ends}])", r"\1\2", text)


def _rows(sample: str, style: Style) -> tuple[list[list[str]], list[int]]:
    """The records, and the number of lines of each."""
    lines = re.findall(r"[^\r\n]+(?:\r\n|[\r\n])?", style.tidied(sample))
    reader = csv.reader(lines, delimiter=style.delimiter)
    rows = []
    ends = [0]
    with long_cells():
        for cells in reader:
            rows.append(cells)
            ends.append(reader.line_num)
    return rows, np.diff(ends).tolist()


def _best_delimiter(sample: str) -> str:
    """The one that cuts most of the first lines into equally many cells, and leaves no other inside them."""

    def fit(delimiter: str) -> float:
        rows, heights = _rows(sample, Style(delimiter))
        width = usual_width([len(cells) for cells in rows])
        score = 0.0
        for cells, height in zip(rows, heights, strict=True):
            if len(cells) == width > 1:
                # A record counts for each of its lines, as it would if another delimiter tore it apart.
                score += height * (1 if any(map(_OTHER_DELIMITER.search, cells)) else 1.5)
        return score

    fits = {delimiter: fit(delimiter) for delimiter in _CANDIDATES if delimiter in sample}
    return max(fits, key=fits.__getitem__) if any(fits.values()) else ","


def _spaced_style(sample: str) -> Style:
    """Two spaces enclose an empty cell if that gives even rows, and else only line the columns up."""
    single = Style(" ")
    aligned = Style(" ", aligned=True)
    return single if _share_even(sample, single) > _share_even(sample, aligned) else aligned


def _share_even(sample: str, style: Style) -> float:
    """The share of rows that are as long as the header, or as the header and a row name."""
    widths = np.array([len(cells) for cells in _rows(sample, style)[0]])
    usual = usual_width(widths.tolist())
    if usual < 2 or len(widths) < 2:
        return 0.0
    return float(np.mean([widths[0] in (usual, usual - 1), *(widths[1:] == usual)]))


def _is_spaced(sample: str) -> bool:
    """Whether spaces alone separate cells. One column of words has spaces too, but no quotes or column of numbers."""
    unquoted = re.sub(_QUOTED, '""', sample)
    if " " not in unquoted or re.search(r"[\t;|]|(?<![0-9]),|,(?![0-9])", unquoted):
        return False
    style = _spaced_style(sample)
    if _share_even(sample, style) < 0.9:  # Leaves room for a title and notes.
        return False
    if '"" ""' in unquoted or _quotes_all_text(style.tidied(sample), " "):
        return True
    rows = _rows(sample, style)[0]
    width = usual_width([len(cells) for cells in rows])
    if len(rows[0]) == width - 1:
        return _has_row_names(rows, any_names=False)
    header, *body = (cells for cells in rows if len(cells) == width)
    if any(re.fullmatch(BARE_IN_R, name) for name in header):
        return False
    return any(all(re.fullmatch(f"{BARE_IN_R}|", cell) for cell in column) for column in zip(*body, strict=True))


def _quotes_all_text(sample: str, delimiter: str) -> bool:
    """Whether some cell has quotes that it does not need, and no word below the header lacks them."""
    if not any(not re.search(f'["\r\n{re.escape(delimiter)}]', cell[1:-1]) for cell in re.findall(_QUOTED, sample)):
        return False
    _header, *lines = re.split(r"[\r\n]+", re.sub(_QUOTED, "", sample))
    bare = {cell.strip() for line in lines for cell in line.split(delimiter)}
    return all(re.fullmatch(BARE_IN_R, cell) for cell in bare - {""})


def _has_row_names(rows: list[list[str]], *, any_names: bool) -> bool:
    """Whether every row has one cell more than the header, and starts with a name of its own.

    A separator inside every row's cell looks the same, so the names must be the rows' numbers. `any_names` is for
    files whose cells cannot hold one unnoticed: those with tabs, or with R's quotes.
    """
    header, *body = rows
    if not body or any(len(cells) != len(header) + 1 for cells in body[: _SAMPLE_LINES // 2]):
        return False
    if not any(cells[-1].strip() for cells in body):  # A separator at the end of each line.
        return False
    names = [cells[0] for cells in body]
    if names == [str(number) for number in range(1, len(names) + 1)]:
        return any_names or len(names) > 2
    numbers = [sum(bool(re.fullmatch(BARE_IN_R, cell)) for cell in cells) for cells in body]
    is_title = not numbers[0] and any(numbers)  # The line below it is the header.
    return any_names and not is_title and len(set(names)) == len(names)
