"""Model files and moments files of every format keep opening whole."""

from functools import cache, partial
from pathlib import Path

import pandas as pd
import pytest

import shiftkit
from shiftkit.persistence.trust import trusted_types

STORED = Path(__file__).parents[1] / "stored"
MODELS = sorted(STORED.glob("format-*/*.shiftkit"))
NEVER_STORED = {"LabelShift", "OLS"}
"""New rows have no label for the one to weigh them by. The other is no classifier, so no weight estimator holds it."""

load = cache(partial(shiftkit.load, trust=["sklearn.metrics._regression.r2_score"]))


def classes_in(thing, seen):
    if id(thing) in seen:
        return set()
    seen[id(thing)] = thing
    parts = list(thing) if isinstance(thing, list | tuple) else list(getattr(thing, "__dict__", {}).values())
    parts += list(thing.values()) if isinstance(thing, dict) else []
    own = {f"{cls.__module__}.{cls.__qualname__}" for cls in type(thing).__mro__}
    return own.union(*(classes_in(part, seen) for part in parts))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_predicts_what_it_did(path):
    rows, model = pd.read_csv(path.with_name("predictions.csv")), load(path)
    found = model.predict_proba(rows)[:, 0] if model.task == "classification" else model.predict(rows)
    assert found == pytest.approx(rows[path.stem].to_numpy(), rel=1e-9)
    assert model.verdict in model.summary()


def test_every_class_that_a_file_may_hold_is_in_a_stored_one():
    held = classes_in([load(path) for path in MODELS], {})
    assert {name.rpartition(".")[2] for name in trusted_types() - held} == NEVER_STORED


@pytest.mark.parametrize("path", sorted(STORED.glob("*/moments.csv")), ids=lambda path: path.parent.name)
def test_a_stored_moments_file_opens(path):
    assert shiftkit.Moments.read(path).population == 1000
