"""The command `weigh`."""

from pathlib import Path
from typing import Any

import click

import shiftkit
from shiftkit.cli import options
from shiftkit.cli.command import Command, option
from shiftkit.cli.running import Output, guarded


def _check(given: dict[str, Any]) -> None:
    if given["all_rows"] and not given["label"]:
        raise click.UsageError("--all-rows needs --label COL, whose blanks tell the rows apart.")
    if given["replicates"] and not given["output"]:
        raise click.UsageError("--replicates writes columns, and so needs -o.")
    if given["replicate_count"] is not None and not given["replicates"]:
        raise click.UsageError("--replicate-count goes with --replicates.")
    if given["replicates"]:
        options.check_target(given)
    else:
        options.require_target(given)


@click.command(cls=Command, example="shiftkit weigh source.csv --moments census.csv -o weighted.csv", checks=[_check])
@options.problem(partial=True)
@options.column("--label", section="Columns", help="The label, which is never used as a feature.")
@options.component("weights", "auto")
@options.output(Output(), "Write the rows as they came, with their weights.")
@option(
    "--name",
    metavar="COL",
    default="shift_weight",
    show_default=True,
    section="Output",
    needs=["--output"],
    help="Of the new column.",
)
@option(
    "--population",
    type=options.POSITIVE,
    metavar="N",
    section="Output",
    needs=["--output"],
    help="Make the weights add up to this.",
)
@option(
    "--replicates",
    type=click.Choice(["jackknife", "bootstrap"]),
    section="Standard errors",
    help="Add replicate weights, each fitted anew, for the standard errors of a later command or another program.",
)
@options.replicate_count
@options.rows_out
@options.common
@guarded
def weigh(output: Path | None, name: str, population: float | None, replicates: str | None, **given: Any) -> None:
    """Weigh the rows of SOURCE so that they stand for the target."""
    from shiftkit.cli.step import started
    from shiftkit.files.writing import check_room, write_rows

    with started() as step:
        target = step.target()
        source = step.table("source")
        if output:
            n_replicates = _most_replicates(replicates, given["replicate_count"], len(source))
            check_room(source, [name, *(f"{name}_{number + 1}" for number in range(n_replicates))], output)

        weights = shiftkit.weigh(source, target, given["label"], given["weights"], lazy=True, **step.shared)
        added: dict[Any, Any] = {name: weights.column(population)}
        content = weights.to_dict()
        notes = []
        if replicates:
            columns = weights.replicates(replicates, given["replicate_count"], population=population, name=name)
            added |= {key: values.to_numpy() for key, values in columns.items()}
            count = len(columns.columns)
            scale = columns.attrs["scale"]
            content["replicates"] = {"method": replicates, "count": count, "scale": scale}
            notes.append(f"{name}_1 to {name}_{count} are {replicates} replicates, of scale {scale:.6g}.")
        if output:
            categories = step.names("categorical")
            write_rows(source, added, output, verbatim=given["verbatim"], categories=categories, n_jobs=given["n_jobs"])
        step.finish(content, weights, notes=notes)


def _most_replicates(method: str | None, count: int | None, n_rows: int) -> int:
    """The default count fits in any format, so its first column stands for all."""
    if method is None:
        return 0
    if count is None:
        return 1
    return min(count, n_rows) if method == "jackknife" else count
