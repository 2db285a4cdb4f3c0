"""One table in which some rows have a label, and labels among target rows that are not random."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import shiftkit
from shiftkit import AllRows, Sample, ShiftkitError, ShiftkitWarning

QUICK = {"weights": "moment-matching", "outcome_model": "linear"}


def audited(n=3000, seed=0):
    """A judge's score for every row, and a gold label for more of those that score high."""
    rng = np.random.default_rng(seed)
    judge = rng.beta(0.5, 0.8, n)
    gold = 1.0 * (rng.random(n) < judge)
    p = 0.03 + 0.2 * judge
    return pd.DataFrame({"judge": judge, "p": p, "gold": np.where(rng.random(n) < p, gold, np.nan)}), gold


def test_known_probabilities_give_hajeks_mean_and_an_outcome_model_narrows_it():
    rows, gold = audited()
    labelled = rows.dropna()
    alone = shiftkit.estimate(rows, "gold", AllRows(selection="p"), outcome_model=None)
    assert alone.value == pytest.approx(np.average(labelled["gold"], weights=1 / labelled["p"]))
    found = shiftkit.estimate(rows, "gold", AllRows(selection="p"), outcome_model="linear")
    assert found.low < gold.mean() < found.high
    assert found.standard_error < 0.9 * alone.standard_error
    assert found.plausible == pytest.approx((found.low, found.high))


def test_every_verb_takes_it_with_values_for_the_whole_table():
    rows, gold = audited()
    rows = rows.drop(columns="p").assign(checker=np.where(rows["gold"].isna(), None, "Ann"))
    options = {"weights": "moment-matching", "sample_weight": np.resize([1.0, 2.0], len(rows))}
    weights = shiftkit.weigh(rows, AllRows(), "gold", **options)
    column = weights.column(len(rows))
    assert ((column > 0) == rows["gold"].notna()).all()
    assert column @ rows["judge"] / len(rows) == pytest.approx(
        np.average(rows["judge"], weights=options["sample_weight"])
    )
    mean = weights.estimate("gold", outcome_model=None).value
    assert shiftkit.tabulate(rows, "gold", AllRows(), **options).frame["value"][0] == pytest.approx(mean)
    assert shiftkit.regress(rows, "gold", ["judge"], AllRows(), **options).n_rows == rows["gold"].notna().sum()
    model = shiftkit.fit(rows[["judge", "gold"]], rows["gold"], AllRows(), learner="linear", **options)
    assert model.predict_proba(rows)[:, 1].mean() == pytest.approx(gold.mean(), abs=0.05)
    with pytest.raises(ShiftkitError, match="needs the label"):
        shiftkit.weigh(rows, AllRows())


def test_it_runs_on_the_command_line(cli):
    rows, _ = audited()
    rows.to_csv("rows.csv", index=False)
    found = cli("estimate rows.csv --all-rows --selection p --column gold --outcome-model linear --json")
    right = shiftkit.estimate(rows, "gold", AllRows(selection="p"), outcome_model="linear")
    assert json.loads(found.stdout)["value"] == pytest.approx(right.value)


def test_a_table_that_is_its_own_target_is_taken_to_mean_it():
    rows = audited()[0].drop(columns="p")
    with pytest.warns(ShiftkitWarning, match="AllRows"):
        found = shiftkit.estimate(rows, "gold", Sample(rows[["judge"]]), **QUICK)
    assert found.value == shiftkit.estimate(rows, "gold", AllRows(), **QUICK).value


def test_rows_that_could_never_get_a_label_are_counted():
    rows, _ = audited()
    rows.loc[rows["gold"].isna() & (rows["judge"] < 0.01), "p"] = 0
    with pytest.warns(ShiftkitWarning, match="could never get a label"):
        shiftkit.estimate(rows, "gold", AllRows(selection="p"), outcome_model=None)


def test_labelled_rows_that_stand_on_both_sides_count_once():
    rows = audited()[0].drop(columns="p")
    once = shiftkit.estimate(rows.dropna(), "gold", Sample(rows[["judge"]]), **QUICK)
    with pytest.warns(ShiftkitWarning, match="count only there"):
        twice = shiftkit.estimate(rows.dropna()[::-1], "gold", Sample(rows, labels="gold"), **QUICK)
    assert twice.standard_error == pytest.approx(once.standard_error, rel=0.05)


def loans(n, seed, risk=1.0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    score = expit(1.5 * x - 1)
    return pd.DataFrame({"x": x, "z": z, "score": score, "y": 1 * (rng.random(n) < risk * score)})


def test_labels_for_approved_rows_alone_say_nothing_of_the_rest():
    new = loans(3000, 1)
    approved = new["score"] < 0.4
    target = Sample(new.assign(y=new["y"].where(approved)), labels="y")
    found = shiftkit.estimate(loans(2000, 0), "y", target, predictions="score", metric="recall", **QUICK)
    assert found.without_labels == pytest.approx(1 - approved.mean(), abs=0.005)
    assert "not random" in found.verdict
    assert found.plausible[0] < (new["score"] > 0.5)[new["y"] == 1].mean() < found.plausible[1]


def test_labels_that_favour_some_rows_are_weighed_for_it():
    """The outcome has risen where x is high, and most labels are there."""
    rng = np.random.default_rng(0)
    old, new = (pd.DataFrame({"x": x, "y": x + rng.normal(size=4000)}) for x in rng.normal(size=(2, 4000)))
    new["y"] += 2 * (new["x"] > 0)
    labels = new["y"].where(rng.random(4000) < np.where(new["x"] > 0, 0.4, 0.05))
    found = shiftkit.estimate(old, "y", Sample(new.assign(y=labels), labels="y"), **QUICK)
    assert found.value == pytest.approx(new["y"].mean(), abs=0.2)
    assert found.without_labels == 0


def test_random_labels_are_seldom_doubted():
    old = loans(100, 0)
    new = loans(600, 1).assign(rare=np.arange(600) % 100 == 0)
    doubted = 0
    for seed in range(20):
        labels = new["y"].where(np.random.default_rng(seed).random(600) < 0.1)
        target = Sample(new.assign(y=labels), labels="y")
        weights = shiftkit.weigh(old.assign(rare=old.index == 0), target, "y", "uniform")
        doubted += weights.target.labelled.selection is not None
    assert doubted <= 1


def grouped():
    """Group b is 5 higher, and seldom labelled."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"x": rng.normal(size=2000), "g": np.resize(["a", "b"], 2000), "p": np.resize([0.8, 0.1], 2000)}
    )
    truth = rows["x"] + 5 * (rows["g"] == "b")
    return rows.assign(y=truth.where(rng.random(2000) < rows["p"])), truth.mean()


def test_a_variable_without_blanks_does_not_make_a_row_labelled():
    rows, truth = grouped()
    found = shiftkit.tabulate(rows, ["y", "g"], AllRows("p"), where=(rows["x"] < 9).to_numpy()).frame
    assert found["value"].tolist() == pytest.approx([truth, 0.5, 0.5], rel=0.15)
    with pytest.raises(ShiftkitError, match="Every row"):
        shiftkit.estimate(rows, "x", AllRows("p"))
    with pytest.raises(ShiftkitError, match="blank in different rows"):
        shiftkit.tabulate(rows.assign(x=rows["x"].where(rows.index > 5)), ["x", "y"], AllRows("p"))
    with pytest.raises(ShiftkitError, match="fpc"):
        shiftkit.estimate(rows, "y", AllRows("p"), fpc=np.ones(2000))


def test_groups_that_are_weighed_alone_have_their_size_in_the_whole_table():
    rows, truth = grouped()
    weights = shiftkit.weigh(rows.drop(columns="p"), AllRows(), "y", "moment-matching", within="g")
    assert weights.values @ rows["y"].dropna() / len(weights.values) == pytest.approx(truth)
    with pytest.warns(ShiftkitWarning, match="plays no part"):
        known = shiftkit.weigh(rows, AllRows("p"), "y", within="g")
    assert known.estimate(2 * rows["y"], outcome_model=None).value == pytest.approx(2 * truth, rel=0.15)


def test_a_cap_on_known_probabilities_is_said_to_bias():
    with pytest.warns(ShiftkitWarning, match="biases every estimate"):
        shiftkit.weigh(grouped()[0].dropna(), shiftkit.Selection("p"), max_weight=2)


def test_the_targets_labels_speak_only_of_their_own_outcome():
    old = loans(300, 0)
    new = loans(300, 1)
    target = Sample(new.assign(y=new["y"].where(new.index < 100)), labels="y")
    weights = shiftkit.weigh(old, target, "y", "uniform")
    assert weights.estimate("y", outcome_model=None).labelled == 100
    with pytest.warns(ShiftkitWarning, match="not of this outcome"):
        assert not weights.estimate(old["y"] + 10, outcome_model=None).labelled
    unnamed = Sample(new.drop(columns="y").assign(audit=target.rows["y"]), labels="audit")
    assert not shiftkit.weigh(old, unnamed, weights="uniform", ignore="y").estimate("z", outcome_model=None).labelled


def test_known_probabilities_need_no_feature(tmp_path):
    rng = np.random.default_rng(0)
    p = rng.choice([0.2, 0.8], 1000)
    rows = pd.DataFrame({"p": p, "gold": np.where(rng.random(1000) < p, rng.random(1000) < p, np.nan)})
    labelled = rows.dropna()
    expected = np.average(labelled["gold"], weights=1 / labelled["p"])
    found = shiftkit.estimate(rows, "gold", AllRows(selection="p"))
    assert found.value == pytest.approx(expected)
    assert found.low < 0.5 < found.high
    assert "gold" in found.report(tmp_path / "page.html").read_text()
    tables = shiftkit.weigh(rows, AllRows(selection="p"), "gold").tabulate("gold", statistic="mean")
    assert tables.frame["value"].tolist() == pytest.approx([expected])
