"""A ridge regression that is averaged over the strengths of its penalties, each by its evidence."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from shiftkit.base.arrays import Array, Matrix, Vector

Quadratic = tuple[Matrix, Vector]
"""The curvature and the gradient of a log-likelihood."""
Sizes = Mapping[float, float]
"""The standard deviations that the coefficients of one part may have, with their prior odds."""


def averaged(quadratic: Quadratic, at: Vector, parts: Array, sizes: Sequence[Sizes]) -> tuple[Vector, float]:
    """The posterior mean of the coefficients, given the log-likelihood's shape `at` some.

    Also the log of the Bayes factor against priors in which all parts but the first have their least size.
    """
    from scipy.linalg import cho_solve
    from scipy.special import logsumexp

    curvature, gradient = quadratic
    # The likelihood is that of a few independent observations z = Aᵀθ + noise, with noise of variance 1.
    values, vectors = np.linalg.eigh(curvature)
    seen = values > 1e-12 * max(values.max(), 1e-300)
    if not seen.any():
        return np.zeros(len(at)), 0.0
    A, z = (
        vectors[:, seen] * np.sqrt(values[seen]),
        (gradient + curvature @ at) @ vectors[:, seen] / np.sqrt(values[seen]),
    )
    kernels = np.array([A[parts == part].T @ A[parts == part] for part in range(len(sizes))])
    grid = np.array(list(product(*sizes)))
    priors = np.log(list(product(*(each.values() for each in sizes)))).sum(axis=1)
    logs, means = priors.copy(), np.empty((len(grid), len(at)))
    for point, variances in enumerate(grid**2):
        covariance = np.tensordot(variances, kernels, 1)
        root = np.linalg.cholesky(covariance + np.diag(1 + 1e-12 * covariance.diagonal()))
        solved = cho_solve((root, True), z, check_finite=False)
        logs[point] -= z @ solved / 2 + np.log(root.diagonal()).sum()
        means[point] = variances[parts] * (A @ solved)
    simplest = (grid[:, 1:] == grid[:, 1:].min(axis=0)).all(axis=1)
    factor = logsumexp(logs) - logsumexp(priors) - logsumexp(logs[simplest]) + logsumexp(priors[simplest])
    return np.exp(logs - logsumexp(logs)) @ means, float(factor)
