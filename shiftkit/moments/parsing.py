"""Figures from a table, or from the same content as JSON or TOML."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base import limits
from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, flag, listing, suggestion, warn
from shiftkit.data.cells import with_thousands
from shiftkit.data.levels import level_text
from shiftkit.data.numbers import EITHER_MARK, as_text, parse_numbers, to_numbers
from shiftkit.data.places import column_of, folded, match_column, origin_of
from shiftkit.data.places import place as place_of
from shiftkit.moments.census.figures import figures_of_export
from shiftkit.moments.census.layouts import is_export
from shiftkit.moments.choosing import in_universe, of_place, with_variable
from shiftkit.moments.figures import STATISTICS, Figure
from shiftkit.moments.published import figures_of_published

_COLUMNS = ("variable", "level", "value", "statistic", "where")
_HEADINGS = {"category": "level"} | dict.fromkeys(("count", "freq", "frequency", "n", "percent", "share"), "value")
_SYNONYMS = {
    "average": "mean",
    "std": "sd",
    "standard deviation": "sd",
    "sum": "total",
    "proportion": "share",
}
_QUARTILES = {"q1": 0.25, "median": 0.5, "q2": 0.5, "q3": 0.75}
_NAMED = (*(statistic for statistic in STATISTICS if statistic != "quantile"), "median", "p25")
_SECTIONS = {
    "means": "mean",
    "medians": "median",
    "sds": "sd",
    "totals": "total",
    "shares": "",
    "counts": "count",
}


def figures_of_any(
    frame: pd.DataFrame,
    *,
    variable: str | None = None,
    place: str | None = None,
    topic: str | int | None = None,
    universe: str | None = None,
) -> list[Figure]:
    """Read a table in any form. The keywords are those of `Moments.from_table`."""
    file = origin_of(frame).file or "the table"
    place = None if place is None else level_text(place)
    if is_export(frame):
        figures = figures_of_export(frame, variable, place, None if topic is None else str(topic))
    else:
        if topic is not None:
            warn(f"{flag('topic')} does not apply to {file}, which is no export of data.census.gov.")
        figures = list(_figures_of_plain(of_place(frame, place) if place else frame, variable))
        figures = with_variable(figures, variable, file) if variable else figures
    return in_universe(figures, universe, file) if universe else figures


def _figures_of_plain(frame: pd.DataFrame, variable: str | None) -> Iterator[Figure]:
    """Read a table with one figure a row, or else a frequency table or a two-way table."""
    headings = [folded(name) for name in frame.columns]
    listed = [name for name in _COLUMNS if difflib.get_close_matches(name, headings, cutoff=0.8)]
    if "variable" not in listed and len(listed) < 2:
        _check_count(len(frame))
        return figures_of_published(frame)
    if variable and "variable" not in listed:
        frame = frame.assign(variable=variable)
    others = {folded(name): name for name in frame.columns if folded(name) in _HEADINGS}
    renamed = {name: _HEADINGS[key] for key, name in others.items() if _HEADINGS[key] not in listed}
    return figures_of_table(frame.rename(columns=renamed) if len({*renamed.values()}) == len(renamed) else frame)


def with_levels_as_columns(table: Any) -> Any:
    """pandas keeps the levels of `value_counts` and `crosstab` in the index, and their names on the axes."""
    if not isinstance(table, pd.Series | pd.DataFrame) or not any(table.index.names) or table.index.name == "line":
        return table
    if isinstance(table, pd.Series):
        return table.rename("count" if table.name in (None, *table.index.names) else table.name).reset_index()
    if table.columns.name:
        *outer, inner = table.index.names
        table = table.rename_axis(index=[*outer, f"{inner}*{table.columns.name}"]).rename(columns=level_text)
    return table if match_column("variable", map(str, table.columns)) else table.reset_index()


def _check_count(n_figures: int) -> None:
    if n_figures > limits.MOMENTS:
        raise ShiftkitError(f"There are {n_figures:,} figures; the limit is {limits.MOMENTS:,}. Merge levels.")


def figures_of_table(frame: pd.DataFrame, *, located: bool = True) -> Iterator[Figure]:
    """Read the columns variable and value, and level, statistic and where if they are there."""
    _check_count(len(frame))
    written = column_of(frame, "value")
    words = _words(frame)
    text = as_text(written).tolist()
    is_blank = [cell.lower() == "missing" for cell in text]
    has_percent_sign = ["%" in cell for cell in text]
    values = _values(written.mask(is_blank) if any(is_blank) else written, words)
    if any(re.fullmatch(EITHER_MARK, cell) for cell in text):
        values = _with_thousands(written, values, words)

    for at, (variable, level, statistic, where) in enumerate(words.itertuples(index=False)):
        origin = place_of(frame, np.arange(len(frame)) == at) if located else ""
        whereabouts = origin or f'"{variable}"'
        kind, probability = _statistic(statistic or ("share" if level else "mean"), whereabouts)
        if variable and (is_blank[at] or kind == "missing"):
            yield Figure(variable, "missing", 0.0, level, origin=origin)
            continue
        if np.isnan(values[at]) or not (variable or kind == "population"):
            raise ShiftkitError(f"The moments lack a {'value' if variable else 'variable'} at {whereabouts}.")
        value = float(values[at])
        if kind == "percent" and not has_percent_sign[at]:
            value /= 100
        elif level and kind == "total":
            kind = "count"
        elif level and kind == "share" and has_percent_sign[at]:
            kind = "percent"
        yield Figure(variable, kind, value, level, where, probability, origin=origin)


def _words(frame: pd.DataFrame) -> pd.DataFrame:
    """The variable, level, statistic and subgroup of each row, as text. Other columns are named in a message."""
    column_of(frame, "variable")
    names = {name: match_column(name, frame.columns) for name in _COLUMNS}
    for other in frame.columns.difference([name for name in names.values() if name]):
        offer = suggestion(other, [name for name in _COLUMNS if not names[name]])
        if offer.startswith("Did"):
            raise ShiftkitError(f'The moments have an unknown column "{other}". {offer}')
        warn(f'The column "{other}" of the moments was not used.')
    words = {}
    for name in ("variable", "level", "statistic", "where"):
        cells = frame[names[name]].tolist() if names[name] else [None] * len(frame)
        words[name] = ["" if pd.isna(cell) is True else level_text(cell) for cell in cells]
    return pd.DataFrame(words, dtype=object)


def _values(written: pd.Series, words: pd.DataFrame) -> Vector:
    if written.index.name != "line":  # Only a text file has lines to point to.
        for at in np.flatnonzero(parse_numbers(written)[1]).tolist():
            variable = words["variable"].iloc[at]
            raise ShiftkitError(f'The figure for "{variable}" should be a number, not "{written.iloc[at]}".')
    return to_numbers(written, advice="", one_unit=False)


def _with_thousands(written: pd.Series, values: Vector, words: pd.DataFrame) -> Vector:
    result = values.copy()
    may_count = ((words["level"] != "") | (words["statistic"].map(folded) == "population")) & np.isfinite(values)
    for _, table in words[may_count].groupby(["variable", "where"]):
        result[table.index] = with_thousands(written.iloc[table.index], values[table.index])
    return result


@cache
def _statistic_named(text: str) -> tuple[str, float] | None:
    """The kind of figure and, for a quantile, its probability."""
    name = folded(text)
    name = _SYNONYMS.get(name, name)
    if name in _QUARTILES:
        return "quantile", _QUARTILES[name]
    if match := re.fullmatch(r"(?:p|q|quantile|percentile)?[ :=]*([0-9]*\.?[0-9]+)(%?)", name):
        is_fraction = name.startswith("q") and float(match[1]) < 1 and not match[2]
        return "quantile", float(match[1]) / (1 if is_fraction else 100)
    return (name, 0.5) if name in _NAMED else None


def _statistic(text: str, origin: str) -> tuple[str, float]:
    statistic = _statistic_named(text)
    if statistic is None:
        raise ShiftkitError(f'There is no statistic "{text}" ({origin}). {suggestion(folded(text), _NAMED)}')
    return statistic


def _joined(key: Any) -> str:
    return "*".join(map(level_text, key)) if isinstance(key, tuple) else level_text(key)


def _items(content: Any, what: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(content, Mapping | pd.Series):
        raise ShiftkitError(f"{what} must map names to values, not be {type(content).__name__}.")
    for key, value in content.items():
        yield _joined(key), value


def records_of_sections(sections: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Rows of a moments table from `{"means": {"age": 41.2}, "shares": {"sex": {"F": 0.51, ...}}}`."""
    where = sections.get("where") or ""
    for section, content in sections.items():
        if section == "where" or content is None:
            continue
        if section == "population":
            yield {"variable": "", "statistic": section, "value": content}
            continue
        if section not in (*_SECTIONS, "quantiles"):
            known = [*_SECTIONS, "quantiles", "population", "where"]
            raise ShiftkitError(f'The moments have no section "{section}". {suggestion(section, known)}')
        for variable, given in _items(content, f'"{section}"'):
            row = {"variable": variable, "statistic": _SECTIONS.get(section), "where": where}
            if section == "quantiles":
                for key, value in _items(given, f'The quantiles of "{variable}"'):
                    statistic = f"quantile {key}" if re.fullmatch(r"[0-9.]+", key) else key
                    yield {**row, "statistic": statistic, "value": value}
            elif section in ("shares", "counts"):
                for level, value in _items(given, f'The {section} of "{variable}"'):
                    yield {**row, "level": level, "value": value}
            else:
                yield {**row, "value": given}


def records_of_document(document: Any) -> list[Mapping[str, Any]]:
    """Rows from parsed JSON or TOML: a list of rows, one key that holds such a list, or sections."""
    if isinstance(document, Mapping):
        if len(document) != 1 or not isinstance(only := next(iter(document.values())), list):
            return list(records_of_sections(document))
        document = only
    if not isinstance(document, list) or not all(isinstance(row, Mapping) for row in document):
        raise ShiftkitError(f"Moments must be a list of rows with the keys {listing(_COLUMNS)}, or sections.")
    return document


def table_of_records(records: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """The rows as a frame of text, as if they had been read from a CSV file."""
    if not records:
        return pd.DataFrame(columns=["variable", "value"])
    rows = [{str(key): _cell(str(key), cell) for key, cell in row.items()} for row in records]
    return pd.DataFrame(rows, index=pd.RangeIndex(1, len(rows) + 1))


def _cell(key: str, cell: Any) -> str:
    if isinstance(cell, float | np.floating) and folded(key) == "value":
        return f"{float(cell):.17e}"  # Exact, and never mistaken for thousands.
    return "" if cell is None else level_text(cell)
