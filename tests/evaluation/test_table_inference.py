"""Tests, letters, leads and differences: against R's survey 4.5, on noise, and against a simulated truth."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from shiftkit import Moments, ShiftkitError, tabulate
from shiftkit.evaluation.tabulation.significance import holm


def poll():
    """240 rows in 24 clusters of 3 strata. RandomState's stream is fixed for good, so R's figures stay these rows'."""
    rng = np.random.RandomState(7)
    cluster = np.arange(240) // 10
    mood = rng.normal(size=24)[cluster] / 2 + rng.normal(size=240)
    group = np.digitize(mood / 3 + rng.normal(size=240), [-0.5, 0.6])
    return pd.DataFrame({
        "cluster": cluster,
        "stratum": cluster % 3,
        "weight": rng.randint(1, 6, 240),
        "sex": rng.choice(["F", "M"], 240),
        "group": np.array(list("uvw"))[group],
        "vote": np.array(["Dem", "Other", "Rep"])[np.digitize(mood, [-0.2, 0.2])],
        "rare": np.where(mood + group > 3, "often", np.where(mood > 1.2, "once", "never")),
        "spend": (50 + 10 * mood).round(1),
    })  # fmt: skip


DESIGNS = {
    # svydesign(~1, weights = ~weight)
    "weighted": {"sample_weight": "weight"},
    # svydesign(~cluster, strata = ~stratum, weights = ~weight)
    "clustered": {"sample_weight": "weight", "strata": "stratum", "clusters": "cluster"},
    # as.svrepdesign(svydesign(~cluster, weights = ~weight), "JK1")
    "jackknife": {"sample_weight": "weight", "clusters": "cluster", "variance": "jackknife"},
    # calibrate(clustered, ~sex, c(1000, 400), calfun = "raking")
    "raked": {
        "sample_weight": "weight",
        "strata": "stratum",
        "clusters": "cluster",
        "target": Moments(shares={"sex": {"F": 0.6, "M": 0.4}}),
    },
}


@pytest.mark.parametrize(
    ("design", "variable", "f", "p_value"),
    [
        # svychisq(~vote + group), svychisq(~rare + group), and regTermTest(svyglm(spend ~ group), ~group)
        ("weighted", "vote", 3.851021, 0.004218893),
        ("weighted", "rare", 9.971651, 7.958871e-08),
        ("weighted", "spend", 8.171628, 0.0003699315),
        ("clustered", "vote", 3.655197, 0.01552374),
        ("clustered", "rare", 9.503246, 9.424735e-06),
        ("clustered", "spend", 19.13391, 2.805489e-05),
        ("jackknife", "vote", 3.697977, 0.01451372),
        ("jackknife", "rare", 9.701515, 5.344218e-06),
        ("jackknife", "spend", 16.61416, 4.719855e-05),
        ("raked", "vote", 3.737546, 0.01392995),
        ("raked", "rare", 9.586402, 9.886405e-06),
        ("raked", "spend", 20.27741, 1.933964e-05),
    ],
)
def test_the_tests_of_a_table_are_those_of_r(design, variable, f, p_value):
    (test,) = tabulate(poll(), variable, by="group", **DESIGNS[design]).tests.itertuples()
    assert (test.statistic, test.p_value) == pytest.approx((f, p_value), rel=1e-4)
    assert test.few_rows == (variable == "rare")  # Two of its cells are empty.


@pytest.mark.parametrize(("design", "f"), [("weighted", 3.485772), ("clustered", 3.109178), ("jackknife", 3.230678)])
def test_a_filter_is_a_subset_of_the_design(design, f):
    """svychisq(~vote + group, subset(design, sex == "F"))"""
    tests = tabulate(poll(), "vote", by="group", where="sex=F", **DESIGNS[design]).tests
    assert tests["statistic"][0] == pytest.approx(f, rel=1e-5)


@pytest.mark.parametrize(
    ("design", "lead", "change"),
    [
        # svymean and svycontrast of (vote == "Dem") - (vote == "Rep")
        ("weighted", (0.2459677, 0.1050207), (0.5699901, 0.1663472)),
        ("clustered", (0.2459677, 0.1273061), (0.5699901, 0.1433862)),
        ("jackknife", (0.2459677, 0.1262648), (0.5699901, 0.1494941)),
        ("raked", (0.2485408, 0.1290786), (0.5743844, 0.1459621)),
    ],
)
def test_a_lead_and_its_change_are_those_of_r(design, lead, change):
    asked = {"leads": {"vote": ["Dem", "Rep"]}, "differences": {"group": ["u", "w"]}}
    tables = tabulate(poll(), "vote", by=["sex", "group"], **asked, **DESIGNS[design])
    assert tables.lead("vote", "Dem", "Rep", group="u")[:2] == pytest.approx(lead, rel=1e-5)
    found = tables.difference("vote", "u", "w", level=("Dem", "Rep"))
    assert found[:2] == pytest.approx(change, rel=1e-5)
    listed = tables.contrasts.set_index(["level", "group"])
    assert listed.loc[("Dem − Rep", "u − w"), "p_value"] == found.p_value
    assert len(listed) == 3 + 6 + 1  # A difference on each line, a lead in each column, and where they meet.


@pytest.mark.parametrize(("design", "error"), [("weighted", 0.7194639), ("clustered", 0.850103)])
def test_a_standard_deviation_is_that_of_r(design, error):
    """The root of svyvar(~spend, subset(design, group == "u")), with its standard error over twice that root."""
    row = tabulate(poll(), "spend", by="group", statistic="sd", **DESIGNS[design]).frame.iloc[1]
    assert (row.value, row.standard_error) == pytest.approx((9.245237, error), rel=1e-5)


def test_a_difference_has_a_p_value_and_still_unpacks_into_four():
    difference = tabulate(poll(), "vote", by="sex", sample_weight="weight").difference("vote", "F", "M", level="Dem")
    value, _, low, high = difference
    assert low < value < high
    assert pickle.loads(pickle.dumps(difference)).p_value == pytest.approx(0.5270761, rel=1e-3)  # svyttest


def test_each_of_several_answers_is_tested_as_a_question_of_its_own():
    rows = poll().assign(dem=lambda rows: rows["vote"] == "Dem", high=lambda rows: rows["spend"] > 50)
    multiple = {"both": {"columns": ["dem", "high"], "base": "answered"}}
    together = tabulate(rows, "both", by="group", multiple=multiple, **DESIGNS["clustered"]).tests
    apart = tabulate(rows, ["dem", "high"], by="group", statistic="share", **DESIGNS["clustered"]).tests
    assert together["level"].tolist() == ["dem", "high"]
    assert together["p_value"].tolist() == pytest.approx(apart["p_value"].tolist())


def test_holms_adjustment_is_that_of_r():
    adjusted = holm(np.array([[0.04, 0.01, np.nan, 0.03, 0.5]]))
    assert adjusted[0].tolist() == pytest.approx([0.09, 0.04, np.nan, 0.09, 0.5], nan_ok=True)  # p.adjust


def test_letters_are_welchs_tests_with_holms_correction_within_a_banner():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"sex": np.resize(["F", "M"], 300), "group": np.repeat(list("uvw"), 100)})
    names = [f"q{number}" for number in range(20)]
    rows[names] = rng.normal(size=(300, 20)) + 0.2 * np.repeat([0, 1, 2], 100)[:, None]
    frame = tabulate(rows, names, by=["sex", "group"]).frame.set_index(["variable", "group"])
    assert frame["letter"]["q0"].dropna().tolist() == list("ABCDE")
    pairs = [("v", "u"), ("w", "u"), ("w", "v")]
    for name in names:
        groups = dict(list(rows.groupby("group")[name]))
        p_values = [stats.ttest_ind(groups[a], groups[b], equal_var=False).pvalue for a, b in pairs]
        found = [frame["letter"][name, b] in frame["above"][name, a] for a, b in pairs]
        adjusted = holm(np.array([p_values]))[0]
        is_clear = np.abs(adjusted - 0.05) > 0.003  # A group's variance has n / (n − 1) of the sample, not its own.
        assert (found == (adjusted < 0.05))[is_clear].all()
    assert frame["above"].str.len().sum() > 10


def test_rare_answers_in_small_groups_get_no_more_letters_than_the_level_allows():
    """A plain Wald test would mark about half of these lines."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((600, 200)) < 0.1).add_prefix("q")
    rows = rows.assign(group=np.repeat(list("uvwx"), [8, 22, 40, 530]), weight=rng.lognormal(0, 0.4, 600))
    frame = tabulate(rows, list(rows)[:200], by="group", sample_weight="weight").frame
    assert (frame["above"] != "").groupby(frame["variable"]).any().mean() < 0.07


def test_a_handful_who_agree_prove_nothing():
    rows = pd.DataFrame({"team": ["big"] * 200 + ["tiny"] * 4, "mark": [1, 2, 3, 4, 5] * 40 + [4] * 4})
    rows["view"] = ["for", "against"] * 100 + ["for"] * 4
    tables = tabulate(rows, ["mark", "view"], by="team")
    assert not tables.frame["above"].any()
    assert tables.tests["few_rows"].all()
    assert tables.difference("mark", "tiny", "big").p_value > 0.05
    lead = tables.lead("view", "for", "against", group="tiny")
    assert lead.p_value > 0.05
    assert (lead.low < 0, lead.high) == (True, 1)


def test_totals_and_quantiles_get_no_letters():
    tables = tabulate(poll(), "spend", by="group", statistic=["total", "median"])
    assert tables.frame["letter"].isna().all()
    assert tables.tests.empty
    beside_a_mean = tabulate(poll(), "spend", by="group", statistic=["mean", "total"]).crosstabs
    assert ["Not tested by group" in each.footnote for each in beside_a_mean] == [False, True]


def test_beyond_z_letters_stand_apart():
    rows = pd.DataFrame({"ward": np.arange(1400) % 28, "noise": np.random.default_rng(0).normal(size=1400)})
    frame = tabulate(rows.assign(y=rows["noise"] + 9 * (rows["ward"] == 0)), "y", by="ward").frame
    assert frame["above"][1].split() == frame["letter"][2:].tolist()
    assert frame["letter"].iloc[-1] == "AB"


def test_the_effect_of_an_experiment_is_carried_to_the_target():
    """The effect grows with age, and the young volunteer more: 2 points in the target, and about 1.2 among them."""
    rng = np.random.default_rng(0)
    census = Moments(shares={"age": {"young": 0.5, "old": 0.5}})
    carried = []
    for _ in range(40):
        is_old = rng.random(400) < expit(-0.85)
        is_treated = rng.random(400) < 0.5
        rows = pd.DataFrame({"age": np.where(is_old, "old", "young"), "arm": np.where(is_treated, "new", "control")})
        rows["spend"] = 3 * is_old + 4 * is_old * is_treated + rng.normal(size=400)
        carried.append(tabulate(rows, "spend", census, by="arm", within="arm").difference("spend", "new", "control"))
    values, errors, lows, highs = np.array(carried).T
    assert values.mean() == pytest.approx(2, abs=3 * values.std() / 40**0.5)
    assert errors.mean() == pytest.approx(values.std(), rel=0.3)
    assert np.mean((lows < 2) & (highs > 2)) > 0.84
    assert tabulate(rows, "spend", by="arm").difference("spend", "new", "control").value < 1.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"leads": {"vote": ["Dem", "Reb"]}}, 'no level "Reb"'),
        ({"leads": {"vote": ["Dem"]}}, "two levels"),
        ({"differences": {"sex": ["F", "X"]}}, '"sex" has no level "X"'),
    ],
)
def test_a_wrong_contrast_is_named(options, message):
    with pytest.raises(ShiftkitError, match=message):
        tabulate(poll(), "vote", by="sex", **options)
