"""The command `estimate`, and the options of every command that scores a model."""

from typing import TYPE_CHECKING, Any

import click

import shiftkit
from shiftkit.cli import options, values
from shiftkit.cli.command import Command, option, together
from shiftkit.cli.running import guarded

if TYPE_CHECKING:
    from shiftkit.cli.step import Step

BELOW_FLOOR = 3
"""An exit status: 1 is an error, and 2 a wrong option."""

_OF_A_MODEL = ["--model", "--predictions"]
model_outputs: options.Decorator = together(
    option("--model", type=options.PATH, metavar="FILE", help="The model whose metric is wanted."),
    options.columns("--predictions", help="Or any model's logged output: a column for each class, if over two."),
    option(
        "--positive",
        metavar="CLASS",
        needs=_OF_A_MODEL,
        help="The positive class. Left out, the later of two in sorted order.",
    ),
    options.trust,
)
metric: options.Decorator = option(
    "--metric", metavar="A,B", multiple=True, help="Such as rmse, accuracy, f1 or auc. May be repeated."
)
threshold: options.Decorator = option(
    "--threshold", type=float, metavar="X", needs=_OF_A_MODEL, help="A score above it predicts the positive class."
)
weighing: options.Decorator = together(options.level, options.component("weights", "auto"), options.stream)


def scored(step: "Step") -> dict[str, Any]:
    """The keyword arguments of `model_outputs`, `weighing` and those that every function takes."""
    given = step.options
    return {
        "model": given["model"] and shiftkit.load(given["model"], given["trust"]),
        "predictions": step.names("predictions") or None,
        "positive": given["positive"],
        "level": given["level"],
        "weights": given["weights"],
        **step.shared,
    }


def check_one_model(given: dict[str, Any]) -> None:
    if bool(given["model"]) == bool(given["predictions"]):
        raise click.UsageError("Give either --model MODEL or --predictions COL.")


def _check_estimate(given: dict[str, Any]) -> None:
    wanted = [name for name in ("column", "model", "predictions") if given[name]]
    if len(wanted) != 1 or not (given["column"] or given["label"]):
        raise click.UsageError("Give either --column COL, or --label COL with --model MODEL or --predictions COL.")


@click.command(
    cls=Command,
    example="shiftkit estimate source.csv --target target.csv --column spend",
    checks=[_check_estimate, options.require_target],
)
@options.problem(partial=True)
@options.columns("--column", help="The outcomes whose means are wanted. May be repeated.")
@options.column("--label", help="The label, for a metric or for weights that need it.")
@model_outputs
@metric
@threshold
@options.component("weights", "auto")
@options.outcome_model("auto")
@options.standard_errors
@options.stream
@option(
    "--bounds",
    metavar="FACTOR",
    type=click.FloatRange(1),
    multiple=True,
    help="Add the lowest and highest estimate if each weight is off by up to this factor.",
)
@option(
    "--tipping-point",
    metavar="VALUE",
    type=float,
    multiple=True,
    help="Add how far off the weights must be for the estimate to reach this value.",
)
@options.common
@guarded
def estimate(label: str | None, **given: Any) -> None:
    """Estimate the target's mean of a column of SOURCE, or a model's metric there."""
    from shiftkit.cli.step import started

    with started() as step:
        source = step.table("source")
        columns = step.names("column")
        if len(columns) > 1 and given["target_label"] not in (None, *columns) and not label:
            raise click.UsageError("Say with --label COL which of the columns --target-label is for.")
        target = step.target()
        keywords = {"y": label, "outcome_model": given["outcome_model"]}
        keywords |= scored(step) | step.standard_errors

        metrics: list[str | None] = [*values.specs(given["metric"])] or [None]
        thresholds = _thresholds_for(metrics, given["threshold"])
        results = []
        for column in columns or [str(label)]:
            for name, cutoff in zip(metrics, thresholds, strict=True):
                result = shiftkit.estimate(source, column, target, metric=name, threshold=cutoff, **keywords)
                results.append(result.showing(given["bounds"], given["tipping_point"]))
        content = results[-1].to_dict()
        if len(results) > 1:
            content["estimates"] = [result.to_dict() for result in results]
        step.finish(content, *results)


def _thresholds_for(metrics: list[str | None], threshold: float | None) -> list[float | None]:
    """The threshold is for the metrics of classes. If there is none, all get it, and say that it does nothing."""
    from shiftkit.evaluation.metrics import metric_of

    if threshold is None or len(metrics) == 1:
        return [threshold] * len(metrics)
    decides = [metric_of(name).needs == "classes" for name in metrics]
    return [threshold if uses_it or not any(decides) else None for uses_it in decides]
