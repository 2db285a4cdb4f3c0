"""`shiftkit benchmark`."""

from pathlib import Path
from typing import Any

import click

from shiftkit.cli import options
from shiftkit.cli.command import Command, option
from shiftkit.cli.running import File, guarded

_PICTURES = (".png", ".svg", ".pdf")


def _check_plot(given: dict[str, Any]) -> None:
    if given["plot"] and given["plot"].suffix.lower() not in _PICTURES:
        raise click.UsageError(f"The name of a plot ends in one of {', '.join(_PICTURES)}.")


@click.command(
    cls=Command,
    example="shiftkit benchmark truth.csv --label spend --weights ulsif --weights kliep --shift ramp --rows 300",
    checks=[_check_plot],
)
@click.argument("source", metavar="TABLE", type=options.PATH)
@options.column("--label", required=True, help="The column to predict.")
@options.spec(
    "--weights",
    "weights",
    multiple=True,
    help="A weight estimator. May be repeated.  [default: all that take target rows]",
)
@options.component("learner", "linear", many=True)
@options.component("combiner", "weighted", many=True)
@option(
    "--shift",
    "shifts",
    type=click.Choice(["step", "ramp", "logistic", "bell"]),
    multiple=True,
    help="How rows are selected. May be repeated.  [default: step, ramp, logistic]",
)
@options.column("--split", help="Take this column's levels as the sources, in place of a selection.")
@option(
    "--repeats",
    type=int,
    metavar="N",
    default=3,
    show_default=True,
    help="Samples for each shift; 3 times as many with --split.",
)
@option("--rows", "n_rows", type=int, metavar="N", default=1000, show_default=True, help="The most rows in a source.")
@options.task
@options.features
@options.seed
@option("--plot", type=File(), metavar="FILE", section="Output", help="Draw the ranking in a .png, .svg or .pdf file.")
@options.report
@options.verbose
@options.common
@guarded
def benchmark(label: str, plot: Path | None, **given: Any) -> None:
    """Bias the labelled rows of TABLE in known ways, and rank strategies by how well they undo it."""
    from shiftkit import testing
    from shiftkit.cli.step import started

    with started() as step:
        result = testing.benchmark(
            step.table("source"),
            label,
            given["weights"] or None,
            given["learner"],
            given["combiner"],
            shifts=given["shifts"],
            split=given["split"],
            repeats=given["repeats"],
            rows=given["n_rows"],
            task=given["task"],
            **step.shared,
        )
        if plot:
            _draw(result, plot)
        step.finish(result.to_dict(), result)


def _draw(result: Any, path: Path) -> None:
    from shiftkit import plots
    from shiftkit.files.atomic import replacing

    figure: Any = plots.ranking(result).figure
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix.lower()[1:], dpi=150)
