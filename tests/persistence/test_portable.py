"""A learner as plain arrays predicts what the library that trained it does."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from shiftkit.learning.portable.reading import portable, quickest, read
from shiftkit.plugin import build_learner

RNG = np.random.default_rng(0)
# Rounded, so that new rows fall exactly on values of the source.
X, NEW = RNG.normal(size=(300, 4)).round(1), RNG.normal(size=(700, 4)).round(1)
Y = X[:, 0] ** 2 + X[:, 1] + RNG.normal(size=300)
LABELS = {"number": Y, "two classes": np.where(Y > 1, "yes", "no"), "four classes": np.digitize(Y, [0, 1, 2]) * 3}
EXACT = [
    "linear",
    "random-forest:n_estimators=4",
    "random-forest:n_estimators=9,max_depth=3",
    "gradient-boosting:max_iter=4,min_samples_leaf=1,max_leaf_nodes=32",
    "gradient-boosting:max_iter=3,min_samples_leaf=1,max_leaf_nodes=33",
    "gradient-boosting:max_iter=2,min_samples_leaf=200",
]


def outputs(model, rows):
    return model.predict(rows) if getattr(model, "classes_", None) is None else model.predict_proba(rows)


def trained(spec, label):
    return build_learner(spec, "regression" if label == "number" else "classification", 0).fit(X, LABELS[label])


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("spec", EXACT)
def test_lines_and_trees_agree_to_the_last_bit(spec, label):
    fitted = trained(spec, label)
    for rows in (NEW, NEW[:1], NEW[:5]):
        assert np.array_equal(outputs(read(fitted), rows), outputs(fitted, rows))
    assert np.array_equal(read(fitted).predict(NEW), fitted.predict(NEW))


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_support_vector_machines_agree(kernel, label):
    fitted = trained(f"svm:kernel={kernel}", label)
    assert outputs(read(fitted), NEW) == pytest.approx(outputs(fitted, NEW), abs=1e-11)
    assert hasattr(read(fitted).scores.margins, "vectors") == (kernel != "linear")


@pytest.mark.parametrize(
    "learner",
    [
        ensemble.HistGradientBoostingRegressor(max_iter=8),
        ensemble.HistGradientBoostingRegressor(max_iter=3, max_leaf_nodes=60, min_samples_leaf=1),
        ensemble.HistGradientBoostingRegressor(max_iter=140, max_leaf_nodes=3, loss="poisson"),
        ensemble.HistGradientBoostingRegressor(max_iter=5, loss="quantile", quantile=0.9),
        ensemble.ExtraTreesRegressor(3, random_state=0),
        DecisionTreeRegressor(random_state=0),
    ],
    ids=["masks", "walk", "two groups", "quantile", "extra trees", "one tree"],
)
def test_missing_values_go_the_way_that_they_were_taught(learner):
    gaps = np.where(np.random.default_rng(1).random(NEW.shape) < 0.2, np.nan, NEW)
    learner.fit(gaps[:300], np.abs(Y) + 5 * np.isnan(gaps[:300, 2]))
    for rows in (gaps, gaps[:6]):
        assert np.array_equal(read(learner).predict(rows), learner.predict(rows))


@pytest.mark.parametrize("spec", ["random-forest:n_estimators=3,max_depth=4", "random-forest:n_estimators=2", EXACT[3]])
def test_a_row_on_a_threshold_and_rows_beyond_one_block(spec):
    fitted = trained(spec, "number")
    trees = read(fitted).scores.trees
    thresholds = (trees[0] if isinstance(trees, list) else trees).threshold
    rows = np.random.default_rng(2).choice(
        np.r_[thresholds, np.nextafter(thresholds, 9), -thresholds, thresholds + 1e-7], (17_000, 4)
    )
    assert np.array_equal(read(fitted).predict(rows), fitted.predict(rows))


def test_what_the_arrays_could_not_express_has_no_portable_form():
    codes = np.abs(X).astype(int)
    assert portable(ensemble.HistGradientBoostingRegressor(max_iter=2, categorical_features=[0]).fit(codes, Y)) is None
    assert portable(Ridge().fit(pd.DataFrame(X, columns=list("abcd")), Y)) is None
    assert portable(Ridge()) is None


def test_a_library_that_changes_the_meaning_of_its_state_is_noticed(monkeypatch):
    fitted = Ridge().fit(X, Y)
    assert portable(fitted) is not None
    monkeypatch.setattr(Ridge, "predict", lambda self, rows: rows @ self.coef_ - self.intercept_)
    assert portable(fitted) is None


def test_the_quick_form_follows_a_second_fit():
    fitted = ensemble.HistGradientBoostingRegressor(max_iter=2, warm_start=True).fit(X, Y)
    assert quickest(fitted, NEW) is quickest(fitted, NEW) is not fitted
    for change in ({"max_iter": 4}, {"warm_start": False, "learning_rate": 1}):
        fitted.set_params(**change).fit(X, Y)
        assert np.array_equal(quickest(fitted, NEW).predict(NEW), fitted.predict(NEW))
