"""Each weight estimator against a truth that is known, and the path that all weights take."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import shiftkit
from shiftkit import Sample, Selection, ShiftkitError, ShiftkitWarning

FOR_ROWS = ["auto", "ulsif", "kliep", "kmm", "classifier", "moment-matching"]


def normal(n, mean=0.0, sd=1.0, seed=0, columns=1):
    return np.random.default_rng(seed).normal(mean, sd, (n, columns))


@pytest.mark.parametrize("weights", FOR_ROWS)
def test_the_ratio_of_two_gaussians_is_recovered(weights):
    found = shiftkit.weigh(normal(4000), Sample(normal(4000, 1, seed=1)), weights=weights)
    grid = np.linspace(-0.5, 1.5, 5)
    assert found.importance(grid) == pytest.approx(np.exp(grid - 0.5), rel=0.25)
    assert found.shifted == ["x0"]


@pytest.mark.parametrize("weights", FOR_ROWS[:-1])
def test_a_change_of_spread_is_seen(weights):
    x = normal(3000)
    found = shiftkit.weigh(x, Sample(normal(3000, sd=0.5, seed=1)), weights=weights)
    true = 2 * np.exp(-1.5 * x[:, 0] ** 2)
    assert np.mean((found.values - true) ** 2) < 0.1 * np.var(true)


def test_ulsif_is_the_papers_formula():
    source, target = normal(300, columns=2), normal(40, 0.5, seed=1, columns=2)
    scaled = [(rows - source.mean(axis=0)) / source.std(axis=0) for rows in (source, target)]
    ks, kt = (np.exp(-((rows[:, None] - scaled[1]) ** 2).sum(axis=2) / (2 * 0.8**2)) for rows in scaled)
    expected = ks @ np.linalg.solve(ks.T @ ks / 300 + 0.1 * np.eye(40), kt.mean(axis=0)).clip(0)
    found = shiftkit.weigh(source, Sample(target), weights="ulsif:width=0.8,penalty=0.1")
    assert found.values == pytest.approx(expected / expected.mean())


def test_the_relative_ratio():
    x = normal(5000)
    ratio = np.exp(x[:, 0] - 0.5)
    true = ratio / (0.5 * ratio + 0.5)
    found = shiftkit.weigh(x, Sample(normal(5000, 1, seed=1)), weights="ulsif:relative=0.5")
    assert np.mean((found.values - true / true.mean()) ** 2) < 0.03 * np.var(true / true.mean())


@pytest.mark.parametrize("weights", FOR_ROWS)
def test_a_second_draw_from_the_source_shows_no_shift(weights):
    found = shiftkit.weigh(normal(1500, columns=3), Sample(normal(1500, seed=1, columns=3)), weights=weights)
    assert found.values.std() < 0.17
    assert found.verdict.startswith("No shift")


@pytest.mark.parametrize("weights", FOR_ROWS)
def test_the_targets_own_weights_count(weights):
    x, rows = normal(2000), normal(3000, seed=1)
    found = shiftkit.weigh(x, Sample(rows, weights=np.exp(0.6 * rows[:, 0])), weights=weights)
    assert np.average(x[:, 0], weights=found.values) == pytest.approx(0.6, abs=0.15)


@pytest.mark.parametrize("weights", FOR_ROWS)
def test_design_weights_that_already_reach_the_target_are_left_alone(weights):
    x = normal(2000)
    design = np.exp(0.5 * x[:, 0])
    found = shiftkit.weigh(x, Sample(normal(2000, 0.5, seed=1)), weights=weights, sample_weight=design)
    assert np.median(np.abs(found.values / design * design.mean() - 1)) < 0.15


@pytest.mark.parametrize("weights", FOR_ROWS)
def test_trimming_caps_old_and_new_rows(weights):
    found = shiftkit.weigh(normal(1000), Sample(normal(1000, 0.7, seed=1)), weights=weights, trim=2)
    assert (found.values.max(), found.values.mean()) == pytest.approx((2, 1))
    assert found.importance(np.linspace(-3, 3, 50)).max() <= 2


@pytest.mark.parametrize("weights", FOR_ROWS)
def test_five_target_rows_work_with_a_warning(weights):
    with pytest.warns(ShiftkitWarning) as heard:
        found = shiftkit.weigh(normal(300, columns=2), Sample(normal(5, seed=1, columns=2)), weights=weights)
    assert "only 5 rows" in str(heard[0].message)
    assert found.values.mean() == pytest.approx(1)


@pytest.mark.parametrize("weights", FOR_ROWS)
def test_units_and_the_order_of_columns_do_not_matter(X, target, weights):
    expected = shiftkit.weigh(X, Sample(target), weights=weights).values
    X, target = (rows.assign(age=rows["age"] * 4096 + 2**20) for rows in (X, target))
    assert shiftkit.weigh(X, Sample(target.iloc[:, ::-1]), weights=weights).values == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("weights", FOR_ROWS)
def test_constant_repeated_and_oddly_typed_columns_work(weights):
    def rows(mean, seed):
        x = normal(300, mean, seed=seed)[:, 0]
        frame = pd.DataFrame({"x": x.astype("float32"), "twin": x, "twice": 2 * x, "one": 1, "up": x > 0})
        return pd.concat([frame.assign(n=pd.array(x.round(), "Int64")), frame.assign(n=x.round())[:20]])

    source = rows(0, 0)
    found = shiftkit.weigh(source, Sample(rows(0.7, 1)), weights=weights)
    assert np.average(source["x"], weights=found.values) > 0.35


def test_auto_names_the_column_that_drives_the_shift():
    target = normal(1500, seed=1, columns=8)
    target[:, 5] += 0.6
    found = shiftkit.weigh(normal(1000, columns=8), Sample(target))
    assert found.details["drivers"][0] == "x5"


def test_auto_finds_a_shift_that_no_single_column_shows():
    pool = normal(2000, columns=5)
    chance = np.where((pool[:, 1] > 0) == (pool[:, 3] > 0), 0.8, 0.2)
    kept = np.random.default_rng(5).random(len(pool)) < chance
    found = shiftkit.weigh(pool[kept], Sample(normal(2000, seed=1, columns=5)))
    assert np.corrcoef(found.values, 1 / chance[kept])[0, 1] > 0.8


def test_any_classifier_can_tell_target_from_source():
    from shiftkit_builtin.weights import Classifier

    found = shiftkit.weigh(normal(3000), Sample(normal(3000, 1, seed=1)), weights=Classifier(LogisticRegression()))
    assert np.diff(np.log(found.importance([0.0, 1.0]))) == pytest.approx(1, abs=0.1)


def test_label_shift_finds_the_targets_class_shares():
    rng = np.random.default_rng(0)
    y, hidden = (rng.choice(3, 4000, p=shares) for shares in ([0.6, 0.3, 0.1], [0.2, 0.3, 0.5]))
    X, rows = (2 * np.eye(3)[labels] + rng.normal(size=(4000, 3)) for labels in (y, hidden))
    found = shiftkit.weigh(X, Sample(rows), y, "label-shift")
    assert np.bincount(y, found.values) / 4000 == pytest.approx([0.2, 0.3, 0.5], abs=0.03)
    assert found.importance(X[:5], y[:5]) == pytest.approx(found.values[:5])
    with pytest.raises(ShiftkitError, match="depend on the label"):
        found.importance(X)


def test_known_selection_and_design_weights_multiply(X):
    X = X.assign(p=np.linspace(0.1, 1, len(X)), d=np.linspace(5, 1, len(X)))
    expected = (X["d"] / X["p"]).to_numpy()
    for target in (Selection("p"), Selection(lambda rows: rows["p"])):
        found = shiftkit.weigh(X, target, sample_weight="d")
        assert found.values == pytest.approx(expected / expected.mean())
    assert found.effective_size == pytest.approx(expected.sum() ** 2 / (expected**2).sum())
    assert found.heaviest.index[0] == 0


@pytest.mark.parametrize("chance", [0, 1.2, -0.1, np.nan])
def test_an_impossible_chance_names_its_row(X, chance):
    X = X.assign(p=0.5)
    X.loc[7, "p"] = chance
    with pytest.raises(ShiftkitError, match="row 7"):
        shiftkit.weigh(X, Selection("p"))


def test_weights_made_elsewhere_are_no_feature(X, y):
    model = shiftkit.fit(X.assign(w=np.linspace(1, 3, len(X))), y, None, "column:name=w", "linear")
    assert model.weights_.values == pytest.approx(np.linspace(0.5, 1.5, len(X)))
    assert model.to_dict()["features"] == list(X)


def test_an_estimator_refuses_a_target_that_it_does_not_take(X):
    with pytest.raises(ShiftkitError, match=r'"ulsif" takes target rows.*published figures'):
        shiftkit.weigh(X, shiftkit.Moments(means={"age": 40}), weights="ulsif")


def test_weights_of_infinite_variance_are_flagged():
    x = normal(2000, sd=0.5)
    with pytest.warns(ShiftkitWarning, match="heavy a tail|few rows carry"):
        shiftkit.weigh(x, Selection(lambda rows: np.exp(-1.5 * rows["x0"] ** 2)))


def test_auto_follows_a_category_of_many_levels():
    rng = np.random.default_rng(0)
    true = rng.lognormal(0, 0.7, 100)
    source, target = (rng.choice(100, 3000, p=p / p.sum()) for p in (true**0, true))
    found = shiftkit.weigh(source, Sample(target), categorical="x0")
    assert np.mean((found.values - true[source] / true.mean()) ** 2) < 0.25 * np.var(true / true.mean())
