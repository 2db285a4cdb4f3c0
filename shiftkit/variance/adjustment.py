"""How the fitting of weights bears on a standard error: as a regression, whose fit is taken out of every score.

Each kind of target says what the regressors are. Figures give them in `targets/regression_on_figures.py`, and target
rows in `target_rows.py`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.variance.covariance import ColumnCovariance
from shiftkit.variance.matrices import AnyMatrix, adder, dense, scaled

_MANY_CLUSTERS = 2_000  # With more, constraints leave degrees of freedom enough.
_SAMPLED_ROWS = 20_000  # So many rows show nearly all of fewer clusters.
_MOST_LEVERAGE = 0.75  # A row's residual is then doubled.
_RANK_TOLERANCE = 3e-9  # Of a correlation: more than the rounding of sums of products.


class Terms(NamedTuple):
    """Of a block of rows that carries its weights."""

    regressors: AnyMatrix
    instruments: AnyMatrix
    """With the regression's weights multiplied in."""


def _no_terms(block: Rows) -> Terms:
    empty = np.zeros((len(block), 0))
    return Terms(empty, empty)


@dataclass(frozen=True)
class TargetMeans:
    """The regressors' means in the target, where they come from its rows."""

    covariance: ColumnCovariance
    """Of the weighted sums over the target's rows of the regressors, of which the first is the constant."""
    means: Vector
    imbalance: Vector
    """The weighted source's means, less these."""
    source_spread: Matrix
    """The regressors' covariance among the weighted source's rows."""


@dataclass(frozen=True)
class Adjustment:
    """Left as it is, it takes the weights as fixed."""

    terms: Callable[[Rows], Terms] = _no_terms
    solver: Matrix = field(default_factory=lambda: np.zeros((0, 0)))
    """From the instruments' products with a centred score to the regressors' slopes."""
    carried: Mapping[str, Any] = field(default_factory=dict)
    """What `terms` needs its block to carry, besides the weights."""
    constraints: int = 0
    """Degrees of freedom that the regression costs the clusters."""
    target: TargetMeans | None = None

    def inflation(self, terms: Terms) -> Any:
        """A row draws the fit toward itself, and its residual is too small by this factor (MacKinnon and White 1985).

        With figures it is left at 1, as in R's survey.
        """
        if self.target is None:
            return 1.0
        leverage = ((terms.regressors @ self.solver) * terms.instruments).sum(axis=1)
        return (1 - leverage.clip(0, _MOST_LEVERAGE)) ** -0.5


def constraints_of(source: Rows, regressors: Callable[[Rows], AnyMatrix]) -> int:
    """Regressors that are constant within clusters can each cancel the sampling error of one cluster."""
    if source.sampling.clusters is None or source.sampling.n_units > _MANY_CLUSTERS:
        return 0
    rows = source.sample(_SAMPLED_ROWS)
    return _constant_in_clusters(regressors(rows), rows.sampling)


def _constant_in_clusters(columns: AnyMatrix, sampling: Sampling) -> int:
    """How many independent combinations of these columns vary between the clusters of a stratum, but within none."""
    assert sampling.clusters is not None
    squares = dense(columns.T @ columns)
    sizes = np.sqrt(squares.diagonal())
    sizes[sizes == 0] = 1

    def rank_within(codes: Array) -> int:
        sums = adder(codes, codes.max() + 1) @ columns
        within = squares - dense(sums.T @ scaled(sums, 1 / np.bincount(codes).clip(1)))
        return int(np.linalg.matrix_rank(within / np.outer(sizes, sizes), _RANK_TOLERANCE, hermitian=True))

    strata = np.zeros(sampling.n_rows, np.intp) if sampling.strata is None else sampling.strata
    return rank_within(strata) - rank_within(sampling.clusters)
