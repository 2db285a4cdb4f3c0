"""A statistic of a source that is too large to hold: linearised on a sample, with scores summed over every row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.errors import warn
from shiftkit.data.encoding import Encoder
from shiftkit.data.grouped import Scores, dense
from shiftkit.data.rows import Rows, total
from shiftkit.data.spilled import gathered, taken
from shiftkit.data.tables import BLOCK_ROWS, Table
from shiftkit.data.thinning import Grouped, draw
from shiftkit.evaluation.estimation.statistics import Mean, ModelMetric, Statistic, among_answers
from shiftkit.evaluation.metrics import Outputs
from shiftkit.evaluation.survey.figures import Figures
from shiftkit.targets.adjustment import Adjustment, Terms, beside, carrying
from shiftkit.targets.intervals import UNSEEN_NOISE
from shiftkit.targets.linearisation import linearised
from shiftkit.targets.means import TargetMean
from shiftkit.weighing.result import Weights

_ROUNDING = 1e-9  # Of the scores' range: far more than is left of one that is 0 but for rounding.
_GAP, _ZERO, _ONE, _OTHER = range(4)
Sums = tuple[Matrix, Matrix]
"""Of the weight of each kind of row, and of the parts: under the weights, and under the design weights."""


class Streamed(Statistic):
    """The mean of the scores is one Newton step from the sample's statistic.

    The sample has enough rows of every kind (a gap; each pair of true and predicted class), and is calibrated to the
    sums that metrics are made of. So the step is exact, but for those of ranks, which err by 1 over its size.
    """

    def __init__(self, like: Mean | ModelMetric, few: Table, table: Table, weights: Weights) -> None:
        """`like` is the same statistic on a `few` rows of the table."""
        source, self.name, self.limits = weights.shift.source, like.name, like.limits
        columns, read, score = like.for_blocks(table)
        self._adjustment = weights.target.adjustment(weights) or Adjustment()
        narrow, rows = (
            Rows(t, Encoder([]), source.sampling, None, source.n_jobs) for t in (table.only(columns), table)
        )
        self._rows = carrying(rows, {**self._adjustment.beside, "weights": weights.column()})
        centre, sums = _centre(read(few)), list[Sums]()

        def kinds() -> Iterator[Grouped]:
            for grouped, own in self._rows.each(partial(_kinds_and_sums, read, centre)):
                sums[:] = [total(iter([*sums, own]))]
                yield grouped

        drawn = draw(kinds(), BLOCK_ROWS, weights.shift.seed)
        if isinstance(like, Mean):
            self.unanswered = int(drawn.sizes[_GAP])
            self.limits = (-np.inf, np.inf) if drawn.sizes[_OTHER] else (0.0, 1.0)
        self._sample, self._stands_for = self._rows.take(drawn.positions), drawn.stands_for
        outputs, self._answered = read(self._sample.table), drawn.codes != _GAP
        both = zip(_both_weights(self._sample) * self._stands_for, *sums[0], strict=True)
        shares = [_calibrated(*each, drawn.codes, _parts(centre, outputs)) for each in both]
        self._shares = shares[0].clip(0), shares[1].clip(0)
        self._pivot, self._unweighted = float(shares[0] @ score(outputs, shares[0])), 0.0

        def centred() -> Iterator[Vector]:
            for scores, unweighted in narrow.each(partial(_scores, read, score, outputs, shares)):
                self._unweighted += unweighted / len(table)
                yield scores - self._pivot

        scores = gathered(centred(), len(table))
        self._rows, self._scores = carrying(self._rows, {"score": scores}), taken(scores, drawn.positions)

    def in_source(self, weights: Weights) -> tuple[float, float]:
        return self._unweighted, float(np.ptp(self._scores))

    def in_target(self, weights: Weights) -> tuple[TargetMean, None]:
        panel, carriers = partial(_panel, _ROUNDING * np.ptp(self._scores)), sparse.csc_array([[0.0], [0.0], [1.0]])
        (found,) = linearised(self._rows, self._adjustment, "own", panel, [carriers])
        size, summed, _ = dense(found.covariance.by_stratum).sum(axis=0)
        step, shares = summed / size, self._shares[0]
        centring, first = np.array([[-step], [1.0], [0.0]]), np.zeros(1, np.intp)
        slopes = self._adjustment.solver @ (found.products @ centring)[:, 0]
        residuals = partial(_residuals, self._adjustment.terms, slopes, step)
        independent = np.array([(shares / self._stands_for) @ (shares * (self._scores - step) ** 2)])
        value, derivatives = np.array([self._pivot + step]), sparse.csc_array(centring / size)
        figures = Figures(found, None, value, derivatives, np.zeros(1), first, independent)
        (mean,) = figures.each()
        if self._rows.sampling.clusters is None:
            paired, of_weights, of_residuals = self._rows.sum(partial(_cubes, residuals))
            cubes = paired / size**3, of_weights * of_residuals / size**4
            mean = replace(mean, noises=[replace(mean.noises[0], third_moments=cubes)])
        elif figures.freedom[1][0]:
            warn(f"The estimate {UNSEEN_NOISE}")
        method = "weighted" if weights.target.takes_as_fixed(weights) else "calibrated"
        own = residuals(carrying(self._sample, {"score": self._scores}))
        result = TargetMean(f"{method} mean", mean, own, sampled=self._shares)
        return among_answers(result, self._scores, self._answered) if self.unanswered else result, None


def _centre(rows: Outputs) -> float:
    return float(rows.truth.mean()) if rows.decisions is None and rows.truth is not None else 0.0


def _parts(centre: float, rows: Outputs) -> Matrix:
    """What the metrics of amounts that are no plain means are made of."""
    if rows.decisions is not None or rows.truth is None:
        return np.ones((len(rows.values), 1))
    truth = rows.truth - centre
    return np.column_stack([np.ones(len(truth)), truth, truth**2, (rows.values - rows.truth) ** 2])


def _both_weights(rows: Rows) -> Matrix:
    return np.array([beside(rows), rows.weights])


def _kinds_and_sums(read: Callable[[Table], Outputs], centre: float, block: Rows) -> tuple[Grouped, Sums]:
    rows, weights = read(block.table), _both_weights(block)
    if rows.decisions is None:
        codes, count = np.select([np.isnan(rows.values), rows.values == 0, rows.values == 1], range(_OTHER), _OTHER), 4
    else:
        classes = rows.decisions.shape[1]
        codes, count = rows.truth.argmax(axis=1) * classes + rows.decisions.argmax(axis=1), classes**2
    by_kind = np.array([np.bincount(codes, each, count) for each in weights], np.float64)
    return (codes, range(count)), (by_kind, weights @ _parts(centre, rows))


def _calibrated(weights: Vector, by_kind: Vector, sums: Vector, kinds: Array, parts: Matrix) -> Vector:
    """Shares that give each kind of row its weight in the whole table, and then meet the sums of the parts."""
    weights = weights * by_kind[kinds] / np.bincount(kinds, weights)[kinds].clip(1e-300)
    parts, sums = parts / (sizes := np.sqrt(weights @ parts**2).clip(1e-300)), sums / sizes
    weights = weights * (1 + parts @ np.linalg.lstsq(parts.T * weights @ parts, sums - weights @ parts)[0])
    return np.asarray(weights / weights.sum())


def _scores(
    read: Callable[[Table], Outputs],
    score: Callable[[Outputs, Vector], Vector],
    sample: Outputs,
    shares: Sequence[Vector],
    block: Rows,
) -> tuple[Vector, float]:
    """The block's scores under the weights, and their sum under the design weights alone."""
    rows = sample.joined(read(block.table))
    weighted, unweighted = (score(rows, np.r_[each, np.zeros(len(block))])[len(each) :] for each in shares)
    return weighted, float(block.weights @ unweighted)


def _panel(least: float, block: Rows) -> list[Scores]:
    """Ones, the centred scores, and which rows have any: only those give degrees of freedom."""
    scores = beside(block, "score")
    return [Scores(np.zeros(len(block), np.intp), 1, [None, scores, (np.abs(scores) > least).astype(np.float64)])]


def _residuals(terms: Callable[[Rows], Terms], slopes: Vector, step: float, block: Rows) -> Vector:
    return np.asarray(beside(block, "score") - step - terms(block).regressors @ slopes)


def _cubes(residuals: Callable[[Rows], Vector], block: Rows) -> tuple[float, float, float]:
    """What the third moments of `Noise` are made of."""
    weights, own = beside(block), residuals(block)
    squares, cubes = weights * weights, weights * own * own * own
    return float(squares @ cubes), float(squares @ weights), float(cubes.sum())
