"""Models that are corrected by figures on the label, or by a few labelled target rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression

import shiftkit
from shiftkit import Moments, Sample, compare, fit

pytestmark = pytest.mark.filterwarnings("ignore::shiftkit.ShiftkitWarning")
QUICK = {"weights": "moment-matching", "learner": "linear"}


def town(n_rows, seed, moved=0.0, rise=0.0, slope=2.0, east=0.0):
    """Rent is 2 × size plus noise of variance 1, unless the arguments change that."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"size": rng.normal(moved, size=n_rows), "side": rng.choice(["east", "west"], n_rows)})
    return rows.assign(rent=slope * rows["size"] + rise + east * (rows.side == "east") + rng.normal(size=n_rows))


def graded(rows):
    return rows.assign(rent=np.array(["low", "mid", "high"])[np.digitize(rows.rent, [-1, 1])])


def partly(rows, n_labelled, **options):
    return Sample(rows.assign(rent=rows.rent.where(rows.index < n_labelled)), labels="rent", **options)


def figure(rows, **figures):
    return Sample(rows.drop(columns="rent"), moments=Moments(**figures))


def error(model, rows):
    return np.mean((model.predict(rows) - rows.rent) ** 2)


def contradicts(result):
    return any("contradict" in each for each in result.doubts())


SOURCE = town(1000, 0)


@pytest.mark.parametrize("rise", [1.5, 500])
@pytest.mark.parametrize("combiner", ["auto", "weighted", "hybrid-threshold"])
def test_a_published_mean_is_met_by_a_shift_of_level_and_not_by_the_weights(combiner, rise):
    rows = town(2000, 1, 0.3, rise)
    model = fit(SOURCE, "rent", figure(rows, means={"rent": rows.rent.mean()}), combiner=combiner, **QUICK)
    assert error(model, rows) < 1.1
    assert model.weights_.effective_size > 850
    assert contradicts(model)


@pytest.mark.parametrize("classes", [False, True])
def test_evidence_that_agrees_is_seldom_called_a_contradiction_and_does_no_harm(classes):
    alarms, ratios = 0, []
    for seed in range(6):
        source, rows = town(500, seed), town(800, 100 + seed, 0.3)
        moments = Moments(means={"rent": 0.6})
        if classes:
            source, rows, moments = graded(source), graded(rows), None
        plain, model = (
            fit(source, "rent", each, **QUICK) for each in (Sample(rows), partly(rows, 80, moments=moments))
        )
        alarms += contradicts(model)
        losses = [shiftkit.estimate(rows, "rent", None, model=each).value for each in (model, plain)]
        ratios.append(losses[0] / losses[1])
    assert alarms <= 1
    assert np.mean(ratios) < 1.02


def test_means_of_subgroups_are_each_met(tmp_path):
    rows = town(2000, 1, east=2)
    (tmp_path / "m.csv").write_text("variable,value,where\nrent,2,side=east\nrent,0,side=west\n")
    model = fit(SOURCE, "rent", Sample(rows.drop(columns="rent"), moments=Moments.read(tmp_path / "m.csv")), **QUICK)
    assert pd.Series(model.predict(rows)).groupby(rows.side).mean().tolist() == pytest.approx([2, 0], abs=0.1)
    assert error(model, rows) < 1.1


def test_a_median_alone_sets_the_level(tmp_path):
    rows = town(2000, 1, rise=3)
    (tmp_path / "m.csv").write_text(f"variable,statistic,value\nrent,median,{rows.rent.median()}\n")
    model = fit(SOURCE, "rent", Sample(rows.drop(columns="rent"), moments=Moments.read(tmp_path / "m.csv")), **QUICK)
    assert error(model, rows) < 1.1


def test_published_shares_of_three_classes_are_met():
    rows = graded(town(2000, 1, rise=2))
    shares = rows.rent.value_counts(normalize=True)
    model = fit(graded(SOURCE), "rent", figure(rows, shares={"rent": shares.to_dict()}), **QUICK)
    assert model.predict_proba(rows).mean(axis=0) == pytest.approx(shares[model.classes_], abs=0.01)
    assert contradicts(model)


def test_a_figure_moves_the_odds_of_a_rare_class_by_one_factor():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 4000))
    source = pd.DataFrame({"x": x[0], "ill": rng.random(4000) < expit(x[0] - 3.5)})
    share = expit(x[1] + 1).mean()
    target = Sample(pd.DataFrame({"x": x[1]}), moments=Moments(shares={"ill": {True: share, False: 1 - share}}))
    chances = fit(source, "ill", target, **QUICK).predict_proba(x[1][:, None])[:, 1]
    assert np.abs(chances - expit(x[1] + 1)).mean() < 0.04


def test_weighted_source_rows_stand_in_for_target_rows_that_lack_a_feature():
    rows = town(2000, 1, 0.3, rise=2)
    target = Sample(rows[["size"]], partial=True, moments=Moments(means={"rent": rows.rent.mean()}))
    assert error(fit(SOURCE, "rent", target, **QUICK), rows) < 1.1


def test_labels_reverse_a_slope_that_leaves_the_mean_as_it_was():
    rows = town(2000, 1, slope=-2)
    model = fit(SOURCE, "rent", partly(rows, 100), "uniform", LinearRegression())
    assert error(model, rows) < 1.3
    assert contradicts(model)


def test_more_labels_correct_further():
    rows = town(3000, 1, rise=0.3, slope=2.3, east=0.4)
    none, few, many = (error(fit(SOURCE, "rent", partly(rows, n), **QUICK), rows) for n in (0, 30, 1000))
    assert none > few > many
    assert many < 1.05


def test_a_learners_own_fault_is_no_contradiction():
    source, rows = (each.assign(rent=each.rent + each["size"] ** 2) for each in (SOURCE, town(2000, 1, 0.4)))
    model = fit(source, "rent", partly(rows, 300), **QUICK)
    assert not contradicts(model)


def test_a_class_that_the_source_lacks_is_named():
    rows = graded(town(500, 1))
    rows.loc[:4, "rent"] = "free"
    model = fit(graded(SOURCE), "rent", partly(rows, 100), **QUICK)
    assert any('"free"' in each and "5 of the 100" in each for each in model.doubts())


@pytest.mark.parametrize("figures", [{"means": {"rent": 80}}, {"shares": {"rent": {0: 0.5, 1: 0.3, 2: 0.2}}}])
def test_a_figure_that_no_classes_could_meet_is_refused(figures):
    source = SOURCE.assign(rent=1 * (SOURCE.rent > 0))
    with pytest.raises(shiftkit.ShiftkitError, match=r'Cannot reach .* "rent"'):
        fit(source, "rent", figure(town(500, 1), **figures), **QUICK)


def test_a_share_near_one_is_met():
    rows, source = town(500, 1), SOURCE.assign(rent=1 * (SOURCE.rent > 0))
    model = fit(source, "rent", figure(rows, means={"rent": 0.995}), **QUICK)
    assert model.predict_proba(rows)[:, 1].mean() == pytest.approx(0.995, abs=0.005)


def test_one_wild_label_does_not_carry_the_model_away():
    rows = town(1000, 1)
    target = partly(rows.assign(rent=rows.rent.where(rows.index > 0, 9999)), 100)
    assert error(fit(SOURCE, "rent", target, **QUICK), rows) < 1.1


def test_a_corrected_model_is_saved_whole(tmp_path):
    rows = town(500, 1, rise=2)
    model = fit(SOURCE, "rent", partly(rows, 50), intervals=True, **QUICK)
    shiftkit.save(model, tmp_path / "m.shiftkit")
    assert shiftkit.read_manifest(tmp_path / "m.shiftkit")["tied_to_versions"] == []
    loaded = shiftkit.load(tmp_path / "m.shiftkit")
    assert loaded.predict_interval(rows) == pytest.approx(model.predict_interval(rows))
    assert loaded.predict(rows[:1]) == pytest.approx(model.predict(rows)[:1])


def test_compare_judges_on_labelled_rows_that_contradict_the_source():
    rows = town(1000, 1, 0.3, rise=3)
    rows["rent"] += 2 * np.random.default_rng(2).normal(size=1000)
    table = compare(SOURCE, "rent", partly(rows, 200), "moment-matching", "linear", "weighted")
    assert contradicts(table)
    assert "200 labelled rows" in table.verdict
    assert table.loss.tolist() == pytest.approx([5, 5], rel=0.2)
    assert error(table.fit_recommended(), rows) < 5.5


def test_compare_says_what_it_assumes_under_a_figure_that_contradicts_the_source():
    rows = town(1000, 1, 0.3, rise=3)
    table = compare(SOURCE, "rent", figure(rows, means={"rent": 3.6}), "moment-matching", "linear", "weighted")
    assert "only its level differs" in table.verdict
    assert table.loss.tolist() == pytest.approx([1, 1], rel=0.15)


def compared(target, source=SOURCE):
    return compare(source, "rent", target, "gaussian", "linear", "weighted", evaluation="gaussian")


def test_a_figure_that_contradicts_the_source_does_not_hand_the_verdict_to_labels_that_agree():
    table = compared(partly(town(300, 1, 0.3), 4, moments=Moments(means={"rent": 3.6})))
    assert "only its level differs" in table.verdict
    assert table.as_dict()["labelled_rows"] == 0
    assert table.loss.tolist() == pytest.approx([1, 1], rel=0.15)


def test_losses_of_labelled_rows_are_not_said_to_be_those_of_the_covered_part():
    rows = town(300, 1, rise=3)
    rows.loc[::4, "size"] += 10
    table = compared(partly(rows, 60))
    assert "unlike any source row" in table.verdict
    assert "those of the rest" not in table.verdict
    assert table.as_dict()["labelled_rows"] == 60
    assert "60 labelled rows" in table.facts()["Loss"]
    assert "Scored with" not in table.facts()


@pytest.mark.parametrize(("mean", "stops"), [(1, True), (-3, False)])
def test_intervals_stop_at_zero_unless_a_figure_puts_the_target_below_it(mean, stops):
    source, rows = town(300, 0), town(300, 1)
    source["rent"] = source.rent.clip(0)
    model = fit(source, "rent", figure(rows, means={"rent": mean}), intervals=True, **QUICK)
    ends = model.predict_interval(rows)
    assert (ends.min() == 0) == stops
    assert ends[:, 0].mean() < mean < ends[:, 1].mean()
