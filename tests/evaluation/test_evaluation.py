"""`estimate` and `compare` against populations whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import people
from scipy import stats
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import shiftkit
from shiftkit import Moments, Sample, Selection, ShiftkitError, ShiftkitWarning


def drawn(seed, n=300):
    """The target has x ~ N(0.5, 1), where the mean of y is 0.5 + 1.25 / 2."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": x + x**2 / 2 + rng.normal(size=n)}), pd.DataFrame({"x": rng.normal(0.5, 1, n)})


@pytest.mark.parametrize(
    "known",
    [Moments(means={"x": 0.5}), Selection(lambda rows: np.exp(-rows["x"] / 2 - 3))],
    ids=["moments", "selection"],
)
def test_intervals_hold_about_95_times_in_100(known):
    found = [shiftkit.estimate(drawn(seed)[0], "y", known) for seed in range(150)]
    assert 0.91 < np.mean([each.low < 1.125 < each.high for each in found]) < 0.995
    spread = np.std([each.value for each in found])
    assert np.mean([each.standard_error for each in found]) == pytest.approx(spread, rel=0.2)


def test_the_estimate_is_right_when_only_the_outcome_model_is():
    source, target = drawn(0, 4000)
    found = shiftkit.estimate(source, "y", Sample(target), "uniform")
    assert found.method == "doubly robust"
    assert found.value == pytest.approx(1.125, abs=0.08)
    assert found.unweighted == pytest.approx(0.5, abs=0.08)


def test_the_estimate_is_right_when_only_the_weights_are():
    source, target = drawn(0, 4000)
    blind = source.assign(shift_weight=np.exp(source["x"] / 2), x=0.0)
    assert shiftkit.estimate(blind, "y", Sample(target * 0), "column").value == pytest.approx(1.125, abs=0.1)


def test_the_error_counts_the_targets_own_noise_and_weights():
    source, target = drawn(0, 2000)
    few, weights = target[:50], np.resize([1, 3], 50)
    found = shiftkit.estimate(source[["x"]], source["x"].to_numpy(), Sample(few, weights), "moment-matching")
    mean = np.average(few["x"], weights=weights)
    assert found.value == pytest.approx(mean, abs=0.01)
    assert found.standard_error == pytest.approx(np.linalg.norm(weights * (few["x"] - mean)) / 100, rel=0.05)


def test_without_weights_the_error_is_the_textbooks_and_copies_in_a_cluster_add_nothing(source):
    once = shiftkit.estimate(source, "age", None)
    assert once.standard_error == pytest.approx(stats.sem(source["age"]))
    copies = pd.concat([source] * 3).reset_index(names="person")
    assert shiftkit.estimate(copies, "age", None, clusters="person").standard_error == pytest.approx(
        once.standard_error
    )


def test_label_shift_has_an_interval_that_allows_for_the_estimated_shares():
    rng = np.random.default_rng(0)
    y, hidden = rng.random(600) < 0.3, rng.random(600) < 0.6
    source, target = (pd.DataFrame({"x": 2 * each + rng.normal(size=600)}) for each in (y, hidden))
    found = shiftkit.estimate(source.assign(y=y), "y", Sample(target), "label-shift")
    assert found.low < 0.6 < found.high < found.low + 0.25


@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        ("mse", metrics.mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("accuracy", lambda y, p, **w: metrics.accuracy_score(y, p > 0.5, **w)),
        ("log-loss", metrics.log_loss),
        ("brier", lambda y, p, **w: 2 * metrics.brier_score_loss(y, p, **w)),
        ("auc", metrics.roc_auc_score),
    ],
)
def test_each_metric_is_scikit_learns_under_the_weights(metric, reference):
    rows = drawn(0)[0].round(1)
    X, chance, regression = rows[["x"]], expit(-rows["x"]), metric in ("mse", "mae")
    y = rows["y"] if regression else rows["y"] > 0
    model = (LinearRegression() if regression else LogisticRegression()).fit(X, y)
    outputs = model.predict(X) if regression else model.predict_proba(X)[:, 1]
    found = shiftkit.estimate(X.assign(p=chance), y, Selection("p"), model=model, metric=metric)
    assert found.value == pytest.approx(reference(y, outputs, sample_weight=1 / chance))
    assert found.low < found.value < found.high


def test_scoring_a_model_on_its_training_rows_is_flagged(X, y):
    model = shiftkit.fit(X, y, None, learner="linear")
    with pytest.warns(ShiftkitWarning, match="trained on these very rows"):
        shiftkit.estimate(X, y, None, model=model)
    with pytest.raises(ShiftkitError, match='no metric "auc"'):
        shiftkit.estimate(X, y, None, model=model, metric="auc")


def test_compare_finds_a_gain_of_the_true_size():
    source, fresh = people(3000, 38, 1), people(50_000, 46, 2)
    table = shiftkit.compare(source, "income", Sample(fresh[:3000]), ["auto"], ["ols"], ["weighted"])
    assert table.verdict.startswith("Weighting helps")
    models = table.fit_recommended(), shiftkit.fit(source, "income", None, learner="ols")
    weighted, plain = (np.mean((model.predict(fresh) - fresh["income"]) ** 2) for model in models)
    assert table["low"][0] < weighted - plain < table["high"][0] < 0


def test_compare_says_so_when_weighting_does_not_help():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 15))
    known = Selection(lambda rows: np.exp(rows["x0"].clip(upper=3) - 3))
    table = shiftkit.compare(X, X.sum(axis=1) + rng.normal(size=300), known, learners="ols", combiners="weighted")
    assert table.verdict == "Weighting does not help here: use ols unweighted."
    assert list(table[table["recommended"]]["combiner"]) == ["unweighted"]


def test_compare_fits_each_set_of_weights_once_and_lists_what_cannot_work(X, y, monkeypatch):
    from shiftkit_builtin.weights import MomentMatching

    fits, fit = [], MomentMatching.fit
    monkeypatch.setattr(MomentMatching, "fit", lambda self, shift: fits.append(self) or fit(self, shift))
    choices = ["moment-matching", "ulsif"], ["ols", "linear"], ["weighted", "hybrid-threshold"]
    table = shiftkit.compare(X, y, Moments(means={"income": 28_000}), *choices)
    errors = table.groupby(["weights", "combiner"])["error"].first()
    assert len(fits) == 1
    assert errors["moment-matching", "weighted"] == ""
    assert "depend on the label" in errors["moment-matching", "hybrid-threshold"]
    assert "takes target rows" in errors["ulsif", "weighted"]


def test_compare_saves_the_recommended_model_whose_metric_can_be_estimated(cli):
    line = "compare source.csv --moments moments.csv --label income --learner linear --tune alpha=1,1e5"
    assert "95% interval" in cli(line).stdout
    found = json.loads(cli(f"{line} --json -o best.shiftkit").stdout)
    (best,) = (each for each in found["candidates"] if each["recommended"])
    assert shiftkit.read_manifest("best.shiftkit")["summary"]["learner"] == best["learner"] == "linear"
    held = people(400, 38, seed=5)
    held.to_csv("held.csv", index=False)
    errors = (shiftkit.load("best.shiftkit").predict(held) - held["income"]) ** 2
    expected = np.average(errors, weights=shiftkit.weigh(held, Moments.read("moments.csv")).values)
    line = "estimate held.csv --moments moments.csv --model best.shiftkit --label income --json"
    assert json.loads(cli(line).stdout)["value"] == pytest.approx(expected)


def test_an_outcome_derived_from_a_feature_leaves_it_a_feature():
    source, target = drawn(0, 1000)
    found = shiftkit.estimate(source[["x"]], source["x"] > 0, Sample(target), "moment-matching")
    assert found.value == pytest.approx(np.mean(target["x"] > 0), abs=0.01)


def test_an_outcome_that_the_target_has_too_is_flagged(X, target):
    with pytest.warns(ShiftkitWarning, match='"age" is also in the target'):
        shiftkit.estimate(X, "age", Sample(target), "moment-matching")


def test_clusters_without_weight_stay_in_the_design_and_their_values_play_no_part():
    source, target = drawn(0)
    cluster = np.arange(300) % 30
    kept = cluster < 4
    found = shiftkit.estimate(source, "y", None, sample_weight=1.0 * kept, clusters=cluster)
    alone = shiftkit.estimate(source[kept], "y", None, clusters=cluster[kept])
    assert found.value == pytest.approx(alone.value)
    assert found.standard_error**2 == pytest.approx(alone.standard_error**2 * (30 / 29) / (4 / 3))
    first, second = (
        shiftkit.estimate(source.assign(y=source["y"].where(kept, other)), "y", Sample(target), "uniform", 1.0 * kept)
        for other in (0, -999)
    )
    assert first.value == pytest.approx(second.value)
    with pytest.raises(ShiftkitError, match="at least 2 clusters"):
        shiftkit.estimate(source, "y", None, sample_weight=1.0 * (cluster == 0), clusters=cluster)
