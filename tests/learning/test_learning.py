"""Learners, combiners and the two scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from conftest import people
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import shiftkit
from shiftkit import Moments, Sample, Selection, ShiftClassifier, ShiftkitError, ShiftkitWarning, ShiftRegressor
from shiftkit_builtin.combiners.hybrid_threshold import gain_curve

OLDER = Moments(means={"age": 44})
LEARNERS = ["linear", "svm", "random-forest:n_estimators=20", "gradient-boosting:max_iter=30"]


@pytest.fixture
def w(X):
    return shiftkit.weigh(X, OLDER).values


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [ShiftRegressor(), ShiftClassifier()], ids=repr)
def test_scikit_learns_own_checks(model):
    results = check_estimator(model, on_fail=None)
    assert len(results) > 40
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


@pytest.mark.parametrize("learner", ["ols", *LEARNERS])
def test_each_learner_does_regression(X, y, learner):
    new = people(300, 40, seed=3)
    assert shiftkit.fit(X, y, OLDER, learner=learner).score(new, new["income"]) > 0.65


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("edges", [[35], [32, 45]])
def test_each_learner_does_classification(X, target, learner, edges):
    names = np.array(["young", "older", "oldest"])
    model = shiftkit.fit(X, names[np.digitize(X["age"], edges)], OLDER, learner=learner)
    assert model.score(target, names[np.digitize(target["age"], edges)]) > 0.9
    assert (model.classes_[model.predict_proba(target).argmax(axis=1)] == model.predict(target)).all()


def test_weighted_ols_is_the_weighted_normal_equations(X, y, w):
    A = pd.get_dummies(X, drop_first=True).assign(one=1).to_numpy(float)
    expected = A @ np.linalg.solve(A.T @ (A * w[:, None]), A.T @ (w * y))
    assert shiftkit.fit(X, y, OLDER, learner="ols", combiner="weighted").predict(X) == pytest.approx(expected)


def test_an_estimator_equals_itself_weighted_by_hand(X, y, w):
    model = shiftkit.fit(X[["age"]], y, OLDER, learner=Ridge(5000), combiner="weighted")
    assert model.predict(X) == pytest.approx(Ridge(5000).fit(X[["age"]], y, w).predict(X[["age"]]))


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_equals_itself_weighted_by_hand(X, y, w, routing):
    X = X.assign(height=np.where(X.index % 9, np.linspace(150, 200, len(X)), np.nan))
    encode = make_column_transformer((OneHotEncoder(), ["sex", "region"]), remainder=SimpleImputer(strategy="median"))
    pipeline = make_pipeline(encode, StandardScaler(), Ridge(100))
    with sklearn.config_context(enable_metadata_routing=routing):
        model = shiftkit.fit(X, y, OLDER, learner=pipeline, combiner="weighted")
    assert model.predict(X) == pytest.approx(pipeline.fit(X, y, ridge__sample_weight=w).predict(X))


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error"])
def test_a_search_over_a_pipeline_scores_with_the_weights(X, y, w, scoring):
    X, (train, test) = X[["age"]], next(KFold(2).split(X))
    pipeline = make_pipeline(StandardScaler(), Ridge())
    search = GridSearchCV(pipeline, {"ridge__alpha": [1.0]}, cv=[(train, test)], scoring=scoring)
    model = shiftkit.fit(X, y, OLDER, learner=search, combiner="weighted")
    pipeline.fit(X.iloc[train], y[train], ridge__sample_weight=w[train])
    expected = sklearn.metrics.get_scorer(scoring or "r2")(pipeline, X.iloc[test], y[test], sample_weight=w[test])
    assert model.combiner_.model_.estimator.best_score_ == pytest.approx(expected)


def test_a_learner_without_weights_is_refused_or_resampled(X, y):
    with pytest.raises(ShiftkitError, match=r"takes no sample weights.*--resample"):
        shiftkit.fit(X, y, OLDER, learner=KNeighborsRegressor())
    everyone = KNeighborsRegressor(len(X))
    model = shiftkit.fit(X, X["age"].to_numpy(), OLDER, learner=everyone, combiner="weighted", resample=True)
    assert model.predict(X[:1]) == pytest.approx(44, abs=0.6)


def test_a_classifier_without_probabilities_offers_none(X, w):
    labels = (X["age"] > 40).to_numpy()
    model = shiftkit.fit(X[["age"]], labels, OLDER, learner=SVC(), combiner="weighted")
    assert not hasattr(model, "predict_proba")
    assert (model.predict(X) == SVC().fit(X[["age"]], labels, w).predict(X[["age"]])).all()


@pytest.mark.filterwarnings("error::shiftkit.ShiftkitWarning")
def test_a_kernel_on_many_rows_is_flagged_before_training():
    x = np.zeros((50_001, 1))
    with pytest.raises(ShiftkitWarning, match="may take hours"):
        shiftkit.fit(x, np.arange(len(x)) / 3, None, learner="svm")


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_is_that_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    importance, extra = rng.integers(1, 12, 60) / 4, rng.normal(size=60)
    cuts, gains = gain_curve(importance, importance * extra)
    best = max([-np.inf, *importance], key=lambda cut: (importance * extra)[importance <= cut].sum())
    assert ((importance <= cuts[gains.argmax()]) == (importance <= best)).all()


def test_the_hybrid_switches_between_hand_made_models(X, w):
    X, labels = X[["age"]], np.sin(X["age"].to_numpy() / 6) > 0
    model = shiftkit.fit(X, labels, OLDER, learner=LogisticRegression(), combiner="hybrid-threshold:threshold=1")
    plain, weighted = (LogisticRegression().fit(X, labels, each).predict_proba(X) for each in (None, w))
    assert model.predict_proba(X) == pytest.approx(np.where(w[:, None] <= 1, plain, weighted))
    assert model.to_dict()["details"]["share_of_source"]["unweighted"] == np.mean(w <= 1)


def test_the_hybrid_beats_both_its_parts_on_the_cubic():
    rng = np.random.default_rng(0)
    x, new = rng.normal(0, 0.7, (4000, 1)), rng.normal(0, 1, (20_000, 1))
    y = (x**3 - x)[:, 0] + rng.normal(0, 0.3, 4000)
    target = Selection(lambda rows: np.exp(-(1 / 0.49 - 1) * rows["x0"] ** 2 / 2))
    errors = {
        combiner: np.mean(
            (shiftkit.fit(x, y, target, "auto", "ols", combiner).predict(new) - (new**3 - new)[:, 0]) ** 2
        )
        for combiner in ("unweighted", "weighted", "hybrid-threshold")
    }
    assert errors["hybrid-threshold"] < errors["weighted"] < errors["unweighted"]


def test_the_hybrid_refuses_weights_that_depend_on_the_label(X, y):
    with pytest.raises(ShiftkitError, match=r"hybrid-threshold.*depend on the label"):
        shiftkit.fit(X, y, Moments(means={"income": 30_000}), combiner="hybrid-threshold")


def test_flatten_and_blend_are_their_formulas(X, y, w):
    X = X[["age"]]
    by_hand = [LinearRegression().fit(X, y, w**power).predict(X) for power in (0, 0.5, 1)]
    assert shiftkit.fit(X, y, OLDER, "auto", "ols", "flatten:power=0.5").predict(X) == pytest.approx(by_hand[1])
    assert shiftkit.fit(X, y, OLDER, "auto", "ols", "blend").predict(X) == pytest.approx(np.mean(by_hand, axis=0))


def test_flatten_corrects_a_learner_that_is_wrong_for_the_data():
    rows = people(3000, 38, seed=0)
    assert shiftkit.fit(rows, "income", OLDER, "auto", "ols", "flatten").to_dict()["details"]["power"] >= 0.75


@pytest.mark.parametrize("known", ["figures", "chances"])
def test_auto_corrects_in_full_when_selection_depends_on_the_label(known):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=8000)})
    rows["y"] = rows["x"] + rng.normal(size=8000)
    rows["p"] = 0.15 * np.exp(0.5 * rows["y"].clip(upper=3.5))
    source = rows[rng.random(8000) < rows["p"]]
    target = Selection("p") if known == "chances" else Moments(means={"x": 0, "y": 0})
    model = shiftkit.fit(source, "y", target, learner="linear", ignore="p")
    assert abs(model.predict(rows).mean()) < 0.1  # Unweighted it is 0.5, and a blend would give 0.25.


def test_auto_holds_back_when_weights_only_add_variance():
    errors = {"auto": [], "weighted": []}
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(150, 10))
        target = Selection(lambda rows: np.exp(rows["x0"].clip(upper=3) - 3))
        y = x.sum(axis=1) + rng.normal(size=150)
        for combiner, found in errors.items():
            model = shiftkit.fit(x, y, target, learner="linear", combiner=combiner)
            found.append(np.mean((model.predict(np.eye(10)) - 1) ** 2))
    assert np.mean(errors["auto"]) < 0.8 * np.mean(errors["weighted"])


def test_tuning_picks_the_option_of_least_weighted_loss(X, y):
    model = shiftkit.fit(X, y, OLDER, learner="linear", tune={"alpha": [1e6, "0.5", 1e4]})
    assert model.to_dict()["learner"] == "linear:alpha=0.5"
    with pytest.raises(ShiftkitError, match='Did you mean "alpha"'):
        shiftkit.fit(X, y, OLDER, learner="linear", tune={"alfa": [1]})


def test_the_task_is_inferred_and_reported(X, y):
    tasks = [shiftkit.fit(X, labels, None, learner="linear").task for labels in (y, y.round(), y > 3e4, "sex")]
    assert tasks == ["regression", "regression", "classification", "classification"]
    with pytest.warns(ShiftkitWarning, match="taken as classes"):
        shiftkit.fit(X, np.arange(len(X)) % 5, None, learner="linear")


def test_a_target_passes_through_cross_validation(X, y, target):
    model = ShiftRegressor("moment-matching", "linear")
    assert cross_val_score(model, X, y, params={"target": Sample(target[: len(X)])}, cv=2).min() > 0.6


def test_one_seed_gives_one_result_with_any_number_of_jobs(X, y, target):
    options = {"weights": "ulsif", "learner": "random-forest:n_estimators=5", "combiner": "hybrid-threshold"}
    first, second = (shiftkit.fit(X, y, Sample(target), n_jobs=n, **options).predict(target) for n in (1, 2))
    assert (first == second).all()
    assert (first != shiftkit.fit(X, y, Sample(target), random_state=1, **options).predict(target)).any()
