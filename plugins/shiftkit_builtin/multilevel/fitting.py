"""One linear or logistic multilevel model: its variances, its coefficients, and draws from their posterior.

References: Wood and Fasiolo (2017), A generalized Fellner-Schall method for smoothing parameter optimization;
Simpson et al. (2017), Penalising model component complexity, for the exponential prior of a standard deviation.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from shiftkit.plugin import Matrix, Vector, newton
from shiftkit_builtin.multilevel.algebra import Information, Precision, solve
from shiftkit_builtin.multilevel.terms import Design, Terms

_INTERCEPT_SD = 10.0  # Flat in effect, and finite where a class has all rows or none.
_LOGISTIC_SD = np.pi / np.sqrt(3)  # That of the logistic distribution: a label's spread on the scale of log odds.
_SETTLED = 0.02  # A standard deviation that moves by less than this part is settled far within its own error.
_MOST_ROUNDS = 40  # A bound on cost. About 10 are usual.
_LEAST_VARIANCE = 1e-8  # Of the errors, as a part of the label's. It keeps an exact fit's matrix positive definite.
_GRID = np.linspace(-3.5, 3, 11)  # In standard errors of the log of a standard deviation, whose lower tail is longer.


@dataclass
class Posterior:
    """The likelihood as a normal curve in the coefficients, and the standard deviation of each batch."""

    terms: Terms
    information: Information
    pull: Vector
    """The gradient of that curve at 0."""
    sds: Vector
    prior_scales: Vector

    @property
    def penalty(self) -> Vector:
        sds = np.append(_INTERCEPT_SD, self.sds.repeat(self.terms.sizes) * self.terms.relative_sds)
        return np.asarray(sds**-2.0)

    def precision(self) -> Precision:
        return Precision(self.information, self.penalty)

    def degrees_of_freedom(self, precision: Precision) -> Vector:
        """How many coefficients each batch has in effect, after pooling."""
        return self._by_batch(1 - precision.prior_shares).clip(0)

    def _by_batch(self, values: Vector) -> Vector:
        sizes = self.terms.sizes
        return np.asarray(np.bincount(np.arange(len(sizes)).repeat(sizes), values[1:], len(sizes)), np.float64)

    def updated_sds(self, coefficients: Vector, degrees_of_freedom: Vector) -> Vector:
        """Fellner and Schall's step, toward the mode of the posterior of their logs."""
        squares = (self._by_batch(self.penalty * coefficients**2) + 1) * self.sds**2
        return np.sqrt(squares / (degrees_of_freedom + self.sds / self.prior_scales))

    def borrowed(self, batch: int) -> Vector:
        """For each level, the part of its effect's precision that comes from the prior and not from its own rows."""
        return (self.penalty / self.precision().diagonal)[self.terms.span(batch)]

    def draws(self, batch: int, n_pairs: int, rng: np.random.Generator) -> Matrix:
        """Coefficients by term and draw, averaged over the standard deviation of one batch.

        Draw i + n_pairs mirrors draw i about its mean, so that the mean of the draws has no error of its own.
        """
        effective = self.degrees_of_freedom(self.precision())[batch]
        standard_error = (1 + 2 * effective**2 / self.terms.sizes[batch]) ** -0.5
        candidates = [self._with_sd(batch, self.sds[batch] * np.exp(step * standard_error)) for step in _GRID]
        logs = np.array([candidate._log_density(batch) for candidate in candidates])
        cumulative = np.exp(logs - logs.max()).cumsum()
        chosen = np.searchsorted(cumulative / cumulative[-1], (np.arange(n_pairs) + 0.5) / n_pairs)
        chosen = rng.permutation(chosen)

        normals = rng.standard_normal((len(self.pull), n_pairs))
        normals /= np.sqrt(np.mean(normals**2, axis=1, keepdims=True))
        means = np.empty_like(normals)
        deviations = np.empty_like(normals)
        for at in np.unique(chosen):
            precision = candidates[at].precision()
            means[:, chosen == at] = precision.solve(self.pull)[:, None]
            deviations[:, chosen == at] = precision.deviations(normals[:, chosen == at])
        return np.hstack([means + deviations, means - deviations])

    def _with_sd(self, batch: int, sd: float) -> "Posterior":
        sds = self.sds.copy()
        sds[batch] = sd
        return replace(self, sds=sds)

    def _log_density(self, batch: int) -> float:
        """Of the log of one batch's standard deviation, with the coefficients integrated out, up to a constant."""
        precision = self.precision()
        evidence = self.pull @ precision.solve(self.pull) - precision.log_determinant + np.log(self.penalty).sum()
        return float(evidence / 2 + np.log(self.sds[batch]) - self.sds[batch] / self.prior_scales[batch])


def fit_linear(terms: Terms, design: Design, y: Vector, weights: Vector) -> tuple[Vector, Posterior]:
    """The coefficients and their posterior, for a label of mean 0 and variance 1."""
    products = Information.of(design, weights, _tail_size(terms))
    pull = design.sums(weights * y)
    sds = terms.prior_scales
    error_variance = 1.0
    for _ in range(_MOST_ROUNDS):
        information = products.times(1 / error_variance)
        posterior = Posterior(terms, information, pull / error_variance, sds, terms.prior_scales)
        precision = posterior.precision()
        coefficients = precision.solve(posterior.pull)
        degrees_of_freedom = posterior.degrees_of_freedom(precision)
        sds = posterior.updated_sds(coefficients, degrees_of_freedom)
        squares = float(weights @ (y - design @ coefficients) ** 2)
        residual_degrees = max(float(weights.sum() - 1 - degrees_of_freedom.sum()), 1.0)
        before = error_variance
        error_variance = max(squares / residual_degrees, _LEAST_VARIANCE)
        if _is_settled(np.append(sds, error_variance), np.append(posterior.sds, before)):
            break
    return coefficients, posterior


def fit_logistic(terms: Terms, design: Design, y: Vector, weights: Vector) -> tuple[Vector, Posterior]:
    """The coefficients and their posterior by Laplace's approximation, for a label of 0 and 1."""
    prior_scales = _LOGISTIC_SD * terms.prior_scales

    def derivatives(coefficients: Vector) -> tuple[Information, Vector]:
        probability = expit(design @ coefficients)
        information = Information.of(design, weights * probability * (1 - probability), _tail_size(terms))
        return information, design.sums(weights * (y - probability))

    def loss(coefficients: Vector) -> float:
        log_odds = design @ coefficients
        return float(weights @ (np.logaddexp(0, log_odds) - y * log_odds))

    def approximation(coefficients: Vector, sds: Vector) -> Posterior:
        information, gradient = derivatives(coefficients)
        return Posterior(terms, information, gradient + information @ coefficients, sds, prior_scales)

    coefficients = np.zeros(1 + terms.sizes.sum())
    coefficients[0] = np.log((weights @ y + 0.5) / (weights @ (1 - y) + 0.5))
    posterior = approximation(coefficients, prior_scales)
    for _ in range(_MOST_ROUNDS):
        before = posterior.sds
        sds = _best_sds(posterior)
        penalty = replace(posterior, sds=sds).penalty
        fit = newton(derivatives, coefficients, penalty=penalty, loss=loss, tolerance=0.5, solve=solve)
        coefficients = fit.coefficients
        posterior = approximation(coefficients, sds)
        if _is_settled(sds, before):
            break
    return coefficients, posterior


def _best_sds(posterior: Posterior) -> Vector:
    """While the likelihood's curve is held fixed, which needs no pass over the rows."""
    for _ in range(_MOST_ROUNDS):
        precision = posterior.precision()
        sds = posterior.updated_sds(precision.solve(posterior.pull), posterior.degrees_of_freedom(precision))
        if _is_settled(sds, posterior.sds):
            break
        posterior = replace(posterior, sds=sds)
    return sds


def _is_settled(new: Vector, old: Vector) -> bool:
    return bool(np.abs(np.log(new / old)).max(initial=0) < _SETTLED)


def _tail_size(terms: Terms) -> int:
    return len(terms.levels[-1]) if terms.levels else 0
