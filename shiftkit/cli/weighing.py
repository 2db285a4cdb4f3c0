"""The command `weigh`."""

from pathlib import Path
from typing import Any

import click

import shiftkit
from shiftkit.base.errors import warn
from shiftkit.cli import options
from shiftkit.cli.running import Command, Output, guarded

_NAME = "shift_weight"


@click.command(cls=Command)
@options.problem(partial=True)
@click.option("--label", metavar="COL", help="The label, which is never used as a feature.")
@options.component("weights", "auto")
@click.option("-o", "--output", type=Output(), help="Write the rows as they came, with their weights.")
@click.option("--name", default=_NAME, show_default=True, help="Of the new column.")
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
        if not output and (population or verbatim or name != _NAME):
            warn("--name, --population and --verbatim are for the rows that -o writes, and do nothing without it.")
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
