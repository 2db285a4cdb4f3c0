"""The selection mechanisms, and the scripts that reproduce the papers."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from shiftkit import ShiftkitError, bias

SCRIPTS = Path(__file__).parents[1] / "examples/papers"
NORMAL = np.random.default_rng(0).normal(5, 2, 200_000)


def test_step_and_ramp_are_the_papers():
    assert bias.step([-1, 1]) == pytest.approx([0.9, 0.9 / (1 + np.e**2)])
    scores = (NORMAL - NORMAL.mean()) / NORMAL.std()
    assert bias.ramp(NORMAL) == pytest.approx(np.interp(scores, [0, 1.6], [0.9, 0.1]))


def test_a_bell_narrows_a_normal_column_and_drawing_by_importance_moves_it():
    assert NORMAL[bias.select(bias.bell(NORMAL, 0.5))].std() == pytest.approx(1, abs=0.01)
    assert NORMAL[bias.draw(np.exp(NORMAL / 4), 50_000)].mean() == pytest.approx(6, abs=0.03)


@pytest.mark.parametrize("call", [lambda: bias.step([1, 1]), lambda: bias.ramp(["a", "b"]), lambda: bias.select([2])])
def test_what_cannot_make_a_bias_is_refused(call):
    with pytest.raises(ShiftkitError):
        call()


def trials(name, folder, *options):
    command = [sys.executable, SCRIPTS / f"{name}.py", "--quick", "--jobs", "1", "--out", folder, *options]
    subprocess.run(command, check=True)
    assert (folder / f"{name}.png").exists()
    return pd.read_csv(folder / f"{name}.csv")


def test_the_poster(tmp_path):
    ols = trials("poster", tmp_path).query("learner == 'OLS'")
    assert ols["reweighted"].mean() < ols["unweighted"].mean()


def test_the_toy_problem(tmp_path):
    errors = trials("toy", tmp_path)
    assert errors["hybrid"].mean() < errors["unweighted"].mean()


def test_the_tables(tmp_path, data):
    found = trials("tables", tmp_path, "--data", data / "uci", "--jobs", "2", "--tables", "pima", "auto_mpg")
    assert found.groupby(["table", "scheme"]).size().tolist() == [2] * 8
