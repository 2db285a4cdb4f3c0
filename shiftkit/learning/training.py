"""What a combiner is given."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from shiftkit.base.arrays import Array, Vector, deal_folds
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.sampling import Sampling
from shiftkit.learning.predictor import Predictor, Trainer, rows_of
from shiftkit.learning.promises import Promise
from shiftkit.parallel.folds import cross_fit
from shiftkit.parallel.tasks import run

T = TypeVar("T")
FOLDS = 5  # As in Tran and Aussem.
_TRIAL_FOLDS = 3  # The fewest whose models can be averaged.
_AMPLE_ROWS = 20_000  # Above this, one fold's rows measure a loss to about 2%.


@dataclass
class Training:
    """Labelled rows, their importance and a learner. Design weights and scaling are taken care of."""

    X: Any
    y: Array
    importance: Vector
    """Mean 1, without the design weights. `importance ** 0` trains the unweighted model."""
    design: Vector
    trainer: Trainer
    depends_on_label: bool | None
    """Whether importance depends on the label given the features; None if it was made elsewhere."""
    seed: int
    n_jobs: int | None = None
    clusters: Array | None = None
    """The code of each row's cluster, if rows were drawn in clusters. No fold splits one."""
    _done: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_done": {}}  # A worker needs none of the models so far.

    @property
    def design_weights(self) -> Vector:
        return self.design

    @property
    def classes(self) -> Array | None:
        """The classes in the order of the columns of probabilities, or None in regression."""
        return self.trainer.classes

    @property
    def promise(self) -> Promise | None:
        """A loss or constraint of the learner's own, which mixing or recalibrating its models could undo."""
        return self.trainer.promise

    @property
    def weights(self) -> Vector:
        """Importance times design weights: what each row's loss counts for in the target."""
        return self.importance * self.design

    @property
    def truth(self) -> Array:
        """What a perfect predictor would give: the label, or 0/1 columns for its class."""
        return np.asarray(self.y if self.classes is None else self.y[:, None] == self.classes, np.float64)

    def fit(self, importance: Vector) -> Predictor:
        """Train the learner on all rows with this importance."""
        return self._once("whole", [importance], lambda new: [self._fit(new[0])])[0]

    def fit_each(self, importances: Sequence[Vector]) -> list[Predictor]:
        """Train one predictor for each importance, in parallel."""
        return self._once(
            "whole", importances, lambda new: run([partial(self._fit, each) for each in new], self.n_jobs, "Training")
        )

    def out_of_fold(self, importances: Sequence[Vector], n_folds: int = FOLDS) -> list[Array]:
        """For each importance, every row's prediction by a model that did not see it. Folds are shared."""
        return [predictions for _, predictions in self._cross_fit(importances, n_folds, keep=False)]

    def cross_fit(self, importances: Sequence[Vector], n_folds: int = FOLDS) -> list[tuple[list[Predictor], Array]]:
        """As `out_of_fold`, with the folds' predictors before each array of predictions."""
        return self._cross_fit(importances, n_folds, keep=True)

    @cached_property
    def tried(self) -> Array:
        """Which rows `trials` holds out: all of them, or a third above 20,000."""
        return self._trial_folds[0] if len(self._trial_folds) == 1 else np.ones(len(self.y), bool)

    def trials(self, importances: Sequence[Vector]) -> list[tuple[list[Predictor], Array]]:
        """A cheap `cross_fit`, on 3 folds or only the first of them. The predictions are those of the rows `tried`."""
        done = self._once(
            "trial", importances, lambda new: self.hold_out([partial(self._fit_without, each, True) for each in new])
        )
        return [(list(models), predictions.copy()) for models, predictions in done]

    def hold_out(self, works: Sequence[Callable[[Array], tuple[T, Array]]]) -> list[tuple[list[T], Array]]:
        """As `trials`, for any work that takes the mask of held-out rows, and gives a model and their predictions."""
        folds, doing = self._trial_folds, "Training on folds"
        if len(folds) > 1:
            return cross_fit(works, np.argmax(folds, axis=0), self.n_jobs, doing)
        done = run([partial(work, folds[0]) for work in works], self.n_jobs, doing)
        return [([model], predictions) for model, predictions in done]

    def loss(self, predictions: Array) -> Vector:
        """Each row's squared error, or Brier score summed over the classes; for a quantile, its pinball loss."""
        if self.promise and self.promise.quantile is not None:
            errors = self.truth - predictions
            return np.asarray(errors * (self.promise.quantile - (errors < 0)))
        return np.asarray(((predictions - self.truth) ** 2).reshape(len(self.y), -1).sum(axis=1))

    def folds(self, n_folds: int = FOLDS, clusters: Array | None = None) -> list[Array]:
        """For each fold, which rows are held out. Classes are spread evenly, or clusters kept whole."""
        clusters = self.clusters if clusters is None else clusters
        if len(self.y) < 2 or (clusters is not None and not np.ptp(clusters)):
            raise ShiftkitError("Cross-validation needs at least 2 rows or clusters; there is 1 sample.")
        strata = None if self.classes is None else np.searchsorted(self.classes, self.y)
        fold = deal_folds(len(self.y), n_folds, self.seed, strata, clusters=clusters)
        return [fold == number for number in range(fold.max() + 1)]

    def by_cluster(self, scores: Array) -> Array:
        """Rows' scores added up by cluster, which makes them independent."""
        return Sampling(len(scores), clusters=self.clusters).totals(scores)

    def take(self, which: Array) -> "Training":
        """The same task on some of the rows, for use inside one parallel task. Importance keeps its scale."""
        rows = {name: rows_of(getattr(self, name), which) for name in ("X", "y", "importance", "design")}
        return replace(self, **rows, n_jobs=1, clusters=None if self.clusters is None else self.clusters[which])

    def weighed(self, importance: Vector, depends_on_label: bool | None) -> "Training":
        """The same rows and learner under other weights. What either has trained, the other need not."""
        result = replace(self, importance=importance, depends_on_label=depends_on_label)
        result._done = self._done
        return result

    @cached_property
    def _trial_folds(self) -> list[Array]:
        folds = self.folds(_TRIAL_FOLDS)
        # A fold of clusters may be small however many rows there are.
        return folds[:1] if folds[0].sum() > _AMPLE_ROWS / _TRIAL_FOLDS and self.clusters is None else folds

    def _once(self, kind: Any, importances: Sequence[Vector], work: Callable[[list[Vector]], Iterable[T]]) -> list[T]:
        """The result for each importance. `work` is given those that this kind of work has not met before."""
        keys = [(kind, hashlib.blake2b(np.ascontiguousarray(each, np.float64).data).digest()) for each in importances]
        new = {key: each for key, each in zip(keys, importances, strict=True) if key not in self._done}
        if new:
            self._done.update(zip(new, work(list(new.values())), strict=True))
        return [self._done[key] for key in keys]

    def _fit(self, importance: Vector) -> Predictor:
        return self.trainer.fit(self.X, self.y, importance * self.design, self.clusters)

    def _cross_fit(self, importances: Sequence[Vector], n_folds: int, keep: bool) -> list[tuple[list[Any], Array]]:
        def work(new: list[Vector]) -> list[tuple[list[Any], Array]]:
            works = [partial(self._fit_without, each, keep) for each in new]
            return cross_fit(works, np.argmax(self.folds(n_folds), axis=0), self.n_jobs, "Training on folds")

        return [(list(models), values.copy()) for models, values in self._once((n_folds, keep), importances, work)]

    def _fit_without(self, importance: Vector, keep: bool, held: Array) -> tuple[Any, Array]:
        model = self.take(~held).fit(importance[~held])
        return model if keep else None, model.predict(rows_of(self.X, held))
