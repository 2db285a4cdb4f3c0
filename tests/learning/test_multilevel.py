"""The multilevel learner, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import shiftkit
from shiftkit_builtin.multilevel import algebra
from shiftkit_builtin.multilevel.estimators import MultilevelClassifier, MultilevelRegressor
from shiftkit_builtin.multilevel.terms import Terms

RNG = np.random.default_rng(0)


def frame(n_rows, n_areas):
    areas = pd.Categorical(np.arange(n_rows) % n_areas, categories=range(n_areas + 1))
    return pd.DataFrame({"x": RNG.normal(size=n_rows), "kind": pd.Categorical(RNG.choice(3, n_rows)), "area": areas})


@pytest.mark.parametrize("dense_cells", [0, 10**6], ids=["sparse", "dense"])
def test_eliminating_the_widest_category_gives_what_the_whole_matrix_does(dense_cells, monkeypatch):
    monkeypatch.setattr(algebra, "_DENSE_CELLS", dense_cells)
    X = frame(80, 9)
    design = Terms.of(X, {}, curves=True).design(X)
    whole = np.hstack([design.dense, design.levels.toarray()])
    weights = RNG.uniform(0.5, 2, 80)
    penalty = RNG.uniform(0.5, 2, whole.shape[1])
    covariance = np.linalg.inv((whole.T * weights) @ whole + np.diag(penalty))

    precision = algebra.Precision(algebra.Information.of(design, weights, 10), penalty)
    assert precision.solve(penalty) == pytest.approx(covariance @ penalty)
    assert precision.log_determinant == pytest.approx(-np.linalg.slogdet(covariance)[1])
    assert precision.prior_shares[-10:].sum() == pytest.approx((penalty * covariance.diagonal())[-10:].sum())
    root = precision.deviations(np.eye(len(penalty)))
    assert root @ root.T == pytest.approx(covariance, abs=1e-9)


def test_a_balanced_layout_is_pooled_as_the_analysis_of_variance_says():
    X = frame(2000, 200)[["area"]]
    y = RNG.normal(0, 0.4, 201)[X.area] + RNG.normal(size=2000)
    by_area = y.reshape(10, 200)
    borrowed = by_area.var(axis=0, ddof=1).mean() / (10 * by_area.mean(axis=0).var(ddof=1))
    model = MultilevelRegressor().fit(X, y)
    assert model.predict(X[:200]) == pytest.approx(y.mean() + (1 - borrowed) * (by_area.mean(0) - y.mean()), abs=0.03)
    assert model.borrowed("area")[[0, 200]] == pytest.approx([borrowed, 1], abs=0.02)


def test_a_weight_counts_as_so_many_rows():
    X = frame(300, 20)[["kind", "area"]]
    y = RNG.choice(["a", "b", "c"], 300, p=[0.6, 0.3, 0.1])
    copies = RNG.integers(1, 4, 300)
    repeated = MultilevelClassifier().fit(X.loc[X.index.repeat(copies)], y.repeat(copies))
    assert MultilevelClassifier().fit(X, y, copies).predict_proba(X) == pytest.approx(repeated.predict_proba(X))


def test_a_curve_is_followed_and_goes_on_straight():
    X = frame(1000, 5)
    model = MultilevelRegressor().fit(X, X.x**2 + RNG.normal(0, 0.3, 1000))
    predictions = model.predict(X[:6].assign(x=[-1, 0, 1, 5, 6, 7], kind=0, area=0))
    assert predictions[:3] == pytest.approx([1, 0, 1], abs=0.15)
    assert np.diff(predictions[3:], 2) == pytest.approx(0, abs=1e-8)


def test_the_draws_of_a_mean_have_its_standard_error():
    X = frame(1200, 3)[["area"]]
    y = RNG.random(1200) < np.array([0.2, 0.5, 0.8])[X.area]
    draws = MultilevelClassifier().fit(X, y).draw_means(X[:3], sparse.eye_array(3, format="csr"), "area", 2000, 0)
    assert draws[:, 1].std(axis=1) == pytest.approx(np.sqrt(np.array([0.16, 0.25, 0.16]) / 400), rel=0.1)


@pytest.mark.parametrize("label", ["amount", "answer"])
def test_it_is_stored_as_plain_arrays_and_pools_every_level(label, tmp_path):
    rows = pd.DataFrame({"x": RNG.normal(size=1500), "town": [f"T{at % 150}" for at in range(1500)]})
    effects = RNG.normal(0, 2, 150)[np.arange(1500) % 150]
    amount = effects + RNG.normal(size=1500)
    y = amount if label == "amount" else np.where(amount > 0, "yes", "no")
    model = shiftkit.fit(rows, y, shiftkit.Moments(means={"x": 0.3}), learner="multilevel", intervals=True)
    shiftkit.save(model, tmp_path / "model")
    loaded = shiftkit.load(tmp_path / "model")
    assert not shiftkit.persistence.model_file.read_manifest(tmp_path / "model")["tied_to_versions"]
    assert (loaded.predict(rows) == model.predict(rows)).all() and loaded.score(rows, y) > 0.8
    assert loaded.predict(rows.iloc[0].to_dict()) == pytest.approx(model.predict(rows)[:1])
