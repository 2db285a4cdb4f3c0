"""The commands `estimate` and `monitor`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import click

import shiftkit
from shiftkit.cli import options, printing
from shiftkit.cli.running import Command, File, guarded

_BELOW_FLOOR = 3  # An exit status: 1 is an error, and 2 a wrong option.

_scoring: Callable[[Any], Any] = options.together(
    click.option("--model", type=options.PATH, help="The model whose metric is wanted."),
    click.option(
        "--predictions",
        metavar="COL",
        multiple=True,
        help="Or any model's logged output. Repeat it for each of over two classes.",
    ),
    click.option("--metric", metavar="NAME", multiple=True, help="Such as rmse, accuracy, f1 or auc. May be repeated."),
    click.option("--threshold", type=float, help="A score above it predicts the positive class."),
    click.option("--positive", metavar="CLASS", help="Left out, the later of two classes in sorted order."),
    click.option("--level", type=float, default=0.95, show_default=True, help="Of the interval."),
    options.component("weights", "auto"),
    options.trust,
    options.stream,
)


def _scored(given: dict[str, Any]) -> dict[str, Any]:
    model = given["model"] and shiftkit.load(given["model"], given["trust"])
    others = {name: given[name] for name in ("threshold", "positive", "level", "weights")}
    return {"model": model, "predictions": list(given["predictions"]) or None, **others}


@click.command(cls=Command)
@options.problem(partial=True)
@click.option("--column", metavar="COL", multiple=True, help="An outcome whose mean is wanted. May be repeated.")
@click.option("--label", metavar="COL", help="The label, for a metric or for weights that need it.")
@_scoring
@click.option(
    "--bounds", metavar="FACTOR", type=click.FloatRange(1), multiple=True, help="If each weight is off by so much."
)
@click.option(
    "--tipping-point", metavar="VALUE", type=float, multiple=True, help="How far off they must be to reach it."
)
@options.common
@guarded
def estimate(column: tuple[str, ...], label: str | None, metric: tuple[str, ...], **given: Any) -> None:
    """Estimate the target's mean of a column of SOURCE, or a model's metric there."""
    from shiftkit.cli.job import started

    if sum(map(bool, (column, given["model"], given["predictions"]))) != 1 or not (column or label):
        raise click.UsageError("Give either --column COL, or --label COL with --model MODEL or --predictions COL.")
    if len(column) > 1 and given["target_label"] not in (None, *column) and not label:
        raise click.UsageError("Say with --label COL which of the columns --target-label is for.")
    with started() as job:
        source, target, shared = job.table("source"), job.target(), _scored(given) | job.shared
        results = [
            shiftkit.estimate(source, name, target, y=label, metric=each, **shared).showing(
                given["bounds"], given["tipping_point"]
            )
            for name in column or [label]
            for each in metric or [None]
        ]
        contents = [each.to_dict() for each in results]
        job.finish(contents[-1] | {"estimates": contents} if len(results) > 1 else contents[0], *results)


def _show_periods(result: "shiftkit.Monitoring", stream: TextIO) -> None:
    from shiftkit.evaluation.monitoring.result import HEADER

    printing.show_line(result.verdict + "\n", stream)
    for name in result.metrics:
        printing.show_table((name, *HEADER[1:]), result.lines(name), stream, 2)
    printing.show_table(("", ""), result.facts().items(), stream)


def _floors(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> Any:
    try:
        floors = {name: float(value) for name, _, value in (text.rpartition("=") for text in given)}
    except ValueError:
        raise click.BadParameter("write VALUE or METRIC=VALUE.") from None
    return floors[""] if list(floors) == [""] else floors or None


@click.command(cls=Command)
@options.source
@click.argument("rows", metavar="NEW_ROWS", type=options.PATH)
@click.option("--label", metavar="COL", required=True, help="The label. In NEW_ROWS it is blank until it arrives.")
@click.option("--by", metavar="COL", required=True, help="The period, date or segment of each new row.")
@click.option("--every", type=click.Choice(["day", "week", "month"]), help="How dates are cut.  [default: month]")
@_scoring
@click.option(
    "--floor",
    metavar="[METRIC=]VALUE",
    multiple=True,
    callback=_floors,
    help=f"If an estimate is worse, exit with status {_BELOW_FLOOR}.",
)
@click.option("-o", "--output", type=File(), help="Write a line for each period and metric.")
@options.common
@guarded
def monitor(label: str, by: str, metric: tuple[str, ...], output: Path | None, **given: Any) -> None:
    """Estimate a model's metrics in each period of NEW_ROWS, from the labelled rows of SOURCE."""
    from shiftkit.cli.job import started
    from shiftkit.data.tables import MemoryTable
    from shiftkit.files.formats import format_of
    from shiftkit.files.writing import write_rows

    if bool(given["model"]) == bool(given["predictions"]):
        raise click.UsageError("Give either --model MODEL or --predictions COL.")
    with started() as job:
        if output:
            format_of(output, writing=True)
        own = {"metrics": metric, "every": given["every"], "floor": given["floor"], **_scored(given), **job.shared}
        result = shiftkit.monitor(job.table("source"), label, job.table("rows"), by, **own)
        if output:
            write_rows(MemoryTable(result.frame.assign(shifted=result.frame["shifted"].map(", ".join))), {}, output)
        job.finish(result.to_dict(), result, show=_show_periods)
    if len(result.breaches):
        raise click.exceptions.Exit(_BELOW_FLOOR)
