"""A figure that holds for some of the rows says nothing of how many they are."""

import numpy as np
import pandas as pd
import pytest

import shiftkit
from shiftkit import Moments, ShiftkitError
from shiftkit_builtin.weights import MomentMatching

pytestmark = pytest.mark.filterwarnings("ignore::shiftkit.ShiftkitWarning")

CONVEX = ["link=exponential", "link=linear", "link=logistic,upper=9"]
FREE = ["basis=z", "link=quadratic,basis=1+z+z^4"]
REGIONS = Moments(shares={"region": {"North": 30, "South": 30, "West": 40}})


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    age = rng.normal(45, 12, 800)
    region, sex = rng.choice(["North", "South", "West"], 800, p=[0.5, 0.3, 0.2]), rng.choice(["F", "M"], 800)
    income, z = 500 * age + rng.normal(0, 3000, 800), age + rng.normal(0, 5, 800)
    return pd.DataFrame({"age": age, "income": income, "z": z, "region": region, "sex": sex})


def weigh(rows, target, options="", **others):
    return shiftkit.weigh(rows, target, weights=f"moment-matching:{options}", **others)


def share(found, inside):
    return np.average(inside, weights=found.values)


def west(age):
    return Moments(means={"age": age}, where="region=West")


@pytest.mark.parametrize("link", CONVEX)
def test_a_subgroups_figure_changes_no_weight_outside_it(rows, link):
    inside, found = rows["region"] == "West", weigh(rows, west(58), link)
    assert np.average(rows["age"], weights=found.values * inside) == pytest.approx(58)
    assert found.values[~inside] == pytest.approx(1)
    assert found.importance(rows) == pytest.approx(found.values)
    assert not any("holds for" in warning for warning in found.warnings)


@pytest.mark.parametrize("link", CONVEX)
def test_rows_without_a_value_keep_their_weight(rows, link):
    rows.loc[:79, ["age", "income"]] = np.nan
    rows["design"] = np.linspace(1, 3, len(rows))
    found = weigh(rows, Moments(means={"age": 55, "income": 27_800}, sds={"age": 10}), link, sample_weight="design")
    assert found.importance(rows)[:80] == pytest.approx(1)
    assert found.balance["gap_after"].abs().max() < 1e-7


def test_correlated_columns_with_nearly_the_same_gaps_pile_no_weight_on_them(rows):
    rows.loc[:79, "age"], rows.loc[:84, "income"] = np.nan, np.nan
    assert weigh(rows, Moments(means={"age": 58, "income": 29_300})).values[:80].mean() == pytest.approx(1, abs=0.05)


def test_other_figures_still_move_a_subgroup(rows):
    old, target = rows["age"] >= 60, Moments(means={"age": 52})
    found = weigh(rows, target + Moments(shares={"sex": {"F": 70, "M": 30}}, where="age>=60"))
    assert share(found, old) == pytest.approx(share(weigh(rows, target), old), abs=0.005)
    assert f"from {old.mean():.1%} of the weight to {share(found, old):.1%}" in " ".join(found.warnings)


@pytest.mark.parametrize("options", ["", "nearest=true"])
def test_figures_that_imply_a_subgroups_size_get_it_with_a_warning(rows, options):
    target = west(52) + Moments(means={"age": 42}, where="region!=West") + Moments(means={"age": 45})
    found = weigh(rows, target, options)
    assert share(found, rows["region"] == "West") == pytest.approx((45 - 42) / (52 - 42))
    assert "region=West" in found.warnings[0]


@pytest.mark.parametrize("age", [55, 150])
def test_a_subgroups_published_share_is_kept_without_a_warning(rows, age):
    found = weigh(rows, west(age) + REGIONS, "nearest=true")
    assert share(found, rows["region"] == "West") == pytest.approx(0.4, abs=1e-4)
    assert not any("holds for" in warning for warning in found.warnings)


def test_weight_that_figures_force_onto_gaps_is_named(rows):
    rows.loc[:79, "age"], rows.loc[80:159, "income"] = np.nan, np.nan
    found = weigh(rows, Moments(means={"age": 55, "income": 16_000}))
    assert share(found, rows["age"].isna()) > 0.2
    assert 'missing value of "age" went from 10.0%' in " ".join(found.warnings)


@pytest.mark.parametrize("link", [*CONVEX, *FREE])
@pytest.mark.parametrize(
    "target",
    [
        Moments(means={"age": 150}),
        Moments(means={"age": 55, "income": 12_000}),
        Moments(totals={"age": -50}, population=10),
        Moments(shares={"region": {"North": 30, "South": 20, "West": 20, "East": 30}}),
    ],
)
def test_the_nearest_fit_does_not_escape_through_missing_values(rows, link, target):
    rows.loc[:39, "age"], rows.loc[40:79, "income"], rows.loc[80:119, "region"] = np.nan, np.nan, None
    found = weigh(rows, target, f"{link},nearest=true")
    assert found.details["missed"]
    assert max(share(found, rows[figure.variable].isna()) for figure in target.figures) < 0.07


@pytest.mark.parametrize("link", [*CONVEX, *FREE, None])
@pytest.mark.parametrize("target", [west(150), west(50) + Moments(means={"income": 90_000})])
def test_the_nearest_fit_does_not_empty_a_subgroup(rows, link, target):
    own = MomentMatching(lambda z, α: np.exp(α[0] * (z["region"] == "West")), box=[(-30, 30)], nearest=True)
    found = shiftkit.weigh(rows, target, weights=f"moment-matching:{link},nearest=true" if link else own)
    assert share(found, rows["region"] == "West") > 0.65 * (rows["region"] == "West").mean()


def test_trimming_gives_way_on_the_figure_and_not_on_its_group(rows):
    rows.loc[:399, "age"] = np.nan
    found = weigh(rows, Moments(means={"age": 60}), trim=2)
    assert share(found, rows["age"].isna()) == pytest.approx(0.5, abs=1e-4)
    oldest_half = rows["age"].nlargest(200).mean()
    assert found.balance["after"].item() == pytest.approx(oldest_half, abs=0.01)
    assert "trimmed at 2" in found.warnings[0]


def test_streamed_groups_are_those_in_memory(rows, tmp_path):
    rows.loc[:39, "sex"] = None
    rows.to_parquet(tmp_path / "rows.parquet")
    target = west(55) + Moments(shares={"sex": {"F": 70, "M": 30}})
    streamed = weigh(shiftkit.scan(tmp_path / "rows.parquet"), target, "upper=6,nearest=true")
    assert streamed.values == pytest.approx(weigh(rows, target, "upper=6,nearest=true").values, abs=1e-5)


@pytest.mark.parametrize("line", ["sex,refused,missing,", "sex,Refused,,missing"])
def test_a_level_counts_as_missing_when_the_figures_say_so(rows, tmp_path, line):
    shares, refused = {"F": 60, "M": 40}, rows.assign(sex=rows["sex"].mask(rows.index < 80, "Refused"))
    with pytest.raises(ShiftkitError, match="sex,Refused,missing"):
        weigh(refused, Moments(shares={"sex": shares}))
    (tmp_path / "m.csv").write_text(f"variable,level,value,statistic\nsex,F,60,\nsex,M,40,\n{line}\n")
    others = Moments(means={"age": 50}, where="sex!=F")
    blank = weigh(rows.assign(sex=rows["sex"].mask(rows.index < 80)), Moments(shares={"sex": shares}) + others)
    in_python = Moments(shares={"sex": shares | {"Refused": "missing"}})
    for target in (Moments.read(tmp_path / "m.csv"), in_python, Moments.from_table(in_python.to_frame())):
        assert weigh(refused, target + others).values == pytest.approx(blank.values)


def test_a_code_among_numbers_counts_as_missing_when_the_figures_say_so(rows):
    rows.loc[:79, "age"] = 999
    found = weigh(rows, Moments(means={"age": 50}, shares={"age": {999: "missing"}}))
    assert np.average(rows["age"][80:], weights=found.values[80:]) == pytest.approx(50)
    assert found.values[:80] == pytest.approx(1)
