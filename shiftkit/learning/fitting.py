"""`fit`: biased rows in, a model for the target population out."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.base import is_classifier, is_regressor

from shiftkit.contracts import Learner
from shiftkit.data.labels import infer_task
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row
from shiftkit.errors import ShiftkitError, collecting
from shiftkit.learning.models import ShiftClassifier, ShiftRegressor
from shiftkit.problem import Names
from shiftkit.specs import resolve
from shiftkit.targets import Target


def fit(
    X: Any,
    y: Any,
    target: Target | None,
    weights: Any = "auto",
    learner: Any = "gradient-boosting",
    combiner: Any = "auto",
    task: str | None = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    *,
    columns: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    trim: float | None = None,
    resample: bool = False,
    tune: Mapping[str, Sequence[Any]] | None = None,
    strata: Any = None,
    clusters: Any = None,
    fpc: Any = None,
) -> ShiftRegressor | ShiftClassifier:
    """Weigh the rows, and train a model for the target.

    `learner` is a plugin's name or any scikit-learn estimator. `resample` draws rows by weight for one that
    takes no weights. `tune` maps its options to the values to try under importance-weighted
    cross-validation. `weigh` describes the other options.
    """
    table = in_memory(X)
    with collecting() as heard:
        task = choose_task(table, y, task, [learner])
    model = (ShiftRegressor if task == "regression" else ShiftClassifier)(
        weights,
        learner,
        combiner,
        random_state,
        n_jobs,
        columns=columns,
        ignore=ignore,
        categorical=categorical,
        trim=trim,
        resample=resample,
        tune=tune,
    )
    model.fit(table, y, target, sample_weight, strata=strata, clusters=clusters, fpc=fpc).summary_["warnings"][:0] = (
        heard
    )
    return model


def in_memory(X: Any) -> Table:
    """Learners need every row at once."""
    table = as_table(X, "the source")
    return MemoryTable(table.load(), table.name)


def choose_task(table: Table, y: Any, task: str | None, learners: Sequence[Any]) -> str:
    """The task given; else that of a user's own estimators; else the one that the label suggests."""
    if y is None:
        raise ShiftkitError("Training needs the label: give y, or the name of its column.")
    own = [resolve("learner", learner) for learner in learners if not isinstance(learner, str | Learner)]
    for name, does in (("regression", is_regressor), ("classification", is_classifier)):
        if task is None and own and all(hasattr(each, "__sklearn_tags__") and does(each) for each in own):
            return name
    return infer_task(per_row(y, table, "y"), task)
