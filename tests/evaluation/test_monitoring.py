"""A model's metrics from period to period."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import shiftkit
from shiftkit import Sample, ShiftkitError
from shiftkit.data.tables import MemoryTable
from shiftkit.evaluation.monitoring.lines import Surprise
from shiftkit.evaluation.monitoring.memory import Drift, follow_one_another, times_of
from shiftkit.evaluation.monitoring.periods import periods_of


def logged(n, spread, seed):
    """The narrower x is, the harder the label is to tell."""
    rng = np.random.default_rng(seed)
    score = expit(2 * (x := rng.normal(0, spread, n)))
    return pd.DataFrame({"x": x, "score": score, "y": (rng.random(n) < score).astype(float)})


SOURCE = logged(1500, 1, 0)
NEW = pd.concat(
    [logged(900, spread, month).assign(day=f"2026-0{month}-15") for month, spread in ((2, 0.4), (1, 1))],
    ignore_index=True,
)
TRUTH = ((NEW["score"] > 0.5) == NEW["y"]).groupby(NEW["day"]).mean().to_numpy()


def monitored(new, **options):
    return shiftkit.monitor(
        SOURCE, "y", new, "day", predictions="score", weights="ulsif", **{"metrics": "accuracy"} | options
    )


def test_a_fall_is_seen_before_the_labels_arrive():
    result = monitored(NEW.drop(columns="y"), floor=0.72)
    assert list(result.frame["period"]) == ["2026-01", "2026-02"]
    assert result.frame["value"].to_numpy() == pytest.approx(TRUTH, abs=0.035)
    assert ["x" in each for each in result.frame["shifted"]] == [False, True]
    assert result.verdict.startswith('The estimate of accuracy is below its floor of 0.72 in "2026-02".')


def test_labels_that_have_arrived_are_followed_and_shown():
    result = monitored(NEW.assign(y=1 - NEW["y"].where(NEW["day"] < "2026-02")), metrics=["accuracy", "f1"])
    assert list(result.frame["labelled"]) == [900, 900, 0, 0]
    assert result.frame["observed"][0] == pytest.approx(1 - TRUTH[0])
    assert list(result.frame["value"][:2]) == pytest.approx(list(result.frame["observed"][:2]), abs=0.01)
    assert any(each.startswith('In "2026-01"') and "contradict" in each for each in result.warnings)


def test_a_period_that_cannot_be_weighed_breaches_the_floor_and_costs_no_other():
    result = monitored(
        NEW.assign(x=NEW["x"] + 100 * (NEW["day"] < "2026-02")).drop(columns="y"), metrics="brier", floor=0.6
    )
    assert (list(result.breaches["period"]), list(result.frame["value"].isna())) == (["2026-01"], [True, False])


@pytest.mark.parametrize(
    ("cells", "every", "names"),
    [
        (["2026-01-04", "2026-01-05 23:59", "2026-01-11", None], "week", ["2025-12-29", "2026-01-05", "(missing)"]),
        (["13/02/2026", "01/03/2026"], None, ["2026-02", "2026-03"]),
        (pd.to_datetime(["2026-03-01 00:30+09:00"]), "day", ["2026-03-01"]),
        (["2026-03-01T00:30:00+09:00", "2026-03-31 23:30 -0500", "2026-03-09T10:00Z"], None, ["2026-03"]),
        (["Mar", "Jan", "Feb"], None, ["Jan", "Feb", "Mar"]),
        ([10, 9], None, ["9", "10"]),
    ],
)
def test_periods_come_in_their_order(cells, every, names):
    rows = MemoryTable(pd.DataFrame({"when": cells}))
    assert list(periods_of(rows, rows.column("when"), every, None, None, 0)) == names


def test_every_segment_past_the_floor_is_printed():
    source, new = (rows.assign(side=np.resize(["left", "right"], len(rows))) for rows in (SOURCE, NEW[-200:]))
    result = shiftkit.monitor(source, "y", new, "day", predictions="score", metrics="auc", segments="side", floor=1)
    assert result.falls.empty
    table = str(result).partition("past the floor")[2]
    assert "left" in table
    assert "right" in table


def test_a_floor_must_name_its_metric():
    with pytest.raises(ShiftkitError, match="which metric"):
        monitored(NEW, metrics=["auc", "f1"], floor=0.5)
    with pytest.raises(ShiftkitError, match="between 0 and 1, not 80"):
        monitored(NEW, floor=80)


def test_functions_of_one_name_are_all_kept_and_an_error_is_better_when_low():
    def cost(truth, y_pred, sample_weight, price=1):
        return price * np.average(truth != y_pred, weights=sample_weight)

    result = monitored(NEW[:200], metrics=[cost, partial(cost, price=10)], floor={"cost": 1, "cost 2": 1})
    assert list(result.breaches["metric"]) == ["cost 2"]


def test_the_command_fails_below_a_floor_and_still_writes_its_page(cli):
    SOURCE.to_csv("s.csv", index=False)
    NEW.drop(columns="y").assign(shop=np.where(NEW["day"] < "2026-02", "<b>$a$", "=1+1")).to_csv("n.csv", index=False)
    line = "monitor s.csv n.csv --label y --predictions score --by shop --weights ulsif --metric auc --metric recall"
    assert len(json.loads(cli(f"{line} --json").stdout)["rows"]) == 4
    assert cli(f"{line} --floor auc=0.8 --report r.html -o out.csv", ok=False).exit_code == 3
    assert "<b>$a$" not in Path("r.html").read_text()
    assert list(pd.read_csv("out.csv")["period"].unique()) == ["<b>$a$", "'=1+1"]


@pytest.mark.parametrize(("bad", "labelled"), [("bad", 100), ("NA", 900)])
def test_na_is_no_label_unless_it_is_a_class(bad, labelled):
    source, new = (rows.assign(y=rows["y"].map({0: bad, 1: "ok"})) for rows in (SOURCE[:200], NEW[:900]))
    new["y"] = new["y"].where(new.index < 100, "NA")
    result = shiftkit.monitor(source, "y", new, "day", predictions="score", weights="uniform")
    assert list(result.frame["labelled"]) == [labelled]


def test_rows_without_a_period_are_not_the_latest():
    result = monitored(NEW[:200].assign(day=[1, 99] * 100), missing={"day": 99})
    assert (list(result.frame["period"]), result.last) == (["1", "(missing)"], "1")


def test_what_plays_no_part_is_named():
    source, new = SOURCE[:200].assign(shop=["a", "b"] * 100), NEW[["x"]][:150].assign(shop=["a", "b", "c"] * 50)
    result = shiftkit.monitor(source, "y", new, "shop", predictions="score", weights="uniform")
    assert 'The new rows lack "score"' in result.warnings[0]
    assert 'no rows of "c" in "shop"' in result.warnings[1]
    assert result.facts()["Positive class"] == '"1"'


def test_segments_that_the_source_has_are_judged_by_their_own_rows():
    def regions(seed):
        rows = logged(1200, 1, seed).assign(region=[1, 2] * 600)
        return rows.assign(y=rows["y"].where(rows["region"] == 1, np.random.default_rng(9).integers(2, size=1200)))

    options = {"predictions": "score", "metrics": "accuracy", "weights": "classifier:model=linear"}
    found = shiftkit.monitor(regions(0), "y", regions(1).drop(columns="y"), "region", **options)
    assert found.frame["value"].tolist() == pytest.approx([0.78, 0.5], abs=0.06)
    assert not any("region" in names for names in found.frame["shifted"])


def months(slopes, labelled, n=600):
    """The score assumes a slope of 2. `labelled` says how many of each month's rows have their label."""
    tables = []
    for month, (slope, count) in enumerate(zip(slopes, labelled, strict=True), 1):
        rng = np.random.default_rng(month)
        x = rng.normal(size=n)
        y = pd.Series(1.0 * (rng.random(n) < expit(slope * x)))
        rows = pd.DataFrame({"x": x, "score": expit(2 * x), "y": y.where(y.index < count)})
        tables.append(rows.assign(day=f"2026-0{month}", region=np.resize(["East", "West"], n)))
    return pd.concat(tables, ignore_index=True)


def quickly(new, by="day", source=SOURCE, **options):
    options = {"metrics": "accuracy", "weights": "moment-matching", "outcome_model": "linear"} | options
    return shiftkit.monitor(source, "y", new, by, predictions="score", **options)


def test_what_labels_showed_is_carried_forward_with_a_range_that_widens():
    new = months([0] * 5, [600, 600, 5, 0, 0])
    found = quickly(new)
    later = found.frame[2:]
    assert later["value"].to_numpy() == pytest.approx(0.5, abs=0.05)
    assert list(later["remembers"]) == ["2026-02", "2026-03", "2026-03"]
    widths = (later["plausible_high"] - later["plausible_low"]).to_numpy()
    assert widths[1] < widths[2]
    assert (later["plausible_high"][1:] < later["source"][1:]).all()
    assert 'going by the labels up to "2026-03"' in found.verdict
    assert quickly(new, memory=False).frame["value"].iloc[-1] > 0.75


def test_labels_are_not_carried_from_one_place_to_another_unless_asked():
    new = months([0, 2], [600, 0]).replace({"2026-01": "Ayr", "2026-02": "Bath"})
    assert quickly(new).frame["value"][1] > 0.75
    assert quickly(new, memory=True).frame["value"][1] < 0.6


@pytest.mark.parametrize(
    ("names", "times"),
    [
        (["2026-01", "2026-02", "2026-05", "(missing)"], [0, 1, 4]),
        (["2026-01-05", "2026-01-19", "2026-01-26"], [0, 0.46, 0.69]),
        (["Q4 2025", "Q1 2026", "Unknown"], [0, 1]),
        (["week 9", "week 10"], [0, 1]),
    ],
)
def test_periods_have_their_times(names, times):
    assert follow_one_another(names)
    assert list(times_of(names).values()) == pytest.approx(times, abs=0.06)


def test_drift_with_one_set_of_sizes_is_the_normal_posterior():
    zero, one = np.zeros(1), np.ones(1)
    drift = Drift(zero, zero, one, trend_variance=one, covariance=zero, step_variance=one, log_probability=zero)
    drift = drift.given(Surprise(2, 1)).later(2).given(Surprise(5, 1)).later(3)

    times = np.array([0, 2, 5])
    prior = 1 + np.outer(times, times) + np.minimum.outer(times, times)
    slopes = np.linalg.solve(prior[:2, :2] + np.eye(2), prior[:2, 2])
    posterior = norm(slopes @ [2, 5], np.sqrt(prior[2, 2] - slopes @ prior[:2, 2]))
    assert drift.interval(0.95, 0) == pytest.approx(posterior.interval(0.95), abs=1e-4)


def test_the_headline_is_the_worst_news_over_metrics_and_segments():
    new = months([2, 2, 2], [600, 600, 600])
    broken = (new["day"] == "2026-02") & (new["region"] == "West")
    new["y"] = new["y"].where(~broken, 1 - new["y"])
    source = SOURCE.assign(region=np.resize(["East", "West"], len(SOURCE)))
    found = quickly(new, source=source, segments="region", metrics=["calibration-bias", "accuracy"])
    assert found.verdict.startswith('The worst fall is in "2026-02" (West), where accuracy is 0.2')
    assert set(found.falls["period"]) == {"2026-02"}
    assert list(found.frame["segment"].fillna("")[:6]) == ["", "", "East", "East", "West", "West"]
    west = source[source["region"] == "West"]
    assert found.falls["source"].iloc[0] == pytest.approx(((west["score"] > 0.5) == west["y"]).mean())


def test_the_page_explains_the_period_whose_labels_showed_the_fall(tmp_path):
    found = quickly(months([2, 0, 0], [600, 600, 0]))
    why = found.explain()
    assert why.new == pytest.approx(found.frame["observed"][1])
    assert why.behaviour.high < -0.15 < why.mix.low
    assert found.explain("2026-03").behaviour is None
    assert "What changed accuracy in 2026-02" in found.report(tmp_path / "page.html").read_text()


def test_a_segment_without_labels_goes_by_those_of_the_whole():
    new = months([0, 0], [600, 0])
    new.loc[new["day"] == "2026-02", "region"] = "North"
    found = quickly(new, segments="region")
    assert found.frame["value"].iloc[-1] == pytest.approx(0.5, abs=0.06)
    assert 'The source has no column "region"' in found.warnings[0]


def test_with_all_labels_in_a_floor_goes_by_the_exact_value():
    new = months([1.5], [600])
    exact = ((new["score"] > 0.5) == new["y"]).mean()
    assert len(quickly(new, floor=exact + 1e-6).breaches) == 1
    assert len(quickly(new, floor=exact - 1e-6).breaches) == 0


def test_a_labelled_period_that_cannot_be_weighed_still_has_its_exact_value():
    new = months([2, 2], [600, 0])
    new.loc[new["day"] == "2026-01", "x"] += 100
    line = quickly(new).frame.iloc[0]
    assert line["error"]
    assert line["value"] == pytest.approx(((new["score"] > 0.5) == new["y"])[:600].mean())


def test_a_metric_with_an_ideal_is_breached_on_either_side():
    new = months([2, 2], [600, 600])
    new["y"] = np.where(new["day"] == "2026-01", 0.0, 1.0)
    found = quickly(new, metrics="calibration-bias", floor=0.2)
    assert len(found.breaches) == 2
    assert "more than 0.2 from its ideal of 0" in found.verdict


def test_the_new_rows_have_their_own_weights_and_clusters():
    new = months([1], [600]).assign(w=lambda rows: np.exp(rows["x"]), person=np.arange(600))
    weighted = quickly(Sample(new, weights="w")).frame
    assert weighted["value"][0] == pytest.approx(np.average((new["score"] > 0.5) == new["y"], weights=new["w"]))

    repeated = pd.concat([new] * 4, ignore_index=True)
    tables = (new, Sample(repeated, clusters=repeated["person"].to_numpy()))
    once, clustered = (quickly(rows).frame.eval("high - low")[0] for rows in tables)
    assert clustered == pytest.approx(once, rel=0.1)


def test_two_columns_of_periods_are_sent_to_segments():
    with pytest.raises(ShiftkitError, match="segments"):
        quickly(months([2], [0]), by=["day", "region"])


def test_all_periods_share_one_model_of_the_label():
    fits = []

    class Counted(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            fits.append(len(X))
            return super().fit(X, y, sample_weight)

    quickly(months([2], [0]), outcome_model=Counted())
    for_one = len(fits)
    quickly(months([2] * 3, [0] * 3), outcome_model=Counted(), metrics=["auc", "f1"])
    assert len(fits) == 2 * for_one > 0


def test_all_labels_of_one_class_give_no_exact_auc_and_say_so():
    found = quickly(months([2], [600]).assign(y=0.0), metrics="auc")
    assert not found.frame["exact"][0]
    assert any("only an estimate" in warning for warning in found.warnings)
