"""The benchmark, on strategies whose worth is known."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from shiftkit import ShiftkitError, plots
from shiftkit.cli import main
from shiftkit.plugin import WeightEstimator
from shiftkit.testing import benchmark


@pytest.fixture(scope="module")
def table():
    """A straight line is the wrong model here, so where the rows lie decides which line is best."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 1600)
    return pd.DataFrame({"x": x, "y": x**2 + rng.normal(0, 0.3, 1600)})


class Noise(WeightEstimator):
    def fit(self, shift):
        pass

    def importance(self, rows):
        return np.exp(np.sin(1e4 * rows.X[:, 0]))


class Broken(Noise):
    def fit(self, shift):
        raise RuntimeError("no luck")


class OnlyUpward(Noise):
    """Fails in about half the samples."""

    def fit(self, shift):
        if shift.target.X.mean() < 0:
            raise RuntimeError("downward")


@pytest.fixture(scope="module")
def ranked(table):
    weights = [Noise(), "uniform", Broken(), "known-selection", "moment-matching", OnlyUpward()]
    return benchmark(table, "y", weights, shifts="step", repeats=8, rows=300)


def test_the_truth_scores_0_equal_weights_1_and_noise_more(ranked):
    frame = ranked.frame.set_index("weights")
    assert list(frame.index) == ["known-selection", "moment-matching", "uniform", "OnlyUpward", "Noise", "Broken"]
    assert frame.loc["known-selection", "weight_error"] == pytest.approx(0, abs=1e-12)
    assert frame.loc["uniform", ["weight_error", "loss_ratio"]].tolist() == pytest.approx([1, 1])
    assert frame.loc["known-selection", "loss_ratio"] < 0.9
    assert "weight error is that of known-selection (0.000), by more than the noise" in ranked.verdict


def test_a_failure_is_named_and_counts_as_no_correction(ranked):
    frame, trials = ranked.frame.set_index("weights"), ranked.trials.query("weights == 'OnlyUpward'")
    assert np.isnan(frame.loc["Broken", "loss_ratio"]) and "no luck" in frame.loc["Broken", "error"]
    assert 0 < frame.loc["OnlyUpward", "failures"] < 8
    assert frame.loc["OnlyUpward", "weight_error"] == pytest.approx(trials["weight_error"].fillna(1).mean())
    assert "Not run: Broken" in repr(ranked) and "downward" in repr(ranked)


def test_candidates_that_are_alike_are_not_told_apart(table):
    result = benchmark(table, "y", ["moment-matching", "moment-matching:upper=1000"], repeats=1, rows=100)
    assert result.verdict.count("cannot tell it from") == 2


def test_the_plot_shows_each_candidate_that_ran(ranked):
    ax = plots.ranking(ranked)
    assert [label.get_text() for label in ax.get_yticklabels()] == ranked.frame["weights"].tolist()[:5]
    assert ax.containers[0].lines[0].get_xdata().tolist() == ranked.frame["weight_error"].tolist()[:5]
    assert [panel.get_xlabel() for panel in ax.figure.axes] == ["Weight error", "Loss over unweighted", "Seconds"]


def test_a_split_judges_the_loss_alone_and_its_column_is_no_feature(table):
    rng = np.random.default_rng(1)
    rows = table.assign(site=np.where(table["x"] + rng.normal(0, 2, len(table)) > 0, "east", "west"))
    rows["y"] = np.where(rows["y"] > 1, "far", "near")
    result = benchmark(rows, "y", ["uniform", "moment-matching"], split="site", repeats=1, rows=400)
    assert set(result.trials["shift"]) == {"site east", "site west"}
    assert result.frame["weight_error"].isna().all() and not result.frame["failures"].any()
    assert result.frame["weights"][0] == "moment-matching"


def test_the_command_gives_the_figures_of_the_function(table, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    line = [
        "benchmark",
        str(tmp_path / "t.csv"),
        "--label",
        "y",
        "--weights",
        "cbps",
        "--rows",
        "100",
        "--repeats",
        "1",
    ]
    (printed,) = json.loads(CliRunner().invoke(main, [*line, "--json"]).stdout)["candidates"]
    expected = benchmark(table, "y", "cbps", repeats=1, rows=100).frame.iloc[0]
    assert [printed["weight_error"], printed["loss_ratio"]] == pytest.approx(
        expected[["weight_error", "loss_ratio"]].tolist()
    )
    shown = CliRunner().invoke(main, [*line, "--plot", str(tmp_path / "p.svg")]).stdout
    assert f"{printed['weight_error']:.3f} ±" in shown and "<svg" in (tmp_path / "p.svg").read_text()


@pytest.mark.parametrize(
    ("n_rows", "options", "message"),
    [
        (50, {}, "larger table"),
        (900, {"weights": "ulsiff"}, 'Did you mean "ulsif"'),
        (900, {"shifts": "stpe"}, 'Did you mean "step"'),
        (900, {"split": "y"}, "label cannot split"),
        (900, {"repeats": 0}, "at least 1 repeat"),
    ],
)
def test_what_cannot_be_benchmarked_is_refused_before_the_work(table, n_rows, options, message):
    with pytest.raises(ShiftkitError, match=message):
        benchmark(table[:n_rows], "y", **options)
