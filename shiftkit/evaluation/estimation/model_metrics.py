"""A model's metrics in the target."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.base.errors import ShiftkitError, warn
from shiftkit.data.rows import Rows
from shiftkit.data.tables import Table
from shiftkit.evaluation.analysis import Analysis
from shiftkit.evaluation.estimation.means import RowScores, TargetMean, target_mean, weighted_mean
from shiftkit.evaluation.estimation.perfect import as_perfect
from shiftkit.evaluation.estimation.quantities import Blockwise, Found, HeldQuantity, mean_of_scores, varies
from shiftkit.evaluation.metrics import Metric, Outputs
from shiftkit.evaluation.outcomes import label_model
from shiftkit.evaluation.outcomes.doubly_robust import Predictions
from shiftkit.evaluation.outputs import Scorer
from shiftkit.targets.labelled import Labelled
from shiftkit.variance.augmented import augmented

_MOST_CELLS = 20_000_000  # Rows times the square of the classes: a bound on memory.


@dataclass
class ModelInTarget:
    """A model on one source and one target. All its metrics share one model of the target's labels."""

    scorer: Scorer
    analysis: Analysis
    known: Labelled | None = None
    """The target's labelled rows."""

    @property
    def rows(self) -> Rows:
        rows = self.analysis.weights.target.rows
        assert rows is not None
        return rows

    @cached_property
    def target(self) -> Outputs | None:
        """Its outputs for the target's rows, if there are any and it can give them."""
        rows = self.analysis.weights.target.rows
        return None if rows is None else self.scorer.outputs(rows.table)

    @cached_property
    def labelled(self) -> Labelled | None:
        """Labels often come only for the rows that the model approved, so they are held against its outputs too."""
        if self.known is None:
            return None
        if self.target is None:
            warn("The target's labels play no part, since its rows lack the model's predictions or its columns.")
            return None
        values = self.target.values.reshape(len(self.rows), -1)
        names = self.scorer.columns if len(self.scorer.columns) == 1 else ["the model's output"]
        if values.shape[1] <= 2:
            return self.known.tested(self.rows, {names[0]: values[:, -1]})
        return self.known.tested(self.rows, {"the model's confidence": values.max(axis=1)})

    @cached_property
    def labelled_outputs(self) -> Outputs | None:
        if self.labelled is None or self.target is None:
            return None
        return self.scorer.judged(self.target.take(self.labelled.positions), self.labelled.values)

    @cached_property
    def source(self) -> Outputs:
        """For amounts, with the labels moved to the level that published figures give."""
        outputs = self.scorer.source
        if outputs.decisions is not None or not self.analysis.weights.target.label_figures:
            return outputs
        truth = RowScores.held(outputs.truth.astype(np.float64), self.analysis)
        published = mean_of_scores(self.analysis, truth).mean.value
        estimated = target_mean(self.analysis, truth, truth.values).mean.value
        return replace(outputs, truth=truth.values + published - estimated)

    @cached_property
    def probabilities(self) -> Predictions | None:
        """For a classifier, the probability of each class in the source's rows and in the target's."""
        source = self.source
        model = self.analysis.outcome_model
        if source.decisions is None or model is None or self.target is None:
            return None
        too_large = (len(source.truth) + len(self.rows)) * source.truth.shape[1] ** 2 > _MOST_CELLS
        if too_large or not source.truth.any(axis=1).all():
            return None
        found = label_model.class_probabilities(model, source, self.target)
        if not self.analysis.weights.target.label_figures:
            return found
        classes = (RowScores.held(marks.astype(np.float64), self.analysis) for marks in source.truth.T)
        shares = [mean_of_scores(self.analysis, each).mean.value for each in classes]
        return found._replace(of_target=label_model.at_level(found.of_target, self.rows.weights, shares))


class ModelMetric(HeldQuantity):
    def __init__(self, model: ModelInTarget, metric: Metric) -> None:
        self.model = model
        self.metric = metric
        self.analysis = model.analysis
        self.labelled = model.labelled
        self.limits = metric.limits
        self.name = f"the model's {metric.name}"
        scorer = model.scorer
        if metric.by_class and scorer.classes is not None:
            self.name += " over the classes" if scorer.positive is None else f' for "{scorer.classes[scorer.positive]}"'

    def blockwise(self, table: Table) -> Blockwise:
        scorer = self.model.scorer
        columns = dict.fromkeys(map(table.find, [*scorer.columns, scorer.label])) if scorer.columns else table.columns
        return Blockwise(list(columns), scorer.judge, self.metric.scores)

    def observed(self) -> float:
        """The metric on the target's labelled rows alone, or NaN."""
        outputs = self.model.labelled_outputs
        if self.labelled is None or outputs is None:
            return np.nan
        weights = self.model.rows.weights[self.labelled.positions]
        return float(self.metric.value(outputs, weights / weights.sum()))

    def find(self) -> Found:
        design_weights = self.analysis.weights.shift.source.weights
        in_source = self.metric.scores(self.model.scorer.source, design_weights / design_weights.sum())
        if self.model.probabilities is None:
            mean, labelled_scores = self._by_scores()
        else:
            mean, labelled_scores = self._by_label_model(self.model.probabilities)
        return Found(
            in_source=float(np.average(in_source, weights=design_weights)),
            varies=varies(in_source),
            in_target=mean,
            labelled_scores=None if labelled_scores is None else self._made_exact(labelled_scores),
            linear_labelled_scores=labelled_scores,
        )

    def _made_exact(self, scores: Vector) -> Vector:
        """Scores are exact only near the estimate. Where most rows are labelled at random, their metric is known."""
        assert self.labelled is not None
        if self.labelled.selection is None and 2 * len(scores) > len(self.model.rows):
            with suppress(ShiftkitError):
                return scores + self.observed() - np.average(scores, weights=self.labelled.weights(self.model.rows))
        return scores

    def _by_scores(self) -> tuple[TargetMean, Vector | None]:
        """Each row's influence on the metric is averaged like any outcome."""
        source = self.model.source
        labelled = self.model.labelled_outputs
        shares = self._shares()
        rows = source.joined(labelled) if labelled else source
        scores = self.metric.scores(rows, np.pad(shares, (0, len(rows.values) - len(shares))))
        own, theirs = np.split(scores, [len(shares)])
        row_scores = RowScores.held(own, self.analysis, self.kind, centre=float(shares @ own))
        if source.decisions is None:  # The labels of amounts have been moved to any figures already.
            mean = target_mean(self.analysis, row_scores, own)
        else:
            mean = mean_of_scores(self.analysis, row_scores)
            if not varies(own):
                mean = as_perfect(mean, self.metric.scores, source, shares)
        return mean, theirs if labelled else None

    def _shares(self) -> Vector:
        weights = self.analysis.weights.values
        return np.asarray(weights / weights.sum())

    def _by_label_model(self, probabilities: Predictions) -> tuple[TargetMean, Vector | None]:
        """The metric of the target's rows, each counted under every class by its probability of that class."""
        source = self.model.source
        of_source, of_target = self._scores_by_class(probabilities)
        in_source = (of_source * probabilities.of_source).sum(axis=1)
        expected = (of_target * probabilities.of_target).sum(axis=1)
        scores = RowScores.held(of_source[source.truth], self.analysis, self.kind)
        residuals = scores.values - in_source
        if self.analysis.weights.target.is_exact:
            correction = self._shares() @ residuals
            residuals = residuals - correction
            expected = expected + correction
        engine = self.analysis.engine.carrying({"scores": scores.values})
        estimates = augmented(
            engine,
            weighted_mean(engine, scores, scores.values),
            residuals=residuals[:, None],
            of_source=in_source[:, None],
            of_target=expected[:, None],
            target=self.model.rows.sampling,
        )
        variances = (probabilities.of_target * (of_target - expected[:, None]) ** 2).sum(axis=1)
        mean = TargetMean(
            method="a model of the label, corrected by the weights",
            mean=estimates[0],
            residuals=residuals - estimates.bias[0],
            weights=scores.weights,
            design_weights=scores.design_weights,
            expected=expected,
            spread_in_target=float(np.average(variances, weights=self.model.rows.weights)) ** 0.5,
            too_few_clusters=bool(estimates.too_few_units[0]) and engine.rows.sampling.clusters is not None,
        )
        return mean, self._labelled_scores(of_target)

    def _scores_by_class(self, probabilities: Predictions) -> tuple[Matrix, Matrix]:
        """Rows × classes, for the source and for the target: the score that a row would have in each class."""
        assert self.model.target is not None
        n_source, n_classes = probabilities.of_source.shape
        rows = replace(self.model.source, truth=None).joined(self.model.target)
        n_rows = len(rows.values)
        truth = np.tile(np.eye(n_classes, dtype=bool), (n_rows, 1))
        in_every_class = replace(rows.take(np.arange(n_rows).repeat(n_classes)), truth=truth)
        shares = (probabilities.of_target * self.model.rows.weights[:, None]).ravel()
        shares = np.pad(shares / shares.sum(), (n_source * n_classes, 0))
        scores = self.metric.scores(in_every_class, shares).reshape(n_rows, n_classes)
        return scores[:n_source], scores[n_source:]

    def _labelled_scores(self, by_class: Matrix) -> Vector | None:
        outputs = self.model.labelled_outputs
        if self.labelled is None or outputs is None:
            return None
        scores: Matrix = by_class[self.labelled.positions]
        # A class that the model never knew is an error whatever was predicted.
        worst = scores.max(axis=1) if self.metric.is_loss else scores.min(axis=1)
        return np.asarray(np.where(outputs.truth.any(axis=1), (scores * outputs.truth).sum(axis=1), worst))
