import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from large import write_tables

from shiftkit.cli import main
from shiftkit.data.tables import Table


@pytest.fixture(scope="session")
def data():
    """The folder of real tables."""
    if not os.environ.get("SHIFTKIT_DATA"):
        pytest.skip("SHIFTKIT_DATA is not set")
    return Path(os.environ["SHIFTKIT_DATA"]).resolve()


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    """A folder with a table of several blocks in each form, and its source and target as frames."""
    folder = tmp_path_factory.mktemp("large")
    return folder, *write_tables(folder)


@pytest.fixture
def never_loaded(monkeypatch):
    """Fails if more than one column of a streamed table is read into memory at once."""
    load = Table.load

    def narrow_load(table):
        assert len(table.columns) == 1
        return load(table)

    monkeypatch.setattr(Table, "load", narrow_load)


def people(n, mean_age, seed):
    rng = np.random.default_rng(seed)
    age = rng.normal(mean_age, 10, n).round(1)
    sex = rng.choice(["F", "M"], n)
    region = rng.choice(["North", "South", "West"], n, p=[0.5, 0.3, 0.2])
    income = 20_000 + 15 * (age - 20) ** 2 + 3000 * (sex == "M") + rng.normal(0, 2000, n)
    return pd.DataFrame({"age": age, "sex": sex, "region": region, "income": income.round(2)})


@pytest.fixture
def source():
    """Younger than the target. `income` is the label."""
    return people(400, 38, seed=1)


@pytest.fixture
def target():
    return people(500, 44, seed=2).drop(columns="income")


@pytest.fixture
def X(source):
    return source.drop(columns="income")


@pytest.fixture
def y(source):
    return source["income"]


@pytest.fixture
def cli(tmp_path, monkeypatch, source, target):
    """Runs the command line in a folder that holds source.csv, target.csv and moments.csv."""
    monkeypatch.chdir(tmp_path)
    source.to_csv("source.csv", index=False)
    target.to_csv("target.csv", index=False)
    Path("moments.csv").write_text("variable,level,value\nage,,42.5\nsex,F,51%\nsex,M,49%\n")

    def run(line, *more, ok=True, stdin=None):
        result = CliRunner().invoke(main, [*line.split(), *more], input=stdin, catch_exceptions=False)
        assert (result.exit_code == 0) == ok, result.output
        assert "Unexpected" not in result.output
        return result

    return run
