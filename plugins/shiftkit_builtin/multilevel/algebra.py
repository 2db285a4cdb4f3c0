"""Linear algebra for a model with one category of very many levels.

No row has two levels of one category, so the block of the information matrix that belongs to the last category is
diagonal. Eliminating it leaves a small dense matrix, the Schur complement, and the cost is linear in its levels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, lapack, solve_triangular

from shiftkit.plugin import Array, Matrix, Vector
from shiftkit_builtin.multilevel.terms import Design

_DENSE_CELLS = 2_000_000  # 16 MB. Below it, dense products are quicker than sparse ones.


@dataclass
class Information:
    """The symmetric matrix [[head, borderᵀ], [border, diag(tail)]]."""

    head: Matrix
    border: Any
    """A dense or a CSR array."""
    tail: Vector

    @classmethod
    def of(cls, design: Design, weights: Vector, n_tail: int) -> "Information":
        """The terms' weighted sums of products. The last `n_tail` terms are the levels of one category."""
        weighted = design.dense * weights[:, None]
        with_dense = design.levels.T @ weighted
        weighted_levels = design.levels.copy()
        weighted_levels.data = weights.repeat(np.diff(design.levels.indptr))
        with_levels = (design.levels.T @ weighted_levels).tocsr()
        cut = with_levels.shape[0] - n_tail
        tail = with_levels.diagonal()[cut:]
        others = with_levels[:, :cut]
        if others.shape[0] * (cut + weighted.shape[1]) <= _DENSE_CELLS:
            lower = np.hstack([with_dense, others.toarray()])
            middle = lower[:cut]
        else:
            lower = sparse.hstack([sparse.csr_array(with_dense), others], format="csr")
            middle = lower[:cut].toarray()
        top = np.hstack([design.dense.T @ weighted, with_dense[:cut].T])
        return cls(np.vstack([top, middle]), lower[cut:], tail)

    def __matmul__(self, vector: Vector) -> Vector:
        first, last = np.split(vector, [len(self.head)])
        return np.concatenate([self.head @ first + self.border.T @ last, self.border @ first + self.tail * last])

    def times(self, factor: float) -> "Information":
        return Information(self.head * factor, self.border * factor, self.tail * factor)

    def border_squared(self, weights: Vector) -> Matrix:
        """borderᵀ diag(weights) border."""
        product = self.border.T @ (self.border * weights[:, None])
        return np.asarray(product.toarray() if sparse.issparse(product) else product)


class Precision:
    """The information plus a diagonal penalty, factorised: the inverse of the coefficients' posterior covariance."""

    def __init__(self, information: Information, penalty: Vector) -> None:
        self._information = information
        self._penalty = penalty
        self._cut = len(information.head)
        self._tail = information.tail + penalty[self._cut :]
        complement = information.head - information.border_squared(1 / self._tail)
        complement[np.diag_indices(self._cut)] += penalty[: self._cut]
        self.diagonal = np.concatenate([complement.diagonal(), self._tail])
        """Each term's precision if the other terms were known, except those of the last category."""
        self._root = np.linalg.cholesky(complement)

    def solve(self, vector: Vector) -> Vector:
        border = self._information.border
        first, last = np.split(vector, [self._cut])
        first = cho_solve((self._root, True), first - border.T @ (last / self._tail), check_finite=False)
        return np.concatenate([first, (last - border @ first) / self._tail])

    @property
    def log_determinant(self) -> float:
        return float(2 * np.log(self._root.diagonal()).sum() + np.log(self._tail).sum())

    @cached_property
    def prior_shares(self) -> Vector:
        """Each term's posterior variance over its prior variance. The last category's levels get their mean."""
        inverse_root = lapack.dtrtri(self._root, lower=True)[0]
        covariance = inverse_root.T @ inverse_root
        first, last = np.split(self._penalty, [self._cut])
        through_others = covariance * self._information.border_squared(last / self._tail**2)
        total = (last / self._tail).sum() + through_others.sum()
        return np.concatenate([first * covariance.diagonal(), np.full(len(last), total / max(len(last), 1))])

    def deviations(self, normals: Matrix) -> Array:
        """Columns of independent standard normals, turned into draws with the posterior covariance."""
        first = solve_triangular(self._root, normals[: self._cut], lower=True, trans="T", check_finite=False)
        tail = self._tail[:, None]
        return np.vstack([first, normals[self._cut :] / np.sqrt(tail) - self._information.border @ first / tail])


def solve(information: Information, penalty: Vector, gradient: Vector) -> Vector:
    """A step of `shiftkit.plugin.newton`."""
    return Precision(information, penalty).solve(gradient)
