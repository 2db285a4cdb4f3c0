"""Weights are fitted once, within groups or under a cap, and then answer any question as the functions do."""

import numpy as np
import pandas as pd
import pytest
from conftest import people
from sklearn.linear_model import Ridge

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError
from shiftkit.problem.recipes import call_of
from shiftkit.weighing.sharing import sharing_fits
from shiftkit_builtin.weights import MomentMatching

CENSUS = Moments(means={"age": 42}, shares={"sex": {"F": 0.6, "M": 0.4}})
FIGURES = ["value", "standard_error", "low", "high"]


@pytest.fixture
def fits(monkeypatch):
    calls = []
    fit = MomentMatching.fit
    monkeypatch.setattr(MomentMatching, "fit", lambda self, shift: calls.append(1) or fit(self, shift))
    return calls


def test_kept_weights_answer_as_the_functions_do_without_another_fit(source, fits):
    design = {"target": CENSUS, "clusters": np.arange(400) // 8}
    theirs = [
        shiftkit.tabulate(source, ["income", "region"], by="sex", **design),
        shiftkit.regress(source, "income", ["age"], **design),
        shiftkit.estimate(source, "income", **design),
    ]
    weights = shiftkit.weigh(source, **design)
    fits.clear()
    ours = [
        weights.tabulate(["income", "region"], by="sex"),
        weights.regress("income", ["age"]),
        weights.estimate("income"),
    ]
    weights.fit("income", learner="linear", combiner="weighted")
    assert not fits
    for one, other in zip(ours, theirs, strict=True):
        pd.testing.assert_frame_equal(one.frame[FIGURES], other.frame[FIGURES])


def test_calls_on_the_same_objects_share_a_fit_when_asked_to(source, fits):
    table = shiftkit.data.tables.as_table(source, "the source")
    with sharing_fits():
        shiftkit.weigh(table, CENSUS)
        shiftkit.estimate(table, "income", CENSUS)
        assert len(fits) == 1
        shiftkit.weigh(table, CENSUS, trim=3)
    assert len(fits) == 2


def test_the_call_in_a_report_gives_the_same_result(source, target):
    rows = source.assign(guess=20_000 + 300 * source["age"])
    given = {"X": rows, "moments": CENSUS, "rows": target, "sample_weight": np.arange(400) % 3 + 1.0}
    given |= {"outcome_model": Ridge(), "learners": [Ridge(3.0)]}
    options = {"weights": "moment-matching", "ignore": "guess"}
    results = [
        shiftkit.weigh(rows, CENSUS, "income", sample_weight=given["sample_weight"], max_weight=4),
        shiftkit.estimate(rows, "income", Sample(target), outcome_model=None, **options),
        shiftkit.estimate(rows, "income", Sample(target), outcome_model=given["outcome_model"], **options),
        shiftkit.estimate(rows, "income", CENSUS, predictions="guess", metric="mae", level=0.9),
        shiftkit.regress(rows, "income", ["age"], CENSUS, variance="jackknife", replicate_count=10),
        shiftkit.compare(rows, "income", CENSUS, learners=given["learners"], combiners="weighted"),
    ]
    for result in results:
        again = eval(call_of(result.recipe), {"shiftkit": shiftkit, **given})
        pd.testing.assert_frame_equal(again.frame, result.frame)


def waves():
    parts = [people(300, 36, seed=3).assign(wave="a"), people(500, 47, seed=4).assign(wave="b")]
    return parts, pd.concat(parts, ignore_index=True)


def test_each_group_has_the_weights_and_the_errors_that_it_would_have_alone():
    parts, rows = waves()
    weights = shiftkit.weigh(rows, CENSUS, within="wave")
    alone = [shiftkit.weigh(part, CENSUS) for part in parts]
    assert weights.values == pytest.approx(np.concatenate([each.values for each in alone]))
    assert weights.importance(rows[::-1]) == pytest.approx(weights.values[::-1])
    by_wave = weights.tabulate("income", by="wave").frame.dropna(subset="group")
    errors = [each.estimate("income").standard_error for each in alone]
    assert by_wave["standard_error"].tolist() == pytest.approx(errors, rel=0.005)


def test_a_group_may_have_figures_and_target_rows_of_its_own():
    _, rows = waves()
    figures = Moments(means={"age": 38}, where="wave=a") + Moments(means={"age": 45}, where="wave=b")
    target = pd.DataFrame(
        {"age": np.repeat([38.0, 45.0], 40) + np.resize([-5, 5], 80), "wave": np.repeat(["a", "b"], 40)}
    )
    for known in (figures, Sample(target)):
        weights = shiftkit.weigh(rows[["age", "wave"]], known, weights="moment-matching", within="wave")
        means = (rows["age"] * weights.values).groupby(rows["wave"]).mean()
        assert means.tolist() == pytest.approx([38, 45])


def test_a_group_that_cannot_meet_the_figures_is_named():
    _, rows = waves()
    with pytest.raises(ShiftkitError, match=r'Within "wave" = b: .*"M"'):
        shiftkit.weigh(rows[(rows["wave"] == "a") | (rows["sex"] == "F")], CENSUS, within="wave")


@pytest.mark.parametrize("within", [None, "wave"])
def test_a_cap_on_the_final_weight_is_bounded_raking(within):
    _, rows = waves()
    design = np.random.default_rng(0).lognormal(0, 0.7, len(rows))
    weights = shiftkit.weigh(rows, CENSUS, sample_weight=design, max_weight=3, within=within)
    assert weights.range[1] == pytest.approx(3)
    assert weights.values.mean() == pytest.approx(1)
    assert np.average(rows["age"], weights=weights.values) == pytest.approx(42)
    free = (weights.values < 2.999) & (rows["sex"] == "F") & (rows["wave"] == "a")
    assert abs(np.corrcoef(np.log(weights.values / design)[free], rows["age"][free])[0, 1]) == pytest.approx(1)


def test_a_cap_acts_on_design_weights_alone_and_one_that_is_too_low_is_named(source):
    weights = shiftkit.weigh(source[:4], None, sample_weight=[1, 1, 1, 9], max_weight=2)
    assert weights.values == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2])
    with pytest.raises(ShiftkitError, match="max-weight"):
        shiftkit.weigh(source, Moments(means={"age": 50}), max_weight=1.5)


def test_the_summary_has_kishs_design_effect_and_its_margin_of_error(source):
    weights = shiftkit.weigh(source, None, sample_weight=np.resize([1.0, 3.0], 400))
    assert weights.design_effect == pytest.approx(1.25)
    assert weights.margin_of_error == pytest.approx(1.96 * (0.25 * 1.25 / 400) ** 0.5, rel=1e-4)
    assert weights.range == pytest.approx((0.5, 1.5))


def test_under_a_cap_each_group_keeps_its_size(target):
    _, rows = waves()
    weights = shiftkit.weigh(rows, Sample(target), "income", "moment-matching", within="wave", max_weight=1.5)
    assert weights.range[1] == pytest.approx(1.5)
    assert weights.values[:300].sum() == pytest.approx(300)
    assert weights.importance(rows) == pytest.approx(weights.values)
