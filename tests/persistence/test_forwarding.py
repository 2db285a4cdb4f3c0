"""Weights reach every model inside a learner, however it is put together."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import shiftkit
from shiftkit.plugin import fit_weighted, takes_weights

# Every other row follows the opposite law, and has almost no weight. Unweighted, x tells nothing.
X = np.random.default_rng(0).normal(size=(200, 1)).repeat(2, axis=0)
SIGNS = np.resize([1, -1], len(X))
Y, WEIGHTS = X[:, 0] * SIGNS, np.where(SIGNS > 0, 2, 1e-4)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def vote(*members):
    return ensemble.VotingRegressor([(f"m{at}", each) for at, each in enumerate(members)])


def search(**options):
    # Scored without weights, the flat line of the large penalty would win.
    return GridSearchCV(scaled(Ridge()), {"ridge__alpha": [1e9, 0.1]}, cv=2, **options)


REGRESSORS = {
    "vote": vote(scaled(Ridge()), Ridge(), "drop"),
    "vote of plain models": vote(Ridge(), ensemble.AdaBoostRegressor(LinearRegression(), n_estimators=2)),
    "vote of votes": vote(vote(scaled(Ridge()), RidgeCV()), scaled(vote(scaled(Ridge())))),
    "vote of searches": vote(search(), search(scoring="r2")),
    "vote with boosting": vote(scaled(Ridge()), ensemble.HistGradientBoostingRegressor(learning_rate=1, max_iter=3)),
    "stack": ensemble.StackingRegressor([("a", scaled(Ridge())), ("b", Ridge())], cv=2),
    "stack under a pipeline": ensemble.StackingRegressor([("a", Ridge())], scaled(Ridge()), cv=2),
    "bag": ensemble.BaggingRegressor(scaled(Ridge()), 3),
    "transformed label": TransformedTargetRegressor(vote(scaled(Ridge())), transformer=StandardScaler()),
    "union": vote(make_pipeline(make_union(StandardScaler(), PCA()), Ridge())),
    "search": search(),
    "search by a list": search(scoring=["r2", "neg_median_absolute_error"], refit="r2"),
    "search by a dict": search(scoring={"a": make_scorer(mean_absolute_error, greater_is_better=False)}, refit="a"),
    "search over models": GridSearchCV(scaled(Ridge()), {"ridge": [Lasso(1e9), Ridge()]}, cv=2),
    "search over a vote": RandomizedSearchCV(vote(scaled(Ridge())), {"m0__ridge__alpha": [1e9, 1]}, n_iter=2, cv=2),
}
CLASSIFIERS = {
    "calibrated": CalibratedClassifierCV(scaled(LogisticRegression()), cv=2),
    "calibrated search": CalibratedClassifierCV(GridSearchCV(LogisticRegression(), {"C": [1, 9]}, cv=2), cv=2),
    "soft vote": ensemble.VotingClassifier(
        [("a", scaled(LogisticRegression())), ("b", CalibratedClassifierCV(scaled(LogisticRegression()), cv=2))],
        voting="soft",
    ),
    "stack": ensemble.StackingClassifier([("a", scaled(LogisticRegressionCV(Cs=[1], cv=2)))], cv=2),
    "one against the rest": OneVsRestClassifier(scaled(LogisticRegression())),
}


def fitted(learner, y):
    return shiftkit.fit(pd.DataFrame({"x": X[:, 0]}), y, None, "uniform", learner, "weighted", sample_weight=WEIGHTS)


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_composite_regressor_learns_the_weighted_law(name, tmp_path):
    model = fitted(REGRESSORS[name], Y)
    assert model.predict({"x": [-1, 1]}) == pytest.approx([-1, 1], abs=0.15)
    shiftkit.save(model, tmp_path / "model")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_composite_classifier_learns_the_weighted_law(name, tmp_path):
    model = fitted(CLASSIFIERS[name], Y > 0)
    assert model.predict_proba({"x": [-2, 2]})[:, 1] == pytest.approx([0, 1], abs=0.1)
    shiftkit.save(model, tmp_path / "model")


@pytest.mark.skipif(sklearn.__version__.startswith("1.6"), reason="its scorers do not say what they take")
def test_a_metric_without_weights_is_named_and_does_not_stop_a_search():
    with pytest.warns(shiftkit.ShiftkitWarning, match='without weights by "neg_max_error"'):
        model = fitted(search(scoring={"a": "r2", "b": "neg_max_error"}, refit="a"), Y)
    assert model.predict({"x": [1]}) == pytest.approx([1], abs=0.05)


def test_a_vote_takes_weights_only_if_every_member_does():
    with pytest.raises(shiftkit.ShiftkitError, match=r"(no|not support) sample weights"):
        fitted(vote(Ridge(), KNeighborsRegressor()), Y)
    assert not takes_weights(GridSearchCV(scaled(KNeighborsRegressor()), {}))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("learner", "n_rows"),
    [
        (ensemble.HistGradientBoostingClassifier(max_iter=2), 10_001),
        (scaled(ensemble.HistGradientBoostingClassifier(max_iter=2, early_stopping=True)), 100),
        (ensemble.GradientBoostingClassifier(n_estimators=2, n_iter_no_change=1), 100),
    ],
    ids=["by default", "in a pipeline", "by patience"],
)
def test_early_stopping_bears_a_class_of_one_row(learner, n_rows, weighted):
    x = np.resize([0.0, 1.0], n_rows)
    fit_weighted(learner, x[:, None], np.r_[2, x[1:]].astype(int), 1 + x if weighted else None)
    assert learner.classes_.tolist() == [0, 1, 2]
    assert learner.predict_proba([[1.0]]).argmax() == 1
