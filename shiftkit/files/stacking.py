"""Several files as one table, such as the waves of a poll."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import level_text
from shiftkit.data.numbers import is_numeric, to_numbers
from shiftkit.data.places import Origin, match_column, origin_of
from shiftkit.data.tables import MemoryTable, Table
from shiftkit.data.text import TEXT
from shiftkit.files.formats import split_name


def named_paths(paths: Sequence[Any] | Mapping[Any, Any]) -> dict[str, Path]:
    """A list of files gets their names without suffixes, or their whole paths if those are not distinct."""
    if not paths:
        raise ShiftkitError("Give at least one file to read.")
    if isinstance(paths, Mapping):
        return {str(name): Path(path) for name, path in paths.items()}
    files = [Path(path) for path in paths]
    for names in ([split_name(file)[1] or file.stem for file in files], [str(file) for file in files]):
        if len(set(names)) == len(files):
            return dict(zip(names, files, strict=True))
    raise ShiftkitError(f"A file is given twice among {listing(files)}.")


def stacked(tables: Mapping[str, Table], file_column: str | None) -> MemoryTable:
    """The rows of all, in memory. `file_column` names a new column, which holds each table's key."""
    frames = _with_common_names([table.load() for table in tables.values()])
    files = [table.name for table in tables.values()]
    sizes = [len(frame) for frame in frames]
    names = list(dict.fromkeys(name for frame in frames for name in frame.columns))
    if file_column and match_column(file_column, names):
        raise ShiftkitError(f'The files already have a column "{file_column}". Give the new one another name.')
    partial = [name for name in names if not all(name in frame for frame in frames)]
    if partial:
        warn(f"Not every file has {listing(partial)}. The rows of a file are missing in the columns that it lacks.")
    origin = _common_origin([origin_of(frame) for frame in frames], names)
    columns = {name: _joined(name, frames, origin) for name in names}
    if file_column:
        columns[file_column] = pd.Categorical(np.repeat(list(tables), sizes), list(tables))
    whole = pd.DataFrame(columns)
    rows = np.concatenate([frame.index.get_level_values(0) for frame in frames])
    whole.index = pd.MultiIndex.from_arrays([rows, np.repeat(files, sizes)], names=["row", "file"])
    return MemoryTable(origin.mark(whole))


def _with_common_names(frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """A column is spelt as in the first file that has it. What its file says of it follows it."""
    known: list[str] = []
    result = []
    for frame in frames:
        free = [name for name in known if name not in frame]
        renamed = {}
        for name in frame.columns:
            match = None if name in known else match_column(name, free)
            if match:
                renamed[name] = match
                free.remove(match)
        origin = origin_of(frame)
        for field in ("marks", "codes", "wording"):
            by_column = getattr(origin, field) or {}
            moved: dict[str, Any] = {field: {renamed.get(name, name): each for name, each in by_column.items()}}
            origin = origin._replace(**moved)
        result.append(origin.mark(frame.rename(columns=renamed)))
        known += [name for name in result[-1].columns if name not in known]
    return result


def _common_origin(origins: list[Origin], names: list[str]) -> Origin:
    """What holds for all the files. The decimal marks are those of the first text file."""
    text = next((origin for origin in origins if origin.delimiter), Origin())
    marks: dict[str, str] = {}
    wording: dict[str, str] = {}
    codes = {}
    for origin in reversed(origins):
        marks |= origin.marks or {}
        wording |= origin.wording or {}
    for name in names:
        pairs = [pair for origin in origins for pair in (origin.codes or {}).get(name, {}).items()]
        labels = {label for label, _ in pairs}
        numbers = {code for _, code in pairs}
        if pairs and len(set(pairs)) == len(labels) == len(numbers):  # The files agree on the code of each label.
            codes[name] = dict(pairs)
    return Origin(
        file=_name_of(list(dict.fromkeys(str(origin.file) for origin in origins))),
        delimiter=text.delimiter,
        decimal=text.decimal,
        marks=marks,
        codes=codes,
        row_names=[name for origin in origins for name in origin.row_names],
        wording=wording,
    )


def _name_of(files: list[str]) -> str:
    if len(files) > 2:
        return f"{files[0]} and {len(files) - 1} more files"
    return " and ".join(files)


def _joined(name: str, frames: list[pd.DataFrame], origin: Origin) -> pd.Series:
    """One column of all files, in a type that holds the cells of each."""
    starts = np.cumsum([0, *map(len, frames)])
    having = [at for at, frame in enumerate(frames) if name in frame and frame[name].notna().any()]
    having = having or [next(at for at, frame in enumerate(frames) if name in frame)]
    pieces = _of_one_type([frames[at][name] for at in having], origin)
    whole = pd.concat(pieces, ignore_index=True)
    if len(having) == len(frames):
        return whole
    whole.index = np.concatenate([np.arange(starts[at], starts[at + 1]) for at in having])
    if whole.dtype.kind in "iub":
        whole = whole.convert_dtypes()
    return whole.reindex(range(starts[-1]))


def _of_one_type(pieces: list[pd.Series], origin: Origin) -> list[pd.Series]:
    name = pieces[0].name
    if all(isinstance(piece.dtype, pd.CategoricalDtype) for piece in pieces):
        levels = list(dict.fromkeys(level for piece in pieces for level in piece.cat.categories))
        ordered = all(piece.cat.ordered and list(piece.cat.categories) == levels for piece in pieces)
        return [piece.cat.set_categories(levels, ordered=ordered) for piece in pieces]
    if all(map(is_numeric, pieces)):
        return pieces
    marks = {origin_of(piece).usual_decimal(name) for piece in pieces}
    same_type = len({str(piece.dtype) for piece in pieces}) == 1
    if same_type and (origin.decimal or marks == {origin.usual_decimal(name)}):
        return pieces
    if all(kind_of(piece) in ("number", "empty") for piece in pieces):
        has_marks = any(piece.astype(TEXT).str.contains("[.,]").any() for piece in pieces)
        if same_type and not has_marks:
            return pieces
        return [pd.Series(to_numbers(piece)) for piece in pieces]  # Each by the decimal mark of its own file.
    if same_type:
        return pieces
    return [piece.astype(object).map(level_text, na_action="ignore").astype(TEXT) for piece in pieces]
