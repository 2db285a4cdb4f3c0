import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from shiftkit.base.newton import logistic_derivatives, newton

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
Y = RNG.random(200) < 1 / (1 + np.exp(-X[:, 0]))
WEIGHTS = RNG.uniform(0.5, 2, 200)


def derivatives(beta):
    return logistic_derivatives(X, Y, WEIGHTS, X @ beta)


def loss(beta):
    return WEIGHTS @ (np.logaddexp(0, X @ beta) - Y * (X @ beta))


@pytest.mark.parametrize("safeguard", [{"loss": loss}, {"length": lambda step: np.abs(step).max()}])
def test_it_reaches_scikit_learns_ridge_from_a_start_where_plain_steps_diverge(safeguard):
    reference = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(X, Y, WEIGHTS).coef_[0]
    found = newton(derivatives, np.full(3, 8.0), penalty=2.0, **safeguard)
    assert found.converged and found.coefficients == pytest.approx(reference, abs=1e-5)


def test_a_strong_penalty_holds_the_coefficients_at_their_centre():
    assert newton(derivatives, np.zeros(3), penalty=1e9, centre=0.3).coefficients == pytest.approx([0.3] * 3, abs=1e-6)


def test_separated_classes_show_in_the_last_step():
    terms = np.array([[-1.0], [1.0]])
    found = newton(lambda beta: logistic_derivatives(terms, np.array([0, 1]), np.ones(2), terms @ beta), np.zeros(1))
    assert found.last_step[0] > 0.5


@pytest.mark.filterwarnings("error")
def test_a_step_that_overflows_is_halved_without_a_warning():
    def derivatives(beta):
        return np.exp(beta)[:, None], 1000 - np.exp(beta)

    fit = newton(derivatives, np.zeros(1), loss=lambda beta: float(np.exp(beta[0]) - 1000 * beta[0]))
    assert fit.coefficients == pytest.approx(np.log([1000]))
