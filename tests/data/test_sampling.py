"""Strata, clusters, finite populations and tables of cells, on either side."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GridSearchCV

import shiftkit
from shiftkit import Moments, Sample, Selection, ShiftkitError, ShiftkitWarning

CELLS = pd.DataFrame({"sex": list("FFFMMM"), "region": ["North", "South", "West"] * 2, "n": [9, 3, 2, 1, 2, 3]})


def stratified():
    rows = pd.DataFrame({"stratum": np.repeat(["a", "b"], [20, 40]), "size": np.repeat([100, 50], [20, 40])})
    return rows.assign(y=np.random.default_rng(0).normal(size=60) + 5 * (rows["stratum"] == "b"))


@pytest.mark.parametrize("as_fractions", [False, True])
def test_a_stratified_mean_has_cochrans_variance(as_fractions):
    rows = stratified()
    by = rows.groupby("stratum").agg(n=("y", "size"), N=("size", "first"), mean=("y", "mean"), var=("y", "var"))
    fpc = rows["stratum"].map(by["n"] / by["N"]) if as_fractions else "size"
    found = shiftkit.estimate(rows, "y", None, strata="stratum", fpc=fpc)
    shares = by["N"] / 150
    assert found.value == pytest.approx(shares @ by["mean"])
    assert found.standard_error**2 == pytest.approx(shares**2 @ ((1 - by["n"] / by["N"]) * by["var"] / by["n"]))


def test_weights_that_a_finite_population_implies_are_not_applied_twice():
    rows = stratified().assign(chance=np.repeat([0.2, 0.8], [20, 40]))
    known, implied = (
        shiftkit.estimate(rows, "y", t, strata="stratum", fpc="size") for t in (Selection("chance"), None)
    )
    assert (known.value, known.standard_error) == pytest.approx((implied.value, implied.standard_error))


def test_clusters_that_are_numbered_anew_in_each_stratum_stay_apart():
    rows = stratified().assign(everywhere=np.arange(60) // 5, within=np.r_[np.arange(20), np.arange(40)] // 5)
    first, second = (shiftkit.estimate(rows, "y", None, strata="stratum", clusters=c) for c in ("everywhere", "within"))
    assert (first.low, first.high) == pytest.approx((second.low, second.high))


def test_a_stratum_of_one_cluster_adds_its_distance_from_the_mean():
    rows = pd.DataFrame({"y": [1.0, 1, 4], "stratum": list("aab")})
    with pytest.warns(ShiftkitWarning, match='"b" have one row'):
        assert shiftkit.estimate(rows, "y", None, strata="stratum").standard_error == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fpc": "size"}, "same throughout a stratum"),
        ({"fpc": np.full(60, 30), "strata": "stratum"}, "population of 30 .* but 40 rows"),
        ({"strata": ["a"] * 59 + [None]}, "stratum .* is missing"),
    ],
)
def test_a_design_that_cannot_be_is_refused(options, message):
    with pytest.raises(ShiftkitError, match=message):
        shiftkit.estimate(stratified(), "y", None, **options)


def test_copies_of_target_rows_in_a_cluster_add_nothing(source, target):
    copies = pd.concat([target[:60]] * 5).reset_index(names="person")
    once, five_times = (
        shiftkit.estimate(source, "income", known, "moment-matching")
        for known in (Sample(target[:60]), Sample(copies, clusters="person"))
    )
    assert five_times.standard_error == pytest.approx(once.standard_error)


class Spy(RegressorMixin, BaseEstimator):
    """Fails on a row of a cluster that it was trained on. The first column is the cluster."""

    def __init__(self, option=0):
        self.option = option

    def fit(self, X, y, sample_weight=None):
        self.seen_ = set(np.asarray(X)[:, 0])
        return self

    def predict(self, X):
        assert not self.seen_ & set(np.asarray(X)[:, 0])
        return np.zeros(len(X))


@pytest.mark.parametrize("combiner", ["auto", "flatten", "hybrid-threshold"])
def test_no_fold_splits_a_cluster(combiner):
    rng, cluster = np.random.default_rng(0), np.arange(200) // 10
    X, y, known = np.c_[cluster, rng.normal(size=200)], rng.normal(size=200), Moments(means={"x1": 0.4})
    table = shiftkit.compare(X, y, known, learners=[Spy()], combiners=combiner, clusters=cluster)
    assert (list(table["error"]), table.warnings) == (["", ""], [])
    assert not shiftkit.fit(X, y, known, "auto", Spy(), combiner, clusters=cluster, tune={"option": [0, 1]}).doubts()
    assert shiftkit.compare(X, y, known, learners=[Spy(), "ols"], combiners=combiner)["error"].any()


def test_a_learners_own_folds_keep_clusters_whole():
    cluster, search = np.arange(60) % 6, GridSearchCV(Spy(), {"option": [0, 1]}, cv=3, error_score="raise")
    model = shiftkit.fit(cluster[:, None], cluster / 2, None, learner=search, clusters=cluster)
    assert model.combiner_.weighted_[0].estimator.cv == 3


@pytest.mark.parametrize("factor", [50, 1_000_000, 0.98 / 20])
def test_cells_with_counts_or_shares_stand_for_their_people(source, factor):
    cells = Sample(CELLS.assign(n=CELLS["n"] * factor), counts="n")
    weights = shiftkit.weigh(source[["sex", "region"]], cells).values
    reached = pd.Series(weights / len(weights)).groupby([source["sex"], source["region"]]).sum()
    assert reached.to_numpy() == pytest.approx(CELLS["n"] / 20, abs=0.01)


@pytest.mark.parametrize("people", [400, 4_000_000])
def test_cells_have_no_sampling_error(source, people):
    cells = Sample(CELLS.assign(n=CELLS["n"] * people // 20), counts="n")
    found = shiftkit.estimate(source[["sex", "region"]], (source["sex"] == "F").to_numpy(), cells, "moment-matching")
    assert found.value == pytest.approx(0.7, abs=1e-3)
    assert found.standard_error < 1e-3


def test_counts_given_as_weights_are_doubted_and_true_weights_are_not(cli, target):
    CELLS.assign(n=CELLS["n"] * 1000).to_csv("cells.csv", index=False)
    assert "--target-count" in cli("weigh source.csv --target cells.csv --target-weight n").stderr
    assert "--target-count" not in cli("weigh source.csv --target cells.csv --target-count n").stderr
    target.assign(n=np.arange(500) % 7 + 1).to_csv("rows.csv", index=False)
    assert "--target-count" not in cli("weigh source.csv --target rows.csv --target-weight n --weights kmm").stderr


def test_the_design_reaches_the_recommended_model_and_is_no_feature(cli, source):
    source.assign(block=np.arange(400) // 200, street=np.arange(400) // 10, streets=90).to_csv("s.csv", index=False)
    design = "--strata block --cluster street --fpc streets"
    cli(f"compare s.csv --target target.csv --label income --learner ols {design} -o m.shiftkit")
    manifest = json.loads(cli("inspect m.shiftkit").stdout)
    assert manifest["summary"]["features"] == ["age", "sex", "region"]
    assert [manifest["recipe"]["options"][key] for key in ("strata", "clusters", "fpc")] == design.split()[1::2]


def test_weighted_rows_with_a_measure_are_no_table_of_cells(X, target):
    rows = target.assign(age=target["age"] + np.arange(len(target)) / 1e4)[["age", "sex"]]
    found = shiftkit.weigh(X[["age", "sex"]], shiftkit.Sample(rows, np.arange(1.0, len(rows) + 1)), weights="uniform")
    assert not any("table of cells" in each for each in found.warnings)
