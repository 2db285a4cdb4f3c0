"""Any command, with any options, on a table with degenerate columns, gives one result from two formats.

Or both give a ShiftkitError. SHIFTKIT_DRAWS=2000 draws more cases than `make test` does, and SHIFTKIT_DRAWS=500:2000
those from the 500th on. A case that fails is printed, and its seed is its name.
"""

import os
import warnings

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import shiftkit
from shiftkit import Moments, Sample, Selection, ShiftkitError, ShiftkitWarning

DRAWS = range(*map(int, os.environ.get("SHIFTKIT_DRAWS", "40").split(":")))
FEATURES = ["age", "sex", "region", "extra"]


def people(rng, n, older=0):
    age = rng.integers(18, 70, n) + older
    score = (1 / (1 + np.exp((45 - age) / 12))).round(3)
    return pd.DataFrame({
        "age": age,
        "sex": rng.choice(["F", "M"], n),
        "region": rng.choice(["North", "South", "West"], n),
        "extra": rng.normal(size=n).round(2),
        "spend": (2 * age + rng.normal(0, 10, n)).round(2),
        "buy": 1 * (rng.random(n) < score),
        "score": score,
        "w": rng.uniform(1, 4, n).round(1),
        "village": rng.integers(8, size=n),
        "zone": rng.choice(["a", "b"], n),
        "wave": rng.choice(["Dec-25", "Jan-26"], n),
    })  # fmt: skip


def is_first(column):
    return np.arange(len(column)) == 0


DEGENERATIONS = {
    "constant": lambda column: column.where(is_first(column), column.iloc[0]),
    "constant but for one": lambda column: column.where(is_first(column), column.iloc[-1]),
    "empty": lambda column: column.where(np.zeros(len(column), bool)),
    "empty but for one": lambda column: column.where(is_first(column)),
    "one missing": lambda column: column.mask(is_first(column)),
    "a third missing": lambda column: column.mask(np.arange(len(column)) % 3 == 0),
    "one odd": lambda column: column.mask(is_first(column), 0 if column.dtype.kind in "if" else "Odd"),
}


def degenerate(rng, rows, how_many):
    changes = {str(name): pick(rng, list(DEGENERATIONS)) for name in rng.choice(rows.columns, how_many)}
    return rows.assign(**{name: DEGENERATIONS[how](rows[name]) for name, how in changes.items()}), changes


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def some(rng, share, **choices):
    return {name: pick(rng, values) for name, values in choices.items() if rng.random() < share}


def as_polars(rows, _):
    polars = pytest.importorskip("polars")
    return polars.from_pandas(rows).lazy()


def through(suffix, write, read=shiftkit.read):
    def stored(rows, path):
        write(rows, path := f"{path}.{suffix}")
        return read(path)

    return stored


def write_labelled(writer):
    """Text as codes with value labels, as survey files have it."""

    def write(rows, path):
        labels = {}
        for name in rows.columns[[kind.kind not in "if" for kind in rows.dtypes]]:
            codes, levels = pd.factorize(rows[name], sort=True)
            rows = rows.assign(**{name: np.where(codes < 0, np.nan, codes + 1)})
            labels[name] = dict(enumerate(levels, 1))
        writer(rows, path, variable_value_labels={name: each for name, each in labels.items() if each})

    return write


FORMATS = {
    "pandas": lambda rows, _: rows,
    "nullable": lambda rows, _: rows.convert_dtypes(),
    "polars": as_polars,
    "csv": through("csv", lambda rows, path: rows.to_csv(path, index=False)),
    "csv with commas": through("csv", lambda rows, path: rows.to_csv(path, index=False, sep=";", decimal=",")),
    "streamed csv": through("csv", lambda rows, path: rows.to_csv(path, index=False), shiftkit.scan),
    "parquet": through("parquet", pd.DataFrame.to_parquet),
    "streamed parquet": through("parquet", lambda rows, path: rows.to_parquet(path, row_group_size=25), shiftkit.scan),
    "spss": through("sav", write_labelled(pyreadstat.write_sav)),
    "stata": through("dta", write_labelled(pyreadstat.write_dta)),
}
TARGETS = {
    "none": lambda new: None,
    "a mean": lambda new: Moments(means={"age": 46}),
    "shares": lambda new: Moments(shares={"sex": {"F": 0.6, "M": 0.4}, "age": {"Under 40": 0.4, "40+": 0.6}}),
    "a share of 0": lambda new: Moments(shares={"region": {"North": 0.5, "South": 0.5, "West": 0, "East": 0}}),
    "a share of 1": lambda new: Moments(shares={"sex": {"F": 1, "M": 0}}),
    "rows": lambda new: Sample(new, partial=True),
    "labelled rows": lambda new: Sample(new, partial=True, labels="spend"),
    "weighted rows": lambda new: Sample(new, "w", partial=True, clusters="village"),
    "cells": lambda new: Sample({"sex": ["F", "M"], "n": [600, 400]}, counts="n", partial=True),
    "selection": lambda new: Selection("score"),
}
SHARED = {
    "sample_weight": ["w"],
    "strata": ["zone", "region"],
    "clusters": ["village"],
    "within": ["wave"],
    "trim": [1.5, 5],
    "max_weight": [1.5, 5],
    "categorical": ["village", "buy"],
    "missing": [0, {"region": "West"}],
    "recode": [{"region": {"South": ["South", "West"]}}, {"age": ["Under 40", "40+"]}],
}
REPLICATED = {"variance": ["jackknife", "bootstrap"]}


def call_of(rng):
    """A command's name, and its own arguments."""
    command = pick(rng, ["weigh", "estimate", "estimate", "tabulate", "tabulate", "regress", "fit", "monitor"])
    outcome = pick(rng, ["spend", "buy"])
    if command == "estimate" and rng.random() < 0.4:
        return command, {"values": "buy", "predictions": "score", "metric": pick(rng, ["auc", "accuracy", "f1"])}
    if command == "estimate":
        return command, {"values": outcome}
    options = some(rng, 0.15, **REPLICATED) if command in ("tabulate", "regress") else {}
    if options:
        options["replicate_count"] = 10
    if command == "tabulate":
        variables = pick(rng, [[outcome], [outcome], ["region"], ["spend", "sex"]])
        # Value labels have a median, by their codes, and the same words in a text file have none.
        statistics = ["total", "median", ["mean", "p25"]] if variables == [outcome] else ["total"]
        options |= some(rng, 0.4, by=["sex", "region", "wave"], statistic=statistics)
        return command, {"variables": variables, **options}
    if command == "regress":
        return command, {"y": outcome, "variables": pick(rng, [["age"], ["extra", "region"]]), **options}
    if command == "fit":
        return command, {"y": outcome, "learner": "linear", "combiner": pick(rng, ["weighted", "auto"])}
    if command == "monitor":
        return command, {"y": "buy", "by": "wave", "predictions": "score", "metrics": pick(rng, ["auc", "accuracy"])}
    return command, {}


def outcome_of(command, source, new, target, options):
    """The figures of a result, or the error."""
    known = {"new_rows": new} if command == "monitor" else {"target": TARGETS[target](new)}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ShiftkitWarning)
            warnings.simplefilter("error", RuntimeWarning)
            result = getattr(shiftkit, command)(source, **known, **options)
            assert result.summary()
            if command == "fit":
                figures = pd.DataFrame(getattr(result, "predict_proba", result.predict)(source))
            elif command == "weigh":
                figures = pd.DataFrame(result.values)
            elif command == "estimate" and any("has no interval" in each for each in result.warnings):
                figures = pd.DataFrame([result.value])
            elif command == "estimate":
                figures = pd.DataFrame([[result.value, result.low, result.high]])
            else:
                return result.frame.select_dtypes("number")
    except ShiftkitError as error:
        assert "Error: " not in str(error), "A library's exception was passed on."
        return error
    assert np.isfinite(figures).all(axis=None)
    return figures


@pytest.mark.parametrize("seed", DRAWS)
def test_two_formats_agree(seed, tmp_path):
    rng = np.random.default_rng(seed)
    source, changes = degenerate(rng, people(rng, pick(rng, [2, 7, 60, 60, 60, 60])), rng.integers(1, 4))
    new, new_changes = degenerate(rng, people(rng, pick(rng, [1, 5, 50, 50, 50]), older=2), rng.integers(0, 3))
    target = pick(rng, list(TARGETS))
    command, options = call_of(rng)
    options |= {"features": FEATURES, **some(rng, 0.15, **SHARED)}
    if (command == "monitor" or "rows" in target) and rng.random() < 0.9:
        options["weights"] = pick(rng, ["moment-matching", "classifier", "ulsif"])  # The default takes longer.
    formats = rng.choice(list(FORMATS), 2, replace=False).tolist()
    print(command, target, options, formats, len(source), changes, len(new), new_changes)

    outcomes = []
    for at, name in enumerate(formats):
        tables = [FORMATS[name](rows, tmp_path / f"{side}{at}") for side, rows in (("source", source), ("new", new))]
        outcomes.append(outcome_of(command, *tables, target, options))
    first, second = outcomes
    if isinstance(first, ShiftkitError) or isinstance(second, ShiftkitError):
        assert type(first) is type(second), [each for each in outcomes if isinstance(each, ShiftkitError)]
    else:
        pd.testing.assert_frame_equal(first, second, check_dtype=False, rtol=1e-5, atol=1e-7)
