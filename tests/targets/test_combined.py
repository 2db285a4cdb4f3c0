"""Target rows together with published figures, or with a few labels."""

import numpy as np
import pytest
from conftest import people

import shiftkit
from shiftkit import Moments, Sample, ShiftkitWarning

TARGET = people(1500, 42, seed=2)
ROWS = TARGET.drop(columns="income")


@pytest.mark.parametrize("weights", ["auto", "ulsif", "moment-matching"])
def test_any_estimators_weights_meet_the_figures_and_follow_the_rows(X, weights):
    figures = Moments(shares={"region": {"North": 45, "South": 30, "West": 25}})
    result = shiftkit.weigh(X, Sample(ROWS.drop(columns="region"), moments=figures), weights=weights)
    assert np.average(X["region"] == "West", weights=result.values) == pytest.approx(0.25)
    assert np.average(X["age"], weights=result.values) > 40
    assert result.importance(X) == pytest.approx(result.values)
    assert result.left_out == []


def test_figures_prevail_over_rows_that_contradict_them(X):
    with pytest.warns(ShiftkitWarning, match='contradict the figures for "age"'):
        result = shiftkit.weigh(X, Sample(ROWS, moments=Moments(means={"age": 45})), weights="moment-matching")
    assert result.balance.loc[0, ["after", "target"]].tolist() == pytest.approx([45, 45])


def test_a_figure_for_the_label_is_met_by_weights_only_if_that_costs_little(source):
    def weigh(rise):
        figure = Moments(means={"income": TARGET["income"].mean() + rise})
        return shiftkit.weigh(source, Sample(ROWS, moments=figure), "income", "moment-matching")

    near, far = weigh(0), weigh(4000)
    assert np.average(source["income"], weights=near.values) == pytest.approx(TARGET["income"].mean())
    assert (near.depends_on_label, near.warnings) == (True, [])
    assert far.values == pytest.approx(shiftkit.weigh(source, Sample(ROWS), "income", "moment-matching").values)
    assert "contradict" in far.warnings[0]


@pytest.mark.parametrize("as_class", [False, True])
@pytest.mark.parametrize("rise", [0, 5000])
def test_weigh_says_when_the_targets_labels_contradict_the_source(source, as_class, rise):
    ours, theirs = source["income"], TARGET["income"] + rise
    if as_class:
        ours, theirs = (side.gt(30_000).map({True: "high", False: "low"}) for side in (ours, theirs))
    known = Sample(ROWS.assign(known=theirs[:200]), labels="known")
    result = shiftkit.weigh(source.assign(income=ours), known, "income", "moment-matching")
    assert ("contradict" in result.summary()) == bool(rise)
    assert result.details["labelled_target_rows"] == 200
