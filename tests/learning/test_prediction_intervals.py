"""Prediction intervals and sets hold in the target."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.svm import LinearSVC

from shiftkit import Sample, Selection, ShiftkitError, ShiftkitWarning, fit
from shiftkit.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::shiftkit.ShiftkitWarning")


def fanning(n_rows, seed, moved=0.0):
    """The noise has a standard deviation of 0.5 below x = 0, and of 2 above."""
    rng = np.random.default_rng(seed)
    x = rng.normal(moved, size=n_rows)
    return pd.DataFrame({"x": x, "y": x + (0.5 + 1.5 * expit(6 * x)) * rng.normal(size=n_rows)})


def held(model, rows, level=0.9):
    if model.task == "classification":
        return model.predict_set(rows, level)[rows.y.to_numpy()[:, None] == model.classes_].mean()
    low, high = model.predict_interval(rows, level).T
    return np.mean((low <= rows.y) & (rows.y <= high))


@pytest.mark.parametrize("combiner", ["auto", "unweighted", "hybrid-threshold"])
def test_intervals_hold_at_each_level_and_follow_the_noise(combiner):
    rows = fanning(10_000, 1, 0.7)
    model = fit(fanning(3000, 0), "y", Sample(rows), "moment-matching", "linear", combiner, intervals=True)
    for level in (0.5, 0.9, 0.97):
        assert held(model, rows, level) == pytest.approx(level, abs=0.08 * np.sqrt(level * (1 - level)))
    widths = np.diff(model.predict_interval(pd.DataFrame({"x": [-1.0, 1.0]}))).ravel()
    assert widths == pytest.approx([3.29 * 0.5, 3.29 * 2], rel=0.25)


def test_intervals_hold_where_selection_depends_on_the_label():
    rows = fanning(12_000, 0)
    rows["chance"] = np.where((rows.y - rows.x).abs() > 1.5, 0.15, 0.9)
    source = rows[:6000][np.random.default_rng(1).random(6000) < rows.chance[:6000]]
    weighted, plain = (
        fit(source, "y", target, learner="linear", ignore="chance", intervals=True)
        for target in (Selection("chance"), None)
    )
    assert held(plain, rows[6000:]) < 0.8
    assert held(weighted, rows[6000:]) == pytest.approx(0.91, abs=0.025)


def test_rows_of_one_cluster_do_not_vouch_for_each_other():
    source = fanning(300, 0).assign(home=range(300)).loc[np.repeat(range(300), 4)]
    learner = ExtraTreesRegressor(5, random_state=0)
    model = fit(source, "y", None, learner=learner, clusters="home", intervals=True)
    assert held(model, fanning(3000, 1)) > 0.87
    assert model.intervals_.size == pytest.approx(300, rel=0.05)


def test_labelled_rows_with_larger_errors_widen_the_intervals():
    rows = fanning(5000, 1)
    rows["y"] += 3 * np.random.default_rng(2).normal(size=5000)
    target = Sample(rows.assign(y=rows.y.where(rows.index < 200)), labels="y")
    model = fit(fanning(1000, 0), "y", target, "uniform", "linear", intervals=True)
    assert 0.87 < held(model, rows) < 0.96
    assert any("rest mostly on those 200 rows" in each for each in model.doubts())


def test_intervals_stop_at_an_end_where_labels_pile_up():
    rows = fanning(1000, 0).clip(lower=0)
    assert fit(rows, "y", None, learner="linear", intervals=True).predict_interval(rows).min() == 0


@pytest.mark.parametrize(("learner", "most"), [("linear", 0.93), (LinearSVC(), 1)], ids=["chances", "hard"])
def test_sets_hold_and_are_never_empty(learner, most):
    source, rows = (each.assign(y=np.digitize(each.y, [-1, 1])) for each in (fanning(3000, 0), fanning(6000, 1, 0.7)))
    model = fit(source, "y", Sample(rows), "moment-matching", learner, task="classification", intervals=True)
    assert 0.885 < held(model, rows) <= most
    assert model.predict_set(rows, 0.05).any(axis=1).all()


def test_a_level_that_cannot_be_given_is_refused_or_doubted():
    rows = fanning(60, 0)
    with pytest.raises(ShiftkitError, match="--intervals"):
        fit(rows, "y", None, learner="linear").predict_interval(rows)
    model = fit(rows, "y", None, learner="linear", intervals=True)
    with pytest.raises(ShiftkitError, match="between 0 and 1"):
        model.predict_interval(rows, 90)
    with pytest.warns(ShiftkitWarning, match="too few"):
        model.predict_interval(rows, 0.99)


@pytest.mark.parametrize("classes", [False, True])
def test_the_command_line_writes_intervals_and_sets(tmp_path, monkeypatch, classes):
    monkeypatch.chdir(tmp_path)
    rows = fanning(1000, 0).assign(chance=0.5)
    rows.assign(y=np.where(rows.y > 0, "up", "down") if classes else rows.y).to_csv("s.csv", index=False)
    for line in (
        "fit s.csv --selection chance --label y --learner linear --intervals -o m.shiftkit",
        "predict m.shiftkit s.csv --interval 0.9 -o p.csv",
    ):
        done = CliRunner().invoke(main, line.split())
        assert done.exit_code == 0, done.output
    written = pd.read_csv("p.csv")
    if classes:
        assert set(written.prediction_set) == {"down", "up", "down | up"}
    else:
        assert written.y.between(written.prediction_low, written.prediction_high).mean() == pytest.approx(0.9, abs=0.03)
