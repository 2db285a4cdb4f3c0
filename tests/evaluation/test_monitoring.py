"""A model's metrics from period to period."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import shiftkit
from shiftkit import ShiftkitError
from shiftkit.data.tables import MemoryTable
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
