"""The commands `tabulate` and `regress`."""

import csv
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

import shiftkit
from shiftkit.cli import options, printing
from shiftkit.cli.running import Command, File, guarded

if TYPE_CHECKING:
    from shiftkit.cli.job import Job
    from shiftkit.data.tables import Table
    from shiftkit.evaluation.survey.result import Tabular

_SHARED = ("weights", "variance", "replicate_count", "replicate_scale", "level")
_errors_and_output: Callable[[Any], Any] = options.together(
    click.option(
        "--variance",
        type=click.Choice(["linearised", "linearized", "jackknife", "bootstrap"]),
        metavar="[linearised|jackknife|bootstrap]",
        default="linearised",
        help="The last two fit the weights anew in each replicate.",
    ),
    options.replicate_count,
    click.option(
        "--replicate-weights",
        metavar="PATTERN",
        multiple=True,
        help="Columns of replicate weights, as in 'shift_weight_*'. May be repeated.",
    ),
    click.option(
        "--replicate-scale",
        type=float,
        help="What their squared deviations are multiplied by. The default suits what weigh writes.",
    ),
    click.option("--level", type=float, default=0.95, show_default=True, help="Of the intervals."),
    options.component("weights", "auto"),
    click.option("-o", "--output", type=File(), help="Write a formatted .xlsx, or one long table such as .csv."),
    options.rows_out,
    options.common,
)


@click.command(cls=Command)
@options.problem(partial=True)
@click.option("--column", metavar="A,B", multiple=True, required=True, help="What to tabulate. May be repeated.")
@click.option("--by", metavar="A,B", multiple=True, help="Columns whose levels are the groups. May be repeated.")
@click.option(
    "--statistic",
    metavar="NAME",
    multiple=True,
    default=["mean"],
    help="mean (a category's shares), share, total, ratio, median or a percentile such as p25. May be repeated.",
)
@click.option("--over", metavar="COL", help="The denominator of a ratio.")
@click.option("--population", type=click.FloatRange(0, min_open=True), help="Its size, for totals.")
@click.option("--min-rows", type=float, default=30, show_default=True, help="Mark figures on fewer effective rows.")
@click.option("--label", metavar="COL", help="The label, for weights that need it.")
@_errors_and_output
@guarded
def tabulate(column: tuple[str, ...], by: tuple[str, ...], statistic: tuple[str, ...], **given: Any) -> None:
    """Give means, shares and other figures of SOURCE for everybody and by groups, with standard errors."""
    own = {name: given[name] for name in ("over", "population", "min_rows")}
    statistics = [name.strip() for names in statistic for name in names.split(",")]

    def work(job: "Job", source: "Table", **shared: Any) -> "Tabular":
        names, groups, wanted = (
            _names(column, source),
            _names(by, source),
            statistics if statistics[1:] else statistics[0],
        )
        return shiftkit.tabulate(source, names, job.target(), groups, wanted, y=given["label"], **own, **shared)

    _run(work, given)


@click.command(cls=Command)
@options.problem(partial=True)
@click.option("--label", metavar="COL", required=True, help="The outcome. With two values, the model is logistic.")
@click.option("--column", metavar="A,B", multiple=True, required=True, help="The variables. May be repeated.")
@_errors_and_output
@guarded
def regress(label: str, column: tuple[str, ...], **given: Any) -> None:
    """Give the coefficients of a linear or logistic regression in the target, with standard errors."""
    _run(lambda job, rows, **shared: shiftkit.regress(rows, label, _names(column, rows), job.target(), **shared), given)


def _run(work: Callable[..., "Tabular"], given: dict[str, Any]) -> None:
    from shiftkit.cli.job import started
    from shiftkit.files.formats import format_of

    with started(needs_target=False) as job:
        if output := given["output"]:
            format_of(output, writing=True)
        source = job.table("source")
        shared = {name: given[name] for name in _SHARED} | job.shared
        result = work(job, source, replicate_weights=_names(given["replicate_weights"], source) or None, **shared)
        if output:
            result.warnings = job.warnings  # Those from reading the files belong in the workbook too.
            result.write(Path(output), verbatim=given["verbatim"])
        job.finish(result.to_dict(), result, show=_show)


def _show(result: "Tabular", stream: TextIO) -> None:
    printing.show_line(f"{result.verdict}\n\n{result.text(shutil.get_terminal_size((160, 0)).columns)}\n", stream)
    printing.show_table(("", ""), result.facts().items(), stream)


def _names(given: Sequence[str], source: "Table") -> list[str]:
    """Commas separate names, unless they are part of one, as in the wording of a question."""
    lists = ([text] if text in source.columns else next(csv.reader([text]), []) for text in given)
    return [name.strip() or name for names in lists for name in names]
