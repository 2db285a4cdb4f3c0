"""The commands `fit`, `predict`, `compare` and `inspect`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import shiftkit
from shiftkit.cli import options, printing
from shiftkit.cli.command import Command, option
from shiftkit.cli.running import File, Output, guarded

MODEL = click.Path(path_type=Path)
_sampled = option(
    "--stream/--no-stream",
    default=None,
    section="Reading files",
    help="Train on a sample of a table too large for memory, or always on all.",
)
_intervals = option("--intervals", is_flag=True, help="Keep what predict --interval needs in the model.")


def _learning(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in ("task", "tune", "resample")}


@click.command(
    cls=Command,
    example="shiftkit fit source.csv --target target.csv --label spend --learner linear -o model.shiftkit",
    checks=[options.require_target],
)
@options.problem(partial=False)
@options.learning
@options.component("weights", "auto")
@options.component("learner", "gradient-boosting")
@options.component("combiner", "auto")
@_intervals
@_sampled
@options.output(File(), "The model file to write.", required=True)
@options.common
@guarded
def fit(label: str, weights: str, learner: str, combiner: str, intervals: bool, output: Path, **given: Any) -> None:
    """Train a model for the target on the rows of SOURCE."""
    from shiftkit.cli.step import started

    with started() as step:
        keywords = {"intervals": intervals, **_learning(given), **step.shared}
        model = shiftkit.fit(step.table("source"), label, step.target(), weights, learner, combiner, **keywords)
        shiftkit.save(model, output)
        step.finish(model.to_dict(), model)


@click.command(cls=Command, example="shiftkit predict model.shiftkit target.csv -o predictions.csv")
@click.argument("model", type=MODEL)
@click.argument("rows", type=options.PATH)
@options.output(Output(), "Left out, the rows go to standard output.", default="-")
@option("--name", metavar="COL", default="prediction", show_default=True, section="Output", help="Of the new column.")
@option("--probabilities", is_flag=True, help="Add a column for the probability of each class.")
@option(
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
def predict(model: Path, output: Path, verbatim: bool, n_jobs: int | None, **given: Any) -> None:
    """Write ROWS as they came, with the prediction of MODEL for each."""
    from shiftkit.cli.step import started
    from shiftkit.data.computed import Computed
    from shiftkit.files.atomic import Folder
    from shiftkit.files.writing import check_room, names_of, write_rows

    with started() as step:
        fitted = shiftkit.load(model, given["trust"]).set_params(n_jobs=n_jobs)
        rows = step.table("rows")
        methods = _methods(fitted, given["name"], given["level"], given["probabilities"])
        check_room(rows, methods, output)

        if isinstance(output, Folder):  # Each part is then predicted by the task that writes it.
            added = {names: Computed(method) for names, method in methods.items()}
        else:
            added = {names: method(rows) for names, method in methods.items()}
        categories = [column.name for column in fitted.inputs_.encoder.columns if column.levels is not None]
        write_rows(rows, added, output, verbatim=verbatim, categories=categories, n_jobs=n_jobs)
        step.finish({"rows": len(rows), "columns": names_of(methods), "output": str(output)})


def _methods(model: Any, name: str, level: float | None, probabilities: bool) -> dict[str | tuple[str, ...], Any]:
    """Each new column, or set of columns, with the function of the rows that fills it."""
    methods: dict[str | tuple[str, ...], Any] = {name: model.predict}
    if level is not None and model.task == "regression":
        methods[f"{name}_low", f"{name}_high"] = partial(model.predict_interval, level=level)
    elif level is not None:
        methods[f"{name}_set"] = partial(_spelt_sets, model, level)
    if not probabilities:
        return methods

    if not hasattr(model, "predict_proba"):
        raise click.UsageError("This model gives no probabilities.")
    columns = tuple(f"{name}_{each}" for each in model.classes_)
    if f"{name}_set" in methods and f"{name}_set" in columns:
        raise click.UsageError(
            f'The set and the probability of the class "set" would both be "{name}_set". Ask for them in two runs.'
        )
    methods[columns] = model.predict_proba
    return methods


def _spelt_sets(model: Any, level: float, rows: Any) -> Any:
    """Each row's set of classes, as text."""
    import numpy as np

    sets, set_of_row = np.unique(model.predict_set(rows, level), axis=0, return_inverse=True)
    texts = np.array([" | ".join(map(str, model.classes_[members])) for members in sets], object)
    return texts[set_of_row.ravel()]


def _check_intervals(given: dict[str, Any]) -> None:
    if given["intervals"] and not given["output"]:
        raise click.UsageError("--intervals are kept in the recommended model, and so need -o.")


@click.command(
    cls=Command,
    example="shiftkit compare source.csv --target target.csv --label spend --learner linear -o best.shiftkit",
    checks=[_check_intervals, options.require_target],
)
@options.problem(partial=False)
@options.learning
@options.component("weights", "auto", many=True)
@options.component("learner", "linear", "gradient-boosting", many=True)
@options.component("combiner", "weighted", "auto", many=True)
@options.spec("--evaluation", "weights", help="The weights that score every candidate.  [default: auto]")
@_intervals
@_sampled
@options.output(File(), "Train the recommended model, and write it.")
@options.common
@guarded
def compare(label: str, output: Path | None, **given: Any) -> None:
    """Try every weight estimator, learner and combiner given, and say whether weighting helps."""
    from shiftkit.cli.step import started

    with started() as step:
        table = shiftkit.compare(
            step.table("source"),
            label,
            step.target(),
            given["weights"],
            given["learner"],
            given["combiner"],
            evaluation=given["evaluation"],
            **_learning(given),
            **step.shared,
        )
        if output:
            shiftkit.save(table.fit_recommended(intervals=given["intervals"]), output)
        step.finish(table.as_dict(), table)


@click.command(cls=Command, example="shiftkit inspect model.shiftkit")
@click.argument("model", type=MODEL)
@guarded
def inspect(model: Path) -> None:
    """Print the manifest of MODEL: its versions, plugins, recipe and summary."""
    printing.show_json(shiftkit.read_manifest(model))
