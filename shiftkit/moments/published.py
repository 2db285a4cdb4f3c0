"""Figures from a table as it is published: a frequency table, or a two-way table, with or without totals."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.cells import with_thousands
from shiftkit.data.levels import level_key, level_text
from shiftkit.data.numbers import as_text, parse_numbers
from shiftkit.data.places import folded, origin_of, place
from shiftkit.moments.figures import MOST_ROUNDING, Figure
from shiftkit.moments.matching import holds_numbers
from shiftkit.moments.naming import unnamed
from shiftkit.moments.totals import TOTAL, without_totals

_PERCENT = r".*(%|\b(percent|percentage|per cent|pct|perc|share|proportion|prop|fraction)s?\b).*"
_COUNT = r"n|.*\b(count|freq|frequency|population|pop|persons|people|estimate|value|weight|total)s?\b.*|number"
_ASIDE = r".*\b(cum|cumulative|moe|margin of error|se|standard error|ci|notes?|flags?)\b.*"
_NO_COUNT = r".*\b(mean|average|avg|median|rate|sd)s?\b.*"
_NO_NAME = r"|unnamed: [0-9]+|var[0-9]|(row|col) [0-9]|index"
_NIL = ("-", "–", "—")
_ROUNDING = 0.01
"""How far a share may be from the same one in whole percents."""


def _is(pattern: str, heading: str) -> bool:
    return bool(re.fullmatch(pattern, folded(heading.replace("_", " "))))


def figures_of_published(frame: pd.DataFrame) -> Iterator[Figure]:
    """Columns of levels, and then one column of counts or one for each level of a further variable."""
    frame = frame[[name for name in frame.columns if (as_text(frame[name]) != "").any() or not _is(_NO_NAME, name)]]
    frame = _levels_first(_without_row_numbers(frame))
    if len(frame.columns) == 2:
        is_blank = as_text(frame.iloc[:, 1]).str.lower() == "missing"
        for level in frame[is_blank].iloc[:, 0]:
            yield Figure(frame.columns[0], "missing", 0.0, level_text(level))
        frame = frame[~is_blank]

    headings, columns = _roles(frame)
    cells = _levels(frame, headings)
    is_two_way = len(columns) > 1
    if is_two_way:
        headings = [*headings[:-1], *_corner(headings[-1])]
        cells = pd.concat([cells.assign(across=level_text(column)) for column in columns])
    stacked = pd.concat([as_text(frame[column]) for column in columns]).to_frame(columns[0])
    written = origin_of(frame).mark(stacked)[columns[0]]
    has_percent_signs = bool(written.str.contains("%").any())
    is_called_percent = not is_two_way and _is(_PERCENT, columns[0])
    values = _numbers(written, counts=not (has_percent_signs or is_called_percent))

    kept, has_grand_total = without_totals(cells, values, written)
    total = values[kept].sum()
    if is_two_way and not has_grand_total:
        _refuse_percent_within(cells[kept], values[kept], frame)
    statistic = "share"
    if has_percent_signs:
        statistic = "percent"
    elif is_called_percent and total > 2:
        statistic = "percent"
        values = values / 100
    elif not is_called_percent and (has_grand_total or is_two_way or _is(_COUNT, columns[0])):
        may_be_rounded_percents = abs(total - 100) <= 100 * MOST_ROUNDING
        if not ((values % 1).any() or may_be_rounded_percents):
            statistic = "count"

    parts = zip(headings, cells[kept].to_numpy().T, strict=True)
    variable = "*".join(unnamed(levels) if _is(_NO_NAME, heading) else heading.strip() for heading, levels in parts)
    for at in np.flatnonzero(kept).tolist():
        origin = place(written, np.arange(len(written)) == at)
        yield Figure(variable, statistic, float(values[at]), "*".join(cells.iloc[at]), origin=origin)


def _corner(heading: str) -> list[str]:
    """The variables down and across: both as in `region/sex`, or else only the first."""
    parts = re.split(r"(?i)\\|/| by | x |×|\*", heading)
    return parts if len(parts) == 2 else [heading, ""]


def _without_row_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """R and pandas write them in a first column without a name."""
    first, *others = frame.columns if len(frame.columns) else [""]
    if len(others) < 2 or not _is(_NO_NAME, first) or _is("var1", first):
        return frame
    counts_up = any(as_text(frame[first]).tolist() == [str(at + start) for at in range(len(frame))] for start in (0, 1))
    return frame[others] if counts_up and (_is_measure(others[-1]) or not holds_numbers(frame[others[0]])) else frame


def _is_measure(heading: str) -> bool:
    return _is(f"{_COUNT}|{_PERCENT}|{_ASIDE}", heading) and not _is(TOTAL, heading)


def _levels_first(frame: pd.DataFrame) -> pd.DataFrame:
    """Words to the right of the counts are levels if those to the left do not tell the rows apart, and else notes."""
    names = list(frame.columns)
    words = [name for name in names if not (holds_numbers(frame[name]) or _is(_ASIDE, name))]
    sizes = [name for name in names if name not in words and (_is_measure(name) or _is(TOTAL, name))]
    at = names.index(sizes[0]) if sizes else len(names)
    if not set(words) & set(names[at:]) or (at and not _levels(frame, names[:at]).duplicated().any()):
        return frame
    return frame[list(dict.fromkeys([*names[:at], *words, *names]))]


def _roles(frame: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The columns of levels, and those of figures."""
    names = list(frame.columns)
    numeric = [holds_numbers(frame[name]) and as_text(frame[name]).any() for name in names]
    if len(frame) < 2 or not any(numeric[1:]):
        raise ShiftkitError(
            f"Cannot read figures from the columns {listing(names)}. Give the columns variable, level and value; or "
            "a column of levels, named as in the source, and one of counts; or a two-way table."
        )
    end = max(at for at, is_number in enumerate(numeric) if is_number) + 1
    words = max((at + 1 for at in range(end) if not numeric[at] and not _is(_ASIDE, names[at])), default=1)
    # Levels may be codes, so numbers count among them for as long as rows are not yet told apart.
    start = next((at for at in range(words, end) if not _levels(frame, names[:at]).duplicated().any()), end - 1)
    columns = names[start:end]
    if len(columns) > 1 and not all(_is_measure(name) or _is(TOTAL, name) for name in columns):
        unused = names[end:]
    else:
        chosen = min(columns, key=lambda name: (_is(_ASIDE, name), _is(_PERCENT, name)))
        unused = _rivals(frame, chosen, columns) + [name for name in names[end:] if not _is(_ASIDE, name)]
        columns = [chosen]
    if means := [name for name in columns if _is(_NO_COUNT, name)]:
        raise ShiftkitError(
            f'The column "{means[0]}" of the figures holds no counts. Give a mean in a subgroup with the columns '
            "variable, value and where."
        )
    if len(columns) == 1 and not _is(f"{_COUNT}|{_PERCENT}|{_NO_NAME}", columns[0]):
        warn(f'Took the column "{columns[0]}" of the figures for the size of each level of {listing(names[:start])}.')
    if unused:
        warn(f"Of the figures, {listing(unused)} was not used.")
    return names[:start], columns


def _rivals(frame: pd.DataFrame, chosen: str, columns: list[str]) -> list[str]:
    """The columns that say something else than the chosen one. Of two that are as likely to be meant, none is taken."""

    def sizes(name: str) -> Vector:
        filled = as_text(frame[name]).replace("", "0")
        return np.nan_to_num(_parsed(filled, counts=not _is(_PERCENT, name)))

    result = []
    for name in columns:
        if name == chosen or _is(_ASIDE, name):
            continue
        ours = sizes(chosen)
        theirs = sizes(name)
        ours = np.where(theirs > 0, ours, 0)  # A valid percent has no figure for those who gave no answer.
        differs = (np.abs(ours * theirs.sum() - theirs * ours.sum()) > _ROUNDING * ours.sum() * theirs.sum()).any()
        alike = _is(_PERCENT, name) == _is(_PERCENT, chosen)
        if differs and alike and np.ptp(theirs) and not _is(_NO_COUNT, name):
            raise ShiftkitError(
                f'The columns "{chosen}" and "{name}" of the figures give different shares. Keep the one that '
                "describes the target. If they are levels of a variable, name them as the source does."
            )
        result += [name] if differs or alike else []
    return result


def _levels(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Levels as text. An outer level is often printed only where it changes."""
    cells = frame[keys].astype(object).map(lambda cell: "" if pd.isna(cell) is True else level_text(cell))
    cells = cells.set_axis(range(len(keys)), axis=1)
    is_total = cells.map(lambda level: _is(TOTAL, level)).astype(bool).cummax(axis=1)
    cells = cells.mask(is_total & (cells == ""), "Total")
    for outer in range(len(keys) - 1):
        cells[outer] = cells[outer].mask(cells[outer] == "").ffill().fillna("")
    for column in cells.columns:
        # Two spellings are one level, unless that would give a cell twice.
        alike = cells[column].groupby(cells[column].map(level_key).to_numpy()).transform("first")
        if len(keys) > 1 and not cells.drop(columns=column).assign(alike=alike).duplicated().any():
            cells[column] = alike
    return cells


def _parsed(written: pd.Series, *, counts: bool) -> Vector:
    """A dash is a count of 0. Counts are whole, which settles what a comma before three digits is."""
    text = as_text(written)
    text = text.mask(text.isin(_NIL), "0")
    if counts and _commas_are_thousands(written) and text.str.fullmatch(r"[0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+").all():
        text = text.str.replace(",", "")
    return parse_numbers(text)[0]


def _numbers(written: pd.Series, *, counts: bool) -> Vector:
    values = _parsed(written, counts=counts)
    wrong = ~np.isfinite(values)
    if wrong.any():
        raise ShiftkitError(
            f'The figures have "{written[wrong].iloc[0]}" at {place(written, wrong)}, where a count or a share '
            "should be. Fill it in, with 0 if there is nobody."
        )
    return with_thousands(written, values) if counts else values


def _commas_are_thousands(written: pd.Series) -> bool:
    origin = origin_of(written)
    return not origin.decimal and origin.delimiter in (",", None)


def _refuse_percent_within(cells: pd.DataFrame, values: Array, frame: pd.DataFrame) -> None:
    """Percentages of each row or column say nothing of how large it is."""
    for way, keys in (("row", list(cells.columns[:-1])), ("column", ["across"])):
        sums = pd.Series(values).groupby([cells[key].to_numpy() for key in keys]).sum().to_numpy()
        if len(sums) > 1 and any((np.abs(sums / whole - 1) < 0.015).all() for whole in (1, 100)):
            raise ShiftkitError(
                f"Each {way} of the table at {place(frame, np.ones(1, dtype=bool))} adds up to 100%, which leaves "
                f"out how large the {way}s are. Give counts, with their totals, or shares of the whole table."
            )
