"""Options that several commands share."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from shiftkit.cli.running import File
from shiftkit.strategies.hooks import NOUNS, Kind
from shiftkit.strategies.registry import registry

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path, allow_dash=True)


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def completer(kind: Kind | None) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Shell completion of plugin names."""

    def complete(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
        names = {entry.plugin.name for entry in registry().entries if kind in (None, entry.kind)}
        return sorted(name for name in names if name.startswith(start))

    return complete


def component(kind: Kind, *defaults: str, many: bool = False) -> Callable[[F], F]:
    return click.option(
        f"--{kind}",
        metavar="SPEC",
        multiple=many,
        default=defaults if many else defaults[0],
        show_default=True,
        shell_complete=completer(kind),
        help=f"The {NOUNS[kind]}, as name or name:option=value,..." + (" May be repeated." if many else ""),
    )


def _names(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    return [name.strip() for row in csv.reader(given) for name in row if name.strip()] or None


def _grid(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]] | None:
    pairs = [text.partition("=") for text in given]
    if not all(key and values for key, _, values in pairs):
        raise click.BadParameter("write OPTION=VALUE,VALUE,...")
    grid: dict[str, list[str]] = {}
    for key, _, values in pairs:
        grid.setdefault(key.strip(), []).extend(value.strip() for value in values.split(","))
    return grid or None


def _dates(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str | None] | None:
    dates: dict[str, str | None] = {}
    for text in given:
        names, _, pattern = text.partition("=") if "%" in text.partition("=")[2] else (text, "", "")
        dates |= dict.fromkeys(_names(context, parameter, (names,)) or (), pattern or None)
    return dates or None


def _codes(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]] | None:
    codes: dict[str, list[str]] = {}
    for text in given:
        names, _, values = text.rpartition("=")
        if not (listed := _names(context, parameter, (values,))):
            raise click.BadParameter("write CODE or COLUMN=CODE, as in --missing age=999")
        for name in _names(context, parameter, (names,)) or ["*"]:
            codes.setdefault(name, []).extend(listed)
    return codes or None


def _columns(name: str, text: str) -> Callable[[F], F]:
    return click.option(f"--{name}", metavar="A,B", multiple=True, callback=_names, help=text)


features: Callable[[Any], Any] = together(
    _columns("columns", "Use only these columns as features."),
    _columns("ignore", "Never use these columns as features."),
    _columns("categorical", "These columns hold categories, though they look like numbers or ids."),
    click.option("--dates", metavar="A,B[=FORMAT]", multiple=True, callback=_dates, help="Use these dates or times."),
    _columns("text", "Use the words in these columns of free text."),
    click.option(
        "--missing",
        metavar="[COL=]CODE",
        multiple=True,
        callback=_codes,
        help="Stands for a missing value, as 999 may.",
    ),
)
seed = click.option("--seed", "random_state", type=int, default=0, show_default=True, help="For all random choices.")


source: Callable[[Any], Any] = together(
    click.argument("source", type=PATH),
    features,
    click.option("--sample-weight", metavar="COL", help="The source's design weights."),
    click.option("--strata", metavar="COL", help="The strata in which the source's rows were drawn."),
    click.option("--cluster", "clusters", metavar="COL", help="Rows that were sampled together."),
    click.option("--fpc", metavar="COL", help="The clusters, or rows, in each stratum of the population."),
    click.option("--trim", type=float, help="Cap importance at this multiple of its mean."),
    seed,
    click.option("--report", type=File(), help="Write an HTML report."),
)


def problem(*, partial: bool) -> Callable[[Any], Any]:
    """The source, the target and what plays which part."""
    return together(
        source,
        click.option("--moments", type=PATH, multiple=True, help="The target as published figures. May be repeated."),
        click.option("--target", type=PATH, help="The target as rows. It may go with --moments."),
        click.option("--target-weight", metavar="COL", help="The weights of the target's rows."),
        click.option("--target-strata", metavar="COL", help="The strata in which the target's rows were drawn."),
        click.option("--target-cluster", metavar="COL", help="The target's rows that were sampled together."),
        click.option("--target-fpc", metavar="COL", help="As --fpc, for the target's rows."),
        click.option("--target-count", metavar="COL", help="The target is a table of cells, with these counts."),
        click.option(
            "--target-label", metavar="COL", help="The label of a random few target rows; blank for the rest."
        ),
        click.option("--selection", metavar="COL", help="The target as each row's chance of selection."),
        click.option(
            "--partial/--no-partial",
            default=partial,
            show_default=True,
            help="If the target lacks columns of the source, warn and weigh on the others.",
        ),
    )


learning: Callable[[Any], Any] = together(
    click.option("--label", metavar="COL", required=True, help="The column to predict."),
    click.option("--task", type=click.Choice(["regression", "classification"]), help="Left out, it is inferred."),
    click.option("--tune", metavar="OPTION=A,B", multiple=True, callback=_grid, help="Values to try in the learner."),
    click.option("--resample", is_flag=True, help="Draw rows by weight, for a learner that takes no weights."),
)
stream = click.option("--stream/--no-stream", default=None, help="Read in blocks. Left out, large files are.")
rows_out: Callable[[Any], Any] = together(
    click.option("--verbatim", is_flag=True, help="Do not guard cells that a spreadsheet would run as formulas."),
    stream,
)
replicate_count = click.option(
    "--replicate-count", type=int, help="The most replicates.  [default: 250, or 50 with target rows or a large table]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
trust = click.option("--trust", metavar="TYPE", multiple=True, help="A type of your own that the model file holds.")
common: Callable[[Any], Any] = together(
    click.option(
        "--encoding",
        metavar="[FILE=]NAME",
        multiple=True,
        help="Of one file, or of all text files, if not UTF-8, UTF-16 or Windows-1252. May be repeated.",
    ),
    click.option("--delimiter", metavar="CHAR", help="What separates cells, if that is ambiguous."),
    click.option("--decimal", metavar="[.|,]", help="The decimal mark, if that is ambiguous."),
    click.option("--sheet", help="The sheet to read in a workbook that has several."),
    click.option("--jobs", "n_jobs", type=int, help="Tasks to run at once; -1 uses every core.  [default: 1]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run tasks on this Dask scheduler."),
    as_json,
)
