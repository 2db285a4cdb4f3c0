"""The values of options that are more than one word: lists of names, and tables of them."""

import csv
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

Keyed = dict[str, Any]


def names_in(text: str) -> list[str]:
    """Commas separate names. One that holds a comma stands in double quotes."""
    cells = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True), [])
    return [cell.strip() for cell in cells if cell.strip()]


def names(given: Iterable[str], whole: Sequence[str] = ()) -> list[str]:
    """The names in a repeated option. A text that is one of `whole`, as a question's wording may be, is not cut."""
    return [name for text in given for name in ([text] if text in whole else names_in(text))]


def specs(given: Sequence[str]) -> list[str]:
    """As `names`, for plugins. One that has options stands alone, since commas separate those."""
    return names(given, whole=[text for text in given if ":" in text])


class Table(click.ParamType):  # type: ignore[type-arg]  # It is not generic in click 8.2.
    """An option whose value is a nested dict: parsed from text, or given as a table by a job file.

    `parse` is given the text, and `check` the table. Each returns the dict, or raises a ValueError.
    """

    name = "text"

    def __init__(self, parse: Callable[[str], Keyed], check: Callable[[Keyed], Keyed] = dict) -> None:
        self.parse = parse
        self.check = check

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Keyed:
        try:
            return self.check(value) if isinstance(value, dict) else self.parse(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def merged(tables: Iterable[Keyed]) -> Keyed:
    """Tables under one key are merged, and lists joined. Any other value takes the place of an earlier one."""
    result: Keyed = {}
    for table in tables:
        for key, value in table.items():
            earlier = result.get(key)
            if isinstance(earlier, dict) and isinstance(value, dict):
                result[key] = merged([earlier, value])
            elif isinstance(earlier, list) and isinstance(value, list):
                result[key] = earlier + value
            else:
                result[key] = value
    return result


def tuning(text: str) -> Keyed:
    """OPTION=VALUE,VALUE."""
    key, _, listed = text.partition("=")
    if not (key and listed):
        raise ValueError("write OPTION=VALUE,VALUE,...")
    return {key.strip(): [value.strip() for value in listed.split(",")]}


def dates(text: str) -> Keyed:
    """COLUMN,COLUMN, perhaps with =FORMAT."""
    columns, _, pattern = text.partition("=")
    if "%" not in pattern:
        return dict.fromkeys(names_in(text))
    return dict.fromkeys(names_in(columns), pattern)


def missing_codes(text: str) -> Keyed:
    """CODE,CODE, perhaps after COLUMN,COLUMN=. The key "*" stands for every column."""
    columns, _, listed = text.rpartition("=")
    codes = names_in(listed)
    if not codes:
        raise ValueError("write CODE or COLUMN=CODE, as in --missing age=999")
    return dict.fromkeys(names_in(columns) or ["*"], codes)


def recode(given: str | Keyed) -> Keyed:
    """COLUMN: NEW=OLD|OLD; NEW=OLD, or a job file's table."""
    from shiftkit.data.recodes import read_recodes

    return read_recodes(given)


def floor(text: str) -> Keyed:
    """VALUE or METRIC=VALUE. The key "" stands for the only metric."""
    metric, _, value = text.rpartition("=")
    try:
        return {metric: float(value)}
    except ValueError:
        raise ValueError("write VALUE or METRIC=VALUE.") from None


def floors(table: Keyed) -> Keyed:
    return merged(floor(f"{metric}={value}") for metric, value in table.items())


def topic(text: str) -> Keyed:
    """TEXT or VARIABLE=TEXT. The key "" stands for every file."""
    variable, _, words = text.rpartition("=")
    return {variable.strip(): words.strip()}


class NamedFile(NamedTuple):
    """A file, with the name of its variable or of its wave if that was given."""

    path: Path
    name: str | None = None


def named_file(given: Path) -> NamedFile:
    """FILE or NAME=FILE. A file whose own path has the sign, as a partition's has, is taken whole."""
    name, sign, file = str(given).partition("=")
    if not sign or not name or given.exists() or len(Path(name).parts) > 1:
        return NamedFile(given)
    return NamedFile(Path(file), name)
