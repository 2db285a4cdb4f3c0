"""A classifier's metrics at every threshold."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

import shiftkit
from shiftkit import Sample, ShiftkitError
from shiftkit.evaluation.thresholds.grid import spread_over


def scored(n, mean, seed):
    """The score is the true probability."""
    rng = np.random.default_rng(seed)
    x = rng.normal(mean, 1, n)
    return pd.DataFrame({"x": x, "score": expit(2 * x), "y": 1 * (rng.random(n) < expit(2 * x))})


SOURCE = scored(3000, -0.8, 0)
NEW = scored(4000, -0.2, 1)
QUICK = {"predictions": "score", "weights": "moment-matching", "outcome_model": "linear"}


@pytest.fixture(scope="module")
def curve():
    at = np.arange(1, 10) / 10
    return shiftkit.thresholds(
        SOURCE, "y", Sample(NEW.drop(columns="y")), metrics=["precision", "recall"], at=at, **QUICK
    )


def test_the_curves_are_those_of_the_target(curve):
    values = curve.frame.set_index(["metric", "threshold"])["value"]
    for at in (0.2, 0.5, 0.8):
        assert values["precision", at] == pytest.approx(metrics.precision_score(NEW["y"], NEW["score"] > at), abs=0.03)
        assert values["recall", at] == pytest.approx(metrics.recall_score(NEW["y"], NEW["score"] > at), abs=0.03)
    assert values["recall"].is_monotonic_decreasing
    assert curve.frame["flagged"][0] == pytest.approx((NEW["score"] > 0.1).mean())


def test_a_line_is_what_estimate_gives(curve):
    found = shiftkit.estimate(SOURCE, "y", Sample(NEW.drop(columns="y")), metric="recall", threshold=0.5, **QUICK)
    (line,) = curve.frame.query("metric == 'recall' and threshold == 0.5").itertuples()
    assert (line.value, line.low, line.high) == pytest.approx((found.value, found.low, found.high))


def test_the_best_threshold_for_costs_is_bayess(curve):
    assert curve.best(costs={"false_positive": 1, "false_negative": 4}) == 0.2
    assert curve.best(costs={"false positive": 3, "true-positive": -2}) == 0.6
    assert curve.best("accuracy") == 0.5


def test_the_best_threshold_can_be_held_to_another_metric(curve):
    precise = curve.frame.query("metric == 'precision' and value >= 0.8")["threshold"]
    assert curve.best("recall", at_least={"precision": 0.8}) == precise.min() > curve.best("recall")
    with pytest.raises(ShiftkitError, match="No threshold"):
        curve.best("recall", at_least={"precision": 1})


def test_without_a_target_it_is_the_sources_own_curve_and_undefined_figures_are_missing():
    found = shiftkit.thresholds(SOURCE, "y", None, predictions="x", metrics="precision", at=[0, 99])
    assert found.frame["value"][0] == pytest.approx(metrics.precision_score(SOURCE["y"], SOURCE["x"] > 0))
    assert np.isnan(found.frame["value"][1])


def test_the_targets_labels_are_followed():
    target = Sample(NEW[:500].assign(y=1 - NEW["y"]), labels="y")
    found = shiftkit.thresholds(SOURCE[:500], "y", target, metrics="accuracy", at=0.5, **QUICK)
    assert found.frame["value"][0] == pytest.approx(((NEW["score"] > 0.5) != NEW["y"])[:500].mean(), abs=0.02)
    assert any("contradict" in warning for warning in found.warnings)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_the_grid_is_round_and_reaches_both_ends_of_rare_scores(scale):
    scores = scale * expit(np.random.default_rng(0).normal(-5, 2, 5000))
    grid = spread_over(scores)
    flagged = (scores[:, None] > grid).mean(axis=0)
    assert flagged[0] > 0.99 > 0.01 > flagged[-1] > 0
    assert np.diff(flagged).min() > -0.12
    assert max(len(f"{each:e}".partition("e")[0].rstrip("0")) for each in grid) <= len("1.23")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "auc"}, "same at every threshold"),
        ({"at": "high"}, "list of numbers"),
        ({"costs": {"false_negativ": 1}}, "false_negative"),
        ({"costs": {"false_negative": 1}}, "the same for every row"),
    ],
)
def test_what_cannot_apply_is_refused(options, message):
    with pytest.raises(ShiftkitError, match=message):
        shiftkit.thresholds(SOURCE[:100], "y", None, predictions="score", **options)


def test_the_command_gives_json_a_table_and_a_page(cli):
    SOURCE[:400].to_csv("s.csv", index=False)
    NEW[:400].drop(columns="y").to_csv("t.csv", index=False)
    line = (
        "thresholds s.csv --target t.csv --label y --predictions score --weights uniform --metric f1 --at 0.2,0.5,0.8"
    )
    line += " --cost false-positive=1 --cost false-negative=4 --json --report r.html -o out.csv"
    found = json.loads(cli(line).stdout)
    assert found["best"]["cost"] == 0.2
    assert len(found["rows"]) == len(pd.read_csv("out.csv")) == 6
    assert "the mean cost is best at a threshold of 0.2" in Path("r.html").read_text()
