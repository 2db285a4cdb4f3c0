"""The engine against closed forms, and the same figure by every route."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import hadamard
from sklearn.linear_model import LogisticRegression, Ridge

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError, ShiftkitWarning
from shiftkit.data.sampling import Sampling
from shiftkit.variance import design
from shiftkit.variance.blocks import bare_rows
from shiftkit.variance.engine import Engine
from shiftkit.variance.statistic import Means

FIGURES = ["value", "standard_error", "low", "high"]


def test_covariance_and_skewness_are_those_of_the_units_deviations():
    rng = np.random.default_rng(0)
    clusters = np.arange(300) // 6
    strata = np.minimum(clusters // 7, 7)  # The last has one cluster.
    weights = rng.uniform(0.2, 2, 300) * (clusters != 3)
    sampling = Sampling(300, strata=strata, clusters=clusters, fractions=0.1 * strata)
    values = rng.lognormal(size=(300, 2)) + strata[:, None]
    engine = Engine(bare_rows(sampling, weights / weights.mean())).carrying({"values": values})
    (found,) = engine.estimate([Means("values", values[0])])

    shares = weights / weights.sum()
    deviations = design.deviations(sampling, shares[:, None] * (values - shares @ values))
    assert found.values == pytest.approx(shares @ values)
    assert found.covariance() == pytest.approx(deviations.T @ deviations)
    assert found.inference.skewness == pytest.approx((deviations**3).sum(axis=0) / (deviations**2).sum(axis=0) ** 1.5)


def test_a_contrast_is_the_paired_t_test():
    values = np.random.default_rng(1).multivariate_normal([0, 0.3], [[1, 0.6], [0.6, 1]], 40)
    engine = Engine(bare_rows(Sampling(40), np.ones(40))).carrying({"values": values})
    (found,) = engine.estimate([Means("values", values[0])])
    difference = found.differences(np.array([0]), np.array([1]))[0]
    right = stats.ttest_rel(*values.T)
    assert difference.p_value == pytest.approx(right.pvalue)
    assert difference.interval(0.95) == pytest.approx(tuple(right.confidence_interval()))
    assert found.wald_test(np.array([[1.0], [-1.0]])).p_value == pytest.approx(right.pvalue)


@pytest.mark.parametrize("outcome_model", [None, "auto", Ridge()], ids=str)
def test_estimate_and_tabulate_agree(source, target, outcome_model):
    rows = source.assign(rich=1 * (source["income"] > 28_000), income=source["income"].mask(source.index % 9 == 0))
    weights = shiftkit.weigh(
        rows, Sample(target), weights="moment-matching", ignore=["income", "rich"], clusters=rows.index // 8
    )
    tables = weights.tabulate(["income", "rich"], outcome_model=outcome_model).frame.set_index("variable")
    for name in ("income", "rich"):
        found = weights.estimate(name, outcome_model=outcome_model).frame
        assert found.loc[0, FIGURES].tolist() == pytest.approx(tables.loc[name, FIGURES].tolist())


def test_shares_under_an_outcome_model_add_up_and_everybodys_ignore_the_groups(source, target):
    rows = source.assign(band=pd.cut(source.pop("income"), 3, labels=["low", "middle", "high"]))
    weights = shiftkit.weigh(rows, Sample(target), weights="uniform", ignore="band")
    grouped, alone = (weights.tabulate("band", by=by, outcome_model="linear").frame for by in ("sex", None))
    assert grouped.groupby("group", dropna=False)["value"].sum().tolist() == pytest.approx([1, 1, 1])
    assert grouped[grouped["group"].isna()]["value"].tolist() == pytest.approx(alone["value"].tolist())
    assert alone["value"][0] < (rows["band"] == "low").mean() - 0.05  # The target is older, and so richer.


def test_only_the_outcome_model_that_was_named_moves_an_unweighted_mean(X, target):
    y = 2 * X["age"] + np.resize([1, -1], 400)
    weights = shiftkit.weigh(X, Sample(target), weights="uniform")
    assert weights.estimate(y, outcome_model=None).value == pytest.approx(y.mean())
    assert weights.estimate(y, outcome_model="ols").value == pytest.approx(2 * target["age"].mean(), abs=0.2)
    old = weights.estimate(1 * (X["age"] > 45), outcome_model=LogisticRegression())
    assert old.value == pytest.approx((target["age"] > 45).mean(), abs=0.02)
    with pytest.raises(ShiftkitError, match="predicts classes"):
        weights.estimate(y, outcome_model=LogisticRegression())


def test_an_outcome_model_that_cannot_apply_says_so(source):
    with pytest.warns(ShiftkitWarning, match="outcome model plays no part"):
        shiftkit.estimate(source, "income", Moments(means={"age": 42}), outcome_model="linear")


def test_none_of_600_has_wilsons_bound_and_a_perfect_precision_that_of_its_rows():
    def bound(n):
        square = stats.t.ppf(0.975, 599) ** 2
        return square / (n + square)

    rows = pd.DataFrame({"y": 1 * (np.arange(600) < 100), "said": 1 * (np.arange(600) < 20)})
    assert shiftkit.estimate(rows, np.zeros(600), None).high == pytest.approx(bound(600))
    precision = shiftkit.estimate(rows, "y", None, predictions="said", metric="precision")
    assert (precision.low, precision.high) == pytest.approx((1 - bound(20), 1))


@pytest.mark.parametrize("outcome_model", [None, "linear"])
@pytest.mark.parametrize("n_rows", [1, 3])
def test_a_handful_of_target_rows_that_are_alike_give_no_narrow_interval(source, target, n_rows, outcome_model):
    def error(rows):
        return shiftkit.estimate(source, "income", Sample(rows), "uniform", outcome_model=outcome_model).standard_error

    typical = pd.DataFrame({"age": [38.0] * n_rows, "sex": "F", "region": "North"})
    assert error(typical) > 0.7 * source["income"].std() / n_rows**0.5


def clustered():
    """4 strata of 4 clusters. The group "in" has 11 of the clusters, and is in all 4 strata."""
    rng = np.random.default_rng(0)
    cluster = np.arange(160) // 10
    rows = pd.DataFrame({"stratum": cluster // 4, "cluster": cluster, "w": rng.uniform(1, 5, 160)})
    return rows.assign(y=rng.normal(9, 2, 160), g=np.where(np.isin(cluster, [0, 1, 4, 14, 15]), "out", "in"))


def test_weights_of_zero_mark_a_subgroup_whose_degrees_of_freedom_are_its_clusters_less_its_strata():
    rows = clustered()
    drawn = {"strata": "stratum", "clusters": "cluster", "statistic": ["mean", "total"]}
    by_group = shiftkit.tabulate(rows, "y", by="g", sample_weight="w", **drawn).frame.query("group == 'in'")
    zeroed = shiftkit.tabulate(rows, "y", sample_weight=rows["w"] * (rows["g"] == "in"), **drawn).frame
    assert zeroed["standard_error"].tolist() == pytest.approx(by_group["standard_error"].tolist())
    mean = by_group.iloc[0]
    reach = min(mean.high - mean.value, mean.value - mean.low)
    assert reach / mean.standard_error == pytest.approx(stats.t.ppf(0.975, 11 - 4), rel=0.01)


def test_replicates_centred_on_the_full_sample_give_a_totals_exact_error_and_a_flag_is_none_of_them():
    rows = clustered().assign(stratum=lambda rows: rows["cluster"] // 2, rep=1)
    signs = hadamard(8)[rows["stratum"]] * np.where(rows["cluster"] % 2, 1, -1)[:, None]
    rows = rows.join(pd.DataFrame((1 + signs) * rows[["w"]].to_numpy()).add_prefix("rep"))
    total = {"statistic": "total", "sample_weight": "w"}
    right = shiftkit.tabulate(rows, "y", strata="stratum", clusters="cluster", **total).frame
    with pytest.warns(ShiftkitWarning, match='Left "rep" out'):
        found = shiftkit.tabulate(
            rows, "y", replicate_weights="rep*", replicate_scale=1 / 8, replicate_centre="full", missing=[0], **total
        )
    assert found.frame["standard_error"][0] == pytest.approx(right["standard_error"][0])


def test_clusters_and_a_constant_feature(source, target):
    found = shiftkit.estimate(
        source.assign(year=2024), "income", Sample(target.assign(year=2024)), "uniform", clusters=source.index // 20
    )
    without = shiftkit.estimate(source, "income", Sample(target), "uniform", clusters=source.index // 20)
    assert found.standard_error == pytest.approx(without.standard_error, rel=0.25)


def test_one_answer_has_no_interval_and_says_why():
    with pytest.warns(ShiftkitWarning, match="one row alone"):
        found = shiftkit.estimate({"y": [3.0, None, None]}, "y", None)
    assert found.value == 3
    assert np.isnan(found.low)
