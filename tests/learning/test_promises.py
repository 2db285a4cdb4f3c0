"""A learner's own loss or constraint survives the default combiner, and its one estimator runs alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, VotingRegressor
from sklearn.linear_model import HuberRegressor, LinearRegression, LogisticRegression, QuantileRegressor, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError, ShiftkitWarning
from shiftkit.learning.promises import promise_of

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(600, 2)), columns=["a", "b"])
NEW = pd.DataFrame(RNG.normal(0.5, size=(600, 2)), columns=["a", "b"])
Y, TRUTH = (rows.a.to_numpy() + RNG.normal(size=600) for rows in (X, NEW))
FIGURES = Moments(means={"a": 0.5, "b": 0.5})


def boosting(**options):
    return HistGradientBoostingRegressor(max_iter=15, max_leaf_nodes=4, learning_rate=0.3, **options)


@pytest.mark.parametrize(
    ("estimator", "text"),
    [
        (boosting(), None),
        (boosting(monotonic_cst=[0, 0]), None),
        (make_pipeline(StandardScaler(), Ridge()), None),
        (boosting(loss="absolute_error"), "absolute error"),
        (boosting(monotonic_cst={"a": 1}), "monotone constraints"),
        (boosting(interaction_cst=[[0], [1]]), "interaction constraints"),
        (GridSearchCV(make_pipeline(StandardScaler(), QuantileRegressor()), {}), "quantile loss"),
        (VotingRegressor([("a", Ridge()), ("b", HuberRegressor())]), "robust loss"),
        (LinearRegression(positive=True), "positive coefficients"),
    ],
)
def test_promises_are_read_from_the_options(estimator, text):
    assert getattr(promise_of(estimator, regression=True), "text", None) == text


def test_a_quantile_survives_the_default_combiner_tuning_and_the_targets_labels():
    learner = boosting(loss="quantile", quantile=0.9)
    with pytest.warns(ShiftkitWarning, match="would undo the learner's quantile loss"):
        model = shiftkit.fit(X, Y, Sample(NEW, labels=TRUTH), "cbps", learner, tune={"max_iter": [1, 15]})
    assert np.mean(model.predict(NEW) >= TRUTH) == pytest.approx(0.9, abs=0.05)


def test_a_monotone_model_stays_monotone_when_the_targets_labels_pull_the_other_way():
    labels = TRUTH - 3 * NEW.a.to_numpy() + 5
    with pytest.warns(ShiftkitWarning, match="contradict"):
        model = shiftkit.fit(X, Y, Sample(NEW, labels=labels), "cbps", boosting(monotonic_cst={"a": 1}))
    grid = pd.DataFrame([(a, b) for b in (-1, 0, 1) for a in np.linspace(-3, 3, 100)], columns=["a", "b"])
    assert (np.diff(model.predict(grid).reshape(3, -1)) > -1e-12).all()
    assert model.predict(NEW).mean() == pytest.approx(labels.mean(), abs=0.1)


def test_class_weights_and_a_threshold_are_kept():
    rare = Y > 1.5
    cautious = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    for learner in (LogisticRegression(class_weight="balanced"), cautious):
        model = shiftkit.fit(X, rare, FIGURES, learner=learner)
        assert (model.predict(NEW) == model.estimator_.predict(NEW)).all() and model.predict(NEW).mean() > 0.35


@pytest.mark.parametrize("learner", ["linear", RandomForestClassifier(3)], ids=["scaled", "unscaled"])
def test_the_one_estimator_encodes_its_own_columns_without_shiftkit(learner):
    rows = X.assign(
        b=X.b.where(X.index % 7 > 0),
        town=np.resize(["x", "y", None, "z"], 600),
        code=np.arange(600) % 3,
        owns=np.where(Y > 1, "Yes", "No"),
    )
    model = shiftkit.fit(rows, Y > 0, Moments(means={"a": 0.5}), "auto", learner, "weighted", categorical="code")
    stored = pickle.dumps(model.estimator_)
    assert b"shiftkit" not in stored
    assert pickle.loads(stored).predict_proba(rows) == pytest.approx(model.predict_proba(rows))


def test_a_mix_has_no_one_estimator():
    model = shiftkit.fit(X, Y, FIGURES, learner=Ridge())
    assert not hasattr(model, "estimator_")
    with pytest.raises(ShiftkitError, match='combiner="weighted"'):
        _ = model.estimator_


@pytest.mark.parametrize(("value", "task"), [(5.0, None), (5.5, "regression"), ("yes", None)])
def test_a_constant_label_is_named_and_predicted(value, task):
    with pytest.warns(ShiftkitWarning, match='"spend" is .* in every row'):
        model = shiftkit.fit(X.assign(spend=value), "spend", FIGURES, learner="linear", task=task, intervals=True)
    assert (model.predict(NEW) == value).all()
