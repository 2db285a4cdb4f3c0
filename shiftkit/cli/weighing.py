"""The commands `weigh` and `estimate`."""

from pathlib import Path
from typing import Any

import click

import shiftkit
from shiftkit.cli import options
from shiftkit.cli.running import Command, Output, guarded


@click.command(cls=Command)
@options.problem(partial=True)
@click.option("--label", metavar="COL", help="The label, which is never used as a feature.")
@options.component("weights", "auto")
@click.option("-o", "--output", type=Output(), help="Write the rows as they came, with their weights.")
@click.option("--name", default="shift_weight", show_default=True, help="Of the new column.")
@click.option("--population", type=click.FloatRange(0, min_open=True), help="Make the weights add up to this.")
@click.option(
    "--replicates",
    type=click.Choice(["jackknife", "bootstrap"]),
    help="Add replicate weights, each fitted anew, for the standard errors of a later command or another program.",
)
@options.replicate_count
@options.rows_out
@options.common
@guarded
def weigh(
    label: str | None,
    weights: str,
    output: Path | None,
    name: str,
    population: float | None,
    replicates: str | None,
    replicate_count: int | None,
    verbatim: bool,
    **_: Any,
) -> None:
    """Weigh the rows of SOURCE so that they stand for the target."""
    from shiftkit.cli.job import started
    from shiftkit.files.writing import check_room, write_rows

    if (replicates and not output) or (replicate_count is not None and not replicates):
        raise click.UsageError("--replicates writes columns, and so needs -o. --replicate-count goes with it.")
    with started(needs_target=not replicates) as job:
        target, source = job.target(), job.table("source")
        if output:
            check_room(source, [name, *[f"{name}_1"] * bool(replicates)], output)
        weighing = shiftkit.weigh(source, target, label, weights, lazy=True, **job.shared)
        added: dict[Any, Any] = {name: weighing.column(population)}
        content, notes = {}, []
        if replicates:
            columns = weighing.replicates(replicates, replicate_count, population=population, name=name)
            added |= {key: values.to_numpy() for key, values in columns.items()}
            count, scale = len(columns.columns), columns.attrs["scale"]
            content = {"replicates": {"method": replicates, "count": count, "scale": scale}}
            notes = [f"{name}_1 to {name}_{count} are {replicates} replicates, of scale {scale:.6g}."]
        if output:
            categories, n_jobs = job.options["categorical"] or (), job.options["n_jobs"]
            write_rows(source, added, output, verbatim=verbatim, categories=categories, n_jobs=n_jobs)
        job.finish(weighing.to_dict() | content, weighing, notes=notes)


@click.command(cls=Command)
@options.problem(partial=True)
@click.option("--column", metavar="COL", multiple=True, help="An outcome whose mean is wanted. May be repeated.")
@click.option("--model", type=options.PATH, help="The model whose metric is wanted.")
@click.option("--label", metavar="COL", help="The label, for --model or for weights that need it.")
@click.option("--metric", metavar="NAME", help="mse (default) or mae; brier (default), accuracy, log-loss or auc.")
@click.option("--level", type=float, default=0.95, show_default=True, help="Of the interval.")
@options.component("weights", "auto")
@options.trust
@options.common
@guarded
def estimate(
    column: tuple[str, ...],
    model: Path | None,
    label: str | None,
    metric: str | None,
    level: float,
    weights: str,
    trust: tuple[str, ...],
    **_: Any,
) -> None:
    """Estimate the target's mean of a column of SOURCE, or a model's metric there."""
    from shiftkit.cli.job import started

    if bool(column) == bool(model) or (model and not label):
        raise click.UsageError("Give either --column COL, or --model MODEL with --label COL.")
    with started() as job:
        source, target = job.table("source"), job.target()
        given: dict[str, Any] = {
            "y": label,
            "model": model and shiftkit.load(model, trust),
            "metric": metric,
            "level": level,
        }
        result = [shiftkit.estimate(source, name, target, weights, **given, **job.shared) for name in column or [label]]
        contents = [each.to_dict() for each in result]
        job.finish(contents[-1] | {"estimates": contents} if len(result) > 1 else contents[0], *result)
