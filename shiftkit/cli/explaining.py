"""The command `explain`."""

from typing import Any

import click

import shiftkit
from shiftkit.cli import options
from shiftkit.cli.command import Command, Heading, option
from shiftkit.cli.estimating import scored, threshold, weighing
from shiftkit.cli.running import guarded

_DESIGN: Heading = "How the rows were drawn"


def _check_explain(given: dict[str, Any]) -> None:
    if given["model"] and given["predictions"]:
        raise click.UsageError("Give either --model MODEL or --predictions COL, not both.")
    if given["metric"] and not (given["model"] or given["predictions"]):
        raise click.UsageError("--metric goes with --model MODEL or --predictions COL.")


@click.command(
    cls=Command,
    example="shiftkit explain tested.csv log.csv --label default --predictions score --metric auc",
    checks=[_check_explain],
)
@options.source
@click.argument("rows", metavar="NEW_ROWS", type=options.PATH)
@options.column("--label", required=True, help="The label. Without a model, the figure is its mean.")
@option("--model", type=options.PATH, metavar="FILE", help="The model whose metric changed.")
@options.columns("--predictions", help="Or any model's logged output: a column for each class, if over two.")
@option("--metric", metavar="NAME", help="Such as rmse, accuracy, f1 or auc.")
@threshold
@option("--positive", metavar="CLASS", help="The positive class. Without a model, the level whose share is wanted.")
@options.column("--target-label", help="The label in NEW_ROWS, if it has another name there.")
@options.column("--target-weight", section=_DESIGN, help="The design weights of NEW_ROWS, if not as --sample-weight.")
@options.column("--target-strata", section=_DESIGN, help="Their strata, if not as --strata.")
@options.column("--target-cluster", section=_DESIGN, help="Their clusters, if not as --cluster.")
@options.column("--target-fpc", section=_DESIGN, help="Their finite population, if not as --fpc.")
@options.trust
@weighing
@options.outcome_model("auto")
@options.common
@guarded
def explain(label: str, **given: Any) -> None:
    """Split the change in a mean or a metric, from SOURCE to NEW_ROWS, into mix and behaviour."""
    from shiftkit.cli.step import started

    with started() as step:
        parts = {part: given[name] for name, part in options.OF_TARGET_ROWS.items() if name in given}
        result = shiftkit.explain(
            step.table("source"),
            label,
            shiftkit.Sample(step.table("rows"), partial=True, **parts),
            metric=given["metric"],
            threshold=given["threshold"],
            outcome_model=given["outcome_model"],
            **scored(step),
        )
        step.finish(result.to_dict(), result)
