"""The command `monitor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import shiftkit
from shiftkit.cli import estimating, options, values
from shiftkit.cli.command import Command, option
from shiftkit.cli.running import TableFile, guarded

if TYPE_CHECKING:
    from shiftkit.cli.step import Step


def _new_rows(step: "Step") -> "shiftkit.Sample":
    given = step.options
    return shiftkit.Sample(
        step.table("rows"),
        weights=given["target_weight"],
        strata=given["target_strata"],
        clusters=given["target_cluster"],
        labels=given["target_label"],
    )


@click.command(
    cls=Command,
    example="shiftkit monitor tested.csv log.csv --label default --predictions score --by date --metric auc",
    checks=[estimating.check_one_model],
)
@options.source
@click.argument("rows", metavar="NEW_ROWS", type=options.PATH)
@options.column("--label", required=True, help="The label. In NEW_ROWS it is blank until it arrives.")
@options.column("--by", required=True, help="The date or period of each new row.")
@option("--every", type=click.Choice(["day", "week", "month"]), help="How dates are cut.  [default: month]")
@options.columns("--segments", help="Give each value of these columns its own lines within each period.")
@option(
    "--memory/--no-memory",
    default=None,
    help="Carry what labels showed into later periods.  [default: if the periods read as times]",
)
@estimating.model_outputs
@estimating.metric
@estimating.threshold
@options.keyed(
    "--floor",
    parse=values.floor,
    check=values.floors,
    metavar="[METRIC=]VALUE",
    help=f"If an estimate is worse, exit with status {estimating.BELOW_FLOOR}. May be repeated.",
)
@estimating.weighing
@options.outcome_model("auto")
@options.column("--target-label", section="The target", help="The label in NEW_ROWS, if it has another name there.")
@options.column("--target-weight", section="The target", help="The design weights of NEW_ROWS.")
@options.column("--target-strata", section="The target", help="The strata in which they were drawn.")
@options.column("--target-cluster", section="The target", help="Those of them that belong together, as one person's.")
@options.output(TableFile(), "Write a line for each period, segment and metric.")
@options.common
@guarded
def monitor(label: str, by: str, floor: dict[str, float] | None, output: Path | None, **given: Any) -> None:
    """Estimate a model's metrics in each period of NEW_ROWS, from the labelled rows of SOURCE."""
    from shiftkit.cli.step import started
    from shiftkit.data.tables import MemoryTable
    from shiftkit.files.writing import write_rows

    with started() as step:
        result = shiftkit.monitor(
            step.table("source"),
            label,
            _new_rows(step),
            by,
            metrics=values.specs(given["metric"]),
            every=given["every"],
            segments=values.names(given["segments"], whole=step.table("rows").columns) or None,
            memory=given["memory"],
            floor=floor[""] if floor and list(floor) == [""] else floor,
            threshold=given["threshold"],
            outcome_model=given["outcome_model"],
            **estimating.scored(step),
        )
        if output:
            write_rows(MemoryTable(result.frame.assign(shifted=result.frame["shifted"].map(", ".join))), {}, output)
        step.finish(result.to_dict(), result)
    if len(result.breaches):
        raise click.exceptions.Exit(estimating.BELOW_FLOOR)
