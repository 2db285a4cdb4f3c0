"""The files that a command reads and writes, found from the types of its options and checked before any work."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from shiftkit.cli import values
from shiftkit.cli.running import File, Output, TableFile
from shiftkit.files.atomic import STANDARD_STREAM, Folder, check_output
from shiftkit.files.formats import format_of, split_name


def _given(context: click.Context) -> Iterator[tuple[click.Parameter, Any]]:
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if value and isinstance(parameter.type, click.Path):
            for path in value if parameter.multiple else [value]:
                yield parameter, path


def inputs(context: click.Context) -> list[Path]:
    """Every file that the command reads, without the name of a variable before it or of a sheet after it."""
    found = []
    for parameter, path in _given(context):
        if isinstance(parameter.type, File | Output):
            continue
        if parameter.name in ("moments", "append") or (parameter.name == "source" and is_stacked(context.params)):
            path = values.named_file(path).path
        found.append(split_name(path)[0])
    return found


def is_stacked(given: dict[str, Any]) -> bool:
    """Whether the source is put together from files, each of which may then have a name."""
    return bool(given.get("append") or given.get("file_column"))


def outputs(context: click.Context) -> list[Path]:
    """Every file that it writes."""
    return [path for parameter, path in _given(context) if isinstance(parameter.type, File | Output)]


def is_standard(path: Path | None) -> bool:
    return str(path) == STANDARD_STREAM


def check(context: click.Context) -> None:
    """Refuse an output that cannot be written, that has no known format, or that would replace an input."""
    taken = inputs(context)
    if sum(map(is_standard, taken)) > 1:
        raise click.UsageError("Only one file can come from standard input.")
    if sum(map(is_standard, outputs(context))) > 1:
        raise click.UsageError("Only one of -o and --report can go to standard output.")
    for parameter, path in _given(context):
        if isinstance(parameter.type, File | Output):
            check_output(path, taken)
            taken.append(path)
        if isinstance(parameter.type, TableFile | Output) and not isinstance(path, Folder):
            format_of(path, writing=True)
