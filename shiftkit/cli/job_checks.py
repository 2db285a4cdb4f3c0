"""All that can be found wrong with a job before its first step starts."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import click

from shiftkit.base.errors import ShiftkitError, collecting, suggestion
from shiftkit.cli import paths, values
from shiftkit.cli.command import Option
from shiftkit.cli.job_file import key_of, located
from shiftkit.cli.options import Spec
from shiftkit.cli.step import Step
from shiftkit.data.decoding import naming_encodings
from shiftkit.data.missing import read_codes
from shiftkit.data.places import match_column
from shiftkit.evaluation.metrics import metric_of
from shiftkit.evaluation.tabulation.statistics import check_statistic
from shiftkit.files.atomic import check_output
from shiftkit.moments.conditions import parse_conditions
from shiftkit.problem.options import checked_cap, checked_jobs, checked_seed
from shiftkit.strategies.specs import resolve
from shiftkit.weighing.standard_errors import VarianceOptions

_TABLES = ("source", "rows", "target")
"""The parameters that name a table of rows."""
_BY_COLUMN = ("recode", "missing", "dates", "nets", "order", "scores", "leads", "differences", "wording")
"""Those whose tables have a column for each key."""


def check(job: Path, steps: Mapping[str, click.Context]) -> None:
    """`steps` go by their place in the file. The checks that read no table come first, for all steps."""
    read = [job]
    written: list[Path] = []
    has_its_files = []
    for where, context in steps.items():
        with located(where):
            _check_specs(context)
            _check_values(context.params)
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


def _check_values(given: dict[str, Any]) -> None:
    """The checks that the functions would make once they were called, as far as they need no data."""
    checked_cap(given.get("trim"), "trim", "importance")
    checked_cap(given.get("max_weight"), "max-weight", "the final weight")
    checked_jobs(given.get("n_jobs"))
    checked_seed(given.get("random_state"))
    read_codes(given.get("missing"))
    if given.get("level") is not None and not 0 < given["level"] < 1:
        raise ShiftkitError(f"The level of an interval lies between 0 and 1, as 0.95 does, not at {given['level']:g}.")
    if "variance" in given:
        VarianceOptions(
            method=given["variance"],
            count=given["replicate_count"],
            columns=given["replicate_weights"] or None,
            scale=given["replicate_scale"],
            centre=given["replicate_centre"],
        )
    for statistic in values.names(given.get("statistic", ())):
        check_statistic(statistic)
    metrics = given.get("metric") or ()
    for metric in [metrics] if isinstance(metrics, str) else values.specs(metrics):
        metric_of(metric)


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
    # A question with several answers has a name of its own, which no file has.
    known = list(dict.fromkeys([*columns, *(context.params.get("multiple") or ())]))
    for condition in context.params.get("where", ()):
        parse_conditions(condition, known)

    for parameter in context.command.params:
        for name in _columns_named(parameter, context.params.get(parameter.name or ""), known):
            if not _is_known(name, known):
                key = key_of(parameter)
                raise ShiftkitError(f'"{key}" names "{name}", which is no column. {suggestion(name, known)}')


def _columns_named(parameter: click.Parameter, given: Any, known: list[str]) -> list[str]:
    if not given:
        return []
    if parameter.name in _BY_COLUMN:
        return list(given)
    if not (isinstance(parameter, Option) and parameter.names_columns):
        return []
    return values.names(given, whole=known) if parameter.multiple else [given]


def _is_known(name: str, known: list[str]) -> bool:
    """A star crosses two columns, or else makes a pattern."""
    if match_column(name, known) is not None or any(fnmatchcase(column, name) for column in known):
        return True
    return all(match_column(part.strip(), known) is not None for part in name.split("*"))
