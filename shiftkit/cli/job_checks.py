"""All that can be found wrong with a job before its first step starts."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

import click

from shiftkit.base.errors import ShiftkitError, collecting, suggestion
from shiftkit.cli import paths, values
from shiftkit.cli.command import Option, flag_of
from shiftkit.cli.job_file import located
from shiftkit.cli.options import Spec
from shiftkit.cli.step import Step
from shiftkit.data.decoding import naming_encodings
from shiftkit.data.places import match_column
from shiftkit.files.atomic import check_output
from shiftkit.strategies.specs import resolve

_TABLES = ("source", "rows", "target")
"""The parameters that name a table of rows."""


def check(job: Path, steps: Mapping[str, click.Context]) -> None:
    """`steps` go by their place in the file. The checks that read no table come first, for all steps."""
    read = [job]
    written: list[Path] = []
    has_its_files = []
    for where, context in steps.items():
        with located(where):
            _check_specs(context)
            inputs = paths.inputs(context)
            pending = [path for path in inputs if _among(path, written)]
            read += [path for path in inputs if path not in pending]
            _check_files(context, read, written)
            written += paths.outputs(context)
            if not pending and "source" in context.params:
                has_its_files.append(where)
    for where in has_its_files:
        with located(where):
            _check_columns(steps[where])


def _among(path: Path, others: list[Path]) -> bool:
    return any(path.resolve() == other.resolve() for other in others)


def _check_specs(context: click.Context) -> None:
    """A spec can only choose among the plugins that are installed, and give them plain values."""
    for parameter in context.command.params:
        given = context.params.get(parameter.name or "")
        if given and isinstance(parameter.type, Spec):
            for spec in given if parameter.multiple else [given]:
                if spec not in parameter.type.words:
                    resolve(parameter.type.kind, spec)


def _check_files(context: click.Context, read: list[Path], written: list[Path]) -> None:
    """`read` are the files that the job has needed so far, and `written` those that earlier steps write."""
    outputs = paths.outputs(context)
    if any(map(paths.is_standard, [*read, *outputs])):
        raise ShiftkitError('A job does not use standard input or output. Name a file for each table and "output".')
    for path in read:
        if not path.exists():
            raise ShiftkitError(f"There is no file {path} in {Path.cwd()}, and no earlier step writes it.")
    paths.check(context)
    for path in outputs:
        if _among(path, written):
            raise ShiftkitError(f"An earlier step writes {path} too. Give each output a name of its own.")
        check_output(path, [*read, *written])


def _check_columns(context: click.Context) -> None:
    """The step's tables and figures can be read, and have the columns that its options name."""
    with naming_encodings(), collecting(quiet=True) as warnings:  # The step itself will warn.
        step = Step(context, warnings)
        columns = [name for table in _TABLES if context.params.get(table) for name in step.table(table).columns]
        if "moments" in context.params:
            step.target()
    # A question with several answers, say, is named in an option and not in the file.
    defined = [name for value in context.params.values() if isinstance(value, dict) for name in value]
    known = list(dict.fromkeys([*columns, *defined]))

    for parameter in context.command.params:
        given = context.params.get(parameter.name or "")
        if not (given and isinstance(parameter, Option) and parameter.names_columns):
            continue
        for name in values.names(given, whole=known) if parameter.multiple else [given]:
            if not _is_known(name, known):
                key = flag_of(parameter).removeprefix("--")
                raise ShiftkitError(f'"{key}" names "{name}", which is no column. {suggestion(name, known)}')


def _is_known(name: str, known: list[str]) -> bool:
    """A star crosses two columns, or else makes a pattern."""
    if match_column(name, known) is not None or any(fnmatchcase(column, name) for column in known):
        return True
    return all(match_column(part.strip(), known) is not None for part in name.split("*"))
