"""Categories of many levels and wide sparse matrices: a narrow matrix, from which their effects are still learnt."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError
from shiftkit.base import limits

pytestmark = pytest.mark.filterwarnings("ignore:.*(only the target has|never had)")
EFFECTS = np.random.default_rng(0).normal(size=300)


def homes(n, seed, tilt=0.0):
    """The importance of a row is proportional to exp(tilt × the effect of its postcode)."""
    rng, chances = np.random.default_rng(seed), np.exp(tilt * EFFECTS)
    code, size = rng.choice(len(EFFECTS), n, p=chances / chances.sum()), rng.normal(size=n)
    price = 3 * size + EFFECTS[code] + rng.normal(0, 0.3, n)
    return pd.DataFrame({"size": size, "postcode": [f"P{each}" for each in code], "price": price}), EFFECTS[code]


@pytest.mark.parametrize("weights", ["auto", "classifier", "ulsif"])
def test_a_shift_among_many_levels_is_seen_and_removed(weights):
    (source, effects), (target, goal) = homes(5000, 1), homes(5000, 2, tilt=0.6)
    found = shiftkit.weigh(source, Sample(target), "price", weights)
    assert found.shifted == ["postcode"]
    assert found.shift.source.X.shape[1] < 25
    # With 17 rows a level, about a third of the spread in its ratios is noise, and weights are shrunk by as much.
    assert 0.5 < np.average(effects, weights=found.values) / goal.mean() < 1
    assert np.corrcoef(np.log(found.importance(source) + 0.01), effects)[0, 1] > 0.75


def test_chance_differences_among_many_levels_are_not_learnt():
    found = shiftkit.weigh(homes(2000, 1)[0], Sample(homes(2000, 2)[0]), "price")
    assert not found.shifted
    assert np.ptp(found.values) == 0


def test_an_estimate_allows_for_many_levels_that_the_weights_ignore():
    (source, _), (target, _) = homes(4000, 1), homes(4000, 2, tilt=0.6)
    found = shiftkit.estimate(source, "price", Sample(target.drop(columns="price")), "uniform")
    assert found.value == pytest.approx(target["price"].mean(), abs=0.1)


@pytest.mark.parametrize("learner", ["linear", Ridge()])
def test_a_label_is_learnt_from_many_levels_as_well_as_from_a_column_each(learner, tmp_path):
    (source, _), (new, _) = homes(3000, 1), homes(1000, 2)
    shiftkit.save(shiftkit.fit(source, "price", None, learner=learner), tmp_path / "a.shiftkit")
    spelt = pd.get_dummies(pd.concat([source, new]).drop(columns="price")).to_numpy(float)
    by_hand = Ridge(0.1).fit(spelt[:3000], source["price"]).predict(spelt[3000:])
    errors = [np.std(each - new["price"]) for each in (shiftkit.load(tmp_path / "a.shiftkit").predict(new), by_hand)]
    assert errors[0] < 1.05 * errors[1]


def test_many_classes_are_learnt_from_many_levels():
    (source, effects), (new, others) = homes(3000, 1), homes(500, 2)
    labels, truth = (
        np.digitize(each, np.quantile(EFFECTS, np.arange(1, 15) / 15)).astype(str) for each in (effects, others)
    )
    model = shiftkit.fit(source[["postcode"]], labels, None, learner="linear")
    assert np.mean(model.predict(new) == truth) > 0.95


def test_cross_validation_is_not_flattered_by_many_levels():
    source, _ = homes(1500, 1)
    noise = np.random.default_rng(3).normal(size=1500)
    table = shiftkit.compare(source[["size", "postcode"]], noise, None, "uniform", "linear", "weighted")
    assert table["loss"].min() > 0.98 * noise.var()


def test_rows_times_encoded_columns_are_refused_beyond_the_limit(monkeypatch, X, y):
    monkeypatch.setattr(limits, "ENCODED_CELLS", 2000)
    with pytest.raises(ShiftkitError, match="400 rows of 6 encoded columns exceed"):
        shiftkit.fit(X, y, None)


def test_a_narrow_sparse_matrix_gives_what_its_array_gives():
    X, target = (sparse.random_array((300, 8), density=0.3, random_state=seed, format="coo") for seed in (0, 1))
    y = X @ np.arange(8.0)
    ours, theirs = (
        shiftkit.fit(form(X), y, Sample(form(target)), "ulsif", "linear", "weighted").predict(form(target))
        for form in (sparse.csr_matrix, lambda matrix: matrix.toarray())
    )
    assert ours == pytest.approx(theirs)


def test_an_array_and_a_wide_sparse_matrix_go_together():
    X, target = (sparse.random_array((60, 450), density=0.05, random_state=seed, format="csr") for seed in (0, 1))
    for source in (X, X.toarray()):
        both = [shiftkit.weigh(source, Sample(rows), weights="uniform") for rows in (target, target.toarray())]
        pd.testing.assert_frame_equal(both[0].balance, both[1].balance)
    y = X.sum(axis=1)
    found = shiftkit.estimate(X, y, Sample(target), "uniform", model=Ridge().fit(X, y))
    assert "cannot score" not in " ".join(found.warnings)


def test_a_wide_sparse_matrix_is_never_made_dense(tmp_path):
    def rows(seed, tilt):
        rng, chances = np.random.default_rng(seed), np.exp(tilt * EFFECTS)
        chosen = rng.choice(300, (3000, 4), p=chances / chances.sum())
        parts = np.ones(chosen.size), 10_000 * chosen.ravel(), np.arange(0, chosen.size + 1, 4)
        return sparse.csr_array(parts, shape=(3000, 3_000_000)), EFFECTS[chosen].sum(axis=1)  # 72 GB as an array.

    (X, y), (target, truth) = rows(1, 0), rows(2, 0.3)
    model = shiftkit.fit(X, y, Sample(target), learner="linear", combiner="weighted")
    assert 0.5 < (np.average(y, weights=model.weights_.values) - y.mean()) / (truth.mean() - y.mean()) < 1
    shiftkit.save(model, tmp_path / "a.shiftkit")
    assert np.std(shiftkit.load(tmp_path / "a.shiftkit").predict(target) - truth) < 0.2 * truth.std()
    weights = shiftkit.weigh(X, Moments(means={"x20000": 0.05})).values
    assert (weights @ X)[20_000] / 3000 == pytest.approx(0.05)
    with pytest.raises(ShiftkitError, match=r"1000 features.*expecting 3000000"):
        model.predict(target[:, :1000])
