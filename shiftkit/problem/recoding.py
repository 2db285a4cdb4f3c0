"""Rows under a recode: levels merged or renamed, and numbers cut into bands, by the rule that figures follow too."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import flag, listing, suggestion, warn
from shiftkit.data.levels import MISSING, factorize, level_key, level_text
from shiftkit.data.numbers import MISSING_WORDS, is_numeric, parse_numbers
from shiftkit.data.ordering import in_natural_order
from shiftkit.data.places import Origin, match_column, origin_of
from shiftkit.data.recodes import BLANK, NewLevels, Recodes
from shiftkit.data.tables import Table, mapped
from shiftkit.data.text import TEXT
from shiftkit.moments.bands import Band, band_codes, parse_band, parse_bands
from shiftkit.moments.matching import as_it_reads
from shiftkit.moments.recoding import cuts_of, renaming

_LEVELS_SHOWN = 30  # In a message: about three lines of a terminal.


def recoded_table(table: Table, recodes: Recodes | None) -> Table:
    """The table with those of the recode's columns that it has recoded. No column is recoded twice by one rule."""
    own = {}
    for name, new_levels in (recodes or {}).items():
        column = match_column(name, table.columns)
        if column is not None and (table.origin.recoded or {}).get(column) != new_levels:
            own[column] = new_levels
    if not own:
        return table
    return mapped(table, partial(_recoded_frame, own), _origin_after(table.origin, own))


def _recoded_frame(recodes: Recodes, frame: pd.DataFrame) -> pd.DataFrame:
    result = frame.copy(deep=False)
    for name in recodes.keys() & set(frame.columns):
        result[name] = recoded_column(frame[name], recodes[name]).array
    return _origin_after(origin_of(frame), recodes).mark(result)


def _origin_after(origin: Origin, recodes: Recodes) -> Origin:
    """A new level has no code in the file."""
    codes = {name: each for name, each in (origin.codes or {}).items() if name not in recodes}
    return origin._replace(codes=codes or None, recoded={**(origin.recoded or {}), **recodes})


def recoded_column(column: pd.Series, new_levels: NewLevels) -> pd.Series:
    """A Categorical of the new levels and of the old ones that none takes in; or numbers, if all of those are."""
    column = as_it_reads(column)
    codes, levels = factorize(column)
    names = _new_names(levels, column, new_levels)
    of_blanks = next((new for new, olds in new_levels.items() if BLANK in olds), BLANK)
    by_code = [names[level] or of_blanks for level in levels] + [of_blanks]  # MISSING picks the last.

    if _are_numbers(new_levels) and _are_numbers(filter(None, by_code)):
        values = np.array([float(name or "nan") for name in by_code])[codes]
        return pd.Series(values, column.index, name=column.name)
    categories, is_ordered = _order(column, names, new_levels)
    positions = {level: at for at, level in enumerate(categories)}
    new_codes = np.array([positions.get(name, MISSING) for name in by_code])[codes]
    cells = pd.Categorical.from_codes(new_codes, categories, ordered=is_ordered)
    return pd.Series(cells, column.index, name=column.name)


def _are_numbers(levels: Iterable[str]) -> bool:
    """Written as a program would: 01 is a code."""
    try:
        return all(level_text(float(level)) == level and np.isfinite(float(level)) for level in levels)
    except ValueError:
        return False


def _new_names(levels: list[str], column: pd.Series, new_levels: NewLevels) -> dict[str, str]:
    """For each level and unused category: its new level, or itself if none takes it in, or BLANK if it is no value."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = list(dict.fromkeys([*levels, *filter(None, map(level_text, column.cat.categories))]))
    listed = {new: [old for old in olds if old != BLANK] for new, olds in new_levels.items()}
    numbers = _numbers_of(levels, column)
    is_number = ~np.isnan(numbers)
    words = [level for level, number in zip(levels, is_number, strict=True) if not number]
    names = renaming(words, listed, str(column.name))
    numeric = np.array(levels, object)[is_number].tolist()
    names |= _names_of_numbers(numeric, numbers[is_number], listed, str(column.name))

    untouched = [word for word in words if names[word] == word and word not in new_levels]
    if is_number.any() or cuts_of(listed):
        # NA among numbers or bands is a missing value. "None" may be an answer: none, 1, 2.
        names |= {word: BLANK for word in untouched if word.lower() in set(MISSING_WORDS) - {"none"}}
    codes = _value_codes(column)
    coded = [word for word in untouched if word in codes]
    by_code = renaming([codes[word] for word in coded], listed, str(column.name))
    for word in coded:
        if by_code[codes[word]] != codes[word] or codes[word] in listed.get(codes[word], ()):
            names[word] = by_code[codes[word]]
    return names


def _numbers_of(levels: list[str], column: pd.Series) -> Array:
    """The number that each level is, or NaN."""
    if is_numeric(column):
        return np.asarray(pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce"), np.float64)
    cells = pd.Series(levels, dtype=TEXT, name=column.name)
    cells.attrs = column.attrs
    return parse_numbers(cells.where(cells.str.contains("[0-9]"), ""))[0]


def _names_of_numbers(levels: list[str], numbers: Array, new_levels: NewLevels, name: str) -> dict[str, str]:
    """A number that the recode lists goes by that; any other by the band that it lies in."""
    cuts = _cuts(new_levels, name) if levels else []
    bands = band_codes(numbers, [band for _, band in cuts])
    exact = {old: new for new, olds in new_levels.items() for old in olds}
    by_value = {float(key): new for old, new in exact.items() if _are_numbers([key := level_key(old)])}
    names = {}
    for level, number, band in zip(levels, numbers.tolist(), bands.tolist(), strict=True):
        by_band = cuts[band][0] if band >= 0 else level
        names[level] = exact.get(level) or by_value.get(number, by_band)
    return names


def _cuts(new_levels: NewLevels, name: str) -> list[tuple[str, Band]]:
    """The bands among the old levels. A single number, such as 99, may lie inside one, but two may not overlap."""
    if cuts := cuts_of(new_levels):
        return cuts
    wide = {new: [old for old in olds if _is_band(old)] for new, olds in new_levels.items()}
    parse_bands([old for olds in wide.values() for old in olds], name)  # It names those that overlap.
    return cuts_of(wide)


def _value_codes(column: pd.Series) -> dict[str, str]:
    """The code behind each value label, as a level."""
    codes = (origin_of(column).codes or {}).get(str(column.name), {})
    return {label: level_text(code) for label, code in codes.items()}


def _order(column: pd.Series, names: dict[str, str], new_levels: NewLevels) -> tuple[list[str], bool]:
    """The levels after a recode, and whether their order means anything.

    A recode that covers every level gives the order. Otherwise, on a scale, a new level takes its first member's place.
    """
    others = set(names.values()) - {BLANK, *new_levels}
    if not others:
        return list(new_levels), True
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if not (is_categorical or any(level[0].isdigit() for level in others)):
        return in_natural_order([*others, *new_levels]), False
    in_place = [names[level] for level in in_natural_order(names, column) if names[level] != BLANK]
    return list(dict.fromkeys([*in_place, *new_levels])), not is_categorical or bool(column.cat.ordered)


def for_figures(recodes: Recodes, source: Table) -> Recodes:
    """The recode as figures need it: they have no blank cells, and may give a value label or its code."""
    result: Recodes = {}
    for name, new_levels in recodes.items():
        codes = (source.origin.codes or {}).get(match_column(name, source.columns) or "", {})
        labels = {level_text(code): label for label, code in codes.items()}
        spellings = labels | {label: code for code, label in labels.items()}
        listed = {old for olds in new_levels.values() for old in olds}
        result[name] = {}
        for new, olds in new_levels.items():
            others = [spellings[old] for old in olds if old in spellings and spellings[old] not in listed]
            result[name][new] = [old for old in olds if old != BLANK] + others
        # The rows keep the labels that the recode leaves alone, but no longer their codes.
        for code, label in labels.items():
            if not ({code, label} & listed or code in codes or _are_numbers(new_levels)):
                result[name].setdefault(label, []).append(code)
    return result


def warn_of_unknown_levels(name: str, new_levels: NewLevels, tables: Sequence[Table], published: list[str]) -> None:
    """An old level that neither the rows nor the figures have is most often a slip of spelling."""
    owners = [(table, column) for table in tables if (column := match_column(name, table.columns))]
    if any(column in (table.origin.recoded or {}) for table, column in owners):
        return
    olds = [old for olds in new_levels.values() for old in olds if old != BLANK]
    wanted = {level_key(old): old for old in olds if not _is_band(old)}
    seen = dict.fromkeys(published)
    for level in published:
        wanted.pop(level_key(level), None)
    for levels in _levels_in(owners) if wanted else ():
        seen |= dict.fromkeys(levels[:_LEVELS_SHOWN])
        for level in levels:
            wanted.pop(level_key(level), None)
        if not wanted:
            break
    if not wanted:
        return
    unknown = list(wanted.values())
    advice = suggestion(unknown[0], seen, most=_LEVELS_SHOWN)
    if len(unknown) == len(olds) and set(map(level_key, new_levels)) <= set(map(level_key, seen)):
        advice = "Each new level comes first, with the old ones that it takes in."
    warn(f'In "{name}", no row or figure has {listing(unknown)}, which {flag("recode")} takes in. {advice}')


def _is_band(level: str) -> bool:
    band = parse_band(level)
    return band is not None and band.low < band.high


def _levels_in(owners: Sequence[tuple[Table, str]]) -> Iterator[list[str]]:
    """Block by block, the levels of a column in each table, its unused categories, and the codes of its labels."""
    for table, name in owners:
        for frame in table.only([name]).frames():
            column = as_it_reads(frame[name])
            categories = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else ()
            yield [*factorize(column)[1], *map(level_text, categories), *_value_codes(column).values()]


def warn_of_recoded_inputs(table: Table, columns: Sequence[str], kept: Recodes | None = None) -> None:
    """For a fitted model that reads these `columns` of the table, and has `kept` a recode of its own."""
    own = {match_column(name, table.columns): new_levels for name, new_levels in (kept or {}).items()}
    read = {match_column(name, table.columns) for name in columns}
    changed = [name for name, rule in (table.origin.recoded or {}).items() if name in read and own.get(name) != rule]
    if changed:
        warn(
            f"The model is given {listing(changed)} as {flag('recode')} leaves it. That is right only if it was "
            "trained on the new levels. Otherwise give its predictions, or recode a copy of the column."
        )
