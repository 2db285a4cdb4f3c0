"""Files of SPSS, Stata and SAS, through pyreadstat: codes with value labels, and declared missing values."""

import datetime
import io
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa

from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.data.levels import level_text
from shiftkit.data.places import Origin
from shiftkit.data.tables import MemoryTable
from shiftkit.data.text import TEXT
from shiftkit.files.formats import format_of
from shiftkit.files.plain import plain

_READERS = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_KEPT = {
    "spss": ("missing_ranges", "variable_measure", "variable_display_width"),
    "stata": ("missing_user_values",),
}
"""What a package's files say besides labels and formats, by the names that pyreadstat reads and writes it under."""
_DAY_SECONDS, _STATA_LABEL = 86_400, 80


@contextmanager
def _pyreadstat(doing: str, advice: str) -> Iterator[Any]:
    import pyreadstat

    try:
        yield pyreadstat
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise ShiftkitError(f"Cannot {doing}: {str(error).rstrip('.')}. {advice}") from error


class LabelledTable(MemoryTable):
    """A column most of whose values have labels holds those labels. Declared missing values are missing."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self._encoding = path, encoding
        frame, self._meta = self._read()
        frame = self._as_stored(frame.infer_objects()).set_axis(pd.RangeIndex(1, len(frame) + 1))
        self._coded, self._labels = frame, self._meta.variable_value_labels or self._catalogued()
        spelt = {name: _spelt(frame[name], labels) for name, labels in self._labels.items() if name in frame}
        spelt = {name: labels for name, labels in spelt.items() if labels}
        frame = frame.copy(deep=False)
        for name, labels in spelt.items():
            frame[name] = pd.Categorical(frame[name].map(labels), list(labels.values()))
        codes = {name: {label: code for code, label in labels.items()} for name, labels in spelt.items()}
        super().__init__(Origin(str(path), codes=codes).mark(frame))

    def _read(self, **options: Any) -> tuple[Any, Any]:
        kind = _READERS[self.path.suffix.lower()]
        options |= {"encoding": self._encoding} if self._encoding and kind != "por" else {}
        advice = f"If it is such a file, name the encoding of its text with --encoding {self.path}=NAME."
        with _pyreadstat(f"read {self.path}", advice) as pyreadstat, self.path.open("rb"):
            result: tuple[Any, Any] = getattr(pyreadstat, f"read_{kind}")(str(self.path), **options)
        return result

    def _as_stored(self, frame: pd.DataFrame) -> pd.DataFrame:
        """pyreadstat widens Stata's floats, and reads a duration as a time of day, which drops its whole days."""
        singles = [name for name, kind in self._meta.readstat_variable_types.items() if kind == "float"]
        frame = frame.astype(dict.fromkeys(singles, "float32")) if singles else frame
        firsts = {name: next(iter(frame[name].dropna()), None) for name in frame.columns[frame.dtypes == "object"]}
        times = [name for name, first in firsts.items() if isinstance(first, datetime.time)]
        if times and format_of(self.path) != "stata":  # Its times are moments, shown without their day.
            for name, seconds in self._read(usecols=times, disable_datetime_conversion=True)[0].items():
                if ((seconds < 0) | (seconds >= _DAY_SECONDS)).any():
                    frame[name] = pd.to_timedelta(seconds, unit="s")
        return frame

    def _catalogued(self) -> dict[str, dict[Any, str]]:
        """SAS keeps value labels in a file of their own."""
        beside = (self.path.with_suffix(".sas7bcat"), self.path.with_name("formats.sas7bcat"))
        if format_of(self.path) != "sas" or not (catalog := next(filter(Path.exists, beside), None)):
            return {}
        with _pyreadstat(f"read {catalog}", "Move it away to use the codes without their labels.") as pyreadstat:
            sets = pyreadstat.read_sas7bcat(str(catalog), encoding=self._encoding)[1].value_labels
        # A column's format may end in a width, as in YESNO8., and a format's own name never does.
        keys = {name: key.rstrip("0123456789.") for name, key in self._meta.variable_to_label.items()}
        return {name: sets[key] for name, key in keys.items() if key in sets}

    def batches(self) -> Iterator[pa.Table]:
        """These packages store whole numbers, ids among them, as floats."""
        frame = self.frame.copy(deep=False)
        for name in frame.select_dtypes("float"):
            if ((values := frame[name].dropna()) % 1 == 0).all() and (values.abs() < 2**53).all():
                frame[name] = frame[name].astype("Int64")
        return MemoryTable(frame).batches()

    def stored(self, kind: str) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The codes, and what a file of this kind can say of them."""
        told = {"column_labels": self._meta.column_names_to_labels, "file_label": self._meta.file_label or ""}
        if kind == format_of(self.path) and self.path.suffix.lower() != ".por":
            # As a frame, pyreadstat 1.3 gives arbitrary numbers for the gaps that follow one of Stata's .a to .z.
            options = {"user_missing": True, "disable_datetime_conversion": True, "output_format": "dict"}
            cells, meta = self._read(**options)
            told |= {key: getattr(meta, key) for key in _KEPT[kind]}
            told["variable_format"] = meta.original_variable_types
            frame = pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in cells.items()})
            frame = frame.apply(lambda column: column if column.notna().any() else column.astype(float))
        else:
            frame = self._coded.copy(deep=False)
            for name in frame.columns[frame.dtypes == "float32"]:
                frame[name] = plain(pa.array(frame[name])).to_numpy(zero_copy_only=False)
        if kind == "stata":
            told |= _shortened(told["column_labels"], told["file_label"])
        labels = {}
        for name in self._labels.keys() & set(frame):
            text = pd.api.types.infer_dtype(self._coded[name]) == "string"
            tags = [code for code in self._labels[name] if isinstance(code, str) and not text]
            if "missing_user_values" in told and tags:
                told["missing_user_values"][name] = sorted({*tags, *told["missing_user_values"].get(name, ())})
                tags = []
            if kind == "stata" and text and name in (self.origin.codes or {}):
                frame[name] = self.frame[name].astype(TEXT)
                warn(f'Stata has no value labels for text, so "{name}" holds its labels in place of its codes.')
            elif kind == "stata" and (text or any(code % 1 for code in self._labels[name] if isinstance(code, float))):
                warn(f'Stata has value labels for whole numbers alone, so "{name}" was written without its labels.')
            else:
                labels[name] = {code: label for code, label in self._labels[name].items() if code not in tags}
        return frame, told | {"variable_value_labels": labels}


def _shortened(column_labels: Mapping[str, str | None], file_label: str) -> dict[str, Any]:
    """SPSS and SAS hold a question's whole wording, and Stata only its start."""
    labels = {name: label or "" for name, label in column_labels.items()}
    if long := [name for name, label in labels.items() if len(label) > _STATA_LABEL]:
        warn(f"Stata's column labels have at most {_STATA_LABEL} characters, so those of {listing(long)} were cut.")
    cut = {name: label[:_STATA_LABEL] for name, label in labels.items()}
    return {"column_labels": cut, "file_label": file_label[:_STATA_LABEL]}


def _spelt(codes: pd.Series, labels: Mapping[Any, str]) -> dict[Any, str]:
    """The level of each code that occurs, or nothing for amounts of which a few have labels, as in "90 or older"."""
    seen = sorted(code for code in codes.dropna().unique().tolist() if code != "")
    levels = {code: level_text(labels.get(code) or code) for code in seen}
    if sum(level != level_text(code) for code, level in levels.items()) <= len(seen) / 2:
        return {}
    shared = Counter(levels.values())
    return {code: f"{level} ({level_text(code)})" if shared[level] > 1 else level for code, level in levels.items()}


def check_names(names: Sequence[str], path: Path) -> None:
    """Refuse the column names that SPSS or Stata does not take."""
    frame = pd.DataFrame(0.0, [0], list(names))
    if format_of(path) == "spss" and (alike := frame.columns.str.lower().duplicated(keep=False)).any():
        raise ShiftkitError(
            f"Cannot write {path}: SPSS takes {listing(frame.columns[alike])} for one name. Rename one."
        )
    advice = "Its column names take letters, digits and _ alone. Rename, or use CSV or Parquet."
    write_labelled(frame, {}, path, io.BytesIO(), advice)


def write_labelled(
    frame: pd.DataFrame, told: Mapping[str, Any], path: Path, stream: BinaryIO, advice: str = "Use CSV or Parquet."
) -> None:
    """Write a file of SPSS or Stata. pyreadstat writes to a path alone, and does not say which column it refuses."""
    suffix = path.suffix.lower()
    options = {**told, **({"compress": True} if suffix == ".zsav" else {})}
    # Neither package has a gap in text but the empty cell, and pyreadstat fails on one among Stata's long texts.
    frame = frame.fillna(dict.fromkeys(frame.columns[frame.dtypes == TEXT], ""))
    with tempfile.TemporaryDirectory(prefix="shiftkit-") as folder:
        file = Path(folder, "rows")

        def write(cells: pd.DataFrame, what: str) -> None:
            with _pyreadstat(f"write {what}", advice) as pyreadstat:
                getattr(pyreadstat, f"write_{_READERS[suffix]}")(cells, str(file), **options)

        try:
            write(frame, str(path))
        except ShiftkitError:
            for name in frame.columns:
                write(frame[[name]], f'the column "{name}" to {path}')
            raise
        with file.open("rb") as written:
            shutil.copyfileobj(written, stream)


def storable(cells: pa.Table) -> pd.DataFrame:
    """In the types that these packages have: floats, text and dates. What a float would round becomes text."""
    result = {}
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        column = plain(column)
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            with suppress(pa.ArrowInvalid):
                column = column.cast(pa.float64())
        result[name] = column.cast(pa.string()) if pa.types.is_integer(column.type) else column
    return pa.table(result).to_pandas(types_mapper={pa.string(): TEXT, pa.large_string(): TEXT}.get)
