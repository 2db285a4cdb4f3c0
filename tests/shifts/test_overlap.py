"""The part of the target that no source row stands for."""

import numpy as np
import pandas as pd
import pytest

import shiftkit
from shiftkit import Sample

pytestmark = pytest.mark.filterwarnings("ignore::shiftkit.ShiftkitWarning")


def overlap(source, target, **options):
    target = target if isinstance(target, Sample) else Sample(target)
    return shiftkit.weigh(source, target, weights="uniform", **options)


def rows(n, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))
    return frame.assign(sex=rng.choice(["F", "M"], n), job=rng.choice(["clerk", "nurse", "smith"], n))


@pytest.mark.parametrize(
    ("hidden", "columns"),
    [
        ("a - b + c > 1", "abc"),
        ("a**2 + b**2 > 2.5", "ab"),
        ("a * d > 0.3", "ad"),
        ("b > 0 and c < 0", "bc"),
        ("0 < e < 0.5", "e"),
        ("sex == 'F' and job == 'smith'", ["sex", "job"]),
        ("a + b + 1.5 * (sex == 'M') > 1.5", ["a", "b", "sex"]),
    ],
)
def test_a_cut_off_is_measured_and_its_columns_named(hidden, columns):
    source, target = rows(2000, 0), rows(2000, 1)
    found = overlap(source[~source.eval(hidden, engine="python")], target)
    assert found.uncovered == pytest.approx(target.eval(hidden, engine="python").mean(), abs=0.06)
    assert set(found.uncovered_columns) == set(columns)
    assert found.verdict.startswith(found.uncovered_notice) and "extrapolates" in found.uncovered_notice


def test_rows_without_design_weight_cover_nothing_and_the_targets_weights_count():
    source, target = rows(1500, 0), rows(1500, 1)
    weights = np.where(target["job"] == "nurse", 3.0, 1.0)
    found = overlap(source, Sample(target, weights), sample_weight=(source["job"] != "nurse").to_numpy(float))
    assert found.uncovered == pytest.approx(np.average(target["job"] == "nurse", weights=weights), abs=0.01)
    found = overlap(source, target, sample_weight=(source["a"] + source["b"] < 0).to_numpy(float))
    assert found.uncovered == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: (rng.lognormal(size=(80, 120)), rng.lognormal(size=(300, 120))),
        lambda rng: (rng.standard_cauchy((60, 4)), rng.standard_cauchy((600, 4))),
        lambda rng: (rng.normal(size=(12, 6)), rng.normal(size=(600, 6))),
        lambda rng: (rng.normal(size=(50, 3)).repeat(15, axis=0), rng.normal(size=(600, 3))),
        lambda rng: (rng.normal(size=(1000, 4)), rng.normal(0.7, size=(1000, 4))),
    ],
    ids=["wide", "heavy tails", "small", "repeated", "smooth shift"],
)
def test_where_the_source_reaches_everywhere_there_is_no_alarm(draw):
    for seed in range(3):
        found = overlap(*draw(np.random.default_rng(seed)))
        assert not found.uncovered_notice and not found.warnings


def test_a_source_of_few_clusters_raises_no_alarm_for_the_gaps_between_them():
    village = np.arange(600) // 50
    for seed in range(5):
        rng = np.random.default_rng(seed)
        source = rng.normal(size=(12, 2))[village] + 0.05 * rng.normal(size=(600, 2))
        assert not overlap(source, rng.normal(size=(600, 2)), clusters=village).uncovered_notice
