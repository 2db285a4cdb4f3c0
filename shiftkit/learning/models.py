"""The scikit-learn estimators that `fit` returns."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.display import Plot, Section
from shiftkit.base.errors import ShiftkitError, collecting, counted, listing, warn
from shiftkit.base.text import detail_lines, to_json
from shiftkit.data.levels import UNKNOWN, factorize
from shiftkit.data.rows import Rows
from shiftkit.data.sparse import width_of
from shiftkit.data.tables import Table
from shiftkit.learning import composing
from shiftkit.learning.adapting import adapt
from shiftkit.learning.correction import Correction
from shiftkit.learning.descriptions import with_options
from shiftkit.learning.forwarding import gives_probabilities
from shiftkit.learning.intervals import Intervals
from shiftkit.learning.large import training_rows
from shiftkit.learning.new_rows import has_names, new_table
from shiftkit.learning.one_row import tidy_row
from shiftkit.learning.setup import Setup
from shiftkit.learning.standalone import NoEstimator, standalone
from shiftkit.parallel.tasks import one_thread
from shiftkit.problem.problem import Problem, posed
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import ModelSettings, RowSettings, takes
from shiftkit.strategies.registry import default_for, registry
from shiftkit.strategies.specs import spec_of
from shiftkit.targets.target import Target
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result
from shiftkit.weighing.weigh import find_weights


class ShiftModel(Result, BaseEstimator):
    """A learner trained for the target population: what ShiftRegressor and ShiftClassifier share."""

    task: ClassVar[str]
    weights_: Weights | None
    """The weights of the source's rows. Not kept by `save` or pickle, since they hold the source."""
    correction_: Correction | None
    intervals_: Intervals | None
    own_threshold_ = False  # Also for model files that were written without it.
    key_fact_names = ("Task", "Effective size", "Learner", "Combiner")
    __repr__ = BaseEstimator.__repr__

    @takes(ModelSettings)
    def __init__(
        self,
        weights: Any = "auto",
        learner: Any = "gradient-boosting",
        combiner: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        *,
        resample: bool = False,
        tune: Mapping[str, Sequence[Any]] | None = None,
        intervals: bool = False,
        **settings: Unpack[ModelSettings],
    ) -> None:
        self.weights = weights
        self.learner = learner
        self.combiner = combiner
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.resample = resample
        self.tune = tune
        self.intervals = intervals
        self.__dict__.update(dict.fromkeys(ModelSettings.__annotations__) | settings)

    @takes(RowSettings)
    def fit(
        self, X: Any, y: Any, target: Target | None = None, sample_weight: Any = None, **drawn: Unpack[RowSettings]
    ) -> Self:
        """Weigh the rows and train. Without a target there is no correction, and this is the plain learner.

        Returns
        -------
        self
        """
        if y is None:
            raise ShiftkitError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if not has_names(X):
            check_array(X, accept_sparse=["csr"], dtype=None, ensure_all_finite=False)
        if not isinstance(y, str) and not has_names(y):
            y = column_or_1d(y, warn=True)
        settings = {key: getattr(self, key) for key in (*ModelSettings.__annotations__, "random_state", "n_jobs")}
        with collecting() as first:
            X, settings = training_rows(
                X, y, target, self.weights, {"sample_weight": sample_weight, **settings, **drawn}
            )
        with posed(X, y, target, self.weights, **settings) as problem:
            weighing = problem.weighing()
            setup = Setup.checked(self, problem, weighing)
            weights = find_weights(problem, weighing)
            # Without a target, the scale of the weights sets the strength of a penalty, as in scikit-learn.
            scale = problem.sampling.scale if target is None and sample_weight is not None else 1.0
            self._train(setup, weights, weights.source_importance, weighing.label_dependence, scale)
        self.summary_["warnings"] = first + problem.warnings
        return self

    def _train(
        self, setup: Setup, weights: Weights, importance: Vector, depends_on_label: bool | None, scale: float = 1.0
    ) -> None:
        """Train the combiner, correct it, and record how the model was made."""
        data = setup.data
        training = data.training(setup.inputs.of(data.rows), setup.trainer, importance, depends_on_label)
        learner = setup.variants[0]
        tuning = {}
        if len(setup.variants) > 1:
            learner, tuning["tuning_loss"] = composing.tuned(data, training, setup.variants)
            training = replace(training, trainer=data.trainer(learner)[0])
        training.trainer.scale = scale
        composing.fit_combiner(setup.combiner, training)
        self.importance_ = weights.function if setup.combiner.needs_importance else None
        known = setup.known and setup.known.keeping(training.promise)
        adapted = adapt(known, data, setup.inputs, setup.combiner, training, self.importance_, self.intervals)

        self.weights_ = weights
        self.inputs_ = setup.inputs
        self.combiner_ = setup.combiner
        self.correction_ = adapted.correction
        self.intervals_ = adapted.intervals
        self.has_probabilities_ = gives_probabilities(setup.trainer.estimator)
        self.own_threshold_ = bool(training.promise and training.promise.decides)
        if self.own_threshold_ and setup.combiner.only_predictor() is None:
            warn('This combiner predicts the likeliest class, whatever the learner\'s threshold. "auto" keeps it.')
        if data.classes is not None:
            self.classes_ = data.classes
        self.n_features_in_ = width_of(setup.problem.given_columns)
        self.source_columns_ = setup.problem.given_columns
        self.fingerprint_ = fingerprint(data.rows)
        self._record(setup.problem, weights, learner, setup.combiner.describe() | adapted.details | tuning)

    def _record(self, problem: Problem, weights: Weights, learner: Any, details: dict[str, Any]) -> None:
        """The recipe, the plugins and the summary, as plain values that a model file can hold."""
        self.recipe_ = recipe_of(
            "fit",
            problem,
            weights=spec_of(self.weights),
            learner=spec_of(learner),
            combiner=spec_of(self.combiner_),
            task=self.task,
            resample=self.resample or None,
            tune=self.tune,
            intervals=self.intervals or None,
        )
        entries = filter(None, map(registry().entry_of, (problem.estimator, learner, self.combiner_)))
        self.plugins_ = [
            {"kind": entry.kind, "name": entry.plugin.name, "package": entry.package, "version": entry.version}
            for entry in entries
        ]
        encoder = self.inputs_.encoder
        summary = {
            "task": self.task,
            "label": problem.label,
            "features": encoder.names,
            "missing": {column.name: column.missing for column in encoder.columns if column.missing},
            "learner": spec_of(learner),
            "combiner": spec_of(self.combiner_),
            "details": details,
            "weights": weights.to_dict(),
            "weight_facts": weights.facts(),
            "warnings": [],
        }
        self.summary_ = to_json(summary)

    @property
    def estimator_(self) -> Any:
        """The one fitted scikit-learn estimator, which predicts as this model does and runs without shiftkit.

        Where shiftkit encoded the features, it is a Pipeline that does so first. It takes a frame of the features,
        typed and spelt as in the source. A model that mixes several estimators, or corrects one, has none.
        """
        check_is_fitted(self)
        predictor = self.combiner_.only_predictor()
        if predictor is None:
            raise NoEstimator(
                f'The combiner "{self.summary_["combiner"]}" predicts with several estimators. For one, fit with '
                f'combiner="{default_for("full-correction")}"; compare says what that costs.'
            )
        if self.correction_:
            raise NoEstimator(
                "This model corrects its estimator by the target's labels or figures, which needs shiftkit. For the "
                "estimator alone, fit without them."
            )
        return standalone(predictor.estimator, self.inputs_)

    def _outputs(self, X: Any, level: float | None = None) -> Array:
        """Values or probabilities; or, with a level, intervals or sets."""
        check_is_fitted(self)
        if level is not None and self.intervals_ is None:
            raise ShiftkitError("This model has no intervals. Train it with --intervals (intervals=True in Python).")
        limits = None if level is None or self.intervals_ is None else self.intervals_.limits(level)
        row = None if self.importance_ else tidy_row(X, self.inputs_, self.source_columns_)
        if row:
            with one_thread():
                return self._predict_block(limits, row)[0]
        table = self._table(X)
        with one_thread():
            importance = self.importance_(table, self.n_jobs) if self.importance_ else None
            # Importance travels with the blocks in place of weights.
            rows = Rows(table, self.inputs_.encoder, importance, n_jobs=self.n_jobs)
            blocks = list(rows.each(partial(self._predict_block, limits)))
        for name in dict.fromkeys(name for _, unseen in blocks for name in unseen):
            levels = sorted({level for _, unseen in blocks for level in unseen.get(name, ())})
            warn(f'In "{name}", the source never had {listing(levels)}; such rows are predicted without it.')
        return np.concatenate([outputs for outputs, _ in blocks])

    def _predict_block(self, limits: Vector | None, block: Rows) -> tuple[Array, dict[str, list[str]]]:
        unseen = {
            column.name: factorize(block.column(column.name)[cells == UNKNOWN])[1][:20]
            for column, cells in zip(block.encoder.columns, block.cells, strict=True)
            if column.levels is not None and (cells == UNKNOWN).any()
        }
        classes = getattr(self, "classes_", None)
        outputs = composing.combined(self.combiner_, self.inputs_.of(block), block.design_weights, classes)
        result = self.correction_(block.X, outputs) if self.correction_ else outputs
        if limits is not None and self.intervals_:
            result = self.intervals_.around(result, block, outputs, limits)
        return result, unseen

    def _table(self, X: Any) -> Table:
        return new_table(X, self.inputs_.encoder, self.source_columns_, type(self).__name__)

    @property
    def verdict(self) -> str:
        return str(self.summary_["weights"]["verdict"])

    def facts(self) -> dict[str, str]:
        summary = self.summary_
        facts = {
            "Task": f'{summary["task"]} of "{summary["label"]}" from {counted(len(summary["features"]), "column")}',
            **summary["weight_facts"],
            "Learner": summary["learner"],
            "Combiner": summary["combiner"],
        }
        return facts | detail_lines({"missing_values": summary["missing"], **summary["details"]})

    @property
    def frame(self) -> pd.DataFrame:
        """The balance of the rows that it was trained on: each variable before, after and in the target."""
        if not hasattr(self, "summary_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet.")
        return pd.DataFrame(self.summary_["weights"]["balance"])

    def sections(self) -> list[Section]:
        curve = self.combiner_.curve()
        if curve:
            plot = Plot("gains.gain_curve", curve.title, curve.caption)
            return [Section(curve.title, [curve.finding, plot], id="gain", shown="page")]
        if self.weights_ is None or self.weights_.is_equal:
            return []
        advice = "Whether the model gained from weighting is not known from this fit: compare measures it."
        return [Section("What the model gained", [advice], id="gain", shown="page")]

    def doubts(self) -> list[str]:
        return list(self.summary_["warnings"])

    def weighing(self) -> Weights:
        check_is_fitted(self)
        if self.weights_ is None:
            raise ShiftkitError("A loaded model no longer has the source's rows. Write the report when fitting.")
        return self.weights_

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values."""
        return {"verdict": self.verdict, **{k: v for k, v in self.summary_.items() if k != "weight_facts"}}

    def _repr_html_(self) -> str:
        return Result._repr_html_(self) if hasattr(self, "summary_") else f"<code>{type(self).__name__}</code>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"weights_": None} if "weights_" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        newer = dict.fromkeys([*ModelSettings.__annotations__, *["correction_", "intervals_"] * ("combiner_" in state)])
        super().__setstate__(newer | {"intervals": False} | state)  # An older file lacks them.

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


@with_options
class ShiftRegressor(RegressorMixin, ShiftModel):
    """A scikit-learn regressor that is trained for the target population. `shiftkit.fit` returns one.

    {parameters}

    {attributes}

    Examples
    --------
    >>> from shiftkit import Moments
    >>> x = np.linspace(-2, 2, 101)[:, None]
    >>> model = ShiftRegressor(learner="ols", combiner="weighted").fit(x, x[:, 0] ** 2, Moments(means={{"x0": 1}}))
    >>> bool(model.predict([[2.0]]) > model.predict([[0.0]]))
    True
    """

    task = "regression"

    def predict(self, X: Any) -> Vector:
        """Predict the label.

        Parameters
        ----------
        X : frame, array, table, dict or list of dicts
            New rows. Columns are matched by name; a dict of single values is one row.

        Returns
        -------
        numpy.ndarray
            One value a row.
        """
        return self._outputs(X)

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Give a prediction interval for each row. The model must have been fitted with `intervals=True`.

        Parameters
        ----------
        X : frame, array, table, dict or list of dicts
            New rows. Columns are matched by name; a dict of single values is one row.
        level : float, default 0.9
            The share of the target's labels that should lie inside their intervals.

        Returns
        -------
        numpy.ndarray
            A row for each of `X`, with the low end and the high end.
        """
        return self._outputs(X, level or 0.0)


@with_options
class ShiftClassifier(ClassifierMixin, ShiftModel):
    """A scikit-learn classifier that is trained for the target population. `shiftkit.fit` returns one.

    {parameters}

    {attributes}
    classes_ : numpy.ndarray
        The classes, in the order of the columns of `predict_proba`.

    Examples
    --------
    >>> from shiftkit import Moments
    >>> x = np.linspace(-2, 2, 101)[:, None]
    >>> model = ShiftClassifier(learner="linear").fit(x, x[:, 0] > 0, Moments(means={{"x0": 0.5}}))
    >>> model.predict([[-1.0], [1.0]]).tolist()
    [False, True]
    """

    task = "classification"

    def predict(self, X: Any) -> Array:
        """Predict the class: the likeliest, unless the learner has a threshold of its own.

        Parameters
        ----------
        X : frame, array, table, dict or list of dicts
            New rows. Columns are matched by name; a dict of single values is one row.

        Returns
        -------
        numpy.ndarray
            One class a row.
        """
        check_is_fitted(self)
        predictor = self.combiner_.only_predictor() if self.own_threshold_ else None
        if predictor:
            rows = Rows(self._table(X), self.inputs_.encoder)
            return np.asarray(predictor.estimator.predict(self.inputs_.of(rows)))
        likeliest = self._outputs(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    @available_if(lambda self: getattr(self, "has_probabilities_", True))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Predict the probability of each class.

        Parameters
        ----------
        X : frame, array, table, dict or list of dicts
            New rows. Columns are matched by name; a dict of single values is one row.

        Returns
        -------
        numpy.ndarray
            A row for each of `X`, and a column for each of `classes_`.
        """
        return self._outputs(X)

    def predict_set(self, X: Any, level: float = 0.9) -> Array:
        """Give a set of classes for each row. The model must have been fitted with `intervals=True`.

        Parameters
        ----------
        X : frame, array, table, dict or list of dicts
            New rows. Columns are matched by name; a dict of single values is one row.
        level : float, default 0.9
            The share of the target's sets that should hold the true class.

        Returns
        -------
        numpy.ndarray
            By row and class, whether the class is in the set.
        """
        return self._outputs(X, level or 0.0)


def fingerprint(rows: Rows) -> str:
    """Tells whether rows are the very ones that a model was trained on, without keeping them."""
    digest = hashlib.sha256()
    for cells in rows.cells:
        digest.update(np.sort(cells).astype(np.float32).tobytes())
    return digest.hexdigest()
