"""Replicate weights: fitted anew, written as columns, and read back."""

import json

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy.linalg import hadamard

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError, ShiftkitWarning, tabulate

DESIGN = {"strata": "stratum", "clusters": "cluster", "fpc": "size", "sample_weight": "weight"}


@pytest.fixture
def drawn(source):
    """Strata of 2, 6 and 12 clusters, and one that was drawn whole."""
    cluster = np.arange(400) % 23
    stratum = np.digitize(cluster, [2, 8, 20])
    return source.assign(cluster=cluster, stratum=stratum, size=np.array([40, 12, 90, 3])[stratum], weight=2 + stratum)


def error(*arguments, **options):
    return tabulate(*arguments, **options).frame["standard_error"].to_numpy()


def test_for_a_total_the_jackknife_and_its_columns_give_the_exact_variance(drawn):
    options = {"statistic": "total", "by": "sex"}
    exact = error(drawn, "income", **DESIGN, **options)
    assert error(drawn, "income", variance="jackknife", **DESIGN, **options) == pytest.approx(exact)
    weights = shiftkit.weigh(drawn, None, **DESIGN)
    columns, unit = weights.replicates(), drawn["weight"].mean()
    assert columns.shape == (400, 20)
    assert columns.min(axis=None) >= 0
    shipped = error(drawn, "income", sample_weight="weight", replicate_weights=columns * unit, **options)
    assert shipped == pytest.approx(exact)


@pytest.mark.parametrize(("method", "count"), [("bootstrap", 1000), ("jackknife", 150)])
def test_random_replicates_give_the_variance_on_average(drawn, method, count):
    design = DESIGN if method == "bootstrap" else {"strata": "stratum", "sample_weight": "weight"}
    options = {"statistic": "total", "by": "region", **design}
    ratios = error(drawn, "income", variance=method, replicate_count=count, **options) / error(
        drawn, "income", **options
    )
    assert ratios == pytest.approx(1, abs=0.1)


def test_a_stratum_of_one_cluster_has_the_same_rule_in_replicates():
    rows, options = pd.DataFrame({"y": [1.0, 1, 2, 2, 9], "stratum": list("aabbc")}), {"statistic": "total"}
    replicated = error(rows, "y", strata="stratum", variance="bootstrap", **options)
    assert replicated == pytest.approx(error(rows, "y", strata="stratum", **options), rel=0.1)


@pytest.mark.parametrize("method", ["jackknife", "bootstrap"])
def test_columns_carry_the_weighting_to_a_later_command(cli, method):
    printed = cli(f"weigh source.csv --moments moments.csv --replicates {method} --replicate-count 20 -o w.csv --json")
    assert json.loads(printed.stdout)["replicates"]["scale"] == pytest.approx(0.95 if method == "jackknife" else 1 / 19)
    later = cli(
        "tabulate w.csv --sample-weight shift_weight --replicate-weights shift_weight* --column age,income --json"
    )
    direct = cli(
        f"tabulate source.csv --moments moments.csv --variance {method} --replicate-count 20 --column income --json"
    )
    (age, income), (same,) = (json.loads(each.stdout)["rows"] for each in (later, direct))
    assert age["standard_error"] < 1e-6  # Every replicate meets the figure.
    assert income["standard_error"] == pytest.approx(same["standard_error"])
    assert not later.stderr


@pytest.mark.parametrize("as_cells", [False, True])
def test_replicates_resample_the_target_too(source, as_cells):
    cells = pd.DataFrame({"sex": ["F", "M"], "n": [60, 40]})
    target = Sample(cells, counts="n") if as_cells else Sample(cells.loc[cells.index.repeat(cells["n"]), ["sex"]])
    options = {"weights": "moment-matching", "variance": "jackknife", "replicate_count": 100}
    right = 0 if as_cells else (0.6 * 0.4 / 100) ** 0.5  # Counts are exact.
    assert error(source[["sex"]], "sex", target, **options) == pytest.approx(right, rel=0.03, abs=1e-6)


def test_a_replicate_that_loses_a_rare_level_is_still_fitted(source):
    rows = source.assign(rare=np.arange(400) == 0)
    figures = Moments(shares={"rare": {True: 0.01, False: 0.99}})
    with pytest.warns(ShiftkitWarning, match="In 1 of 10 replicates"):
        columns = shiftkit.weigh(rows, figures).replicates(count=10)
    assert columns.iloc[0].tolist() == pytest.approx([4] * 10, rel=1e-3)


def test_a_surveys_own_replicates_take_its_scale(source):
    """Successive differences, whose scale is 4 / R."""
    signs = hadamard(16)[np.arange(400) % 16]
    columns = pd.DataFrame(1 + (signs - np.roll(signs, 1, axis=0)) / 8**0.5).add_prefix("PW")
    rows, options = (
        pd.concat([source.assign(PW=1), columns], axis=1),
        {"sample_weight": "PW", "replicate_weights": "pw*"},
    )
    means = columns.T @ source["age"] / columns.sum()
    assert error(rows, "age", replicate_scale=4 / 16, **options) == pytest.approx((4 * means.var(ddof=0)) ** 0.5)
    with pytest.warns(ShiftkitWarning, match="suggests about 0.25"):
        error(rows, "age", **options)
    with pytest.raises(ShiftkitError, match="If they are factors"):
        error(rows.assign(PW=50), "age", **options)


def test_a_bootstrap_does_not_hide_a_shift_from_the_default_weights(X, target):
    columns = shiftkit.weigh(X[["age"]][:120], Sample(target[["age"]])).replicates("bootstrap", 10)
    means = X["age"][:120] @ columns / columns.sum()
    assert means.min() > X["age"][:120].mean() + 2


def test_replicates_are_the_same_on_several_cores(source):
    figures = Moments(means={"age": 42})
    with parallel_config(backend="threading"):
        one, two = (shiftkit.weigh(source, figures, n_jobs=n).replicates(count=10) for n in (1, 2))
    assert one.equals(two)
