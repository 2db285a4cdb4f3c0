"""The errors of many figures at once, from their scores, the sampling design and the way the weights were found."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.data.covariance import Block, Covariance, covariances
from shiftkit.data.grouped import AnyMatrix, Scores, dense, joined, scaled
from shiftkit.data.rows import Rows
from shiftkit.targets.adjustment import Adjustment, beside, carrying

Scale: TypeAlias = Literal["known", "design", "own"]
"""What the weights add up to: a known number, the sum of the design weights, or whatever they happen to."""
Scorer: TypeAlias = Callable[[Rows], Iterable[Scores]]
"""A block of rows in, the scores of each panel out."""


class Errors(NamedTuple):
    """Each is one number a figure."""

    source: Vector
    target: Vector
    """Variances, from the two samples."""
    bias: Vector
    """From the imbalance that the weights left."""


@dataclass(frozen=True)
class Linearisation:
    """For any figure whose error is that of a combination of one panel's weighted sums."""

    covariance: Covariance
    adjustment: Adjustment
    scale: Scale
    products: AnyMatrix
    """Of the adjustment's instruments with the panel's columns."""
    instrument_sums: Vector

    def errors(self, slopes: Matrix, sums: Vector) -> Errors:
        """`slopes` has a column for each figure: its derivative by each weighted sum.

        `sums` are the weighted sums of the figures' scores, which are 0 except for totals.
        """
        means, goal = sums / self.covariance.sampling.n_rows, self.adjustment.goal
        fitted = self.adjustment.solver @ (self.products @ slopes - np.outer(self.instrument_sums, means))
        of_sizes = np.outer([-(self.scale != "own"), self.scale == "design"], means)
        source = self.covariance.variances(slopes, np.vstack([of_sizes, -fitted]))
        if goal is None:
            return Errors(source, *np.zeros((2, len(source))))
        fitted *= self.covariance.sampling.n_rows  # Weights have mean 1, and the target's shares add up to 1.
        return Errors(source, goal.covariance.variances(-goal.means[None] @ fitted, fitted), goal.gaps @ fitted)


def linearised(
    rows: Rows, adjustment: Adjustment, scale: Scale, scorer: Scorer, bases: Sequence[AnyMatrix]
) -> list[Linearisation]:
    """One for each panel. The rows carry their weights, and `bases` are those of `covariances`."""
    rows = carrying(rows, adjustment.beside)
    if adjustment.solver.size:
        sums, *products = rows.sum(partial(_instrument_products, adjustment, scorer))
    else:
        sums, products = np.zeros(0), [np.zeros((0, base.shape[0])) for base in bases]
    panels = zip(covariances(rows, partial(_block, adjustment, scorer), bases), products, strict=True)
    return [Linearisation(covariance, adjustment, scale, own, sums) for covariance, own in panels]


def _instrument_products(adjustment: Adjustment, scorer: Scorer, block: Rows) -> tuple[Any, ...]:
    instruments = adjustment.terms(block).instruments
    return instruments.sum(axis=0), *(dense(instruments.T @ scores.totals()) for scores in scorer(block))


def _block(adjustment: Adjustment, scorer: Scorer, block: Rows) -> Block:
    terms = adjustment.terms(block)
    weights = beside(block) * adjustment.inflation(terms)
    common = [np.column_stack([weights, block.weights]), scaled(terms.regressors, weights)]
    return Block(scorer(block), weights, joined(common, 1))
