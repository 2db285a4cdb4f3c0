"""`estimate` and `monitor` on tables that are too large to hold."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import shiftkit
from shiftkit import Moments, Sample, Selection
from shiftkit.data import thinning
from shiftkit.evaluation.estimation import streamed

ROWS, HELD = 80_000, 2_000
FIGURES = Moments(means={"x": 0.4}, shares={"sex": {"F": 0.6, "M": 0.4}})


def logged(n, mean, seed):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(mean, 1, n), rng.normal(size=n)
    return pd.DataFrame({
        "x": x,
        "sex": rng.choice(["F", "M"], n),
        "score": expit(2 * x - 1),
        "event": 1 * (rng.random(n) < expit(2 * x - 1)),
        "amount": np.exp((x + noise) / 2),
    })  # fmt: skip


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(thinning, "HELD_CELLS", 12 * HELD)
    monkeypatch.setattr(streamed, "BLOCK_ROWS", 4 * HELD)


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """As a frame and as a file."""
    rows, rng = logged(ROWS, 0, 1), np.random.default_rng(2)
    rows["asked"] = rows["amount"].where(rng.random(ROWS) < 0.002)
    rows["fraud"] = 1 * (rng.random(ROWS) < 0.002 * rows["score"] ** 4)
    rows = rows.assign(design=rng.uniform(1, 3, ROWS), psu=np.arange(ROWS) // 500, chance=expit(-rows["x"] / 2))
    rows.to_parquet(path := tmp_path_factory.mktemp("long") / "source.parquet", row_group_size=30_000)
    return rows, path


@pytest.mark.parametrize(
    ("values", "target", "options"),
    [
        ("amount", FIGURES, {}),
        ("amount", FIGURES, {"sample_weight": "design", "clusters": "psu"}),
        ("amount", Selection("chance"), {}),
        ("asked", FIGURES, {}),
        ("fraud", FIGURES, {}),
        ("amount", FIGURES, {"predictions": "score", "metric": "r2"}),
        ("event", FIGURES, {"predictions": "score", "metric": "auc", "sample_weight": "design"}),
        ("event", FIGURES, {"predictions": "score", "metric": "precision", "threshold": 0.995}),
        ("fraud", FIGURES, {"predictions": "score", "metric": "recall"}),
    ],
)
def test_against_figures_or_chances_every_row_counts(long, never_loaded, values, target, options):
    whole, found = (shiftkit.estimate(X, values, target, **options) for X in (long[0], shiftkit.scan(long[1])))
    error = whole.standard_error or whole.high - whole.low  # A perfect metric has an interval and no error.
    exact = options.get("metric") != "auc"
    assert [found.value, found.unweighted] == pytest.approx(
        [whole.value, whole.unweighted], abs=error * (1e-6 if exact else 0.05)
    )
    assert found.standard_error == pytest.approx(whole.standard_error, rel=1e-6 if exact else 0.01)
    assert [found.low, found.high] == pytest.approx(
        [whole.low, whole.high], abs=error * (1e-4 if exact and "clusters" not in options else 0.1)
    )
    assert np.ptp(found.plausible) == pytest.approx(np.ptp(whole.plausible), rel=0.15)
    assert np.ptp(found.bounds(2)) == pytest.approx(np.ptp(whole.bounds(2)), rel=0.15)
    assert (found.unanswered, found.method) == (whole.unanswered, whole.method)


def test_a_fitted_model_scores_every_row(long, never_loaded):
    model = LogisticRegression().fit((rows := logged(200, 0, 3))[["x"]], rows["event"])
    whole, found = (
        shiftkit.estimate(X, "event", FIGURES, model=model, metric="f1") for X in (long[0], shiftkit.scan(long[1]))
    )
    assert found.value == pytest.approx(whole.value, abs=whole.standard_error / 100)


def test_a_function_is_judged_on_a_sample(long, never_loaded):
    truth = shiftkit.estimate(long[0], "event", FIGURES, predictions="score", metric="f1")
    found = shiftkit.estimate(shiftkit.scan(long[1]), "event", FIGURES, predictions="score", metric=f1_score)
    assert found.standard_error > 4 * truth.standard_error
    assert abs(found.value - truth.value) < 3 * found.standard_error


def test_with_target_rows_both_sides_are_drawn_and_every_label_is_kept(long, never_loaded, tmp_path):
    rows = logged(ROWS, 0.4, 4)
    truth = (amount := rows["amount"] + 1).mean()
    rows = rows[["x", "sex"]].assign(known=amount.where(rows.index % 200 == 0), design=2.0)
    rows.to_parquet(tmp_path / "target.parquet")
    target = Sample(shiftkit.scan(tmp_path / "target.parquet"), "design", labels="known")
    found = shiftkit.estimate(shiftkit.scan(long[1]), "amount", target, columns=["x", "sex"], sample_weight="design")
    assert sum("were drawn at random" in each for each in found.warnings) == 2
    assert found.labelled == ROWS // 200
    assert abs(found.value - truth) < 3 * found.standard_error < 0.3
    assert "labels='known'" in found.recipe["target"]["call"]


def test_monitor_counts_every_row_and_misses_no_small_period(long, never_loaded, tmp_path):
    months = [logged(n, mean, 5) for n, mean in ((50_000, 0.0), (30_000, 0.8), (60, 0.0))]
    rows = pd.concat([each.assign(day=pd.Timestamp(2026, at + 1, 9)) for at, each in enumerate(months)])
    rows["event"] = rows["event"].where(np.arange(len(rows)) % 500 == 0)
    rows.sample(frac=1, random_state=0).to_parquet(tmp_path / "new.parquet", index=False)
    options = {"predictions": "score", "metrics": ["precision"], "columns": ["x", "sex"], "sample_weight": "design"}
    found = shiftkit.monitor(shiftkit.scan(long[1]), "event", shiftkit.scan(tmp_path / "new.parquet"), "day", **options)
    assert found.frame[["period", "rows", "labelled"]].to_numpy().tolist() == [
        ["2026-01", 50_000, 100], ["2026-02", 30_000, 60], ["2026-03", 60, 0],
    ]  # fmt: skip
    truth = [each.query("score > 0.5")["event"].mean() for each in months[:2]]
    assert (found.frame["low"][:2] < truth).all()
    assert (found.frame["high"][:2] > truth).all()
    assert (found.frame["high"] - found.frame["low"])[:2].max() < 0.25


def test_the_command_streams_when_told(cli, long, never_loaded):
    FIGURES.to_frame().to_csv("figures.csv", index=False)
    found = json.loads(cli(f"estimate {long[1]} --moments figures.csv --column amount --stream --json").stdout)
    assert found["value"] == pytest.approx(shiftkit.estimate(long[0], "amount", FIGURES).value)


def test_a_draw_keeps_small_groups_whole_and_is_the_same_however_the_blocks_are_cut():
    codes = np.repeat([0, 1, 2], [9000, 30, 970])
    one, many = (thinning.draw(((part, "abc") for part in np.split(codes, n)), 430, 0) for n in (1, 100))
    assert one.positions.tolist() == many.positions.tolist()
    assert np.bincount(one.codes).tolist() == [200, 30, 200]
    assert np.bincount(one.codes, one.stands_for) == pytest.approx([9000, 30, 970])
    assert one.positions[:200].mean() == pytest.approx(4500, abs=600)
