"""Small areas, on a made-up country whose true figures are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError, ShiftkitWarning
from shiftkit.evaluation.areas.model import model_weights
from shiftkit.evaluation.areas.sides import Side
from shiftkit.plots.areas import areas as plot

RNG = np.random.default_rng(0)
N_AREAS = 25
WEALTH = RNG.normal(size=N_AREAS).round(2)


def people(n_rows, young=0.5):
    area = RNG.integers(N_AREAS, size=n_rows)
    is_old = RNG.random(n_rows) > young
    index = WEALTH[area] + is_old - 0.5
    vote = np.where(RNG.random(n_rows) < expit(index), "blue", RNG.choice(["red", "green"], n_rows))
    columns = {"area": area + 1, "wealth": WEALTH[area], "age": np.where(is_old, "old", "young")}
    return pd.DataFrame(columns | {"vote": vote, "spend": index + RNG.normal(size=n_rows)})


COUNTRY = people(40_000)
CELLS = COUNTRY[["area", "wealth", "age"]].value_counts().rename("n").reset_index()
POLL = people(400, young=0.8).query("area != 1").drop(columns="wealth")
TRUTH = COUNTRY.assign(blue=COUNTRY.vote == "blue").groupby("area")[["spend", "blue"]].mean()
SIZES = COUNTRY.groupby("area").size().to_numpy()


def tabulate(variable, source=POLL, cells=CELLS, moments=None, **options):
    target = Sample(cells, counts="n", moments=moments)
    return shiftkit.tabulate(source, variable, target, by="area", small_areas=True, **options)


def of_areas(tables, level=None):
    frame = tables.frame.dropna(subset="group")
    return (frame if level is None else frame[frame.level == level]).set_index(TRUTH.index)


def error(values, truth):
    return np.sqrt(np.mean((values - truth) ** 2))


@pytest.fixture(scope="module")
def votes():
    return tabulate("vote", nets={"vote": {"not blue": ["red", "green"]}}, leads={"vote": ["blue", "red"]})


def test_shares_beat_the_direct_ones_and_reach_an_area_without_respondents(votes):
    blue = of_areas(votes, "blue")
    assert error(blue.value, TRUTH.blue) < error(blue.direct, TRUTH.blue) / 2
    assert TRUTH.blue.between(blue.low, blue.high).mean() > 0.85
    assert (blue.rows[1], blue.borrowed[1]) == (0, 1) and np.isnan(blue.direct[1])
    assert blue.direct[2] == pytest.approx((POLL.vote[POLL.area == 2] == "blue").mean())
    assert of_areas(votes, "not blue").value.to_numpy() == pytest.approx(1 - blue.value.to_numpy())
    assert votes.predictors == ["age", "wealth"] and "rest on a model" in votes.verdict


def test_leads_and_differences_allow_for_the_covariance(votes):
    blue, red = (of_areas(votes, level).loc[3] for level in ("blue", "red"))
    lead = votes.lead("vote", "blue", "red", group=3)
    assert lead.value == pytest.approx(blue.value - red.value) == votes.contrasts.set_index("group").value["3"]
    assert lead.standard_error > np.hypot(blue.standard_error, red.standard_error)
    richest, poorest = WEALTH.argmax() + 1, WEALTH.argmin() + 1
    assert votes.difference("vote", richest, poorest, level="blue").p_value < 0.001


def test_every_output_has_every_area(votes, tmp_path):
    assert len(plot(votes, level="blue").get_xticklabels()) == N_AREAS
    assert "Borrowed" in votes.report(tmp_path / "page.html").read_text() and "Borrowed" in str(votes)
    assert len(votes.to_dict()["rows"]) == 4 * (N_AREAS + 1)
    assert "borrowed" in pd.read_excel(votes.write(tmp_path / "areas.xlsx"), "Figures")


@pytest.mark.parametrize(
    ("variable", "figures"),
    [("spend", {"means": {"spend": 2.0}}), ("vote", {"shares": {"vote": {"blue": 0.8, "red": 0.1, "green": 0.1}}})],
)
def test_areas_add_up_to_a_known_figure_and_a_far_one_is_told(variable, figures):
    with pytest.warns(ShiftkitWarning, match="published figure .* contradicts the model"):
        tables = tabulate(variable, moments=Moments(**figures))
    values = of_areas(tables, "blue" if variable == "vote" else None).value
    assert np.average(values, weights=SIZES) == pytest.approx(0.8 if variable == "vote" else 2.0)


def test_an_area_unlike_all_others_is_named():
    with pytest.warns(ShiftkitWarning, match='contradict the model in "7"'):
        tables = tabulate("spend", POLL.assign(spend=POLL.spend + 2.5 * (POLL.area == 7)))
    assert "contradict" in tables.verdict


def test_copies_within_a_cluster_add_no_certainty():
    plain = tabulate("spend").frame.standard_error[0]
    copies = POLL.loc[POLL.index.repeat(4)].assign(home=np.arange(len(POLL)).repeat(4))
    copies["spend"] += RNG.normal(0, 0.1, len(copies))
    assert tabulate("spend", copies, clusters="home").frame.standard_error[0] == pytest.approx(plain, rel=0.15)


def test_design_weights_undo_selection_on_the_answer():
    source = people(3000).drop(columns="wealth")
    source = source[(source.vote == "blue") | (RNG.random(3000) < 0.25)]
    tables = tabulate("vote", source, sample_weight=np.where(source.vote == "blue", 1, 4))
    assert tables.frame.value[0] == pytest.approx((COUNTRY.vote == "blue").mean(), abs=0.03)


def test_a_densely_sampled_area_keeps_its_rows():
    areas = np.repeat([0, 1], [90, 10])
    assert model_weights(Side(None, areas, np.where(areas, 9.0, 1.0))) == pytest.approx(np.ones(100))


def test_an_area_that_was_sampled_whole_is_known_exactly():
    country = people(1000).assign(x=RNG.normal(size=1000))
    source = country[(country.area == 2) | (RNG.random(1000) < 0.2)]
    target = Sample(country[["area", "age", "x"]])
    found = of_areas(shiftkit.tabulate(source, "spend", target, by="area", small_areas=True))
    assert found.loc[2, ["low", "high"]].tolist() == pytest.approx([country.spend[country.area == 2].mean()] * 2)
    assert found.standard_error.drop(2).min() > 0.05


@pytest.mark.parametrize(("variable", "level"), [("spend", None), ("vote", "blue")])
def test_another_learner_serves_with_intervals(variable, level):
    found = of_areas(tabulate(variable, outcome_model="linear"), level)
    truth = TRUTH[level or variable]
    assert truth.between(found.low, found.high).mean() > 0.85
    assert error(found.value, truth) < error(found.direct, truth) / 1.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"statistic": "median"}, "no median"),
        ({"where": "age=old"}, "take no"),
        ({"cells": CELLS.drop(columns="area")}, 'no column "area"'),
        ({"source": POLL.assign(spend=1.0)}, "same answer"),
        ({"source": POLL[POLL.area == 2]}, "in 1 area"),
    ],
)
def test_what_cannot_be_done_is_said(options, message):
    with pytest.raises(ShiftkitError, match=message):
        tabulate("spend", **options)
