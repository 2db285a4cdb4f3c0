"""The command `thresholds`."""

from pathlib import Path
from typing import Any

import click

import shiftkit
from shiftkit.cli import estimating, options, values
from shiftkit.cli.command import Command, option
from shiftkit.cli.running import TableFile, guarded


def _cost(text: str) -> values.Keyed:
    outcome, _, cost = text.partition("=")
    try:
        return {outcome: float(cost)}
    except ValueError:
        raise ValueError("write OUTCOME=COST, as in false-negative=5.") from None


def _numbers(given: Any) -> list[float] | None:
    try:
        return [float(text) for text in values.names(given)] or None
    except ValueError:
        raise click.UsageError("--at takes numbers, as in --at 0.2,0.4.") from None


@click.command(
    cls=Command,
    example="shiftkit thresholds applications.csv --all-rows --selection approval --label default --predictions score",
    checks=[estimating.check_one_model, options.require_target],
)
@options.problem(partial=True)
@options.column("--label", required=True, help="The label.")
@estimating.model_outputs
@option("--metric", metavar="A,B", multiple=True, help="May be repeated.  [default: precision, recall, f1]")
@option("--at", metavar="X,Y", multiple=True, help="The thresholds. Left out, up to 80 that cover the scores.")
@options.keyed(
    "--cost",
    parse=_cost,
    metavar="OUTCOME=COST",
    help="Of a false-positive, false-negative, true-positive or true-negative. May be repeated.",
)
@estimating.weighing
@options.outcome_model("auto")
@options.output(TableFile(), "Write a line for each metric and threshold.")
@options.common
@guarded
def thresholds(label: str, cost: dict[str, float] | None, output: Path | None, **given: Any) -> None:
    """Estimate a classifier's metrics in the target at every threshold, and find the best one."""
    from shiftkit.cli.step import started
    from shiftkit.data.tables import MemoryTable
    from shiftkit.files.writing import write_rows

    at = _numbers(given["at"])
    with started() as step:
        result = shiftkit.thresholds(
            step.table("source"),
            label,
            step.target(),
            metrics=values.specs(given["metric"]),
            at=at,
            costs=cost,
            outcome_model=given["outcome_model"],
            **estimating.scored(step),
        )
        if output:
            write_rows(MemoryTable(result.frame), {}, output)
        step.finish(result.to_dict(), result)
