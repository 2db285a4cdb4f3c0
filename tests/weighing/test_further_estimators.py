"""CBPS, energy balancing and the ratio of normals, each against what its mathematics implies."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

import shiftkit
from shiftkit import Sample
from shiftkit_builtin.weights.ulsif import _solve_with_penalties

pytestmark = pytest.mark.filterwarnings("ignore::shiftkit.ShiftkitWarning")

NAMES = ["cbps", "energy", "gaussian"]


def normal(n_rows, seed, mean=(0, 0), covariance=((1, 0), (0, 1))):
    return np.random.default_rng(seed).multivariate_normal(mean, covariance, n_rows)


def weights(source, target, name):
    return shiftkit.weigh(source, Sample(target), weights=name).values


def test_cbps_finds_the_odds_of_a_true_logistic_model():
    source = normal(5000, 0)
    result = shiftkit.weigh(source, Sample(normal(5000, 1, (0.5, -0.3))), weights="cbps")
    assert np.polyfit(source @ [0.5, -0.3], np.log(result.values), 1)[0] == pytest.approx(1, abs=0.08)
    assert result.details["J_statistic"] < 16.3  # Of χ² with 3 degrees of freedom, one in a thousand is above.


def test_cbps_shows_a_wrong_model_and_balances_better_than_its_likelihood():
    from sklearn.linear_model import LogisticRegression

    source, target = normal(3000, 0), normal(3000, 1, (0.8, 0), ((0.3, 0), (0, 1)))
    result = shiftkit.weigh(source, Sample(target), weights="cbps")
    model = LogisticRegression(C=1e6).fit(np.vstack([source, target]), np.repeat([0, 1], 3000))
    gaps = [
        abs(np.average(source[:, 0], weights=w) - target[:, 0].mean())
        for w in (result.values, np.exp(model.decision_function(source)))
    ]
    assert gaps[0] < gaps[1] and result.details["J_statistic"] > 50


def test_exact_cbps_is_entropy_balancing():
    source, target = normal(800, 0), normal(500, 1, (0.5, 0.2), ((0.5, 0), (0, 1)))
    expected = weights(source, target, "moment-matching")
    assert weights(source, target, "cbps:exact=true,penalty=1e-6") == pytest.approx(expected, rel=1e-4)


def test_energy_balancing_solves_the_papers_quadratic_programme():
    source, target = normal(40, 0), normal(30, 1, (0.7, 0))
    s, t = source / source.std(axis=0), target / source.std(axis=0)
    across, within, among = cdist(s, t).mean(axis=1), cdist(s, s), cdist(t, t).mean()

    def distance(shares):
        return 2 * shares @ across - shares @ within @ shares - among

    adds_up = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    best = minimize(distance, np.full(40, 1 / 40), bounds=[(0, 1)] * 40, constraints=adds_up, tol=1e-12)
    result = weights(source, target, "energy:penalty=1e-4") / 40
    assert distance(result) == pytest.approx(best.fun, rel=1e-4)
    assert result == pytest.approx(best.x, abs=1e-3)


def test_gaussian_gives_the_ratio_of_two_normal_densities():
    mean, covariance = (0.4, -0.2), ((0.6, 0.25), (0.25, 0.8))
    source = normal(20_000, 0)
    true = multivariate_normal(mean, covariance).pdf(source) / multivariate_normal((0, 0)).pdf(source)
    assert np.mean((weights(source, normal(20_000, 1, mean, covariance), "gaussian") - true) ** 2) < 0.01 * true.var()


def test_gaussian_shrinks_away_differences_that_are_noise():
    source, target = np.random.default_rng(0).normal(size=(2, 300, 40))
    assert weights(source, target, "gaussian").std() < 0.3 < 1 < weights(source, target, "gaussian:shrinkage=0").std()


def test_one_outlier_does_not_take_all_of_gaussians_weight():
    source = np.vstack([normal(899, 0), [[12, 0]]])
    assert weights(source, normal(900, 1, (0, 0), ((3, 0), (0, 1))), "gaussian").max() == pytest.approx(900**0.5)


@pytest.mark.parametrize("name", NAMES)
def test_units_and_a_level_that_the_target_lacks_are_no_obstacle(name):
    rng = np.random.default_rng(0)
    source = pd.DataFrame({"x": rng.normal(size=400), "kind": rng.choice(list("abc"), 400), "fixed": 1.0})
    target = pd.DataFrame({"x": rng.normal(0.4, 1, 400), "kind": rng.choice(list("ab"), 400), "fixed": 1.0})
    result = weights(source, target, name)
    assert result[source["kind"] == "c"].mean() < 0.2
    assert np.average(source["x"], weights=result) == pytest.approx(target["x"].mean(), abs=0.1)
    rescaled = weights(*(rows.assign(x=1e4 * rows["x"] + 7) for rows in (source, target)), name)
    assert rescaled == pytest.approx(result, abs=1e-4)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("n_source", "n_target", "n_columns"), [(30, 30, 60), (200, 1, 2), (2, 50, 1)])
def test_few_rows_give_finite_weights(name, n_source, n_target, n_columns):
    rng = np.random.default_rng(0)
    result = weights(rng.normal(size=(n_source, n_columns)), 0.3 * rng.normal(size=(n_target, n_columns)), name)
    assert result.mean() == pytest.approx(1)


def test_gaussian_is_no_worse_than_equal_weights_on_skewed_columns():
    rng = np.random.default_rng(0)
    pool, target = rng.lognormal(size=(2, 1500, 4))
    chance = np.where(pool[:, 0] > 1.5, 0.15, 0.9)
    kept = rng.random(1500) < chance
    true = 1 / chance[kept] / np.mean(1 / chance[kept])
    errors = [np.mean((weights(pool[kept], target, name) - true) ** 2) for name in ("gaussian", "gaussian:shrinkage=0")]
    assert errors[0] < true.var() < errors[1]


@pytest.mark.parametrize("name", NAMES)
def test_a_model_that_needs_the_importance_of_new_rows_is_stored_as_plain_arrays(name, tmp_path):
    source, target = normal(150, 0), normal(150, 1, (0.7, 0))
    model = shiftkit.fit(source, source[:, 0] ** 2, Sample(target), name, "linear", "hybrid-threshold:threshold=1")
    shiftkit.save(model, tmp_path / "m.shiftkit")
    assert shiftkit.read_manifest(tmp_path / "m.shiftkit")["tied_to_versions"] == []
    assert shiftkit.load(tmp_path / "m.shiftkit").predict(target) == pytest.approx(model.predict(target), abs=1e-12)


@pytest.mark.parametrize("centres", [1, 2, 30])
def test_ulsif_solves_for_every_penalty_as_a_direct_solver_does(centres):
    kernels = np.random.default_rng(0).random((20, centres))
    H, h, penalties = kernels.T @ kernels, kernels.mean(axis=0), np.array([1e-4, 0.1, 10])
    direct = [np.linalg.solve(H + penalty * np.eye(centres), h) for penalty in penalties]
    assert pytest.approx(np.array(direct), rel=1e-6) == _solve_with_penalties(H, h, penalties).T
