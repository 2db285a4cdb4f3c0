"""`fit`: biased rows in, a model for the target population out."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from sklearn.base import is_classifier, is_regressor

from shiftkit.base.arrays import random_positions
from shiftkit.base.errors import ShiftkitError, collecting
from shiftkit.data.labels import infer_task
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row
from shiftkit.learning import reusing
from shiftkit.learning.descriptions import with_options
from shiftkit.learning.models import ShiftClassifier, ShiftRegressor
from shiftkit.learning.setup import Setup
from shiftkit.parallel.tasks import one_thread
from shiftkit.problem.preparation import Preparation
from shiftkit.problem.problem import Problem, Weighing
from shiftkit.problem.settings import ModelSettings, RowSettings, Settings, takes
from shiftkit.strategies.contracts import Learner
from shiftkit.strategies.specs import resolve
from shiftkit.targets.target import Target
from shiftkit.weighing.result import Weights

_TYPED_ROWS = 1_000_000  # Of a streamed label, which is enough to tell classes from amounts.


@takes(Settings)
@with_options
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
    resample: bool = False,
    tune: Mapping[str, Sequence[Any]] | None = None,
    intervals: bool = False,
    **settings: Unpack[Settings],
) -> ShiftRegressor | ShiftClassifier:
    """Weigh the rows, and train a model for the target.

    Labels of target rows, and figures on the label that come with target rows, correct the model.

    {parameters}
    task : {{"regression", "classification"}}, optional
        Left out, it is that of a scikit-learn estimator that is given, or else the one that the label suggests.

    Returns
    -------
    ShiftRegressor or ShiftClassifier
        A fitted scikit-learn estimator, which also has `summary`, `report` and `estimator_`.

    Examples
    --------
    >>> from shiftkit import Moments
    >>> rows = {{"age": [20, 30, 40, 50, 60], "spend": [10.0, 20.5, 30.0, 40.5, 50.0]}}
    >>> model = fit(rows, "spend", Moments(means={{"age": 45}}), learner="ols")
    >>> model.predict({{"age": 45}}).round().tolist()
    [35.0]
    """
    table = as_table(X, "the source")
    with collecting() as warnings:
        task = choose_task(table, y, task, [learner], Preparation.of(settings))
    given: dict[str, Any] = dict(settings)
    drawn = {key: given.pop(key, None) for key in RowSettings.__annotations__}
    cls = ShiftRegressor if task == "regression" else ShiftClassifier
    model = cls(
        weights, learner, combiner, random_state, n_jobs, resample=resample, tune=tune, intervals=intervals, **given
    )
    summary = model.fit(table, y, target, sample_weight, **drawn).summary_
    summary["warnings"] = list(dict.fromkeys([*warnings, *summary["warnings"]]))
    return model


def fit_weighed(
    weights: Weights,
    y: Any,
    learner: Any = "gradient-boosting",
    combiner: Any = "auto",
    task: str | None = None,
    *,
    resample: bool = False,
    tune: Mapping[str, Sequence[Any]] | None = None,
    intervals: bool = False,
) -> ShiftRegressor | ShiftClassifier:
    """As `fit`, with weights that are fitted already. The rows, their design and the settings are the weights' own."""
    weighed: Problem = weights.problem
    with one_thread(), collecting() as warnings:
        task = choose_task(weighed.table, y, task, [learner], weighed.preparation)
        cls = ShiftRegressor if task == "regression" else ShiftClassifier
        settings = {key: weighed.settings.get(key) for key in ModelSettings.__annotations__}
        model = cls(
            weights=weights.name,
            learner=learner,
            combiner=combiner,
            random_state=weighed.seed,
            n_jobs=weighed.n_jobs,
            resample=resample,
            tune=tune,
            intervals=intervals,
            **settings,
        )
        problem = reusing.with_label(weighed, y)
        depends_on_label = reusing.label_dependence(weighed, weights, str(problem.label))
        importance = reusing.held_in_memory(problem, weights)
        weighing = Weighing(weighed.estimator, weights.target, bool(depends_on_label) or weights.depends_on_label)
        model._train(Setup.checked(model, problem, weighing), weights, importance, depends_on_label)
    model.summary_["warnings"] = list(dict.fromkeys([*weights.warnings, *warnings]))
    return model


def in_memory(X: Any) -> Table:
    """Learners need every row at once."""
    table = as_table(X, "the source")
    return MemoryTable(table.load(), table.name)


def choose_task(
    table: Table, y: Any, task: str | None, learners: Sequence[Any], preparation: Preparation | None = None
) -> str:
    """The task given; else that of a user's own estimators; else the one that the label suggests."""
    if y is None:
        raise ShiftkitError("Training needs the label: give y, or the name of its column.")
    own = [resolve("learner", learner) for learner in learners if not isinstance(learner, str | Learner)]
    for name, does in (("regression", is_regressor), ("classification", is_classifier)):
        if task is None and own and all(hasattr(each, "__sklearn_tags__") and does(each) for each in own):
            return name
    if task is None and isinstance(y, str) and not isinstance(table, MemoryTable):
        some = table.only([table.find(y)]).take(random_positions(len(table), _TYPED_ROWS))
        table = MemoryTable(some, table.name)
    labels = per_row(y, table, "y")
    return infer_task(preparation.column(labels) if preparation else labels, task)
