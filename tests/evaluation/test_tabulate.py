"""Tables: their figures against closed forms and against the engine for one mean, and their awkward cases."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import shiftkit
from shiftkit import Moments, Sample, Selection, ShiftkitError, ShiftkitWarning, tabulate
from shiftkit.data import spilled
from shiftkit.variance import units

FIGURES = Moments(means={"age": 42}, shares={"sex": {"F": 0.55, "M": 0.45}})
COLUMNS = ["value", "standard_error", "low", "high"]


@pytest.fixture
def drawn(source):
    """Unequal weights, 40 clusters in strata of which one has a single cluster, and some unanswered."""
    rng, cluster = np.random.default_rng(0), np.arange(400) % 40
    rows = source.assign(cluster=cluster, stratum=np.minimum(cluster // 13, 3), weight=rng.integers(0, 9, 400))
    return rows.assign(size=200, income=rows["income"].mask(rng.random(400) < 0.1))


@pytest.mark.parametrize("target", [None, FIGURES])
@pytest.mark.parametrize(
    "design", [{}, {"strata": "stratum", "fpc": "size"}, {"strata": "stratum", "clusters": "cluster"}]
)
def test_a_group_gets_the_error_of_one_mean_that_the_other_groups_left_unanswered(drawn, target, design):
    design = design | {"sample_weight": "weight"}
    rows = tabulate(drawn, "income", target, "region", **design).frame
    for row in rows.itertuples():
        alone = drawn["income"] if pd.isna(row.group) else drawn["income"].where(drawn["region"] == row.group)
        one = shiftkit.estimate(drawn, alone.to_numpy(), target, **design)
        assert (row.value, row.standard_error) == pytest.approx((one.value, one.standard_error), rel=1e-9)
        assert row.rows == (alone.notna() & (drawn["weight"] > 0)).sum()


def test_a_simple_random_sample_has_the_textbooks_figures(source):
    tables = tabulate(source, ["income", "sex"], by="region")
    mean, by = tables.frame.iloc[0], source.groupby("region")["income"]
    student = stats.ttest_1samp(source["income"], 0).confidence_interval()
    assert mean.low == pytest.approx(student.low)
    assert student.high < mean.high < student.high + 0.2 * mean.standard_error  # Incomes have a long upper tail.
    assert mean.design_effect == pytest.approx(1)
    assert tables.frame["value"][1:4].tolist() == pytest.approx(by.mean().tolist())
    welch = stats.ttest_ind(by.get_group("North"), by.get_group("West"), equal_var=False).confidence_interval()
    assert tables.difference("income", "north", "West")[2:] == pytest.approx(welch, abs=0.01 * np.ptp(welch))
    women = tables.frame.query("level == 'F'").iloc[0]
    wilson = stats.binomtest(int((source["sex"] == "F").sum()), 400).proportion_ci(method="wilson")
    assert (women.low, women.high) == pytest.approx(wilson, abs=3e-4)


def test_what_groups_share_in_a_cluster_cancels_in_their_difference():
    rows = pd.DataFrame({"home": np.arange(40) // 2, "who": ["her", "him"] * 20})
    rows["y"] = 100 * rows["home"] + np.random.default_rng(0).normal(size=40)
    paired = stats.ttest_rel(rows["y"][::2], rows["y"][1::2]).confidence_interval()
    assert tabulate(rows, "y", by="who", clusters="home").difference("y", "her", "him")[2:] == pytest.approx(paired)


def test_a_share_of_nothing_has_an_interval_and_a_small_group_a_mark():
    rows = pd.DataFrame({"vote": ["no"] * 60 + ["yes"] * 41, "ward": ["a"] * 10 + ["b"] * 90 + ["c"]})
    frame = tabulate(rows, "vote", by="ward", statistic=["mean", "total"]).frame.set_index(
        ["statistic", "level", "group"]
    )
    none, count = frame.loc["share", "yes", "a"], frame.loc["total", "yes", "a"]
    assert (none.value, none.low, none.few_rows) == (0, 0, True)
    assert 0.25 < none.high < 0.4  # The rule of three gives 0.3.
    assert count.high == pytest.approx(10 * none.high)
    assert not frame.loc["share", "yes", "b"].few_rows
    assert frame.loc["share", "yes", "c"][COLUMNS].tolist() == pytest.approx([1, np.nan, 0, 1], nan_ok=True)


def test_totals_are_for_the_population_that_is_known(drawn):
    def total(target=None, **options):
        return tabulate(drawn, "age", target, statistic="total", **options).frame.iloc[0]

    weighted = drawn["age"] * drawn["weight"]
    plain = total(sample_weight="weight")
    assert (plain.value, plain.standard_error) == pytest.approx((weighted.sum(), weighted.std() * 400**0.5))
    assert total(Selection(lambda rows: 1 / rows["size"])).value == pytest.approx(200 * drawn["age"].sum())
    known = total(Moments(means={"age": 42}, population=1000), sample_weight="weight")
    assert (known.value, known.standard_error) == pytest.approx((42_000, 0))
    estimated, sizes = total(FIGURES, sample_weight="weight"), drawn["weight"]
    assert estimated[COLUMNS[:2]].tolist() == pytest.approx([42 * sizes.sum(), 42 * sizes.std() * len(sizes) ** 0.5])
    with pytest.warns(ShiftkitWarning, match="totals are for 400 people"):
        total()


def test_quantiles_are_exact_under_weights(drawn):
    frame = tabulate(drawn, "income", by="sex", statistic=["p10", "median"], sample_weight="weight").frame
    for row in frame.itertuples():
        own = drawn.dropna() if pd.isna(row.group) else drawn.dropna().query("sex == @row.group")
        share = 0.1 if row.statistic == "p10" else 0.5
        assert row.value == np.quantile(own["income"].repeat(own["weight"]), share, method="inverted_cdf")
        assert row.low < row.value < row.high


def test_a_large_mean_costs_no_digits(source):
    near, far = (tabulate(source.assign(age=source["age"] + add), "age", by="sex").frame for add in (0, 1e10))
    assert far["standard_error"].tolist() == pytest.approx(near["standard_error"].tolist(), rel=1e-5)


def test_levels_come_in_their_own_order_and_rows_without_a_group_count_for_everybody():
    rows = pd.DataFrame({"code": [10, 2, 99, 2], "band": ["100+", "9", None, "18-34"]})
    rows["mood"] = pd.Categorical(["low", "high", "low", "low"], ["low", "high"])
    with pytest.warns(ShiftkitWarning, match='"band" is missing in 1 row'):
        frame = tabulate(rows, ["code", "mood"], by="band", categorical="code", missing={"code": [99]}).frame
    assert frame["level"].unique().tolist() == ["2", "10", "low", "high"]
    assert frame["group"][1:4].tolist() == ["9", "18-34", "100+"]
    assert frame[frame["group"].isna()]["rows"].tolist() == [3, 3, 4, 4]


def test_with_target_rows_the_figures_are_those_of_weigh_and_carry_the_targets_noise(source, target):
    options = {"weights": "moment-matching"}
    frame = tabulate(source, ["income", "age"], Sample(target), "sex", **options).frame
    weights = shiftkit.weigh(source, Sample(target), "income", **options).values
    assert frame["value"][1] == pytest.approx(np.average(source["income"], weights=weights * (source["sex"] == "F")))
    # The weights copy the target's mean age, and with it that mean's error.
    assert frame["standard_error"][3] == pytest.approx(target["age"].sem(), rel=0.02)


def test_imbalance_that_the_weights_left_is_in_the_error(source, target):
    row = tabulate(source, "age", Sample(target), weights="uniform", ignore="income").frame.iloc[0]
    assert row.standard_error == pytest.approx(target["age"].mean() - source["age"].mean(), rel=0.02)


@pytest.mark.parametrize("order", ["sorted", "mixed"])
def test_a_streamed_table_gives_the_same_figures(tmp_path, monkeypatch, order):
    rng, n = np.random.default_rng(0), 70_000
    cluster = np.arange(n) // 3 if order == "sorted" else rng.integers(500, size=n)
    rows = pd.DataFrame({"x": rng.normal(size=n), "g": rng.choice(list("abcdefgh"), n), "cluster": cluster})
    rows = rows.assign(y=rows["x"] + cluster % 2, stratum=cluster % 7, weight=cluster % 3, size=10**5)
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=20_000)
    options = {"by": "g", "statistic": ["mean", "p30"], "clusters": "cluster", "strata": "stratum"}
    options |= {"sample_weight": "weight", "fpc": "size"}
    whole = tabulate(rows, "y", Moments(means={"x": 0.1}), **options).frame
    monkeypatch.setattr(units, "_HELD_NUMBERS", 1000)
    monkeypatch.setattr(spilled, "HELD_ROWS", 1000)
    monkeypatch.setattr(spilled, "_RUN", 9000)
    streamed = tabulate(shiftkit.scan(tmp_path / "rows.parquet"), "y", Moments(means={"x": 0.1}), **options)
    assert streamed.frame[COLUMNS].to_numpy() == pytest.approx(whole[COLUMNS].to_numpy(), rel=1e-6)
    assert "values" not in vars(streamed.weights)
    assert isinstance(streamed.weights.shift.source.sampling.clusters.base, memoryview)


@pytest.mark.parametrize("function", [shiftkit.estimate, tabulate])
@pytest.mark.parametrize("cause", ["answered in one", "one cluster a figure"])
def test_clusters_that_cannot_show_their_noise_never_give_an_interval_of_no_width(source, function, cause):
    if cause == "answered in one":
        rows, target = source.assign(cluster=np.arange(400) % 10), None
        rows["income"] = rows["income"].where(rows["cluster"] == 0)
    else:
        rows = source.assign(cluster=source["region"])
        target = Moments(shares={"region": {"North": 0.4, "South": 0.4, "West": 0.2}})
    with pytest.warns(ShiftkitWarning, match="too few clusters"):
        result = function(rows, "income", target, clusters="cluster")
    row = result.frame.iloc[0] if function is tabulate else result
    assert row.standard_error == pytest.approx(rows["income"].sem(), rel=0.1)
    assert row.high - row.low > 20 * row.standard_error


@pytest.mark.parametrize("function", [shiftkit.estimate, tabulate])
def test_a_stratum_that_was_drawn_whole_adds_no_degrees_of_freedom(function):
    rows = pd.DataFrame({"y": np.r_[np.arange(500), -1, 0, 1], "size": np.repeat([500, 1000], [500, 3])})
    result = function(rows, "y", None, strata=rows["size"].to_numpy(), fpc="size")
    row = result.frame.iloc[0] if function is tabulate else result
    assert row.high - row.low == pytest.approx(2 * stats.t.ppf(0.975, 2) * row.standard_error)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": "incme"}, 'Did you mean "income"'),
        ({"variables": []}, "at least one variable"),
        ({"statistic": "mode"}, 'no statistic "mode"'),
        ({"statistic": "ratio"}, "go together"),
        ({"variables": "region", "statistic": "median"}, "categories.* no median"),
        ({"variance": "exact"}, "The variance is"),
        ({"replicate_scale": 1}, "goes with"),
        ({"population": -1}, "above 0"),
    ],
)
def test_a_wrong_request_is_named(source, options, message):
    with pytest.raises(ShiftkitError, match=message):
        tabulate(source, **{"variables": "income"} | options)


def test_an_ambiguous_difference_asks_for_what_it_lacks(source):
    tables = tabulate(source.assign(copy=source["sex"]), "region", by=["sex", "copy"])
    with pytest.raises(ShiftkitError, match="by="):
        tables.difference("region", "F", "M", level="West")
    with pytest.raises(ShiftkitError, match="level="):
        tables.difference("region", "F", "M", by="sex")
    shares = tables.frame.query("level == 'West'")["value"].tolist()
    assert tables.difference("region", "M", None, level="West", by="sex").value == pytest.approx(shares[2] - shares[0])


def test_a_difference_of_shares_at_their_ends_has_at_least_newcombes_interval():
    tables = tabulate({"group": list("aaabbbccc"), "said": [0, 0, 0, 1, 1, 1, 0, 0, 0]}, "said", by="group")
    opposite = tables.difference("said", "a", "b")
    assert opposite.low == -1
    assert opposite.high >= -1 + 2**0.5 * 0.56  # Wilson's bound for 0 of 3.
    assert opposite.p_value > 0.05  # Fisher's exact test gives 0.1.
    assert tables.difference("said", "a", "c")[2:] == pytest.approx((-0.56, 0.56), abs=0.01)


def test_a_targets_labels_are_said_to_play_no_part(source):
    target = Sample(source.assign(income=source["income"][:50]), labels="income")
    for y in (None, "income"):
        (warning,) = tabulate(source, "income", target, weights="uniform", y=y).warnings
        assert "weights alone" in warning
