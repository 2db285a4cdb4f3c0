"""The three layouts of an export, each read as one place's numbers under their paths of labels.

table        a row for each label, indented;  columns such as  Ohio!!Estimate  or  Ohio!!Male!!Margin of Error
transposed   a row for each place, with its measures indented below;  columns such as  Total:!!Male:
download     a row for each place;  columns with a code, and in the first row  Estimate!!Total:!!Male:
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Vector
from shiftkit.data.cells import with_thousands
from shiftkit.data.levels import level_text
from shiftkit.data.numbers import as_text, looks_numeric, parse_numbers
from shiftkit.data.places import folded, match_column, origin_of, place
from shiftkit.moments.choosing import chosen_place
from shiftkit.moments.totals import is_total

Path = tuple[str, ...]
_SEPARATOR = "!!"
_LABELS = "label (grouping)"
_MEASURE = r"(percent )?(estimate|count|number|value)|percent"
_ASIDE = r".*\b(margin of error|moe|statistical significance)|annotation of .*"
_NAMES_OF_PLACES = ("geographic area name", "name")
_AMERICAN_NUMBER = r"\$?([0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?%?"


@dataclass(frozen=True)
class Entry:
    """One number of the table."""

    path: Path
    """Its column's group if there are any, such as Male, and then its labels from the outermost."""
    value: float
    """NaN for a heading, and where the number is withheld."""
    is_percent: bool
    origin: str


@dataclass(frozen=True)
class _Grid:
    """The cells of any layout, with a row for each label and a column for each place, group and measure."""

    labels: list[Path]
    series: list[Path]
    cells: pd.DataFrame
    is_transposed: bool
    """Whether the file has these columns for rows."""


def is_export(frame: pd.DataFrame) -> bool:
    """Whether a table has the marks of an export: its heading, its `!!` or its no-break spaces."""
    if frame.shape[1] < 2 or frame.empty:
        return False
    first_column = frame.iloc[:, 0].astype(str).tolist()
    texts = [*frame.columns, *frame.iloc[0].astype(str), *first_column[:3]]
    return (
        _LABELS in map(folded, frame.columns)
        or any(_SEPARATOR in str(text) for text in texts)
        or (folded(frame.columns[0]) == "label" and any(str(label).startswith("\xa0") for label in first_column))
    )


def entries_of(frame: pd.DataFrame, wanted_place: str | None) -> list[Entry]:
    """The counts of one place, or its percentages if it has no counts."""
    grid = _download(frame) or _table(frame)
    usable = [at for at, path in enumerate(grid.series) if not _is_aside(path)]
    places = {at: next(iter(_without_measures(grid.series[at])), "") for at in usable}
    chosen = chosen_place(list(dict.fromkeys(places.values())), wanted_place, origin_of(frame).file or "The table")

    counts: list[Entry] = []
    percents: list[Entry] = []
    for at in usable:
        if places[at] != chosen or (as_text(grid.cells.iloc[:, at]) == "").all():
            continue
        groups = _without_measures(grid.series[at])[1:]
        written = grid.cells.iloc[:, at]
        rows = zip(grid.labels, _numbers(written, frame), as_text(written).str.contains("%"), strict=True)
        for row, (label, value, has_sign) in enumerate(rows):
            if _is_aside(label[:1]):
                continue
            is_of_percents = _is_percent(grid.series[at]) or _is_percent(_leading_measures(label))
            entry = Entry(
                path=(*groups, *_without_measures(label[:1]), *label[1:]),
                value=float(value),
                is_percent=has_sign or is_of_percents,
                origin=place(frame, frame.index == (written.name if grid.is_transposed else written.index[row])),
            )
            (percents if is_of_percents else counts).append(entry)
    return counts if any(np.isfinite(entry.value) for entry in counts) else percents


def _text(cell: object) -> str:
    return "" if pd.isna(cell) is True else level_text(cell)


def _download(frame: pd.DataFrame) -> _Grid | None:
    """None for the other layouts. The row of codes may have been removed."""
    has_codes = frame.iloc[0].astype(str).str.contains(_SEPARATOR).sum() > 1
    headings = list(map(_text, frame.iloc[0] if has_codes else frame.columns))
    names = [at for at, heading in enumerate(headings) if folded(heading) in _NAMES_OF_PLACES]
    columns = [at for at, heading in enumerate(headings) if _SEPARATOR in heading]
    if not (columns and (names or has_codes)):
        return None
    rows = frame.iloc[1:] if has_codes else frame
    return _Grid(
        labels=[_split(headings[at]) for at in columns],
        series=[(_text(name),) for name in rows.iloc[:, names[0] if names else 0]],
        cells=rows.iloc[:, columns].T,
        is_transposed=True,
    )


def _table(frame: pd.DataFrame) -> _Grid:
    labels = match_column(_LABELS, frame.columns) or frame.columns[0]
    others = [name for name in frame.columns if name != labels]
    if any(folded(name).endswith(f"{_SEPARATOR}estimate") for name in others):
        others = [name for name in others if _SEPARATOR in name]  # The rest are the user's own notes.
    frame = frame[[labels, *others]]
    down = _indented(frame.iloc[:, 0].fillna("").astype(str).tolist())
    across = [_split(name) for name in frame.columns[1:]]
    measures_down = any(len(path) > 1 and re.fullmatch("estimate|count|percent", folded(path[-1])) for path in down)
    measures_across = any(_without_measures(path) != path for path in across)
    starts_with_total = len(across) > 1 and bool(across[0]) and is_total(across[0][0])
    if measures_down or (starts_with_total and not measures_across):
        return _Grid(labels=across, series=down, cells=frame.iloc[:, 1:].T, is_transposed=True)
    return _Grid(labels=down, series=across, cells=frame.iloc[:, 1:], is_transposed=False)


def _split(label: str) -> Path:
    """A colon marks a label that is divided further, and a star a footnote."""
    parts = (level_text(part).replace("*", "").removesuffix(":").strip() for part in label.split(_SEPARATOR))
    return tuple(filter(None, parts))


def _indented(labels: Sequence[str]) -> list[Path]:
    """Each label after those above it that are indented less."""
    paths = []
    above: list[tuple[int, Path]] = []
    for label in labels:
        indent = len(label) - len(label.lstrip())
        above = [*(pair for pair in above if pair[0] < indent), (indent, _split(label))]
        paths.append(tuple(part for _, parts in above for part in parts))
    return paths


def _without_measures(path: Path) -> Path:
    return tuple(part for part in path if not re.fullmatch(_MEASURE, folded(part)))


def _leading_measures(label: Path) -> Path:
    """In a download the label starts with its measure, and in a subject table its group comes next."""
    return () if _without_measures(label[:1]) else label[:2]


def _is_aside(path: Path) -> bool:
    return any(re.fullmatch(_ASIDE, folded(part)) for part in path)


def _is_percent(path: Path) -> bool:
    return any(re.match(r"percent\b", folded(part)) for part in path)


def _numbers(written: pd.Series, frame: pd.DataFrame) -> Vector:
    """Percentages run to 100. Marks such as (X) and N give NaN."""
    origin = origin_of(frame)
    text = as_text(written).str.replace("%", "")
    text = origin.mark(text.where(looks_numeric(text), "").to_frame("value"))["value"]
    if not origin.decimal and (text.str.fullmatch(_AMERICAN_NUMBER) | (text == "")).all():
        values = pd.to_numeric(text.str.replace("[$,]", "", regex=True), errors="coerce")
        return with_thousands(text, values.to_numpy(np.float64, na_value=np.nan))
    return parse_numbers(text)[0]
