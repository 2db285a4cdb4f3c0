"""What was saved loads whole, and anything else is refused with what to do."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import people
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

import shiftkit
from shiftkit import Moments, Sample, Selection, ShiftkitError
from shiftkit.persistence.contents import Flattener, rebuilt
from shiftkit.persistence.kinds import class_of, kinds
from shiftkit.persistence.model_file import FORMAT
from shiftkit.strategies.registry import registry


@pytest.fixture
def saved(cli):
    cli("fit source.csv --target target.csv --label income --learner linear -o model.shiftkit")
    return Path("model.shiftkit")


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edit_manifest(path, change):
    parts = members(path)
    change(manifest := json.loads(parts["manifest.json"]))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (parts | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def from_another_scikit_learn(manifest):
    manifest["versions"]["scikit-learn"] = "1.2.0"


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
    with zipfile.ZipFile(saved) as archive:
        member = archive.getinfo("model.json")
    middle = member.header_offset + member.compress_size // 2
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


def test_only_a_users_own_estimator_ties_a_file_to_its_scikit_learn(X, y, tmp_path):
    for name, learner in (("named", "linear"), ("own", Ridge())):
        shiftkit.save(shiftkit.fit(X, y, None, learner=learner, combiner="weighted"), tmp_path / name)
        edit_manifest(tmp_path / name, from_another_scikit_learn)
    assert shiftkit.read_manifest(tmp_path / "named")["tied_to_versions"] == []
    assert len(shiftkit.load(tmp_path / "named").predict(X)) == len(X)
    (tied,) = shiftkit.read_manifest(tmp_path / "own")["tied_to_versions"]
    assert (tied["part"], tied["libraries"]) == ("combiner_.model_.estimator", ["skops", "scikit-learn"])
    with pytest.raises(ShiftkitError, match=r"scikit-learn 1.2.0.*Ridge"):
        shiftkit.load(tmp_path / "own")


def test_a_built_in_model_names_no_python_class(saved):
    parts = members(saved)
    assert {Path(name).suffix for name in parts} == {".json", ".npy"}
    assert not any(word in parts["model.json"] for word in (b"sklearn", b"shiftkit.learning", b"shiftkit_builtin"))


@pytest.mark.parametrize("learner", ["random-forest:n_estimators=2,max_depth=2", RandomForestRegressor(2, max_depth=2)])
def test_a_forest_is_stored_without_the_weights_of_its_rows(X, y, learner, tmp_path):
    def shapes(path):
        for name, content in members(path).items():
            if name.endswith(".npy"):
                yield from np.load(io.BytesIO(content)).shape
            elif name.endswith(".skops"):
                yield from shapes(io.BytesIO(content))

    model = shiftkit.fit(X, y, Moments(means={"age": 42}), learner=learner, combiner="weighted")
    shiftkit.save(model, tmp_path / "m")
    assert 0 < max(shapes(tmp_path / "m")) < len(X)
    assert (shiftkit.load(tmp_path / "m").predict(X) == model.predict(X)).all()


def test_every_plain_value_comes_back_as_it_was():
    values = [None, 2**70, -np.inf, (1, ("a",)), {3}, {"$": 1}, {(1, 2): [0.1]}, b"text", np.float32(0.1), np.True_]
    values += [np.array([["a", None], [1, 2.5]], object), np.array(["2020-02-29"], "M8[D]"), np.array(["é"]), np.nan]
    flat = Flattener(own_learner=False)
    tree = json.loads(json.dumps(flat.tree(values), allow_nan=False))
    assert not flat.aside
    assert repr(rebuilt(tree, flat.data, [])) == repr(values)


def test_each_stored_class_is_listed_once_and_where_it_is_defined():
    assert len(set(kinds().values())) == len(kinds())
    assert {name: f"{class_of(name).__module__}:{class_of(name).__qualname__}" for name in kinds()} == kinds()
    assert not {"$", "float", "dict", "objects", "data", "scalar", "skops", "tuple", "set", "frozenset"} & set(kinds())


STRATEGIES = [(entry.kind, entry.full_name) for entry in registry().entries if entry.package == "shiftkit"]


@pytest.mark.parametrize(("kind", "name"), [each for each in STRATEGIES if each[0] != "learner"])
def test_every_built_in_strategy_is_stored_as_plain_data(kind, name, tmp_path):
    source, cls = people(150, 38, 1).assign(chance=0.5, shift_weight=2.0), registry().find(kind, name).load()
    target = Sample(people(150, 46, 2), partial=True)
    if kind == "combiner":
        model = shiftkit.fit(source, "income", target, "moment-matching", "linear", name)
    elif cls.reads_label or not cls.weighs_new_rows:
        model = shiftkit.fit(source, "sex", target, name, "linear", "weighted")
    else:
        target = target if "sample" in cls.targets else Selection("chance")
        model = shiftkit.fit(source, "income", target, name, "linear", "hybrid-threshold:threshold=1")
    shiftkit.save(model, tmp_path / "m")
    assert shiftkit.read_manifest(tmp_path / "m")["tied_to_versions"] == []
    assert (shiftkit.load(tmp_path / "m").predict(source) == model.predict(source)).all()


@pytest.mark.parametrize("label", ["income", "sex", "region"])
@pytest.mark.parametrize(("name", "start"), [("lightgbm", b"tree\nversion="), ("xgboost", b'{"learner":')])
def test_a_booster_is_stored_in_its_makers_format(source, name, start, label, tmp_path, monkeypatch):
    learner = f"shiftkit/{name}:n_estimators=5"
    model = shiftkit.fit(source, label, Moments(means={"age": 42}), learner=learner, combiner="weighted")
    shiftkit.save(model, tmp_path / "m")
    assert shiftkit.read_manifest(tmp_path / "m")["tied_to_versions"] == []
    assert [text.startswith(start) for file, text in members(tmp_path / "m").items() if ".bin" in file] == [True]
    method = "predict" if label == "income" else "predict_proba"
    assert (getattr(shiftkit.load(tmp_path / "m"), method)(source) == getattr(model, method)(source)).all()
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ShiftkitError, match=f"pip install {name}"):
        shiftkit.load(tmp_path / "m")
    with pytest.raises(ShiftkitError, match=f"pip install {name}"):
        shiftkit.fit(source, label, None, learner=learner)


def test_upgrade_rewrites_an_old_file_and_leaves_it_alone(cli):
    old = (Path(__file__).parents[1] / "stored") / "format-1/defaults.shiftkit"
    Path("old").write_bytes(old.read_bytes())
    assert json.loads(cli("upgrade old -o new --json").stdout)["from_format"] == 1
    before, after = shiftkit.read_manifest("old"), shiftkit.read_manifest("new")
    assert (after["format"], after["recipe"], after["summary"]) == (FORMAT, before["recipe"], before["summary"])
    assert cli("predict new target.csv").stdout == cli("predict old target.csv").stdout
    assert "would overwrite" in cli("upgrade old -o old", ok=False).stderr
    assert Path("old").read_bytes() == old.read_bytes()
