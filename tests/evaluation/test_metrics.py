"""Each metric is scikit-learn's, and each row's score is its influence on it."""

from functools import partial

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError
from shiftkit.evaluation.metrics import METRICS, Metric, Outputs, metric_of


def scored(n, mean=0.0, seed=0):
    """The score sees x alone, and z bears on the label too."""
    x, z, luck = np.random.default_rng(seed).normal(size=(3, n))
    rows = pd.DataFrame({"x": x + mean, "z": z + mean})
    rows["amount"] = rows["x"] + rows["z"] + luck
    return rows.assign(score=expit(rows["x"]).round(2), y=np.where(rows["amount"] > 0, "yes", "no"), w=np.exp(z / 2))


ROWS = scored(300)
REAL = ROWS["y"] == "yes"
REFERENCES = {
    "precision": partial(metrics.precision_score, REAL, ROWS["score"] > 0.5),
    "recall": partial(metrics.recall_score, REAL, ROWS["score"] > 0.5),
    "f1": partial(metrics.f1_score, REAL, ROWS["score"] > 0.5),
    "balanced accuracy": partial(metrics.balanced_accuracy_score, REAL, ROWS["score"] > 0.5),
    "average_precision": partial(metrics.average_precision_score, REAL, ROWS["score"]),
    "auc": partial(metrics.roc_auc_score, REAL, ROWS["score"]),
    "specificity": partial(metrics.recall_score, ~REAL, ROWS["score"] <= 0.5),
    "ks": lambda sample_weight: np.ptp(
        metrics.roc_curve(REAL, ROWS["score"], sample_weight=sample_weight)[:2], 0
    ).max(),
    "calibration-bias": lambda sample_weight: np.average(ROWS["score"] - REAL, weights=sample_weight),
    "calibration-slope": lambda sample_weight: np.polyfit(ROWS["score"], 1.0 * REAL, 1, w=sample_weight**0.5)[0],
    "rmse": partial(metrics.root_mean_squared_error, ROWS["amount"], ROWS["score"]),
    "r2": partial(metrics.r2_score, ROWS["amount"], ROWS["score"]),
}


def estimated(metric, label="y", **options):
    return shiftkit.estimate(ROWS, label, None, sample_weight="w", predictions="score", metric=metric, **options)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_score_is_the_metric_plus_its_derivative_by_the_rows_weight(name):
    both = np.c_[1 - ROWS["score"], ROWS["score"]]
    rows = Outputs(both, np.c_[both[:, 1] <= 0.5, both[:, 1] > 0.5], 1, np.c_[~REAL, REAL])
    rows = Outputs(both[:, 1], truth=ROWS["amount"].to_numpy()) if name in ("rmse", "r2") else rows
    shares = (ROWS["w"] / ROWS["w"].sum()).to_numpy()
    value, scores = REFERENCES[name](sample_weight=shares), metric_of(name).scores(rows, shares)
    assert estimated(name, "amount" if name in ("rmse", "r2") else "y").value == pytest.approx(value)
    for row in range(4):
        moved = REFERENCES[name](sample_weight=shares + 1e-7 * (np.arange(300) == row))
        assert scores[row] - value == pytest.approx((moved - value) / 1e-7, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "function", "label"),
    [("auc", metrics.roc_auc_score, "y"), ("f1", metrics.f1_score, "y"), ("r2", metrics.r2_score, "amount")],
)
def test_a_function_gets_the_value_and_the_error_of_the_built_in(name, function, label):
    ours, theirs = estimated(name, label), estimated(function, label)
    assert theirs.value == pytest.approx(ours.value)
    assert theirs.standard_error == pytest.approx(ours.standard_error, rel=0.1)


def test_the_threshold_and_the_positive_class_can_be_chosen():
    expected = metrics.precision_score(~REAL, ROWS["score"] > 0.3, sample_weight=ROWS["w"])
    result = estimated("precision", threshold=0.3, positive="NO")
    assert (result.value, result.name) == (pytest.approx(expected), 'the model\'s precision for "no"')


def test_a_models_own_threshold_decides():
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.1).fit(ROWS[["x"]], REAL)
    result = shiftkit.estimate(ROWS[["x"]], REAL, None, model=model, metric="accuracy")
    assert result.value == pytest.approx(model.score(ROWS[["x"]], REAL))


def test_several_classes_take_a_column_each_or_the_predicted_class():
    chances, y = (
        softmax(np.c_[-ROWS["x"], 0 * ROWS["x"] + 0.5, ROWS["x"]], axis=1),
        np.digitize(ROWS["amount"], [-1, 1]),
    )
    expected = metrics.f1_score(y, chances.argmax(axis=1), average="macro")
    for predictions in (chances, chances.argmax(axis=1)):
        assert shiftkit.estimate(ROWS, y, None, predictions=predictions, metric="f1").value == pytest.approx(expected)


def test_scores_that_are_no_probabilities_need_a_threshold():
    assert shiftkit.estimate(ROWS, "y", None, predictions="x").value == pytest.approx(
        metrics.roc_auc_score(REAL, ROWS["x"])
    )
    with pytest.raises(ShiftkitError, match="--threshold"):
        shiftkit.estimate(ROWS, "y", None, predictions="x", metric="recall")


@pytest.mark.parametrize(("name", "function"), [("precision", metrics.precision_score), ("auc", metrics.roc_auc_score)])
def test_a_shift_that_the_score_does_not_see_is_corrected(name, function):
    source, target = (scored(n, mean, n).drop(columns=["amount", "w"]) for n, mean in ((3000, 0), (20_000, 0.6)))
    result = shiftkit.estimate(
        source, "y", Sample(target.drop(columns="y")), "moment-matching", predictions="score", metric=name
    )
    truth = function(target["y"] == "yes", target["score"] if name == "auc" else target["score"] > 0.5)
    assert result.low < truth < result.high < result.low + 0.1


def test_published_shares_of_the_classes_set_the_level_of_the_labels():
    source, target = (scored(600, 0, seed)[["score", "y"]] for seed in (1, 2))
    known = Sample(target[["score"]], moments=Moments(shares={"y": {"yes": 80, "no": 20}}))
    result = shiftkit.estimate(source, "y", known, "uniform", predictions="score", metric="precision", threshold=0)
    assert result.value == pytest.approx(0.8)


def test_scores_for_another_class_are_noticed_or_matched_by_name():
    assert "--positive" in estimated("auc", positive="no").warnings[0]
    assert not estimated("auc").warnings
    rows = ROWS.assign(yes=ROWS["score"], no=1 - ROWS["score"])
    result = shiftkit.estimate(rows, "y", None, predictions=["yes", "no"], metric="auc")
    assert result.value == pytest.approx(REFERENCES["auc"]())


def test_a_targets_scores_on_another_scale_are_no_probabilities():
    target = Sample(ROWS[["x"]].assign(score=100 * ROWS["score"]))
    with pytest.raises(ShiftkitError, match="outside 0 to 1, first at row 0"):
        shiftkit.estimate(ROWS, "y", target, "uniform", predictions=ROWS["score"], columns=["x"])


def test_ratings_with_predictions_between_them_are_amounts():
    stars = ROWS["amount"].clip(-2, 2).round()
    result = shiftkit.estimate(ROWS, stars.to_numpy(), None, predictions="x")
    assert (result.value, result.warnings) == (pytest.approx(metrics.mean_squared_error(stars, ROWS["x"])), [])


def test_a_decision_function_gives_ranks():
    model = RidgeClassifier().fit(ROWS[["x"]], REAL)
    result = shiftkit.estimate(ROWS[["x"]], REAL, None, model=model, metric="auc")
    assert result.value == pytest.approx(metrics.roc_auc_score(REAL, ROWS["x"]))


@pytest.mark.parametrize("n", [299, 300])
def test_a_function_that_moves_in_jumps_gets_the_bootstraps_error(n):
    rows, function = ROWS[:n], metrics.median_absolute_error
    errors = np.random.default_rng(0).choice((rows["amount"] - rows["x"]).abs(), (500, n))
    result = shiftkit.estimate(rows, "amount", None, predictions="x", metric=function)
    assert result.standard_error == pytest.approx(np.median(errors, axis=1).std(), rel=0.3)


def test_a_perfect_metric_still_has_an_interval():
    result = estimated("recall", threshold=0)
    assert result.value == pytest.approx(1)
    assert 0.9 < result.low < 0.99


def test_a_metric_is_given_what_it_declares_whatever_its_names():
    def error(y_true, y_pred, sample_weight):
        return np.average(y_pred, weights=sample_weight)

    for needs, given in (("probabilities", ROWS["score"]), ("classes", ROWS["score"] > 0.5)):
        result = estimated(Metric(error, needs=needs, greater_is_better=True))
        assert (result.value, result.warnings) == (pytest.approx(np.average(given, weights=ROWS["w"])), [])
    assert "to need predicted classes and to be better when lower" in estimated(error).warnings[0]
    with pytest.raises(ShiftkitError, match="It takes probabilities"):
        shiftkit.estimate(ROWS, "y", None, predictions="x", metric=Metric(error, "probabilities", True))


def test_scikit_learns_metrics_go_by_their_name_and_not_by_their_arguments():
    def log_loss(y_true, y_pred, sample_weight):  # As it was up to version 1.8.
        return metrics.log_loss(y_true, y_pred, sample_weight=sample_weight)

    log_loss.__module__ = metrics.log_loss.__module__
    assert estimated(log_loss).value == pytest.approx(estimated("log-loss").value)
    assert not metric_of(metrics.d2_absolute_error_score).is_loss
    assert metric_of(partial(metrics.fbeta_score, beta=2)).needs == "classes"
    assert metric_of("cohen_kappa_score").function is metrics.cohen_kappa_score


@pytest.mark.parametrize("prefix", ["", "p_"])
def test_a_class_that_the_labelled_rows_lack_keeps_its_column(prefix):
    columns = {"yes": 0.9 * ROWS["score"], "maybe": 0.1, "no": 0.9 - 0.9 * ROWS["score"]}
    frame = pd.DataFrame(columns).add_prefix(prefix)
    expected = -np.log(np.where(REAL, columns["yes"], columns["no"])).mean()
    named = shiftkit.estimate(ROWS.join(frame), "y", None, predictions=list(frame), metric="log-loss")
    apart = shiftkit.estimate(ROWS, "y", None, predictions=frame, metric=metrics.log_loss)
    assert [named.value, apart.value] == pytest.approx([expected, expected])


def test_a_frame_of_predictions_passes_the_check_of_its_index():
    frame = pd.DataFrame({0: 1 - ROWS["score"], 1: ROWS["score"]})
    with pytest.raises(ShiftkitError, match="another order"):
        shiftkit.estimate(ROWS[::-1], "y", None, predictions=frame, metric="auc")


@pytest.mark.parametrize("labelled", [["y"], ["said"], ["y", "said"]])
def test_value_labels_give_the_results_of_their_codes(labelled, tmp_path):
    rows = ROWS[["x", "score"]].assign(y=1 * REAL, said=1 * (ROWS["score"] > 0.5))
    labels = {name: {0: "Repaid", 1: "Default"} for name in labelled}
    pyreadstat.write_sav(rows, tmp_path / "rows.sav", variable_value_labels=labels)
    model = LogisticRegression().fit(rows[["x"]], rows["y"])
    for options in ({"predictions": "said"}, {"predictions": "score", "positive": 1}, {"model": model}):
        plain, coded = (
            shiftkit.estimate(X, "y", None, metric="recall", **options)
            for X in (rows, shiftkit.read(tmp_path / "rows.sav"))
        )
        assert coded.value == pytest.approx(plain.value)


def test_an_unknown_metric_and_several_thresholds_are_told_what_there_is():
    with pytest.raises(ShiftkitError) as refusal:
        estimated("ece")
    assert all(f'"{name}"' in str(refusal.value) for name in METRICS)
    with pytest.raises(ShiftkitError, match=r"shiftkit\.thresholds"):
        estimated("recall", threshold=[0.3, 0.5])


def test_a_threshold_that_no_metric_uses_is_named():
    assert "threshold plays no part" in estimated("auc", threshold=0.3).warnings[0]


def test_a_positive_class_without_a_model_points_to_the_tables():
    rows = pd.DataFrame({"member": ["yes", "no"] * 20})
    with pytest.raises(shiftkit.ShiftkitError, match=r"class of a model.*use tabulate"):
        shiftkit.estimate(rows, "member", None, positive="yes")
