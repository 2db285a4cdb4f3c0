"""The numbers that R's survey package 4.5 prints for its cluster sample of Californian schools."""

import pandas as pd
import pytest

import shiftkit
from shiftkit import Moments, Sample

STYPE = {"stype": {"E": 4421, "H": 755, "M": 1018}}
SCHOOL_WIDE = {"sch.wide": {"No": 1072, "Yes": 5122}}
LINKS = ["moment-matching", "moment-matching:link=linear"]


@pytest.fixture(scope="module")
def schools(data):
    return pd.read_csv(data / "survey/apiclus1.csv")


def check(schools, target, weights, mean, error, total=None):
    found = shiftkit.estimate(schools, "api00", target, weights, sample_weight="pw", clusters="dnum", fpc="fpc")
    assert round(found.value, 2) == mean
    assert found.standard_error == pytest.approx(error, rel=1e-3)
    if total:
        size = None if target else schools["pw"].sum()
        assert round(found.weights.scaled(size) @ schools["enroll"]) == total


def test_uncalibrated(schools):
    check(schools, None, "uniform", 644.17, 23.542, 3404940)


@pytest.mark.parametrize("weights", LINKS)
def test_post_stratified(schools, weights):
    check(schools, Moments(counts=STYPE), weights, 642.31, 23.921, 3680893)


def test_raked(schools):
    check(schools, Moments(counts=STYPE | SCHOOL_WIDE), "moment-matching", 641.23, 23.704, 3647280)


def test_raked_on_joint_cells(schools, data):
    cells = pd.read_csv(data / "survey/apipop.csv").groupby(["stype", "sch.wide"]).size()
    target = Moments(counts={("stype", "sch.wide"): cells, "comp.imp": {"No": 1712, "Yes": 4482}})
    check(schools, target, "moment-matching", 642.61, 22.731)


@pytest.mark.parametrize(
    ("bounds", "low", "high"), [("", 0.7906782, 1.7891164), (",lower=0.6,upper=1.5", 0.7198751, 1.5)]
)
def test_range_of_linear_calibration(schools, bounds, low, high):
    # The design weights add up to 6194.0003, and R's bounds are on weights that add up to 6194.
    drift = schools["pw"].sum() / 6194
    bounds = bounds.replace("1.5", repr(float(1.5 * drift)))
    target = Moments(totals={"enroll": 3811472}, population=6194)
    found = shiftkit.weigh(schools, target, weights=f"moment-matching:link=linear{bounds}", sample_weight="pw")
    ratio = found.scaled() / schools["pw"]
    assert (round(ratio.min(), 7), round(ratio.max(), 7)) == (low, high)


@pytest.mark.parametrize(("weights", "gap"), [("auto", 1e-3), ("moment-matching", 1e-8)])
def test_job_offers_are_balanced_against_the_vacancy_survey(data, weights, gap):
    offers, survey = (shiftkit.read(data / f"survey/{name}.csv") for name in ("admin", "jvs"))
    found = shiftkit.weigh(offers, Sample(survey, "weight"), "single_shift", weights)
    assert set(found.balance["variable"]) == {"private", "size", "nace", "region"}
    assert found.balance["gap_before"].abs().max() > 0.3
    assert found.balance["gap_after"].abs().max() < gap


def test_tables_and_regressions_as_r_gives_them(schools, data):
    """svyby, svyquantile and svyglm, after calibrate(calfun = "raking") or as.svrepdesign."""
    raked = {"target": Moments(counts=STYPE | SCHOOL_WIDE), "sample_weight": "pw", "clusters": "dnum", "fpc": "fpc"}
    for variance, errors in {"linearised": [348501.04, 142529.51], "jackknife": [408002.26, 148988.66]}.items():
        totals = shiftkit.tabulate(schools, "enroll", by="awards", statistic="total", variance=variance, **raked).frame
        assert totals["value"][1:].tolist() == pytest.approx([1429164.38, 2218115.76])
        assert totals["standard_error"][1:].tolist() == pytest.approx(errors)
    median = shiftkit.tabulate(schools, "api00", statistic="median", variance="jackknife", **raked).frame.iloc[0]
    assert (median.value, median.standard_error) == pytest.approx((652, 39.397857))
    odds = shiftkit.regress(schools, "sch.wide", ["ell", "meals"], **raked).frame
    assert odds["standard_error"].tolist() == pytest.approx([0.41754402, 0.01481812, 0.01031393], rel=1e-4)
    strata = {"sample_weight": "pw", "strata": "stype", "fpc": "fpc", "variance": "jackknife"}
    linear = shiftkit.regress(pd.read_csv(data / "survey/apistrat.csv"), "api00", ["ell", "stype"], **strata).frame
    assert linear["high"].tolist() == pytest.approx([799.2920391, -3.4049908, -67.0833695, -28.3863617])
