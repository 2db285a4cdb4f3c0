"""When a shift is declared, what the verdict says of it, and weights for rows that were not drawn apart."""

import numpy as np
import pandas as pd
import pytest

import shiftkit
from shiftkit import Moments, Sample, ShiftkitWarning
from shiftkit_builtin.weights.stack import stacking

pytestmark = pytest.mark.filterwarnings("ignore::shiftkit.ShiftkitWarning")
LEARNT = ["auto", "classifier", "ulsif", "kliep", "kmm"]


def normal(n, seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 3)), columns=list("abc"))


def schools(seed, count=12, size=25, moved=0.0):
    rng, school = np.random.default_rng(seed), np.arange(count * size) // size
    level = rng.normal(size=count)[school] + 0.4 * rng.normal(size=len(school))
    return pd.DataFrame({"level": level, "age": rng.normal(moved, size=len(school)), "school": school})


@pytest.mark.parametrize(
    ("change", "shifted", "words"),
    [
        (lambda t: t.assign(b=0.7 * t["b"]), ["b"], "spread or shape"),
        (lambda t: t.assign(b=np.sign(t["b"]) * 0.9 + 0.436 * normal(len(t), 9)["a"]), ["b"], "spread or shape"),
        (lambda t: t.assign(c=0.6 * t["a"] + 0.8 * t["c"]), ["a", "c"], "go together"),
    ],
)
def test_a_shift_that_leaves_the_means_alone_is_seen_and_matching_means_is_not_said_to_mend_it(change, shifted, words):
    found = shiftkit.weigh(normal(1000, 0), Sample(change(normal(1000, 1))), weights="moment-matching")
    assert found.shifted == shifted and words in found.verdict
    assert "does not narrow" in found.verdict or float(found.verdict.split("removes ")[1].split("%")[0]) < 15


def test_a_shift_in_integer_codes_or_in_missing_cells_is_seen():
    rng = np.random.default_rng(0)
    odd = np.tile([1.4, 0.6, 0.6, 1.4], 5) / 20
    source, target = normal(1500, 0).assign(code=rng.choice(20, 1500)), normal(1500, 1)
    target = target.assign(code=rng.choice(20, 1500, p=odd), a=target["a"].mask(rng.random(1500) < 0.05))
    assert set(shiftkit.weigh(source, Sample(target), weights="uniform").shifted) == {"a", "code"}


def test_levels_that_a_small_source_missed_by_chance_are_no_shift():
    source, target = (np.random.default_rng(seed).choice(300, 600) for seed in (0, 1))
    found = shiftkit.weigh(source, Sample(target), weights="uniform", categorical="x0")
    assert found.uncovered == pytest.approx(np.exp(-2), abs=0.05) and found.verdict.startswith("No shift")


def test_clusters_of_one_population_are_seldom_a_shift_though_their_rows_seem_so():
    declared = {"rows": 0, "figures": 0, "ignored": 0}
    for seed in range(25):
        source, figures = schools(seed), Moments(means={"level": 0})
        target = Sample(schools(100 + seed), clusters="school")
        declared["rows"] += bool(shiftkit.weigh(source, target, weights="uniform", clusters="school").shifted)
        declared["figures"] += bool(shiftkit.weigh(source, figures, weights="uniform", clusters="school").shifted)
        declared["ignored"] += bool(shiftkit.weigh(source, figures, weights="uniform").shifted)
    assert declared["rows"] <= 1 and declared["figures"] <= 1 and declared["ignored"] >= 8


@pytest.mark.parametrize("weights", LEARNT)
def test_clusters_of_one_population_get_equal_weights_and_a_real_shift_is_still_followed(weights):
    source = schools(0, count=40)
    same, moved = (Sample(schools(1, count=40, moved=by), clusters="school") for by in (0, 0.8))
    assert shiftkit.weigh(source, same, weights=weights, clusters="school").values == pytest.approx(1)
    found = shiftkit.weigh(source, moved, weights=weights, clusters="school")
    assert found.shifted == ["age"] and np.average(source["age"], weights=found.values) > 0.3


@pytest.mark.parametrize("weights", LEARNT)
def test_copies_and_rows_in_both_tables_teach_nothing(weights):
    rows = normal(400, 0)
    for source in (rows[:250].round(3), normal(60, 1).iloc[np.arange(480) // 8]):
        found = shiftkit.weigh(source, Sample(rows), weights=weights)
        assert found.effective_size > 0.95 * len(source) and not found.shifted


def test_a_table_of_cells_is_met_cell_by_cell_and_rows_in_no_cell_are_counted(X):
    cells = X[["sex", "region"]].drop_duplicates().sort_values(["sex", "region"]).assign(n=[90, 5, 30, 10, 45, 0])
    with pytest.warns(ShiftkitWarning, match="weight of 0"):
        found = shiftkit.weigh(X[["sex", "region"]], Sample(cells.assign(n=cells["n"] * 1000), counts="n"))
    met = X.assign(w=found.values / len(X)).groupby(["sex", "region"])["w"].sum()
    assert met.to_numpy() == pytest.approx(cells["n"] / 180)
    assert found.to_dict()["dropped"] == len(X.query("sex == 'M' and region == 'West'"))
    assert (
        "Rows with no weight" in found.summary()
        and "removes 100% of the imbalance in means and shares;" in found.verdict
    )


def test_a_large_gap_within_chance_is_not_called_no_shift(X):
    cells = pd.DataFrame({"sex": ["F", "M"], "n": [7e5, 3e5]})
    assert shiftkit.weigh(X[["sex"]], Sample(cells, "n")).verdict.startswith("The rows are too few to tell")
    assert "too few to rule out" in shiftkit.weigh(normal(60, 0), Sample(normal(60, 1))).verdict


def test_the_verdict_names_what_was_not_compared():
    source = normal(500, 0).assign(day=pd.date_range("2021-01-01", periods=500))
    found = shiftkit.weigh(source, Sample(normal(500, 1)[["a", "b"]], partial=True), weights="uniform")
    assert found.verdict.startswith("No shift") and found.verdict.endswith('not compared: "c", "day".')


def test_a_gap_too_small_for_a_sample_of_the_rows_is_seen_in_all_of_them():
    source, target = (normal(300_000, seed)[["a"]] for seed in (0, 1))
    assert shiftkit.weigh(source, Sample(target + 0.015), weights="uniform").shifted == ["a"]
    assert shiftkit.weigh(source, Moments(means={"a": 0.012}), weights="uniform").shifted == ["a"]


@pytest.mark.parametrize(("gain", "mean", "equal"), [(6, 0.0, True), (6, 0.5, False), (9, 0.0, False)])
def test_a_gain_that_chance_often_gives_needs_the_tests_to_agree(monkeypatch, gain, mean, equal):
    monkeypatch.setattr(stacking, "_best_shares", lambda logs, _: (np.full(logs.shape[1], 0.1), gain))
    source, target = np.random.default_rng(0).normal(size=(2, 300, 2))
    found = shiftkit.weigh(source, shiftkit.Sample(target + mean))
    assert found.is_equal == equal == (not found.shifted)
