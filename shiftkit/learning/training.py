"""What a combiner is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shiftkit.base.arrays import Array, Vector, deal_folds
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.sampling import Sampling
from shiftkit.learning.predictor import Predictor, Trainer, rows_of
from shiftkit.parallel.folds import cross_fit
from shiftkit.parallel.tasks import run

FOLDS = 5  # As in Tran and Aussem.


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

    @property
    def design_weights(self) -> Vector:
        return self.design

    @property
    def classes(self) -> Array | None:
        """The classes in the order of the columns of probabilities, or None in regression."""
        return self.trainer.classes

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
        return self.trainer.fit(self.X, self.y, importance * self.design, self.clusters)

    def fit_each(self, importances: Sequence[Vector]) -> list[Predictor]:
        """Train one predictor for each importance, in parallel."""
        return list(run([partial(self.fit, each) for each in importances], self.n_jobs, "Training"))

    def out_of_fold(self, importances: Sequence[Vector], n_folds: int = FOLDS) -> list[Array]:
        """For each importance, every row's prediction by a model that did not see it. Folds are shared."""
        return [predictions for _, predictions in self._cross_fit(importances, n_folds, keep=False)]

    def cross_fit(self, importances: Sequence[Vector], n_folds: int = FOLDS) -> list[tuple[list[Predictor], Array]]:
        """As `out_of_fold`, with the folds' predictors before each array of predictions."""
        return self._cross_fit(importances, n_folds, keep=True)

    def loss(self, predictions: Array) -> Vector:
        """Each row's squared error, or Brier score summed over the classes."""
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

    def _cross_fit(self, importances: Sequence[Vector], n_folds: int, keep: bool) -> list[tuple[list[Any], Array]]:
        works = [partial(self._fit_without, each, keep) for each in importances]
        return cross_fit(works, np.argmax(self.folds(n_folds), axis=0), self.n_jobs, "Training on folds")

    def _fit_without(self, importance: Vector, keep: bool, held: Array) -> tuple[Predictor | None, Array]:
        model = self.take(~held).fit(importance[~held])
        return model if keep else None, model.predict(rows_of(self.X, held))
