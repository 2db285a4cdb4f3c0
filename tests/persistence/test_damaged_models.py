"""A model file that no fit could have written is refused as it is opened."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sklearn
from conftest import people

import shiftkit
from shiftkit import ShiftkitError

STORED = Path(__file__).parents[1] / "stored"


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def first(tree, kind):
    if isinstance(tree, dict) and tree.get("$") == kind:
        return tree
    inner = tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    return next(filter(None, (first(each, kind) for each in inner)), None)


@pytest.fixture
def refused(tmp_path):
    def check(parts, message):
        (tmp_path / "damaged").write_bytes(zipped(parts))
        with pytest.raises(ShiftkitError, match=message):
            shiftkit.load(tmp_path / "damaged")

    return check


def saved(folder, learner):
    shiftkit.save(shiftkit.fit(people(200, 38, 1), "income", None, learner=learner), folder / "model")
    return members((folder / "model").read_bytes())


@pytest.fixture(scope="module")
def forest(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("forest"), "random-forest:n_estimators=2,max_depth=3")


@pytest.mark.parametrize(
    ("name", "at", "value", "message"),
    [
        ("left", 1, 0, "a cycle"),
        ("left", 0, 0, "a cycle"),
        ("right", 0, 20, "a child outside it"),
        ("right", 0, -3, "a child outside it"),
        ("right", 0, 1, "no parent, or two"),
        ("feature", 0, 99, "a feature that does not exist"),
        ("feature", 0, -7, "a feature that does not exist"),
        ("sizes", 0, 2**62, "sizes do not add up"),
        ("threshold", 0, np.nan, "not a number"),
        ("value", 3, np.inf, "not all finite"),
    ],
)
def test_a_broken_tree(forest, refused, name, at, value, message):
    member = f"data/{first(json.loads(forest['model.json']), 'trees')[name]['at']}.npy"
    array = np.load(io.BytesIO(forest[member]))
    array[at] = value
    refused(forest | {member: npy(array)}, f"damaged.*{message}")


@pytest.mark.parametrize(
    ("shape", "dtype"), [((10**13,), "<f8"), ((10**13, 0), "<f8"), ((10**13,), "<U0"), ((0,), "|O")]
)
def test_an_array_that_is_not_what_it_declares(forest, refused, shape, dtype):
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    refused(forest | {"data/0.npy": buffer.getvalue()}, "damaged")


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("trees", {"n_features": 10**12}, "another number of features"),
        ("trees", {"left": {"$": "data", "at": 999}}, "damaged"),
        ("model", {"link": "eval"}, "no link"),
        ("model", {"scores": None}, "damaged"),
        ("column", {"levels": ["a", "b", "c"]}, "another number of features"),
        ("predictor", {"$": "os.system"}, '"os.system", that is unknown here'),
        ("predictor", {"$": "elsewhere/part"}, "Install or upgrade elsewhere"),
        ("predictor", {"predict": 1}, "predict is no data"),
        ("predictor", {"__class__": 1}, "__class__ is no data"),
        ("regressor", {"n_jobs": 10_000}, "number of jobs"),
    ],
)
def test_parts_that_do_not_fit(forest, refused, kind, change, message):
    tree = json.loads(forest["model.json"])
    first(tree, kind).update(change)
    refused(forest | {"model.json": json.dumps(tree)}, message)


def test_endless_nesting(forest, refused):
    refused(forest | {"model.json": "[" * 100_000}, "damaged")


@pytest.mark.parametrize("as_the_users_own", [False, True])
@pytest.mark.parametrize(("name", "field"), [("blend", "left_child"), ("boosting-two-classes", "left")])
def test_a_cycle_in_a_tree_of_format_1(refused, name, field, as_the_users_own):
    outer = members((STORED / f"format-1/{name}.shiftkit").read_bytes())
    inner = members(outer["model.skops"])
    for member in (each for each in inner if each.endswith(".npy")):
        if field in ((table := np.load(io.BytesIO(inner[member]))).dtype.names or ()):
            table[field][np.flatnonzero(table[field] > 0)[-1]] = 1 if table[field][1] > 0 else 2
            inner[member] = npy(table)
    if as_the_users_own:
        inner["schema.json"] = inner["schema.json"].replace(b"scaled", b"unscaled")
        manifest = json.loads(outer["manifest.json"])
        manifest["versions"]["scikit-learn"] = sklearn.__version__
        outer["manifest.json"] = json.dumps(manifest)
    refused(outer | {"model.skops": zipped(inner)}, "a cycle")


@pytest.mark.parametrize(
    ("learner", "damages"),
    [
        ("lightgbm", {rb"left_child=-?\d+": b"left_child=0", rb"split_feature=\d+": b"split_feature=77"}),
        (
            "xgboost",
            {rb'"left_children":\[1': b'"left_children":[0', rb'"split_indices":\[\d+': b'"split_indices":[77'},
        ),
    ],
)
def test_a_broken_tree_never_reaches_its_makers_reader(refused, tmp_path, learner, damages):
    parts = saved(tmp_path, f"{learner}:n_estimators=2")
    (member,) = (name for name in parts if name.endswith(".bin"))
    for pattern, damaged in damages.items():
        refused(parts | {member: re.sub(pattern, damaged, parts[member])}, "damaged.*(cycle|does not exist)")


def test_a_library_that_misreads_its_model_is_found_out(refused, tmp_path):
    parts = saved(tmp_path, "xgboost:n_estimators=2")
    (member,) = (name for name in parts if name.endswith(".bin"))
    misread = re.sub(rb'"base_score":"[^"]*"', b'"base_score":"5E-1"', parts[member])
    refused(parts | {member: misread}, "pip install --upgrade xgboost")


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_packing_that_cannot_be_read_in_part(forest, method, tmp_path):
    with zipfile.ZipFile(tmp_path / "packed", "w", method) as archive:
        archive.writestr("manifest.json", forest["manifest.json"])
    with pytest.raises(ShiftkitError, match="not packed by deflate"):
        shiftkit.read_manifest(tmp_path / "packed")


def test_a_small_file_that_would_become_millions_of_objects(forest, refused):
    refused(forest | {"model.json": "[" + "[]," * 3_000_000 + "[]]"}, "too many values")


def test_many_parts_on_one_array(forest, refused):
    tree = [{"$": "data", "at": 0}] * 1000
    refused(forest | {"model.json": json.dumps(tree), "data/0.npy": npy(np.zeros(10**5))}, "over and over")


@pytest.mark.parametrize(
    ("name", "kind", "field", "damage", "message"),
    [
        ("dates-and-text", "column-score", "slopes", lambda slopes: slopes[:-1], "slopes has the wrong"),
        ("dates-and-text", "column-words", "terms", lambda terms: terms[:2], "a term that does not exist"),
        ("sparse", "column-entries", "terms", lambda terms: terms + 1000, "an entry does not exist"),
    ],
)
def test_a_broken_encoder(refused, name, kind, field, damage, message):
    parts = members((STORED / f"format-2/{name}.shiftkit").read_bytes())
    member = f"data/{first(json.loads(parts['model.json']), kind)[field]['at']}.npy"
    refused(parts | {member: npy(damage(np.load(io.BytesIO(parts[member]))))}, message)
