"""The commands `fit`, `predict`, `compare` and `inspect`."""

from pathlib import Path
from typing import Any

import click

import shiftkit
from shiftkit.cli import options, printing
from shiftkit.cli.running import Command, Output, guarded

MODEL = click.Path(path_type=Path)


def _learning(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in ("task", "tune", "resample")}


@click.command(cls=Command)
@options.problem(partial=False)
@options.learning
@options.component("weights", "auto")
@options.component("learner", "gradient-boosting")
@options.component("combiner", "auto")
@click.option("-o", "--output", type=MODEL, required=True, help="The model file to write.")
@options.common
@guarded
def fit(label: str, weights: str, learner: str, combiner: str, output: Path, **given: Any) -> None:
    """Train a model for the target on the rows of SOURCE."""
    from shiftkit.cli.job import started

    with started() as job:
        source, target = job.table("source"), job.target()
        model = shiftkit.fit(source, label, target, weights, learner, combiner, **_learning(given), **job.shared)
        shiftkit.save(model, output)
        job.finish(model.to_dict(), model)


@click.command(cls=Command)
@click.argument("model", type=MODEL)
@click.argument("rows", type=options.PATH)
@click.option("-o", "--output", type=Output(), default="-", help="Left out, the rows go to standard output.")
@click.option("--name", default="prediction", show_default=True, help="Of the new column.")
@click.option("--probabilities", is_flag=True, help="Add a column for the probability of each class.")
@options.rows_out
@options.trust
@options.common
@guarded
def predict(
    model: Path,
    output: Path,
    name: str,
    probabilities: bool,
    verbatim: bool,
    trust: tuple[str, ...],
    n_jobs: int | None,
    **_: Any,
) -> None:
    """Write ROWS as they came, with the prediction of MODEL for each."""
    from shiftkit.cli.job import started
    from shiftkit.data.computed import Computed
    from shiftkit.files.atomic import Folder
    from shiftkit.files.writing import check_room, names_of, write_rows

    with started() as job:
        fitted, rows = shiftkit.load(model, trust).set_params(n_jobs=n_jobs), job.table("rows")
        if probabilities and not hasattr(fitted, "predict_proba"):
            raise click.UsageError("This model gives no probabilities.")
        methods: dict[str | tuple[str, ...], Any] = {name: fitted.predict}
        if probabilities:
            methods[tuple(f"{name}_{each}" for each in fitted.classes_)] = fitted.predict_proba
        check_room(rows, methods, output)
        added = {key: Computed(each) if isinstance(output, Folder) else each(rows) for key, each in methods.items()}
        categories = [column.name for column in fitted.inputs_.encoder.columns if column.levels is not None]
        write_rows(rows, added, output, verbatim=verbatim, categories=categories, n_jobs=n_jobs)
        job.finish({"rows": len(rows), "columns": names_of(added), "output": str(output)})


@click.command(cls=Command)
@options.problem(partial=False)
@options.learning
@options.component("weights", "auto", many=True)
@options.component("learner", "linear", "gradient-boosting", many=True)
@options.component("combiner", "weighted", "auto", many=True)
@click.option("--evaluation", metavar="SPEC", help="The weights that score every candidate.  [default: auto]")
@click.option("-o", "--output", type=MODEL, help="Train the recommended model, and write it.")
@options.common
@guarded
def compare(
    label: str,
    weights: tuple[str, ...],
    learner: tuple[str, ...],
    combiner: tuple[str, ...],
    output: Path | None,
    **given: Any,
) -> None:
    """Try every weight estimator, learner and combiner given, and say whether weighting helps."""
    from shiftkit.cli.job import started

    with started() as job:
        keywords = {
            "evaluation": given["evaluation"],
            **_learning(given),
            **job.shared,
        }
        table = shiftkit.compare(job.table("source"), label, job.target(), weights, learner, combiner, **keywords)
        if output:
            shiftkit.save(table.fit_recommended(), output)
        job.finish(table.as_dict(), table)


@click.command(cls=Command)
@click.argument("model", type=MODEL)
@guarded
def inspect(model: Path) -> None:
    """Print the manifest of MODEL: its versions, plugins, recipe and summary."""
    printing.show_json(shiftkit.read_manifest(model))
