"""What was saved loads whole, and anything else is refused with what to do."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import people
from sklearn.linear_model import Ridge

import shiftkit
from shiftkit import Moments, Sample, Selection, ShiftkitError
from shiftkit.persistence.model_file import FORMAT


@pytest.fixture
def saved(cli):
    cli("fit source.csv --target target.csv --label income --learner linear -o model.shiftkit")
    return Path("model.shiftkit")


def edit_manifest(path, change):
    with zipfile.ZipFile(path) as archive:
        manifest, model = json.loads(archive.read("manifest.json")), archive.read("model.skops")
    change(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr("model.skops", model)


def test_a_saved_model_predicts_identically_in_a_new_process(X, y, target, tmp_path):
    model = shiftkit.fit(X, y, Sample(target), learner="gradient-boosting:max_iter=5")
    shiftkit.save(model, tmp_path / "model.shiftkit")
    target.to_parquet(tmp_path / "rows.parquet")
    line = "-m shiftkit predict model.shiftkit rows.parquet -o out.parquet"
    subprocess.run([sys.executable, *line.split()], cwd=tmp_path, check=True)
    assert pd.read_parquet(tmp_path / "out.parquet")["prediction"].tolist() == model.predict(target).tolist()


@pytest.mark.parametrize("labels", [[True, False], ["yes", "no", "maybe"], [3, 1]])
def test_classes_keep_their_type(X, labels, tmp_path):
    model = shiftkit.fit(X, np.resize(labels, len(X)), Moments(means={"age": 42}), learner="linear")
    shiftkit.save(model, tmp_path / "m")
    loaded = shiftkit.load(tmp_path / "m")
    assert repr(loaded.classes_.tolist()) == repr(sorted(labels))
    assert (loaded.predict_proba(X) == model.predict_proba(X)).all()


def test_a_file_does_not_grow_with_the_rows(tmp_path):
    def size(n_rows):
        rows = people(n_rows, 38, 1), Sample(people(n_rows, 44, 2))
        model = shiftkit.fit(rows[0], "income", rows[1], "ulsif", "linear", "hybrid-threshold")
        shiftkit.save(model, tmp_path / "m")
        return (tmp_path / "m").stat().st_size

    assert size(20_000) < 1.2 * size(1000)


@pytest.mark.parametrize("damage", ["cut", "text", "zip", "flipped"])
def test_a_damaged_or_foreign_file(saved, damage):
    content = saved.read_bytes()
    middle = len(content) // 2
    flipped = content[:middle] + bytes([content[middle] ^ 255]) + content[middle + 1 :]
    saved.write_bytes({"cut": content[:middle], "flipped": flipped}.get(damage, b"age,sex\n"))
    if damage == "zip":
        with zipfile.ZipFile(saved, "w") as archive:
            archive.writestr("notes.txt", "hello")
    with pytest.raises(ShiftkitError, match="not a shiftkit model file, or is damaged"):
        shiftkit.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format=FORMAT + 1), "Upgrade shiftkit"),
        (lambda manifest: manifest["versions"].update({"scikit-learn": "1.2.0"}), "scikit-learn 1.2.0"),
        (lambda manifest: manifest["plugins"][0].update(package="elsewhere"), "Install the package elsewhere"),
    ],
)
def test_a_file_that_cannot_load_still_gives_its_recipe(cli, saved, change, message):
    edit_manifest(saved, change)
    assert message in cli("predict model.shiftkit target.csv", ok=False).stderr
    recipe = json.loads(cli("inspect model.shiftkit").stdout)["recipe"]
    assert (recipe["source"], recipe["label"], recipe["options"]["learner"]) == ("source.csv", "income", "linear")


class OwnRidge(Ridge):
    pass


def test_an_unlisted_type_loads_only_when_vouched_for(X, y, tmp_path):
    model = shiftkit.fit(X, y, None, learner=OwnRidge())
    shiftkit.save(model, tmp_path / "m")
    with pytest.raises(ShiftkitError, match=r"test_model_files.OwnRidge.*--trust"):
        shiftkit.load(tmp_path / "m")
    assert (shiftkit.load(tmp_path / "m", ["test_model_files.OwnRidge"]).predict(X) == model.predict(X)).all()


def test_a_lambda_is_refused_only_if_predicting_needs_it(X, y, tmp_path):
    known = Selection(lambda rows: 1 - rows["age"] / 100)
    with pytest.raises(ShiftkitError, match="lambda"):
        shiftkit.save(shiftkit.fit(X, y, known, "auto", "linear", "hybrid-threshold"), tmp_path / "m")
    assert not list(tmp_path.iterdir())
    shiftkit.save(shiftkit.fit(X, y, known, "auto", "linear"), tmp_path / "m")
    assert len(shiftkit.load(tmp_path / "m").predict(X)) == len(X)
