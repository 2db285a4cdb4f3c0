"""Reading files of SPSS, Stata and SAS through pyreadstat: codes with value labels, and declared missing values."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from shiftkit.base.errors import ShiftkitError
from shiftkit.data.places import Origin
from shiftkit.data.tables import MemoryTable
from shiftkit.files.endings import check_ending
from shiftkit.files.formats import format_of
from shiftkit.files.inputs import note_input
from shiftkit.files.stored_dates import as_shown, format_name
from shiftkit.files.value_labels import Labels, with_labels

FUNCTIONS = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
"""How the names of pyreadstat's functions end, after `read_` or `write_`."""


@contextmanager
def _reading(path: Path, advice: str) -> Iterator[Any]:
    import pyreadstat

    try:
        with path.open("rb"):  # For the system's own words on a file that is absent or locked.
            yield pyreadstat
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        cause = str(error).rstrip(".")
        if "encoding" in cause or "character set" in cause:
            advice = f"Name the encoding of its text with --encoding {path}=NAME."
        raise ShiftkitError(f"Cannot read {path}: {cause}. {advice}") from error


class LabelledTable(MemoryTable):
    """A column most of whose values have labels holds those labels. Declared missing values are missing."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path.resolve()
        self.package = format_of(path)
        self._encoding = encoding
        numbers, self.meta = self.read(path)
        check_ending(path, self.meta, len(numbers))
        self.labels: Labels = self.meta.variable_value_labels or self._catalogued(path)
        numbers = numbers.infer_objects().set_axis(pd.RangeIndex(1, len(numbers) + 1))
        frame, codes = with_labels(numbers, self._labels_of_answers(path))
        self.coded = numbers
        """The rows with their codes."""
        for name in numbers.columns.difference(list(codes)):
            column = numbers[name]
            typed = self._typed(column)
            if typed is not column:
                frame[name] = typed
                self.coded[name] = typed
        wording = {name: label.strip() for name, label in self.meta.column_names_to_labels.items() if label}
        super().__init__(Origin(file=str(path), codes=codes, wording=wording).mark(frame))

    def read(self, path: Path, **options: Any) -> tuple[Any, Any]:
        """What pyreadstat gives, with dates as the numbers that are stored."""
        function = FUNCTIONS[path.suffix.lower()]
        if self._encoding and function != "por":
            options["encoding"] = self._encoding
        with _reading(path, "It is cut short, damaged, or not what its name says.") as pyreadstat:
            reader = getattr(pyreadstat, f"read_{function}")
            result: tuple[Any, Any] = reader(str(path), disable_datetime_conversion=True, **options)
        return result

    def _labels_of_answers(self, path: Path) -> Labels:
        """Without those of the codes that SPSS declares missing."""
        if self.package != "spss" or not self.labels:
            return self.labels
        if path.suffix.lower() == ".por":  # pyreadstat does not tell which they are.
            used = self.read(path)[0]
            return {name: _only(own, set(used[name])) for name, own in self.labels.items()}
        declared = self.read(path, metadataonly=True, user_missing=True)[1].missing_ranges
        result = {}
        for name, own in self.labels.items():
            spans = declared.get(name, ())
            result[name] = _only(own, {code for code in own if not any(s["lo"] <= code <= s["hi"] for s in spans)})
        return result

    def _typed(self, column: pd.Series) -> pd.Series:
        """pyreadstat widens Stata's floats to doubles, and its whole numbers too where one is missing."""
        shown = as_shown(column, self.meta.original_variable_types.get(column.name), self.package)
        stored = self.meta.readstat_variable_types[column.name]
        if shown.dtype.kind == "f" and stored == "float":
            return shown.astype("float32")
        if shown.dtype.kind == "f" and stored.startswith("int"):
            return shown.astype("Int64")
        return shown

    def _catalogued(self, path: Path) -> Labels:
        """SAS keeps value labels in a file of their own."""
        beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
        catalog = next(filter(Path.exists, beside), None)
        if self.package != "sas" or catalog is None:
            return {}
        with _reading(catalog, "Move it away to use the codes without their labels.") as pyreadstat:
            found = pyreadstat.read_sas7bcat(str(catalog), encoding=self._encoding)[1].value_labels
        note_input(catalog)
        sets = {format_name(name): labels for name, labels in found.items()}
        formats = {name: format_name(display or "") for name, display in self.meta.original_variable_types.items()}
        return {name: sets[display] for name, display in formats.items() if display in sets}

    def batches(self) -> Iterator[pa.Table]:
        return MemoryTable(with_whole_numbers(self.frame)).batches()


def _only(labels: Mapping[Any, str], codes: set[Any]) -> dict[Any, str]:
    return {code: label for code, label in labels.items() if code in codes}


def with_whole_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Statistics packages store whole numbers, ids among them, as floats."""
    frame = frame.copy(deep=False)
    for name in frame.select_dtypes("float"):
        values = frame[name].dropna()
        if (values % 1 == 0).all() and (values.abs() < 2**53).all():
            frame[name] = frame[name].astype("Int64")
    return frame
