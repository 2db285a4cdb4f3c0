"""`explain`, on rows whose mix and behaviour are known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError, ShiftkitWarning
from shiftkit.cli import main
from shiftkit.plots.waterfalls import waterfall

QUICK = {"weights": "moment-matching", "outcome_model": "linear"}
ACCURACY = {"predictions": "score", "metric": "accuracy", **QUICK}
REGIONS = ["East", "North", "South", "West"]


def loans(seed, n=1500, young=0.0, broken=()):
    """The score is the true probability outside the broken regions, and is less sure of the young."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"age": rng.normal(-young, 1, n), "debt": rng.normal(size=n), "idle": rng.normal(young, 1, n)})
    rows["region"] = rng.choice(REGIONS, n)
    rows["score"] = expit(rows["debt"] * np.where(rows["age"] < 0, 0.7, 5))
    probability = np.where(rows["region"].isin(broken), 1 - rows["score"], rows["score"])
    return rows.assign(late=1 * (rng.random(n) < probability))


def wave(seed, n=600, older=0.0, error=1.0):
    """Each year of age adds 2 to the spend. `idle` moves as far as age, and `steady` matters as much."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"age": rng.normal(older, 1, n), "idle": rng.normal(older, 1, n), "steady": rng.normal(size=n)})
    rows["region"] = rng.choice(REGIONS, n)
    return rows.assign(spend=2 * rows["age"] + 2 * rows["steady"] + error * rng.normal(size=n))


def holds(part, truth):
    return part.low <= truth <= part.high


def variance_of_mean(values):
    return values.var(ddof=1) / len(values)


@pytest.fixture(scope="module")
def both():
    return shiftkit.explain(loans(0), "late", loans(1, young=0.6, broken=["West"]), **ACCURACY)


def test_the_parts_are_kitagawas():
    old = pd.DataFrame({"plan": ["basic"] * 150 + ["plus"] * 50, "spend": [10] * 150 + [30] * 50})
    new = pd.DataFrame({"plan": ["basic"] * 100 + ["plus"] * 100, "spend": [11] * 100 + [35] * 100})
    found = shiftkit.explain(old, "spend", new, **QUICK)
    assert found.mix.value == pytest.approx(0.25 * 20, abs=0.01)
    assert found.behaviour.value == pytest.approx(3, abs=0.01)
    assert found.columns["column"].tolist() == ["plan"]


def test_the_middle_term_is_the_estimate_and_the_ends_are_exact():
    old = loans(0, 600)
    new = loans(1, 600, young=0.5, broken=["West"])
    options = ACCURACY | {"metric": "auc"}
    found = shiftkit.explain(old, "late", new, **options)
    assert found.expected == pytest.approx(shiftkit.estimate(old, "late", Sample(new), **options).value)
    assert found.old == pytest.approx(roc_auc_score(old["late"], old["score"]))
    assert found.new == pytest.approx(roc_auc_score(new["late"], new["score"]))
    assert found.total.value == pytest.approx(found.mix.value + found.behaviour.value)
    assert found.columns["value"].sum() == pytest.approx(found.mix.value)
    assert found.segments["within"].isna().all()


def test_shared_rows_cancel_in_the_errors():
    """Where the features give the outcome exactly, behaviour has no error and the mix has all of the total's."""
    old = wave(0, error=0)
    new = wave(1, older=0.3, error=0)
    found = shiftkit.explain(old, "spend", new, **QUICK)
    welch = np.sqrt(variance_of_mean(old["spend"]) + variance_of_mean(new["spend"]))
    assert found.total.standard_error == pytest.approx(welch)
    assert found.mix.standard_error == pytest.approx(welch, rel=0.02)
    assert found.behaviour.standard_error < welch / 20


def test_a_mix_that_cannot_be_seen_still_has_an_interval():
    old = wave(0, 60)
    found = shiftkit.explain(old, "spend", wave(1, 60), features=["idle"], weights="uniform", outcome_model="linear")
    assert found.mix.high - found.mix.low > found.total.standard_error / 4


def test_only_a_column_that_moved_and_matters_carries_the_mix():
    found = shiftkit.explain(wave(0), "spend", wave(1, older=0.5), **QUICK)
    parts = found.columns.set_index("column")
    assert parts["value"]["age"] == pytest.approx(1, abs=0.3)
    assert parts.index[parts["clear"]].tolist() == ["age"]
    assert found.remedy == "weighting"
    assert "idle" not in found.verdict and "retrain" not in found.verdict


def test_mix_and_behaviour_together(both):
    assert both.mix.high < 0 and both.behaviour.high < 0
    assert both.columns["column"][0] == "age"
    assert both.segments["segment"].tolist() == ["region is West"]
    assert both.remedy == "both"
    west = loans(1, young=0.6, broken=["West"]).query("region == 'West'")
    right_before = np.maximum(west["score"], 1 - west["score"]).mean()
    assert both.segments["rows"][0] == len(west)
    assert holds(both.segments.iloc[0], (1 - 2 * right_before) * len(west) / 1500)


@pytest.mark.parametrize(
    ("changed", "segments"),
    [
        ("age > -99", []),
        ("region in ('East', 'West')", ["region is East", "region is West", "region is East or West"]),
        ("region != 'North'", ["region is East or South or West"]),
        ("region == 'East' and plan == 2", ["plan is 2 and region is East", "region is East and plan is 2"]),
        ("income != income", ["income is missing"]),
    ],
)
def test_segments_are_where_the_change_is(changed, segments):
    def rows(seed):
        positions = np.arange(1200)
        income = np.where(positions % 7, np.random.default_rng(seed + 9).normal(size=1200), np.nan)
        return wave(seed, 1200).assign(plan=positions % 3, income=income)

    new = rows(1)
    new["spend"] += 3 * new.eval(changed)
    found = shiftkit.explain(rows(0), "spend", new, **QUICK)
    assert set(found.segments["segment"]) <= set(segments)
    assert found.segments["rows"].sum() == (new.eval(changed).sum() if segments else 0)
    assert found.remedy in ("retraining", "both")


def test_what_the_outcome_model_gets_wrong_is_not_blamed_on_a_segment():
    old, new = (rows.assign(spend=rows["spend"] + 3 * rows["steady"].abs()) for rows in (wave(0), wave(1, older=0.4)))
    found = shiftkit.explain(old, "spend", new, **QUICK)
    assert found.segments.empty and holds(found.behaviour, 0)


def test_a_change_for_the_better_calls_for_no_retraining():
    new = loans(1)
    found = shiftkit.explain(loans(0), "late", new.assign(late=1 * (new["score"] > 0.5)), **ACCURACY)
    assert found.new == pytest.approx(1) and "for the better" in found.verdict


def test_without_labels_the_mix_is_given_alone(both):
    new = loans(1, young=0.6)
    for rows in (new.drop(columns="late"), new.assign(late=None)):
        found = shiftkit.explain(loans(0), "late", rows, **ACCURACY)
        assert found.mix == both.mix
        assert found.total is None and found.behaviour is None and found.segments.empty
        assert found.verdict.startswith("Without labels") and found.to_dict()["behaviour"] is None


def test_a_random_few_labels_widen_the_interval(both):
    new = loans(1, young=0.6, broken=["West"])
    found = shiftkit.explain(loans(0), "late", new.assign(late=new["late"].where(new.index < 200)), **ACCURACY)
    assert found.labelled == 200 and holds(found.behaviour, both.behaviour.value)
    assert found.behaviour.standard_error > 1.5 * both.behaviour.standard_error


def test_labels_for_approved_rows_alone_are_not_taken_for_a_change():
    new = loans(1)
    approved = new.assign(late=new["late"].where(new["score"] < 0.3))
    with pytest.warns(ShiftkitWarning, match="not a random few"):
        found = shiftkit.explain(loans(0), "late", approved, **ACCURACY | {"metric": "recall"})
    assert holds(found.behaviour, 0) and found.segments.empty
    assert found.without_labels == pytest.approx((new["score"] >= 0.3).mean(), abs=0.02)
    assert found.remedy == "labels" and "not random" in found.verdict


def test_rows_that_are_not_covered_leave_both_parts_untold():
    with pytest.warns(ShiftkitWarning):
        found = shiftkit.explain(loans(0).query("region != 'West'"), "late", loans(1, broken=["West"]), **ACCURACY)
    assert "neither mix nor behaviour can be told" in found.verdict
    assert found.total.high < 0 and found.segments.empty and found.remedy == "labels"


def test_the_design_holds_on_both_sides():
    def drawn(seed):
        rows = wave(seed).assign(psu=np.arange(600) // 20, w=1 + np.arange(600) % 3)
        return rows.assign(
            stratum=rows["psu"] % 2, spend=rows["spend"] + np.random.default_rng(seed).normal(size=30)[rows["psu"]]
        )

    design = {"sample_weight": "w", "strata": "stratum", "clusters": "psu"}
    found = shiftkit.explain(drawn(0), "spend", drawn(1), **design, **QUICK)
    old, new = (shiftkit.estimate(drawn(seed), "spend", None, "uniform", **design) for seed in (0, 1))
    assert found.total.value == pytest.approx(new.value - old.value)
    assert found.total.standard_error == pytest.approx(np.hypot(old.standard_error, new.standard_error))
    renamed = Sample(drawn(1).rename(columns={"w": "v", "psu": "village"}), "v", clusters="village")
    assert shiftkit.explain(drawn(0), "spend", renamed, **design, **QUICK).behaviour == found.behaviour
    with pytest.warns(ShiftkitWarning, match="taken to have none"):
        shiftkit.explain(drawn(0), "spend", drawn(1).drop(columns="w"), **design, **QUICK)


def test_a_panel_keeps_its_second_answers():
    old = wave(0)
    found = shiftkit.explain(old, "spend", old.assign(spend=old["spend"] + 1), **QUICK)
    assert found.labelled == 600 and found.behaviour.value == pytest.approx(1, abs=0.05)


def test_the_share_of_a_level_among_those_who_answered():
    def answers(seed):
        rows = wave(seed)
        vote = pd.Series(np.where(rows.pop("spend") > 0, "Left", "Right"))
        return rows.assign(vote=vote.where(rows["age"] < 0.5, "Refused"))

    with pytest.warns(ShiftkitWarning, match="those who answered"):
        found = shiftkit.explain(answers(0), "vote", answers(1), positive="Left", missing="Refused", **QUICK)
    shares = [(answers(seed).query("vote != 'Refused'")["vote"] == "Left").mean() for seed in (0, 1)]
    assert [found.old, found.new] == pytest.approx(shares)
    assert holds(found.mix, 0) and holds(found.behaviour, 0)


def test_a_fitted_model_is_explained_by_its_features():
    training = loans(2)
    model = LogisticRegression().fit(training[["age", "debt"]], training["late"])
    new = loans(1, young=0.7)
    found = shiftkit.explain(loans(0).drop(columns="score"), "late", new, model=model, metric="accuracy", **QUICK)
    assert found.new == pytest.approx(model.score(new[["age", "debt"]], new["late"]))
    assert found.columns["column"][0] == "age"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "region"}, "does not apply"),
        ({"outcome_model": None}, "cannot be none"),
        ({"metric": "auc"}, "needs a model"),
        ({"weights": "label-shift"}, "read the label"),
        ({"y": "region"}, "--positive"),
        ({"y": "region", "positive": "Mars"}, "No row"),
        ({"new_rows": Moments(means={"age": 0})}, "must be a table"),
    ],
)
def test_what_cannot_apply_says_so(options, message):
    with pytest.raises(ShiftkitError, match=message):
        shiftkit.explain(**{"X": loans(0, 200), "y": "late", "new_rows": loans(1, 200, young=0.3), **options})


def test_the_waterfall_runs_from_the_old_figure_to_the_new(both):
    steps = waterfall(both).patches
    ends = [step.get_x() + step.get_width() for step in steps]
    assert [step.get_x() for step in steps] == pytest.approx([both.old, *ends[:-1]])
    assert ends[-1] == pytest.approx(both.new)


def test_the_command_a_job_and_the_page_agree(both, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"old": loans(0), "new": loans(1, young=0.6, broken=["West"])}.items():
        rows.replace("West", "West<b>$x$").to_csv(f"{name}.csv", index=False)
    options = {"label": "late", "predictions": "score", "metric": "accuracy"}
    options |= {"weights": "moment-matching", "outcome-model": "linear"}
    flags = [f"--{name}={value}" for name, value in options.items()]
    printed = json.loads(CliRunner().invoke(main, ["explain", "old.csv", "new.csv", *flags, "--json"]).stdout)
    for name, part in both.parts.items():
        assert printed[name]["low"] == pytest.approx(part.low)

    options |= {"source": "old.csv", "rows": "new.csv", "report": "why.html"}
    Path("job.toml").write_text("[[explain]]\n" + "".join(f'{name} = "{value}"\n' for name, value in options.items()))
    assert CliRunner().invoke(main, ["run", "job.toml"]).exit_code == 0
    page = Path("why.html").read_text(encoding="utf-8")
    assert "Behaviour: region is West&lt;b&gt;$x$" in page and "West<b>" not in page


def test_tables_too_large_to_hold_are_sampled_and_recoded(both, tmp_path, monkeypatch):
    monkeypatch.setattr("shiftkit.data.thinning.HELD_CELLS", 10_000)
    loans(0).to_csv(tmp_path / "old.csv", index=False)
    loans(1, young=0.6, broken=["West"]).to_csv(tmp_path / "new.csv", index=False)
    old, new = (shiftkit.scan(tmp_path / name) for name in ("old.csv", "new.csv"))
    with pytest.warns(ShiftkitWarning, match="too large"):
        found = shiftkit.explain(old, "late", new, recode={"region": {"Coast": ["West"]}}, **ACCURACY)
    assert found.labelled == 1000 and holds(found.total, both.total.value)
    assert found.segments["segment"].tolist() == ["region is Coast"]
