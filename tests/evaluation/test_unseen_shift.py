"""When the label behaves otherwise in the target: plausible ranges, labels, figures and bounds."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import people
from sklearn.linear_model import LinearRegression

import shiftkit
from shiftkit import Moments, Sample, Selection

SOURCE, TARGET = people(600, 38, seed=1), people(2000, 43, seed=2)
ROWS = TARGET.drop(columns="income")


def estimated(target, **options):
    return shiftkit.estimate(SOURCE, "income", target, "moment-matching", **options)


def labelled(count, rise=0):
    return Sample(ROWS.assign(income=TARGET["income"][:count] + rise), labels="income")


def test_the_plausible_range_grows_with_the_shift_that_is_seen_unless_that_is_known_in_full():
    chances = shiftkit.estimate(SOURCE, "income", Selection(lambda rows: 1 / rows["age"].clip(1)))
    results = chances, estimated(Sample(people(900, 38, seed=3))), estimated(Sample(ROWS))
    known, unshifted, shifted = (np.ptp(each.plausible) / (each.high - each.low) for each in results)
    assert known == pytest.approx(1)
    assert 1 < unshifted < 1.35 < shifted


def test_so_many_labels_as_are_asked_for_halve_the_plausible_range():
    rng = np.random.default_rng(0)
    source, target = (
        pd.DataFrame({"x": rng.normal(mean, size=2000)}).eval("y = x / 3 + @rng.normal(size=2000)") for mean in (0, 0.5)
    )
    before = shiftkit.estimate(source, "y", Sample(target[["x"]]), "moment-matching")
    known = Sample(target.assign(y=target["y"][: before.labels_to_halve]), labels="y")
    after = shiftkit.estimate(source, "y", known, "moment-matching")
    assert np.ptp(after.plausible) == pytest.approx(np.ptp(before.plausible) / 2, rel=0.15)


@pytest.mark.parametrize("rise", [0, 3000])
def test_labels_sharpen_the_estimate_or_overrule_it(rise):
    result = estimated(labelled(80, rise))
    assert result.low < TARGET["income"].mean() + rise < result.high
    assert result.standard_error < TARGET["income"][:80].sem() / 2
    assert ("contradict" in result.summary()) == bool(rise)


def test_labels_of_another_column_are_not_taken_for_the_outcome():
    result = shiftkit.estimate(SOURCE, "age", labelled(80), "moment-matching")
    assert (result.labelled, any("play no part" in each for each in result.warnings)) == (0, True)


def test_a_figure_for_the_label_is_the_estimate_and_moves_a_models_error():
    known = Sample(ROWS, moments=Moments(means={"income": TARGET["income"].mean() + 5000}))
    result = estimated(known)
    assert (result.value, *result.plausible) == pytest.approx([TARGET["income"].mean() + 5000] * 3)
    assert "contradict" in result.summary()
    model = LinearRegression().fit(TARGET[["age"]], TARGET["income"])
    truth = np.mean((model.predict(TARGET[["age"]]) - TARGET["income"] - 5000) ** 2)
    assert estimated(known, model=model).value == pytest.approx(truth, rel=0.1)


def test_bounds_are_the_optimum_over_all_changes_of_the_weights():
    from scipy.optimize import linprog

    y, weights = SOURCE["income"].to_numpy()[:60], np.arange(1, 61) / 1830
    result = shiftkit.estimate(np.zeros(60), y, None, sample_weight=weights)
    best = [sign * linprog(sign * weights * y, A_eq=[weights], b_eq=[1], bounds=(1 / 3, 3)).fun for sign in (1, -1)]
    assert result.bounds(3) == pytest.approx(best)
    assert [result.tipping_point(each) for each in (*best, result.value, y.max() + 1)] == pytest.approx(
        [3, 3, 1, np.inf]
    )


def test_it_all_goes_through_the_command_line(cli):
    labelled(80).rows.to_csv("some.csv", index=False)
    line = "estimate source.csv --target some.csv --target-label income --moments moments.csv --column income"
    result = json.loads(cli(f"{line} --weights ulsif --bounds 2 --tipping-point 31000 --json --report r.html").stdout)
    assert result["labelled"] == 80
    assert result["weights"]["details"]["figures"]["age (mean)"] == "42.5 for 42.5"
    assert result["bounds"][0]["low"] < result["value"] < result["bounds"][0]["high"]
    assert all(
        text in Path("r.html").read_text() for text in ("Tipping point for 31000", "Plausible range", "unmeasured")
    )


def test_gaps_in_an_outcome_leave_its_ranges_as_those_of_the_answers(source):
    rows, figures = source.assign(noise=np.random.default_rng(0).normal(size=400)), Moments(means={"age": 42})
    padded = pd.concat([rows, *[rows.assign(noise=np.nan)] * 9], ignore_index=True)
    alone, among_gaps = (shiftkit.estimate(each, "noise", figures) for each in (rows, padded))
    assert np.ptp(among_gaps.plausible) == pytest.approx(np.ptp(alone.plausible), rel=0.05)
    assert among_gaps.bounds(20) == pytest.approx(alone.bounds(20), rel=0.05)


def test_a_figure_that_was_given_needs_no_labels(source):
    result = shiftkit.estimate(source, "age", Moments(means={"age": 42}), level=0.999)
    assert (result.standard_error, result.labels_to_halve) == (0, None)
    assert "(99.9% interval 42 to 42);" in result.verdict
