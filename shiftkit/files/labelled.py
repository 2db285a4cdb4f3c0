"""Files of SPSS, Stata and SAS, through pyreadstat: codes with value labels, and declared missing values."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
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
        frame = frame.infer_objects().set_axis(pd.RangeIndex(1, len(frame) + 1))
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


def _spelt(codes: pd.Series, labels: Mapping[Any, str]) -> dict[Any, str]:
    """The level of each code that occurs, or nothing for amounts of which a few have labels, as in "90 or older"."""
    seen = sorted(code for code in codes.dropna().unique().tolist() if code != "")
    levels = {code: level_text(labels.get(code) or code) for code in seen}
    if sum(level != level_text(code) for code, level in levels.items()) <= len(seen) / 2:
        return {}
    shared = Counter(levels.values())
    return {code: f"{level} ({level_text(code)})" if shared[level] > 1 else level for code, level in levels.items()}


def write_labelled(frame: pd.DataFrame, told: Mapping[str, Any], path: Path, stream: BinaryIO) -> None:
    """Write a file of SPSS or Stata. pyreadstat writes to a path alone."""
    suffix = path.suffix.lower()
    if format_of(path) == "spss" and (alike := frame.columns.str.lower().duplicated(keep=False)).any():
        raise ShiftkitError(
            f"Cannot write {path}: SPSS takes {listing(frame.columns[alike])} for one name. Rename one."
        )
    options = {**told, **({"compress": True} if suffix == ".zsav" else {})}
    advice = "Its column names take letters, digits and _ alone. Rename, or use CSV or Parquet."
    with _pyreadstat(f"write {path}", advice) as pyreadstat, tempfile.TemporaryDirectory(prefix="shiftkit-") as folder:
        getattr(pyreadstat, f"write_{_READERS[suffix]}")(frame, str(file := Path(folder, "rows")), **options)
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
