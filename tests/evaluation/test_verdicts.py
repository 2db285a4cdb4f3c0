"""What results say of themselves is true, on noise and on real shifts. benchmarks/trust.py measures how often."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import people
from scipy import stats

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError, ShiftkitWarning
from shiftkit.evaluation.comparison.verdict import Judged, conclude
from shiftkit.plugin import Combiner, Learner
from shiftkit.variance.inference import Inference, SamplingError


class Tree(Learner):
    def build(self, task, seed):
        from sklearn.tree import DecisionTreeRegressor

        return DecisionTreeRegressor(random_state=seed)


class Bagged(Combiner):
    """Averages, and does not say so."""

    def fit(self, training):
        ((self.models_, _),) = training.cross_fit([training.importance], 3)

    def predict(self, X, importance):
        return np.mean([model.predict(X) for model in self.models_], axis=0)


@pytest.mark.parametrize("combiner", ["auto", Bagged()], ids=["auto", "undeclared"])
def test_the_gain_from_averaging_is_not_put_down_to_the_weights(combiner):
    rng = np.random.default_rng(0)
    rows = people(600, 38, seed=1).assign(shift_weight=rng.lognormal(0, 0.3, 600))
    table = shiftkit.compare(rows, "income", None, "column", [Tree()], [combiner])
    best = table.iloc[0]
    assert table.verdict.startswith("Averaging models helps")
    assert best["high"] < 0 < best["weighting_high"]
    assert best["averaging"] + best["weighting"] == pytest.approx(best["difference"])


def test_a_class_of_a_few_rows_proves_nothing(source):
    rare = source["age"].rank(ascending=False).to_numpy() <= 4
    table = shiftkit.compare(source[["age"]], rare, Moments(shares={"y": {True: 0.3, False: 0.7}}), learners="linear")
    assert table.verdict.startswith('Too few rows have "True"')


def test_a_comparison_keeps_its_verdict_when_sorted_or_filtered(source):
    table = shiftkit.compare(source, "income", Moments(means={"age": 42}), learners="ols", combiners="weighted")
    assert table.sort_values("combiner").summary() == table.query("loss > 0").summary() == table.summary()
    assert "mean" in repr(table.describe())


def test_an_interval_is_students_until_the_values_are_skewed():
    even = stats.norm.ppf(np.linspace(0.01, 0.99, 100))
    for values, longer in ((even, 1), (np.exp(even), 1.1)):
        found = shiftkit.estimate(np.zeros(100), values, None)
        low, high = stats.t.interval(0.95, 99, values.mean(), stats.sem(values))
        assert found.low == pytest.approx(low, rel=0.02)
        assert longer - 1e-9 < (found.high - found.value) / (high - found.value) < longer**4 + 1e-9


@pytest.mark.parametrize(
    ("weights", "mean", "outcome"), [("moment-matching:basis=z", 0.15, "z"), ("moment-matching", 0.8, "x * x")]
)
def test_the_standard_error_is_the_spread_of_the_estimate(weights, mean, outcome):
    found = []
    for seed in range(80):
        z, rest, noise = np.random.default_rng(seed).uniform(-2, 2, (3, 400))
        X = pd.DataFrame({"z": z, "x": z / 2 + rest})
        found.append(shiftkit.estimate(X, X.eval(outcome).to_numpy() + noise / 4, Moments(means={"x": mean}), weights))
    spread = np.std([each.value for each in found])
    assert np.median([each.standard_error for each in found]) == pytest.approx(spread, rel=0.2)


def test_an_estimate_for_an_uncovered_target_says_first_that_it_extrapolates(source, target):
    found = shiftkit.estimate(source[source["region"] != "North"], "income", Sample(target), "uniform")
    assert found.verdict.index("extrapolates") < found.verdict.index("In the target")
    assert '"age"' in found.assumes in found.summary()


def test_columns_that_only_the_scored_model_uses_are_named(source, target):
    model = shiftkit.fit(people(200, 38, seed=7), "income", None, learner="ols")
    found = shiftkit.estimate(source, "income", Sample(target[["sex"]], partial=True), "uniform", model=model)
    assert 'The model also uses "age", "region"' in found.verdict


@pytest.mark.parametrize("options", [{"weights": "column"}, {"sample_weight": "shift_weight"}])
def test_weights_from_a_column_are_said_to_be_fixed(source, options):
    with pytest.warns(ShiftkitWarning, match="taken as fixed.*--target"):
        shiftkit.estimate(source.assign(shift_weight=source["age"]), "income", None, **options)


def test_unanswered_rows_are_left_out_of_a_mean_and_counted(source):
    found = shiftkit.estimate(source.assign(age=source["age"][100:]), "age", None)
    assert (found.value, found.unanswered) == (pytest.approx(source["age"][100:].mean()), 100)
    assert found.standard_error == pytest.approx(source["age"][100:].sem(), rel=1e-3)


def test_categories_have_no_mean(source):
    with pytest.raises(ShiftkitError, match='"code" holds categories'):
        shiftkit.estimate(source.assign(code=np.arange(400) % 3), "code", None, categorical="code")


def test_no_repeated_option_is_lost_in_silence(cli, source):
    line = "estimate source.csv --moments moments.csv --column income --column age"
    found = json.loads(cli(f"{line} --json --report r.html").stdout)["estimates"]
    assert [each["unweighted"] for each in found] == pytest.approx(source[["income", "age"]].mean())
    assert "42.5" in Path("r-2.html").read_text()
    assert "--trim was given more than once" in cli(f"{line} --trim 3 --trim 4").stderr


@pytest.mark.parametrize(
    ("where", "blamed"),
    [
        ("shiftkit_builtin.combiners.shares._PRIOR", 'The combiner "auto"'),
        ("shiftkit.learning.forwarding.config_context", "shiftkit itself"),
    ],
)
def test_our_own_fault_is_not_pinned_on_the_learner(source, monkeypatch, where, blamed):
    monkeypatch.setattr(where, np.zeros(3))
    with pytest.raises(ShiftkitError, match=f"^{blamed} failed"):
        shiftkit.fit(source, "income", Moments(means={"age": 42}), learner="linear")


def test_no_interval_has_the_loss_fall_below_zero():
    names = {"weights": "auto", "learner": "linear", "combiner": "weighted"}
    fall = Inference(value=-80, errors=[SamplingError(variance=15**2, degrees_of_freedom=1e9)])
    _, verdict = conclude([Judged(names, 20, False, fall), Judged(names, 100, True)], [])
    assert "by 80.0% (95% interval 50.6% to 100.0%)" in verdict
