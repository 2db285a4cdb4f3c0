"""Tables that must agree with each other, and figures under a recode."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import shiftkit
from shiftkit import Moments, ShiftkitError

BY_SEX = {("low", "f"): 3000, ("low", "m"): 2800, ("high", "f"): 2200, ("high", "m"): 2000}
pytestmark = pytest.mark.filterwarnings("ignore::shiftkit.ShiftkitWarning")


def people():
    rng = np.random.default_rng(3)
    levels = {"sex": ["f", "m"], "school": ["low", "high"], "kids": ["none", "some"], "age": range(18, 80)}
    return pd.DataFrame({name: rng.choice(each, 500) for name, each in levels.items()})


def by_kids(moved):
    return {
        ("low", "none"): 3300 + moved,
        ("low", "some"): 2500,
        ("high", "none"): 2400,
        ("high", "some"): 1800 - moved,
    }


def values(moments):
    return {(figure.subject, figure.level): figure.value for figure in moments.figures}


@pytest.mark.parametrize(("sex", "school"), [((360, 440), (481, 320)), ((4100, 4300), (5200, 3250))])
def test_totals_that_differ_by_rounding_give_a_population(sex, school):
    figures = Moments(
        counts={"sex": dict(zip("fm", sex, strict=True)), "school": {"low": school[0], "high": school[1]}}
    )
    assert figures.population == sum(sex)
    assert not shiftkit.weigh(people(), figures).warnings


def test_totals_of_different_populations_are_named():
    figures = Moments(counts={"sex": {"f": 5103, "m": 4897}, "school": {"low": 4801, "high": 3002}})
    assert figures.population is None
    assert re.search('"school" add up to 7,803.*"sex" to 10,000', shiftkit.weigh(people(), figures).warnings[0])


def test_three_joint_tables_that_differ_by_rounding_are_all_met():
    third = {("f", "none"): 3000, ("f", "some"): 2202, ("m", "none"): 2699, ("m", "some"): 2100}
    rows = people()
    tables = {("school", "sex"): BY_SEX, ("school", "kids"): by_kids(1), ("sex", "kids"): third}
    found = shiftkit.weigh(rows, Moments(counts=tables))
    assert np.average(rows.school == "low", weights=found.values) == pytest.approx(0.58, abs=2e-4)
    assert not found.warnings


def test_counts_prevail_over_whole_percents_in_coarser_bands():
    fine = {("f", "18-29"): 1013, ("f", "30-49"): 1507, ("f", "50+"): 2601}
    fine |= {("m", "18-29"): 1102, ("m", "30-49"): 1611, ("m", "50+"): 2166}
    rows = people()
    found = shiftkit.weigh(rows, Moments(shares={("sex", "age"): fine, "age": {"18 to 49": 52, "50 and over": 48}}))
    assert np.average(rows.age < 50, weights=found.values) == pytest.approx(0.5233, abs=1e-5)
    assert "taken for rounding" in found.warnings[0]


def test_margins_that_differ_by_more_are_named_and_not_moved():
    figures = Moments(counts={("school", "sex"): BY_SEX, ("school", "kids"): by_kids(501)})
    with pytest.warns(shiftkit.ShiftkitWarning, match="different populations"), pytest.raises(ShiftkitError):
        shiftkit.weigh(people(), figures)


def test_states_and_their_regions_may_differ_by_rounding():
    rows = pd.DataFrame({"state": list("abcd") * 50, "region": list("NNSS") * 50})
    states = {"a": 20.3, "b": 31.1, "c": 18.2, "d": 30.4}
    found = shiftkit.weigh(rows, Moments(shares={"state": states, "region": {"N": 51, "S": 49}}))
    assert 0.51 < np.average(rows.region == "N", weights=found.values) < 0.514
    assert "rounding" in found.warnings[0]
    with pytest.raises(ShiftkitError, match="together"):
        shiftkit.weigh(rows, Moments(shares={"state": states, "region": {"N": 48, "S": 52}}))


def test_the_means_of_all_subgroups_may_miss_the_overall_mean_by_rounding():
    rows = people()
    parts = Moments({"age": 47.3}, where="sex=f") + Moments({"age": 45.2}, where="sex=m")
    parts += Moments(shares={"sex": {"f": 51.2, "m": 48.8}})
    weights = shiftkit.weigh(rows, parts + Moments({"age": 46.3})).values
    assert np.average(rows.age, weights=weights) == pytest.approx(46.29, abs=0.02)
    assert np.average(rows.sex == "f", weights=weights) == pytest.approx(0.512, abs=1e-3)
    with pytest.raises(ShiftkitError, match="together"):
        shiftkit.weigh(rows, parts + Moments({"age": 48}))


def test_a_recode_merges_levels_in_shares_and_joint_cells():
    cells = {("N", "f"): 1, ("S", "f"): 2, ("W", "f"): 3, ("N", "m"): 4, ("S", "m"): 0, ("W", "m"): 10}
    found = Moments(counts={("Region", "sex"): cells}).recoded({"region": {"Rest": ["s", "W"]}, "sex": {"F": ["f"]}})
    expected = {"N*F": 0.05, "Rest*F": 0.25, "N*m": 0.2, "Rest*m": 0.5}
    assert {figure.level: figure.value for figure in found.figures} == pytest.approx(expected)
    assert found.population == 20


def test_a_recode_into_bands_takes_in_the_published_ones():
    figures = Moments(shares={"age": {"Under 18": 20, "18 and 19": 5, "20 to 34": 25, "35 years and over": 50}})
    figures += Moments(means={"income": 9}, where="age>=35")
    found = figures.recoded({"age": {"Young": ["0-34"], "35+": ["35+"]}})
    assert values(found) == {("age", "Young"): 0.5, ("age", "35+"): 0.5, ("income where age=35+", ""): 9}
    with pytest.raises(ShiftkitError, match=r'"20 to 34".*cannot be split'):
        figures.recoded({"age": {"0-29": ["0-29"], "30+": ["30+"]}})
    with pytest.raises(ShiftkitError, match='mean of "age"'):
        Moments(means={"age": 40}).recoded({"age": {"35+": ["35+"]}})


def test_a_subgroup_is_renamed_but_never_widened():
    figures = Moments(means={"income": 9}, where="region=South")
    assert values(figures.recoded({"region": {"Down": ["South"]}})) == {("income where region=Down", ""): 9}
    assert values(figures.recoded({"region": {"South": ["sth"]}})) == values(figures)
    with pytest.raises(ShiftkitError, match="subgroup"):
        figures.recoded({"region": {"Down": ["South", "West"]}})
    with pytest.raises(ShiftkitError, match="subgroup"):
        (figures + Moments(shares={"region": {"South": 40, "West": 60}})).recoded({"region": {"South": ["West"]}})


@pytest.mark.parametrize(
    ("ours", "published", "recode"),
    [
        (["east", "South"], ["Northeast", "South"], {"Northeast": ["east"]}),
        (["F", "M"], ["Female", "Male"], {"Female": ["F"], "Male": ["M"]}),
        (["School", "BA", "PhD"], ["School", "Degree"], {"Degree": ["BA", "PhD"]}),
        (["North", "Other"], ["North", "Islands", "West"], {"Other": ["Islands", "West"]}),
    ],
)
def test_levels_that_do_not_match_come_with_their_recode(ours, published, recode):
    with pytest.raises(ShiftkitError) as error:
        shiftkit.weigh(pd.DataFrame({"x": ours * 5}), Moments(counts={"x": dict.fromkeys(published, 10)}))
    assert f"recode={json.dumps({'x': recode})}" in str(error.value)
