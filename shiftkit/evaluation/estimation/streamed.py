"""A quantity of a source that is too large to hold: linearised on a sample, with a score for every row."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.encoding import Encoder
from shiftkit.data.rows import Rows
from shiftkit.data.spilled import gathered, taken
from shiftkit.data.tables import BLOCK_ROWS, Table
from shiftkit.data.thinning import Drawn, Grouped, draw
from shiftkit.evaluation.estimation.means import RowScores, target_mean
from shiftkit.evaluation.estimation.perfect import as_perfect
from shiftkit.evaluation.estimation.quantities import (
    Blockwise,
    Found,
    HeldQuantity,
    OutcomeMean,
    Quantity,
    require_answers,
    varies,
)
from shiftkit.evaluation.metrics import Outputs
from shiftkit.variance.blocks import carrying, weights_of

_MISSING, _ZERO, _ONE, _OTHER = range(4)
"""The kinds of row, for amounts. For classes, a kind is a pair of the true and the predicted class."""


class _Sums(NamedTuple):
    """Each has a row for the weights, and one for the design weights."""

    by_kind: Matrix
    of_parts: Matrix


class Streamed(Quantity):
    """The mean of the scores is one Newton step from the sample's value.

    The sample has enough rows of every kind, and is calibrated to the sums that metrics are made of. So the step is
    exact, but for metrics of ranks, which err by 1 over its size.
    """

    def __init__(self, like: HeldQuantity, at_hand: Table) -> None:
        """`like` is the same quantity on the rows `at_hand`."""
        self.analysis = like.analysis
        self.name = like.name
        self.limits = like.limits
        self._is_mean = isinstance(like, OutcomeMean)
        weights = self.analysis.weights
        table = weights.problem.table
        self._blockwise = like.blockwise(table)
        self._centre = _centre(self._blockwise.read(at_hand))
        source = weights.shift.source
        self._rows = carrying(
            Rows(table, Encoder([]), source.sampling, None, source.n_jobs), {"weights": weights.per_row}
        )

    def find(self) -> Found:
        drawn, sums = self._sample()
        if self._is_mean:
            self.limits = (-np.inf, np.inf) if drawn.sizes[_OTHER] else (0.0, 1.0)
        sample = self._rows.take(drawn.positions)
        outputs = self._blockwise.read(sample.table)
        parts = _parts(self._centre, outputs)
        both = zip(_both_weights(sample) * drawn.stands_for, *sums, strict=True)
        shares = [_calibrated(*each, drawn.codes, parts) for each in both]
        answered = drawn.codes != _MISSING if self._is_mean else np.ones(len(sample), bool)
        require_answers(shares[0][answered])

        values, in_source = self._scores(outputs, shares)
        of_sample = taken(values, drawn.positions)
        scores = RowScores(
            values=values,
            kind=self.kind,
            centre=None if self._is_mean else float(shares[0] @ of_sample),
            positions=drawn.positions,
            weights=shares[0].clip(0),
            design_weights=shares[1].clip(0),
        )
        mean = target_mean(self.analysis, scores, of_sample)
        if outputs.decisions is not None and not varies(of_sample):
            mean = as_perfect(mean, self._blockwise.score, outputs, shares[0], drawn.stands_for)
        return Found(
            in_source=in_source,
            varies=varies(of_sample[answered]),
            in_target=mean,
            unanswered=int(drawn.sizes[_MISSING]) if self._is_mean else 0,
        )

    def _sample(self) -> tuple[Drawn, _Sums]:
        sums = [_Sums(np.zeros((2, 1)), np.zeros((2, 1)))]

        def kinds() -> Iterator[Grouped]:
            for grouped, own in self._rows.each(partial(_kinds_and_sums, self._blockwise.read, self._centre)):
                sums[0] = _Sums(sums[0].by_kind + own.by_kind, sums[0].of_parts + own.of_parts)
                yield grouped

        drawn = draw(kinds(), BLOCK_ROWS, self.analysis.weights.shift.seed)
        return drawn, sums[0]

    def _scores(self, sample: Outputs, shares: Sequence[Vector]) -> tuple[Vector, float]:
        """Every row's score under the weights, and the quantity under the design weights alone."""
        rows = self._rows
        narrow = Rows(rows.table.only(list(self._blockwise.columns)), Encoder([]), rows.sampling, None, rows.n_jobs)
        unweighted = np.zeros(2)

        def blocks() -> Iterator[Vector]:
            for scores, sums in narrow.each(partial(_scores_of_block, self._blockwise, sample, shares)):
                unweighted[:] += sums
                yield scores

        values = gathered(blocks(), len(rows))
        return values, float(unweighted[0] / unweighted[1])


def _centre(rows: Outputs) -> float:
    return float(rows.truth.mean()) if rows.decisions is None and rows.truth is not None else 0.0


def _parts(centre: float, rows: Outputs) -> Matrix:
    """What the metrics of amounts that are no plain means are made of."""
    if rows.decisions is not None or rows.truth is None:
        return np.ones((len(rows.values), 1))
    truth = rows.truth - centre
    return np.column_stack([np.ones(len(truth)), truth, truth**2, (rows.values - rows.truth) ** 2])


def _both_weights(rows: Rows) -> Matrix:
    return np.array([weights_of(rows), rows.weights])


def _kinds_and_sums(read: Callable[[Table], Outputs], centre: float, block: Rows) -> tuple[Grouped, _Sums]:
    rows = read(block.table)
    if rows.decisions is None:
        codes = np.select([np.isnan(rows.values), rows.values == 0, rows.values == 1], range(_OTHER), _OTHER)
        count = _OTHER + 1
    else:
        n_classes = rows.decisions.shape[1]
        codes = rows.truth.argmax(axis=1) * n_classes + rows.decisions.argmax(axis=1)
        count = n_classes**2
    weights = _both_weights(block)
    by_kind = np.array([np.bincount(codes, each, count) for each in weights], np.float64)
    return (codes, range(count)), _Sums(by_kind, weights @ _parts(centre, rows))


def _calibrated(weights: Vector, by_kind: Vector, sums: Vector, kinds: Array, parts: Matrix) -> Vector:
    """Shares that give each kind of row its weight in the whole table, and then meet the sums of the parts."""
    weights = weights * by_kind[kinds] / np.bincount(kinds, weights)[kinds].clip(1e-300)
    sizes = np.sqrt(weights @ parts**2).clip(1e-300)
    parts = parts / sizes
    slopes = np.linalg.lstsq(parts.T * weights @ parts, sums / sizes - weights @ parts)[0]
    weights = weights * (1 + parts @ slopes)
    return np.asarray(weights / weights.sum())


def _scores_of_block(
    blockwise: Blockwise, sample: Outputs, shares: Sequence[Vector], block: Rows
) -> tuple[Vector, Vector]:
    """Its scores under the weights; and under the design weights alone, their sum and that of the weights."""
    rows = sample.joined(blockwise.read(block.table))
    weighted, unweighted = (blockwise.score(rows, np.pad(each, (0, len(block))))[len(each) :] for each in shares)
    return weighted, np.array([block.weights @ np.nan_to_num(unweighted), block.weights @ ~np.isnan(unweighted)])
