import numpy as np
import pandas as pd
import pytest

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError, ShiftkitWarning

SEX = {"sex": {"F": 0.6, "M": 0.4}}
BOUNDED = ["exponential", "linear", "logistic"]


def weigh(X, target, options="", **others):
    return shiftkit.weigh(X, target, weights=f"moment-matching:{options}", **others)


def mean(values, weights):
    return np.average(values, weights=weights)


@pytest.mark.parametrize("options", ["", "link=linear", "link=logistic,upper=8", "lower=0.2,upper=3"])
def test_means_and_shares_are_met(X, y, options):
    target = Moments(means={"age": 41.2, "income": 30_000}, shares=SEX)
    w = weigh(X, target, options, y=y).values
    assert w.mean() == pytest.approx(1, abs=1e-12)
    assert [mean(X["age"], w), mean(y, w), mean(X["sex"] == "F", w)] == pytest.approx([41.2, 30_000, 0.6], abs=1e-8)


def test_exponential_link_gives_the_closed_form_ratio_of_gaussians():
    x = np.random.default_rng(0).normal(size=200_000)
    found = weigh(x, Moments(means={"x0": 0.5}))
    assert np.average(x, weights=found.values) == pytest.approx(0.5, abs=1e-9)
    grid = np.linspace(-2, 2, 9)
    assert found.importance(grid) == pytest.approx(np.exp(0.5 * grid - 0.125), rel=0.02)
    assert found.details["alpha"]["x0 (mean)"] == pytest.approx(0.5, abs=0.01)


def test_linear_link_is_the_regression_estimator(X):
    age = X["age"].to_numpy()
    expected = 1 + (39 - age.mean()) * (age - age.mean()) / age.var()
    assert weigh(X, Moments(means={"age": 39}), "link=linear").values == pytest.approx(expected, abs=1e-10)


def test_raking_equals_iterative_proportional_fitting(X):
    shares = SEX | {"region": {"North": 0.2, "South": 0.3, "West": 0.5}}
    w = pd.Series(1.0, X.index)
    for _ in range(100):
        for name, goal in shares.items():
            w *= X[name].map(goal) * len(X) / w.groupby(X[name]).transform("sum")
    assert weigh(X, Moments(shares=shares)).values == pytest.approx(w.to_numpy(), abs=1e-9)


@pytest.mark.parametrize("pair", [(60, 40), ("60%", "40%"), (1200, 800), (59.94, 39.96), (0.5994, 0.3996)])
def test_shares_in_any_form_give_the_same_weights(X, pair):
    target = Moments(shares={"sex": dict(zip("FM", pair, strict=True))})
    assert weigh(X, target).values == pytest.approx(weigh(X, Moments(shares=SEX)).values)


@pytest.mark.parametrize("pair", [(0.5, 0.3), (50, 30), ("50%", "30%")])
def test_shares_that_add_up_to_80_percent_are_refused(pair):
    with pytest.raises(ShiftkitError, match=r'"sex" \("F", "M"\) add up to 80'):
        Moments(shares={"sex": dict(zip("FM", pair, strict=True))})


def test_a_row_of_totals_among_shares_is_no_level(X):
    target = Moments(shares={"sex": {"F": 1200, "M": 800, "Total": 2000}})
    assert weigh(X, target).scaled()[X["sex"] == "F"].sum() == pytest.approx(1200)


def test_bands_of_a_numeric_column(X):
    w = weigh(X, Moments(counts={"age": {"under 30": 100, "30-44": 500, "45+": 400}})).values
    assert [mean(X["age"] < 30, w), mean(X["age"] < 45, w)] == pytest.approx([0.1, 0.6])


def test_joint_cells_of_levels_and_bands(X):
    cells = {("F", "<40"): 10, ("F", "40+"): 20, ("M", "<40"): 30, ("M", "40+"): 40}
    w = weigh(X, Moments(shares={("sex", "age"): cells})).values
    assert mean((X["sex"] == "M") & (X["age"] < 40), w) == pytest.approx(0.3)


def test_subgroups_quantiles_deviations_and_functions(source):
    target = (
        Moments(means={"age": 40}, sds={"age": 9}, medians={"income": 28_000}, quantiles={"income": {0.9: 38_000}})
        + Moments(means={"age": 42}, shares=SEX, where="region=North")
        + Moments(functions={"old men": (lambda rows: (rows["age"] > 50) & (rows["sex"] == "M"), 0.07)})
    )
    w, north = weigh(source, target).values, source["region"] == "North"
    assert np.sqrt(mean((source["age"] - 40) ** 2, w)) == pytest.approx(9)
    assert [mean(source["income"] <= q, w) for q in (28_000, 38_000)] == pytest.approx([0.5, 0.9])
    assert [mean(source["age"], w * north), mean(source["sex"] == "F", w * north)] == pytest.approx([42, 0.6])
    assert mean((source["age"] > 50) & (source["sex"] == "M"), w) == pytest.approx(0.07)


def test_a_median_that_the_source_already_has_asks_for_nothing():
    gains = np.r_[np.zeros(90), np.arange(1, 11)]
    assert weigh(gains, Moments(medians={"x0": 0})).values == pytest.approx(1)


def test_a_figure_holds_for_the_rows_that_have_a_value(X):
    X.loc[::5, "age"], X.loc[::7, "sex"] = np.nan, None
    found = weigh(X, Moments(means={"age": 41}, shares=SEX))
    assert mean(X["age"].fillna(0), found.values * X["age"].notna()) == pytest.approx(41)
    assert mean(X["sex"] == "F", found.values * X["sex"].notna()) == pytest.approx(0.6)
    assert found.missing == {"age": 80, "sex": 58}


def test_a_share_of_zero_takes_all_weight_from_its_rows(X):
    w = weigh(X, Moments(shares={"region": {"North": 0.5, "South": 0.5, "West": 0}})).values
    assert w[X["region"] == "West"].max() < 1e-8


def test_constant_and_repeated_columns_are_no_obstacle(X):
    X = X.assign(twin=X["age"], months=12 * X["age"], fixed=0.1)
    target = Moments(means={"age": 41, "twin": 41, "months": 492, "fixed": X["fixed"].mean()})
    assert weigh(X, target).values == pytest.approx(weigh(X, Moments(means={"age": 41})).values)


def test_design_weights_keep_their_ratio_among_rows_that_are_alike(X):
    design = np.random.default_rng(0).uniform(1, 9, len(X))
    w = weigh(X, Moments(shares=SEX), sample_weight=design).values
    assert mean(X["sex"] == "F", w) == pytest.approx(0.6)
    assert pd.Series(w / design).groupby(X["sex"]).std().max() < 1e-12


def test_levels_match_across_spellings_unless_two_would_merge():
    rows = pd.DataFrame({"kids": [0.0, 1.0, 1.0, 1.0], "sex": [" f", "M ", "M", "f"], "grade": list("aAbb")})
    assert weigh(rows, Moments(shares={"kids": {"0": 50, "1": 50}})).values == pytest.approx([2, *[2 / 3] * 3])
    assert weigh(rows, Moments(shares={"SEX ": {"F": 75, "m": 25}})).values == pytest.approx([1.5, 0.5, 0.5, 1.5])
    with pytest.raises(ShiftkitError, match='source has "A" in "grade"'):
        weigh(rows, Moments(shares={"grade": {"a": 50, "b": 50}}))


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (Moments(shares={"region": {"North": 60, "South": 40}}), "", '"West" in "region".*"North", "South"'),
        (Moments(shares={"sex": {"F": 50, "M": 45, "X": 5}}), "", '"sex".*"X".*no source row'),
        (Moments(means={"age": 95}), "", r'mean of 95 for "age": the source runs from [\d.]+ to [\d.]+'),
        (Moments(means={"age": 55, "income": 22_000}, shares=SEX), "", 'for "age", "income" together.*nearest=true'),
        (Moments(means={"age": 45}, shares=SEX), "lower=0.5,upper=1.5", 'between 0.5 and 1.5.*"age", .*nearest=true'),
        (Moments(means={"age": 40}, where="region=East"), "", "No source row.*region=East"),
        (Moments(means={"agee": 40}), "", 'Did you mean "age"'),
        (Moments(means={"sex": 0.5}), "", '"sex" should hold numbers'),
        (Moments(sds={"age": 9}), "", "needs its mean"),
        (Moments(shares={"age": {"0-40": 50, "35+": 50}}), "", "overlap"),
    ],
)
def test_what_cannot_be_met_fails_by_name(source, target, options, message):
    with pytest.raises(ShiftkitError, match=message):
        weigh(source, target, options)


def test_the_nearest_fit_keeps_its_bounds_and_reports_each_miss(X):
    with pytest.warns(ShiftkitWarning, match=r"age \(mean\) [\d.]+ for 50"):
        found = weigh(X, Moments(means={"age": 50}), "lower=0.5,upper=1.5,nearest=true")
    assert found.values.min() >= 0.5 - 1e-9 and found.values.max() <= 1.5 + 1e-9
    oldest_half_heavy = np.where(X["age"].rank(method="first") > len(X) / 2, 1.5, 0.5)
    assert mean(X["age"], found.values) == pytest.approx(mean(X["age"], oldest_half_heavy), abs=1e-3)


def test_trimming_keeps_the_moments_where_it_can_and_says_where_it_cannot(X):
    target = Moments(means={"age": 43})
    assert weigh(X, target).values.max() > 3
    w = weigh(X, target, trim=2).values
    assert (w.max(), mean(X["age"], w)) == pytest.approx((2, 43))
    with pytest.warns(ShiftkitWarning) as heard:
        assert weigh(X, target, trim=1.1).values.max() == pytest.approx(1.1)
    assert "trimmed at 1.1" in str(heard[0].message)


def test_a_weighted_sample_turns_into_moments(X, target):
    sample = Sample(target.assign(w=np.linspace(1, 3, len(target))), weights="w")
    w = weigh(X, sample.to_moments()).values
    assert mean(X["age"], w) == pytest.approx(mean(target["age"], sample.rows["w"]))
    assert weigh(X, sample).values == pytest.approx(w)


@pytest.fixture
def tilted():
    """Rows, true weights of the poster's form that involve the label, and the means that they give."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.normal(1, 1, 2000), "b": rng.gamma(2, size=2000)})
    rows["y"] = rows["a"] * rows["b"] + rng.normal(size=2000)
    true = (rows["a"] ** 2 + 0.25 * rows["b"] ** 2 + 0.09 * rows["y"] ** 2).to_numpy()
    return rows, true / true.mean(), Moments(means={name: mean(rows[name], true) for name in "ab"})


def test_the_quadratic_link_recovers_weights_from_fewer_moments_than_terms(tilted):
    rows, true, target = tilted
    found = weigh(rows, target, "link=quadratic,basis=a+b+y", y="y")
    assert found.values == pytest.approx(true, rel=1e-6)
    alpha = found.details["alpha"]
    assert [alpha["b"] / alpha["a"], alpha["y"] / alpha["a"]] == pytest.approx([0.5, 0.3], rel=1e-6)
    assert found.depends_on_label


def test_a_link_of_ones_own(tilted):
    from shiftkit_builtin.weights import MomentMatching

    rows, true, target = tilted
    estimator = MomentMatching(lambda z, α: z["a"] ** 2 + α[0] * z["b"] ** 2 + α[1] * z["y"] ** 2, box=[(0, 2), (0, 2)])
    found = shiftkit.weigh(rows, target, "y", estimator)
    assert found.values == pytest.approx(true, rel=1e-5)
    assert list(found.details["alpha"].values()) == pytest.approx([0.25, 0.09], rel=1e-5)


def test_with_more_moments_than_parameters_the_norm_is_least_and_the_rest_reported(tilted):
    rows, _, target = tilted
    with pytest.warns(ShiftkitWarning, match="misses 2 of the figures"):
        found = weigh(rows, target, "basis=a")
    goals = np.array([figure.value for figure in target.figures])
    centred = rows[["a", "b"]].to_numpy() - goals

    def norm(w):
        return np.linalg.norm(w @ centred / w.sum() / np.sqrt((centred**2).mean(axis=0)))

    assert norm(found.values) <= min(norm(np.exp(t * rows["a"].to_numpy())) for t in np.linspace(-2, 2, 401)) + 1e-9


def random_problem(seed):
    """Moments that weights between 0.5 and 2 can meet."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(30, 400))
    rows = pd.DataFrame({"u": rng.normal(size=n), "v": rng.lognormal(size=n), "g": rng.choice(list("abc"), n)})
    w = 1 + 0.24 * np.tanh(rows[["u", "v"]].to_numpy() @ rng.normal(size=2) + rng.normal(size=n))
    return rows, {name: mean(rows[name], w) for name in "uv"}, {"g": pd.Series(w).groupby(rows["g"]).sum() / w.sum()}


@pytest.mark.parametrize("link", BOUNDED)
@pytest.mark.parametrize("seed", range(12))
def test_feasible_moments_are_met_within_bounds_whatever_the_units(link, seed):
    rows, means, shares = random_problem(seed)
    options = f"link={link},lower=0.5,upper=2"
    w = weigh(rows, Moments(means, shares), options).values
    assert [mean(rows[name], w) for name in means] == pytest.approx(list(means.values()), abs=1e-8)
    assert w.min() >= 0.5 - 1e-9 and w.max() <= 2 + 1e-9
    moved = rows.assign(u=rows["u"] * 1e-6, v=rows["v"] * 1e3 + 1e8)
    target = Moments({"u": means["u"] * 1e-6, "v": means["v"] * 1e3 + 1e8}, shares)
    assert weigh(moved, target, options).values == pytest.approx(w, abs=1e-7)


@pytest.mark.parametrize(
    "options", [*(f"link={k},lower=0.9,upper=1.12" for k in BOUNDED), "link=quadratic,basis=1+u+v+u*v+u^2"]
)
def test_under_tight_limits_each_link_meets_the_moments_or_fails_by_name(options):
    outcomes = set()
    for seed in range(20):
        rows, means, shares = random_problem(seed)
        try:
            w = weigh(rows, Moments(means, shares), options).values
        except ShiftkitError as error:
            assert any(f'"{name}"' in str(error) or f"{name} (" in str(error) for name in "uvg")
            outcomes.add("refused")
        else:
            assert [mean(rows[name], w) for name in means] == pytest.approx(list(means.values()), abs=1e-7)
            assert "lower" not in options or (w.min() >= 0.9 - 1e-9 and w.max() <= 1.12 + 1e-9)
    assert "refused" in outcomes


@pytest.mark.parametrize("form", ["index", "own", "quadratic"])
def test_tangents_span_the_change_of_the_weights_when_a_figure_moves(tilted, form):
    from shiftkit_builtin.weights import MomentMatching

    options = {
        "index": {"basis": "b"},
        "own": {"link": lambda z, α: 1 + np.tanh(α[0] * z["b"]), "box": [(-2, 2)]},
        "quadratic": {"link": "quadratic", "basis": "1+b"},
    }[form]
    first, second = (
        shiftkit.weigh(tilted[0], Moments(means={"b": goal}), weights=MomentMatching(**options))
        for goal in (2.1, 2.1001)
    )
    tangents, change = first.function.estimator.tangents(first.shift.source), second.values - first.values
    assert tangents.shape == (2000, 2)
    assert tangents @ np.linalg.lstsq(tangents, change)[0] == pytest.approx(change, abs=0.01 * np.abs(change).max())
