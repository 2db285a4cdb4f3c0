"""Writing files of SPSS and Stata. What they cannot hold is kept as text, named in a warning, or refused."""

import io
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.base.errors import ShiftkitError, collecting, listing, warn
from shiftkit.data.tables import Table
from shiftkit.data.text import TEXT, holds_any
from shiftkit.files.formats import format_of
from shiftkit.files.labelled import FUNCTIONS, LabelledTable
from shiftkit.files.plain import is_text, plain

_PACKAGES = {"spss": "SPSS", "stata": "Stata"}
_KEPT = {
    "spss": ("missing_ranges", "variable_measure", "variable_display_width"),
    "stata": ("missing_user_values",),
}
"""What a package's files say besides labels and formats, by the names that pyreadstat reads and writes it under."""
# The limits are those of the packages' manuals. SPSS counts bytes, and Stata characters.
_COLUMN_LABEL = {"spss": 255, "stata": 80}
_VALUE_LABEL = {"spss": 120, "stata": 32_000}
_FILE_LABEL = {"spss": 64, "stata": 80}
_SPSS_TEXT_BYTES = 32_767
_STATA_COLUMNS = 120_000
_SPSS_WORDS = {"ALL", "AND", "BY", "EQ", "GE", "GT", "LE", "LT", "NE", "NOT", "OR", "TO", "WITH"}
_NAMES_TRIED = 500
"""At a time. pyreadstat takes time in the square of the number of columns."""


@dataclass
class _Dataset:
    """Columns in a package's own types, and what its file says of them."""

    frame: pd.DataFrame
    value_labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    file_label: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    """Further arguments of pyreadstat's writer."""


def check_names(names: Sequence[str], path: Path) -> None:
    """Refuse the column names that SPSS or Stata does not take."""
    package = format_of(path)
    if package == "stata" and len(names) > _STATA_COLUMNS:
        raise ShiftkitError(f"Stata holds {_STATA_COLUMNS:,} columns, not {len(names):,}. Use CSV or Parquet.")
    with collecting(quiet=True):
        renamed = _new_names(names, package)
    names = [renamed.get(name, name) for name in names]
    if package == "spss":
        alike = pd.Index(names).str.lower().duplicated(keep=False)
        if alike.any():
            raise ShiftkitError(
                f"Cannot write {path}: SPSS takes {listing(pd.Index(names)[alike])} for one name. Rename one."
            )
    advice = "Its column names take letters, digits and _ alone. Rename, or use CSV or Parquet."
    for start in range(0, len(names), _NAMES_TRIED):
        _write(pd.DataFrame(0.0, [0], list(names[start : start + _NAMES_TRIED])), {}, path, io.BytesIO(), advice)


def write_labelled(table: Table, cells: pa.Table, path: Path, stream: BinaryIO) -> None:
    """Write `cells`, which are the table's rows and any new columns."""
    package = format_of(path)
    if isinstance(table, LabelledTable):
        dataset = _as_stored(table, package)
        new = _storable(cells.drop_columns(table.columns), package)
        dataset.frame = pd.concat([dataset.frame.reset_index(drop=True), new], axis=1)
    else:
        dataset = _with_codes(table, cells, package)
    wording = {name: text for name, text in (table.origin.wording or {}).items() if name in dataset.frame}
    options = dataset.options | {
        "column_labels": _cut_wording(wording, package),
        "variable_value_labels": _cut_value_labels(dataset.value_labels, package),
        "file_label": _cut(dataset.file_label, _FILE_LABEL[package], package),
    }
    if options["file_label"] != dataset.file_label:
        warn(f"The label of {table.name} is too long for {_PACKAGES[package]}, and was cut.")
    renamed = _new_names(list(dataset.frame), package)
    for key, by_column in options.items():
        if isinstance(by_column, dict):
            options[key] = {renamed.get(name, name): value for name, value in by_column.items()}
    _write(dataset.frame.rename(columns=renamed), options, path, stream, "Use CSV or Parquet.")


def _new_names(names: Sequence[str], package: str) -> dict[str, str]:
    """For columns that had no name, and for words of SPSS's language, which pyreadstat knows in capitals alone."""
    reserved = {name: f"{name}_" for name in names if package == "spss" and name.upper() in _SPSS_WORDS}
    if reserved:
        warn(f"SPSS reserves {listing(reserved)}, so the file has {listing(reserved.values())} instead.")
    return reserved | {name: name.replace(": ", "_") for name in names if re.fullmatch("Unnamed: [0-9]+", name)}


def _as_stored(table: LabelledTable, package: str) -> _Dataset:
    """The codes of a package's file, and as much of what it says of them as the output's package can say."""
    options = {}
    if package == table.package and table.path.suffix.lower() != ".por":
        # As a frame, pyreadstat 1.3 gives arbitrary numbers for the missing values after one of Stata's .a to .z.
        cells, meta = table.read(table.path, user_missing=True, output_format="dict")
        options = {key: getattr(meta, key) for key in _KEPT[package]}
        options["variable_format"] = meta.original_variable_types
        frame = pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in cells.items()})
        frame = frame.apply(lambda column: column if column.notna().any() else column.astype(float))
    else:
        frame = _storable(pa.Table.from_pandas(table.coded, preserve_index=False, nthreads=1), package)
    dataset = _Dataset(frame, file_label=table.meta.file_label or "", options=options)
    for name in frame.columns.intersection(list(table.labels)):
        _keep_labels(dataset, table, name, package)
    return dataset


def _keep_labels(dataset: _Dataset, table: LabelledTable, name: str, package: str) -> None:
    labels = dict(table.labels[name])
    has_text_codes = pd.api.types.infer_dtype(table.coded[name]) == "string"
    tags = [] if has_text_codes else [code for code in labels if isinstance(code, str)]  # Stata's .a to .z.
    declared = dataset.options.get("missing_user_values")
    if declared is None:
        labels = {code: label for code, label in labels.items() if code not in tags}
    elif tags:
        declared[name] = sorted({*tags, *declared.get(name, ())})
    has_fractions = any(code % 1 for code in labels if isinstance(code, float))
    is_date = pd.api.types.infer_dtype(dataset.frame[name]).startswith(("date", "time"))
    if package == "stata" and has_text_codes and name in (table.origin.codes or {}):
        dataset.frame[name] = table.frame[name].astype(TEXT).array
        warn(f'Stata has no value labels for text, so "{name}" holds its labels in place of its codes.')
    elif package == "stata" and (has_text_codes or has_fractions):
        warn(f'Stata has value labels for whole numbers alone, so "{name}" was written without its labels.')
    elif is_date:
        warn(f'The dates in "{name}" were written without their value labels.')
    else:
        dataset.value_labels[name] = labels


def _with_codes(table: Table, cells: pa.Table, package: str) -> _Dataset:
    """Categories that came with codes or an order become codes with value labels, since text has neither."""
    dataset = _Dataset(_storable(cells, package))
    has_factors = table.origin.file is not None and format_of(Path(table.origin.file)) == "r"
    for name in table.columns:
        kind = cells.schema.field(name).type
        if not (pa.types.is_dictionary(kind) and is_text(kind.value_type)):
            continue
        levels = cells[name].unify_dictionaries().chunk(0).dictionary.to_pylist()
        codes = (table.origin.codes or {}).get(name, {})
        if not all(isinstance(codes.get(level), int | float) and codes[level] % 1 == 0 for level in levels):
            if not (kind.ordered or has_factors):
                continue
            codes = {level: code for code, level in enumerate(levels, 1)}
        if all(level and _cut(level, _VALUE_LABEL[package], package) == level for level in levels):
            dataset.frame[name] = dataset.frame[name].map(codes).astype(float)
            dataset.value_labels[name] = {int(codes[level]): level for level in levels}
    return dataset


def _storable(cells: pa.Table, package: str) -> pd.DataFrame:
    """In the types that these packages have: floats, text and dates. What a float would round becomes text."""
    columns = {name: _storable_column(plain(cells[name]), name, package) for name in cells.column_names}
    return pa.table(columns).to_pandas(types_mapper={pa.string(): TEXT, pa.large_string(): TEXT}.get)


def _storable_column(column: pa.ChunkedArray, name: str, package: str) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.float64())
        return column.cast(pa.string())
    if pa.types.is_timestamp(kind):
        if kind.tz:
            warn(f'{_PACKAGES[package]} has no time zones, so "{name}" holds the time on the clocks of {kind.tz}.')
            column = pc.local_timestamp(column)
        return column.cast(pa.timestamp("us"), safe=False)  # pyreadstat writes 1970 for any time in seconds.
    if is_text(kind):
        if holds_any(column, "\0"):
            raise ShiftkitError(f'{_PACKAGES[package]} cannot hold the NUL character in "{name}". Use CSV or Parquet.')
        if package == "spss" and (pc.max(pc.binary_length(column)).as_py() or 0) > _SPSS_TEXT_BYTES:
            raise ShiftkitError(f'SPSS holds {_SPSS_TEXT_BYTES:,} bytes a cell, and "{name}" has more. Use Parquet.')
    return column


def _cut(text: str, most: int, package: str) -> str:
    return text.encode()[:most].decode(errors="ignore") if package == "spss" else text[:most]


def _cut_wording(wording: Mapping[str, str], package: str) -> dict[str, str]:
    most = _COLUMN_LABEL[package]
    result = {name: _cut(text, most, package) for name, text in wording.items()}
    long = [name for name in wording if result[name] != wording[name]]
    if long:
        warn(
            f"{_PACKAGES[package]} limits a column's label to a length of {most}, so those of {listing(long)} were cut."
        )
    return result


def _cut_value_labels(labels: Mapping[str, dict[Any, str]], package: str) -> dict[str, dict[Any, str]]:
    most = _VALUE_LABEL[package]
    result = {name: {code: _cut(text, most, package) for code, text in own.items()} for name, own in labels.items()}
    long = [name for name in labels if result[name] != labels[name]]
    if long:
        warn(f"{_PACKAGES[package]} limits a value label to a length of {most}, so some of {listing(long)} were cut.")
    return result


class _Tag(bytes):
    """One of Stata's missing values .a to .z. It equals its letter, but is not taken for text."""

    def __eq__(self, other: object) -> bool:
        return self.decode() == other

    def __hash__(self) -> int:
        return hash(self.decode())


def _not_like_text(column: pd.Series, tags: Sequence[str]) -> pd.Series:
    """pyreadstat takes a column of objects for text if its first 100 cells are all letters or None, but not NaT."""
    marks = {None: pd.NaT} | {tag: _Tag(tag.encode()) for tag in tags}
    return pd.Series([marks.get(cell, cell) for cell in column], column.index, dtype=object)


def _write(frame: pd.DataFrame, options: Mapping[str, Any], path: Path, stream: BinaryIO, advice: str) -> None:
    """pyreadstat writes to a path alone, and does not say which column it refuses."""
    import pyreadstat

    suffix = path.suffix.lower()
    writer = getattr(pyreadstat, f"write_{FUNCTIONS[suffix]}")
    if suffix == ".zsav":
        options = {**options, "compress": True}
    # Neither package has a missing text but the empty one, and pyreadstat fails on one among Stata's long texts.
    frame = frame.fillna(dict.fromkeys(frame.columns[frame.dtypes == TEXT], ""))
    for name in frame.columns[frame.dtypes == "object"]:
        tags = options.get("missing_user_values", {}).get(name, ())
        if tags or pd.api.types.infer_dtype(frame[name]) != "string":
            frame[name] = _not_like_text(frame[name], tags)
    with tempfile.TemporaryDirectory(prefix="shiftkit-") as folder:
        file = Path(folder, "rows")

        def refusal(cells: pd.DataFrame) -> str | None:
            try:
                writer(cells, str(file), **options)
            except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
                return str(error).rstrip(".")
            return None

        cause = refusal(frame)
        if cause and "Unable to write" in cause:  # All that it says of a failure of the system's.
            raise ShiftkitError(
                f"Cannot write {path}: the disk is full at {file.parents[1]}, where a copy is made first, or the size "
                "of files is limited. Make room, or set TMPDIR. Nothing was changed."
            )
        if cause:
            culprit = next((name for name in frame.columns if refusal(frame[[name]])), None)
            what = path if culprit is None else f'the column "{culprit}" to {path}'
            raise ShiftkitError(f"Cannot write {what}: {cause}. {advice}")
        with file.open("rb") as written:
            shutil.copyfileobj(written, stream)
