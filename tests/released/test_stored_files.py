"""Model files and moments files of every format keep opening whole.

SHIFTKIT_STORED names another folder of them to try, such as one just written beside other libraries.
"""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import sklearn
from stored_outputs import outputs

import shiftkit
from shiftkit.persistence.kinds import kinds
from shiftkit.persistence.model_file import FORMAT

STORED = Path(os.environ.get("SHIFTKIT_STORED") or Path(__file__).parents[1] / "stored")
MODELS = sorted(STORED.glob("format-*/*.shiftkit"))
OWN_TYPES = ["sklearn.metrics._regression.r2_score"]
NEVER_STORED = {"weights:label-shift", "learner:ols"}
"""New rows have no label for the one to weigh them by. The other is no classifier, so no weight estimator holds it."""


def is_tied_to_another_version(path):
    theirs = shiftkit.read_manifest(path)["versions"]["scikit-learn"]
    return path.stem.startswith("own") and theirs.split(".")[:2] != sklearn.__version__.split(".")[:2]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_predicts_what_it_did_and_can_be_saved_again(path, tmp_path):
    if is_tied_to_another_version(path):
        with pytest.raises(shiftkit.ShiftkitError, match="was saved with scikit-learn"):
            shiftkit.load(path, OWN_TYPES)
        return
    rows, old = pd.read_csv(path.with_name("predictions.csv")), shiftkit.load(path, OWN_TYPES)
    shiftkit.save(old, tmp_path / "again")
    assert bool(shiftkit.read_manifest(tmp_path / "again")["tied_to_versions"]) == path.stem.startswith("own")
    # XGBoost computes in single precision.
    expected = pytest.approx(rows[path.stem].to_numpy(), rel=1e-6 if "xgboost" in path.stem else 1e-9)
    for model in (old, shiftkit.load(tmp_path / "again", OWN_TYPES)):
        assert outputs(path.stem, model, rows) == expected
        assert model.verdict in model.summary()


def test_built_in_models_predict_without_the_classes_that_trained_them():
    code = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["skops", "sklearn.ensemble", "sklearn.linear_model", "sklearn.svm"]))
        import pathlib, pandas, shiftkit
        for path in map(pathlib.Path, sys.argv[1:]):
            shiftkit.load(path).predict(pandas.read_csv(path.with_name("predictions.csv")))
    """
    others = ("own", "sparse", "embedding", "lightgbm", "xgboost")
    paths = [path for path in MODELS if not any(word in path.stem for word in others)]
    assert paths
    subprocess.run([sys.executable, "-W", "ignore", "-c", code, *paths], check=True)


def test_every_class_that_a_file_may_hold_is_in_a_stored_one():
    held = set()
    for path in STORED.glob(f"format-{FORMAT}/*.shiftkit"):
        with zipfile.ZipFile(path) as archive:
            json.loads(archive.read("model.json"), object_hook=lambda part: held.add(part.get("$")))
    assert set(kinds()) - held == NEVER_STORED


@pytest.mark.parametrize("path", sorted(STORED.glob("*/moments.csv")), ids=lambda path: path.parent.name)
def test_a_stored_moments_file_opens(path):
    assert shiftkit.Moments.read(path).population == 1000
