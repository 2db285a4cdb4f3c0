"""The commands `fit`, `predict`, `compare` and `inspect`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import shiftkit
from shiftkit.cli import options, printing
from shiftkit.cli.running import Command, File, Output, guarded

MODEL = click.Path(path_type=Path)
_sampled = click.option(
    "--stream/--no-stream", default=None, help="Train on a sample of a table too large for memory, or always on all."
)
_intervals = click.option("--intervals", is_flag=True, help="Keep what predict --interval needs in the model.")


def _learning(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in ("task", "tune", "resample")}


def _spelt_sets(model: Any, level: float, rows: Any) -> Any:
    """Each row's set of classes, as text."""
    import numpy as np

    sets, of_row = np.unique(model.predict_set(rows, level), axis=0, return_inverse=True)
    return np.array([" | ".join(map(str, model.classes_[each])) for each in sets], object)[of_row.ravel()]


@click.command(cls=Command)
@options.problem(partial=False)
@options.learning
@options.component("weights", "auto")
@options.component("learner", "gradient-boosting")
@options.component("combiner", "auto")
@_intervals
@_sampled
@click.option("-o", "--output", type=File(), required=True, help="The model file to write.")
@options.common
@guarded
def fit(label: str, weights: str, learner: str, combiner: str, intervals: bool, output: Path, **given: Any) -> None:
    """Train a model for the target on the rows of SOURCE."""
    from shiftkit.cli.job import started

    with started() as job:
        source, target = job.table("source"), job.target()
        keywords = {"intervals": intervals, **_learning(given), **job.shared}
        model = shiftkit.fit(source, label, target, weights, learner, combiner, **keywords)
        shiftkit.save(model, output)
        job.finish(model.to_dict(), model)


@click.command(cls=Command)
@click.argument("model", type=MODEL)
@click.argument("rows", type=options.PATH)
@click.option("-o", "--output", type=Output(), default="-", help="Left out, the rows go to standard output.")
@click.option("--name", default="prediction", show_default=True, help="Of the new column.")
@click.option("--probabilities", is_flag=True, help="Add a column for the probability of each class.")
@click.option(
    "--interval",
    "level",
    metavar="LEVEL",
    type=float,
    help="Add an interval, or a set of classes, that holds this share of the target's labels, such as 0.9.",
)
@options.rows_out
@options.trust
@options.common
@guarded
def predict(
    model: Path,
    output: Path,
    name: str,
    probabilities: bool,
    level: float | None,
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
        if level is not None and fitted.task == "regression":
            methods[f"{name}_low", f"{name}_high"] = partial(fitted.predict_interval, level=level)
        elif level is not None:
            methods[f"{name}_set"] = partial(_spelt_sets, fitted, level)
        if probabilities:
            methods[tuple(f"{name}_{each}" for each in fitted.classes_)] = fitted.predict_proba
        if (names := names_of(methods)).count(f"{name}_set") > 1:
            raise click.UsageError(
                f'The set and the probability of the class "set" would both be "{name}_set". Ask for them in two runs.'
            )
        check_room(rows, methods, output)
        added = {key: Computed(each) if isinstance(output, Folder) else each(rows) for key, each in methods.items()}
        categories = [column.name for column in fitted.inputs_.encoder.columns if column.levels is not None]
        write_rows(rows, added, output, verbatim=verbatim, categories=categories, n_jobs=n_jobs)
        job.finish({"rows": len(rows), "columns": names, "output": str(output)})


@click.command(cls=Command)
@options.problem(partial=False)
@options.learning
@options.component("weights", "auto", many=True)
@options.component("learner", "linear", "gradient-boosting", many=True)
@options.component("combiner", "weighted", "auto", many=True)
@click.option("--evaluation", metavar="SPEC", help="The weights that score every candidate.  [default: auto]")
@_intervals
@_sampled
@click.option("-o", "--output", type=File(), help="Train the recommended model, and write it.")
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

    if given["intervals"] and not output:
        raise click.UsageError("--intervals are kept in the recommended model, and so need -o.")
    with started() as job:
        keywords = {
            "evaluation": given["evaluation"],
            **_learning(given),
            **job.shared,
        }
        table = shiftkit.compare(job.table("source"), label, job.target(), weights, learner, combiner, **keywords)
        if output:
            shiftkit.save(table.fit_recommended(intervals=given["intervals"]), output)
        job.finish(table.as_dict(), table)


@click.command(cls=Command)
@click.argument("model", type=MODEL)
@guarded
def inspect(model: Path) -> None:
    """Print the manifest of MODEL: its versions, plugins, recipe and summary."""
    printing.show_json(shiftkit.read_manifest(model))
