"""`shiftkit benchmark`."""

from pathlib import Path
from typing import Any

import click

from shiftkit.cli import options, printing
from shiftkit.cli.running import Command, guarded

_PICTURES = (".png", ".svg", ".pdf")
_PASSED_ON = ("split", "repeats", "task", "random_state", "n_jobs")


@click.command(cls=Command)
@click.argument("source", metavar="TABLE", type=options.PATH)
@click.option("--label", metavar="COL", required=True, help="The column to predict.")
@click.option(
    "--weights",
    metavar="SPEC",
    multiple=True,
    shell_complete=options.completer("weights"),
    help="A weight estimator. May be repeated.  [default: all that take target rows]",
)
@options.component("learner", "linear", many=True)
@options.component("combiner", "weighted", many=True)
@click.option(
    "--shift",
    "shifts",
    type=click.Choice(["step", "ramp", "logistic", "bell"]),
    multiple=True,
    help="How rows are selected. May be repeated.  [default: step, ramp, logistic]",
)
@click.option("--split", metavar="COL", help="Take this column's levels as the sources, in place of a selection.")
@click.option(
    "--repeats", type=int, default=3, show_default=True, help="Samples for each shift; 3 times as many with --split."
)
@click.option("--rows", "n_rows", type=int, default=1000, show_default=True, help="The most rows in a source.")
@click.option("--task", type=click.Choice(["regression", "classification"]), help="Left out, it is inferred.")
@options.features
@options.seed
@click.option("--plot", type=click.Path(path_type=Path), help="Draw the ranking in a .png, .svg or .pdf file.")
@options.common
@guarded
def benchmark(
    label: str,
    weights: tuple[str, ...],
    learner: tuple[str, ...],
    combiner: tuple[str, ...],
    shifts: tuple[str, ...],
    plot: Path | None,
    **given: Any,
) -> None:
    """Bias the labelled rows of TABLE in known ways, and rank strategies by how well they undo it."""
    from shiftkit import testing
    from shiftkit.cli.job import started
    from shiftkit.problem.settings import ModelSettings

    if plot and plot.suffix.lower() not in _PICTURES:
        raise click.UsageError(f"The name of a plot ends in one of {', '.join(_PICTURES)}.")
    with started() as job:
        keywords = {name: given[name] for name in (*_PASSED_ON, *ModelSettings.__annotations__) if name in given}
        result = testing.benchmark(
            job.table("source"),
            label,
            weights or None,
            learner,
            combiner,
            shifts=shifts,
            rows=given["n_rows"],
            **keywords,
        )
        if plot:
            _draw(result, plot)
        if given["as_json"]:
            printing.show_json(result.to_dict() | {"warnings": job.warnings})
            return
        header, *lines = result.lines()
        printing.show_table(header, lines, numbers_from=3)
        for line in (*result.notes(), "", result.verdict, *([f"Wrote {plot}"] if plot else [])):
            printing.show_line(line)


def _draw(result: Any, path: Path) -> None:
    from shiftkit import plots
    from shiftkit.files.atomic import replacing

    figure: Any = plots.ranking(result).figure
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix.lower()[1:], dpi=150)
