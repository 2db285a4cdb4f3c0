"""R's .rds, .rda and .RData files.

rdata parses them. Its own conversion drops the attributes that hold labels and dates, and fails on a workspace for any
object that it does not know, so only the one data frame is converted, here. No code in a file is run.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shiftkit.base.errors import ShiftkitError, listing, suggestion, warn
from shiftkit.data.places import Origin
from shiftkit.data.tables import MemoryTable
from shiftkit.data.text import TEXT
from shiftkit.files.labelled import with_whole_numbers
from shiftkit.files.typed import check_distinct
from shiftkit.files.value_labels import with_labels

_LATIN1 = 1 << 2
_UTF8 = 1 << 3
"""The flags of a string, from "R Internals"."""
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_ROW_NAMES = "row_names"


class _Node:
    """One of R's objects."""

    def __init__(self, parsed: Any, encoding: str) -> None:
        self._parsed = parsed.referenced_object or parsed
        self._encoding = encoding
        self.type: str = self._parsed.info.type.name
        self.attributes: dict[str, _Node] = {}
        if self._parsed.attributes is not None:
            self.attributes = dict(_Node(self._parsed.attributes, encoding).pairs())

    def pairs(self) -> Iterator[tuple[str, "_Node"]]:
        """The names and values in a pairlist, which is how attributes and a workspace are stored."""
        link = self._parsed
        while link.info.type.name == "LIST":
            value, rest = link.value
            if link.tag is not None:
                symbol = link.tag.referenced_object or link.tag
                yield self._text(symbol.value) or "", _Node(value, self._encoding)
            link = rest

    def items(self) -> list["_Node"]:
        """The elements of a list."""
        return [_Node(each, self._encoding) for each in self._parsed.value]

    def values(self) -> Any:
        """Strings as a list, with None for NA, or numbers as an array that may be masked."""
        if self.type == "STR":
            return [self._text(each) for each in self._parsed.value]
        return self._parsed.value

    def attribute(self, name: str) -> list[Any]:
        """An attribute that is a plain vector, or else nothing."""
        node = self.attributes.get(name)
        if node is None or node.type not in ("STR", "INT", "REAL", "LGL"):
            return []
        return list(node.values() if node.type == "STR" else node.values().tolist())

    def is_a(self, name: str) -> bool:
        return name in self.attribute("class")

    def _text(self, string: Any) -> str | None:
        if string.value is None:
            return None
        if string.info.gp & _UTF8:
            return str(string.value, "utf-8")
        if string.info.gp & _LATIN1:  # R reads its "latin1" as Windows does.
            return str(string.value, "cp1252", "replace")
        return str(string.value, self._encoding)


class RTable(MemoryTable):
    """A data frame of R's. Factors are categories, and haven's labelled columns are as those of SPSS."""

    def __init__(self, path: Path, name: str | None, encoding: str | None) -> None:
        node = _chosen(_parsed(path, encoding), path, name)
        names = [name or f"Unnamed: {at}" for at, name in enumerate(node.attribute("names"))]
        check_distinct(names, str(path))
        nodes = dict(zip(names, node.items(), strict=True))
        columns = {name: _column(each) for name, each in nodes.items()}
        unknown = [name for name, column in columns.items() if column is None]
        if unknown:
            warn(f"Left out {listing(unknown)} of {path}, whose cells are not numbers, text, dates or factors.")
        columns = {name: column for name, column in columns.items() if column is not None}
        row_names = _row_names(node) if _ROW_NAMES not in columns else {}
        coded = pd.DataFrame(row_names | columns)
        coded.index = pd.RangeIndex(1, len(coded) + 1)
        labels = {name: _value_labels(each) for name, each in nodes.items() if not each.is_a("factor")}
        frame, codes = with_labels(coded, {name: own for name, own in labels.items() if own})
        origin = Origin(file=str(path), codes=codes, row_names=list(row_names), wording=_wording(node, nodes))
        super().__init__(origin.mark(frame))

    def batches(self) -> Iterator[pa.Table]:
        return MemoryTable(with_whole_numbers(self.frame)).batches()


def _parsed(path: Path, encoding: str | None) -> _Node:
    from rdata.parser import parse_data

    data = path.read_bytes()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # That the suffix is not the usual one.
            parsed = parse_data(data)
    except MemoryError:
        raise
    except Exception as error:  # The parser raises whatever the wrong bytes lead to.
        raise ShiftkitError(
            f"Cannot read {path} ({type(error).__name__}: {error}). It is cut short, is not R's, or holds an object "
            "that cannot be read outside R. In R, save the data frame alone with saveRDS."
        ) from error
    stated = parsed.extra.encoding
    if stated in (None, "", "unknown", "ANSI_X3.4-1968", "US-ASCII"):  # The C locale says nothing of other bytes.
        stated = "utf-8"
    return _Node(parsed.object, encoding or stated)


def _data_frames(name: str, node: _Node) -> dict[str, _Node]:
    """The object if it is a data frame, or those in it if it is a list, such as `waves$march`."""
    if node.is_a("data.frame"):
        return {name: node}
    if node.type != "VEC" or "class" in node.attributes:
        return {}
    items = node.items()
    keys = node.attribute("names") or [""] * len(items)
    result: dict[str, _Node] = {}
    for number, (key, item) in enumerate(zip(keys, items, strict=True), 1):
        result |= _data_frames(f"{name}${key or number}".removeprefix("$"), item)
    return result


def _chosen(top: _Node, path: Path, named: str | None) -> _Node:
    objects = dict(top.pairs()) if top.type == "LIST" else {"": top}
    frames: dict[str, _Node] = {}
    for name, node in objects.items():
        frames |= _data_frames(name, node)
    if not frames:
        held = f", only {listing(objects)}" if any(objects) else ""
        raise ShiftkitError(f"{path} holds no data frame{held}. In R, make one with as.data.frame and save that.")
    if len(frames) == 1:
        return next(iter(frames.values()))
    if not named:
        raise ShiftkitError(
            f"{path} has the data frames {listing(frames, 20)}. Choose one with --sheet (sheet= in Python), or as "
            f"{path}#{next(iter(frames))}."
        )
    if named not in frames:
        raise ShiftkitError(f'{path} has no data frame "{named}". {suggestion(named, frames)}')
    return frames[named]


def _row_names(frame: _Node) -> dict[str, Any]:
    """As a column, unless they only number the rows."""
    names = frame.attribute("row.names")
    if all(not isinstance(name, str) or name.replace(".", "").isdigit() for name in names):
        return {}
    return {_ROW_NAMES: pd.Series(names, dtype=TEXT)}


def _wording(frame: _Node, columns: dict[str, _Node]) -> dict[str, str]:
    """haven and Hmisc put it on each column, and foreign on the data frame."""
    listed = frame.attribute("variable.labels") or frame.attribute("var.labels")
    names = frame.attributes["variable.labels"].attribute("names") if "variable.labels" in frame.attributes else []
    wording = {}
    if names or len(listed) == len(columns):
        wording = dict(zip(names or columns, listed, strict=True))
    for name, column in columns.items():
        for label in column.attribute("label")[:1]:
            wording[name] = label
    return {name: text.strip() for name, text in wording.items() if name in columns and isinstance(text, str) and text}


def _value_labels(column: _Node) -> dict[Any, str]:
    """Those of haven or foreign, without the labels of codes that are declared missing."""
    for attribute in ("labels", "value.labels"):
        codes = column.attribute(attribute)
        if codes and "dim" not in column.attributes:
            labels = column.attributes[attribute].attribute("names")
            declared = _declared_missing(column, pd.Series(codes))
            return {code: label for code, label, missing in zip(codes, labels, declared, strict=False) if not missing}
    return {}


def _declared_missing(node: _Node, codes: pd.Series) -> pd.Series:
    declared = codes.isin(node.attribute("na_values"))
    if node.attribute("na_range"):
        declared |= codes.between(*node.attribute("na_range")).fillna(False)
    return declared


def _column(node: _Node) -> pd.Series | None:
    """None for what no column of a table can be, such as a data frame or a list of models."""
    if node.type == "VEC":
        return _list_column(node)
    if node.type not in ("STR", "INT", "REAL", "LGL"):
        return None
    shape = node.attribute("dim")
    if np.prod(shape[1:]) > 1:  # A matrix, such as an embedding.
        if node.type == "STR":
            return None
        return pd.Series(list(_floats(node).reshape(shape[0], -1, order="F")))
    if node.is_a("factor"):
        return _factor(node)
    if node.is_a("Date") or node.is_a("POSIXct") or node.is_a("difftime"):
        return _times(node)
    column = _plain_column(node)
    declared = _declared_missing(node, column)
    return column.mask(declared) if declared.any() else column


def _floats(node: _Node) -> Any:
    """R's NA is a NaN that signals, of which NumPy would warn at every step."""
    with np.errstate(invalid="ignore"):
        values = np.ma.filled(np.ma.asarray(node.values()).astype(np.float64), np.nan)
    return np.where(np.isnan(values), np.nan, values)


def _plain_column(node: _Node) -> pd.Series:
    values = node.values()
    if node.type == "STR":
        return pd.Series(values, dtype=TEXT)
    if node.is_a("integer64"):  # bit64 keeps the bits of a whole number in those of a double.
        values = np.ma.masked_equal(np.ma.getdata(values).astype("=f8").view(np.int64), np.iinfo(np.int64).min)
    elif node.type == "REAL":
        return pd.Series(_floats(node))
    column = pd.Series(np.ma.getdata(values).astype(bool if node.type == "LGL" else np.int64))
    if np.ma.is_masked(values):
        return column.convert_dtypes().mask(np.ma.getmaskarray(values))
    return column


def _factor(node: _Node) -> pd.Series:
    """A level may itself be NA, or stand twice."""
    levels = node.attribute("levels")
    distinct = pd.Index([level for level in levels if level is not None], dtype=TEXT).unique()
    positions = np.r_[-1, distinct.get_indexer(pd.Index(levels, dtype=TEXT))]
    codes = positions[np.nan_to_num(_floats(node)).astype(np.intp)]
    return pd.Series(pd.Categorical.from_codes(codes, distinct, ordered=node.is_a("ordered")))


def _times(node: _Node) -> pd.Series:
    unit = "days" if node.is_a("Date") else next(iter(node.attribute("units")), "secs")
    microseconds = np.round(_floats(node) * _SECONDS[unit] * 1e6)
    elapsed = np.where(np.isfinite(microseconds), microseconds, np.nan).astype("m8[us]")
    if node.is_a("difftime"):
        return pd.Series(elapsed)
    moments = pd.Series(np.datetime64(0, "us") + elapsed)
    if node.is_a("Date"):
        return moments.dt.date.astype(object).where(moments.notna(), None)
    zone = next(iter(node.attribute("tzone")), "") or "UTC"  # Without one, R shows the zone of whoever looks.
    try:
        return moments.dt.tz_localize("UTC").dt.tz_convert(zone)
    except (KeyError, ValueError):
        return moments.dt.tz_localize("UTC")


def _list_column(node: _Node) -> pd.Series | None:
    if node.is_a("data.frame") or node.is_a("POSIXlt"):
        return None
    items = node.items()
    kinds = {item.type for item in items} - {"NILVALUE"}
    if any("class" in item.attributes for item in items):
        return None
    if kinds <= {"INT", "REAL", "LGL"}:
        return pd.Series([None if item.type == "NILVALUE" else _floats(item) for item in items], dtype=object)
    if kinds == {"STR"}:
        return pd.Series([None if item.type == "NILVALUE" else item.values() for item in items], dtype=object)
    return None
