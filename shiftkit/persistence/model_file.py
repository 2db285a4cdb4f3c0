"""`save` and `load`. The manifest is checked before anything else is unpacked."""

import copy
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from shiftkit.base.errors import ShiftkitError, listing
from shiftkit.files.atomic import replacing
from shiftkit.files.inputs import MODEL, note_input
from shiftkit.learning.models import ShiftClassifier, ShiftModel, ShiftRegressor
from shiftkit.persistence import archive, format1, others
from shiftkit.persistence.contents import Contents, Flattener, rebuilt
from shiftkit.persistence.trial import try_out
from shiftkit.problem.recipes import versions
from shiftkit.strategies.registry import RUN_TIME, registry

FORMAT = 2
_MANIFEST_BYTES = 20_000_000
"""A summary of the most columns and figures that are allowed takes a fraction of this."""
_REFIT = "or fit the model again from the recipe that `shiftkit inspect` shows"


def save(model: ShiftModel, path: str | PathLike[str]) -> None:
    """Write a fitted model to a file.

    Built-in learners are stored as plain arrays, which any later version reads. A scikit-learn estimator of your own
    is stored as it is, and may need the same version of scikit-learn to load. The file holds no table of rows, but
    a kernel method keeps some rows as its centres or support vectors.

    Parameters
    ----------
    model : ShiftRegressor or ShiftClassifier
        A fitted model, as `fit` returns it.
    path : str or path
        The file to write, by convention with the suffix .shiftkit. It is replaced only once it is complete.

    Examples
    --------
    >>> import pathlib, tempfile, shiftkit
    >>> model = shiftkit.fit({"x": [1, 2, 3], "y": [2.5, 4.5, 6.5]}, "y", None, learner="ols")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, pathlib.Path(folder, "model.shiftkit"))
    ...     load(pathlib.Path(folder, "model.shiftkit")).predict({"x": 4}).round(6).tolist()
    [8.5]
    """
    if not isinstance(model, ShiftModel) or not hasattr(model, "combiner_"):
        raise ShiftkitError("Only a fitted ShiftRegressor or ShiftClassifier can be saved.")
    stored = copy.copy(model)
    # The options may hold objects that predicting does not need; the recipe's plain words replace them.
    options = model.recipe_["options"]
    stored.set_params(**{key: options.get(key) for key in stored.get_params(deep=False) if key != "resample"})
    flat = Flattener(own_learner=not model.inputs_.is_for_plugin)
    contents = Contents(flat.tree(stored), flat.data, others.pack(flat.aside) if flat.aside else None)
    manifest = {
        "format": FORMAT,
        "versions": versions(),
        "tied_to_versions": _tied_parts(contents, flat.places, Path(path)),
        "plugins": model.plugins_,
        "recipe": model.recipe_,
        "summary": model.to_dict(),
    }
    with replacing(Path(path), MODEL) as stream:
        archive.write(stream, manifest, contents)


def _tied_parts(contents: Contents, places: list[str], path: Path) -> list[dict[str, Any]]:
    nodes = others.schema_of(others.opened(contents.skops, path))["content"] if contents.skops else []
    parts = {
        (place or "model", others.class_name(node)): bool(others.tied_types(node))
        for place, node in zip(places, nodes, strict=True)
    }
    return [
        {"part": place, "type": name, "libraries": ["skops", "scikit-learn"] if tied else ["skops"]}
        for (place, name), tied in parts.items()
    ]


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as file:
            archive.check(file, path)
            yield file
    except ShiftkitError:
        raise
    except OSError as error:
        raise ShiftkitError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:
        # Whatever a file holds, the fault is the file's.
        fault = "" if isinstance(error, zipfile.BadZipFile | zlib.error) else f" ({type(error).__name__}: {error})"
        raise ShiftkitError(
            f"{path} is not a shiftkit model file, or is damaged or cut short{fault}. "
            "Copy it again, or fit the model anew."
        ) from error


def read_manifest(path: str | PathLike[str]) -> dict[str, Any]:
    """Read what a model file says of itself, whether or not the model would load.

    Parameters
    ----------
    path : str or path
        A file that `save` or `shiftkit fit` wrote.

    Returns
    -------
    dict
        Its `format`, `versions`, `plugins`, `recipe` and `summary`.
    """
    with _opened(Path(path)) as file:
        manifest = archive.read_json(file, archive.MANIFEST, _MANIFEST_BYTES)
    if not (isinstance(manifest, dict) and isinstance(manifest.get("format"), int)):
        raise ShiftkitError(f"{path} is not a shiftkit model file: its manifest has no format.")
    return manifest


def _check_plugins(manifest: dict[str, Any], path: Path) -> None:
    here = {(entry.kind, entry.plugin.name, entry.package) for entry in registry().entries}
    for plugin in manifest["plugins"]:
        if (plugin["kind"], plugin["name"], plugin["package"]) not in here:
            fault = registry().faults.get(plugin["package"])
            remedy = f"Install the package {plugin['package']} ({plugin['version']} was used)"
            if plugin["package"] == RUN_TIME:
                remedy = "Call shiftkit.register for it first"
            broken = f", whose package fails to load: {fault}" if fault else ""
            raise ShiftkitError(f'{path} needs the plugin "{plugin["name"]}"{broken}. {remedy}, {_REFIT}.')


def _others(packed: bytes, manifest: dict[str, Any], trust: Sequence[str], path: Path) -> Any:
    inner = others.opened(packed, path)
    schema = others.schema_of(inner)
    theirs = str(manifest["versions"]["scikit-learn"])
    ours = versions()["scikit-learn"]
    tied = others.tied_types(schema)
    if tied and theirs.split(".")[:2] != ours.split(".")[:2]:
        raise ShiftkitError(
            f"{path} was saved with scikit-learn {theirs}, and holds objects that {ours} may misread: "
            f"{listing(tied, 3)}. Load it where that version is installed, {_REFIT}."
        )
    try:
        return others.unpack(schema, inner, trust, path)
    except ShiftkitError:
        raise
    except Exception as error:
        raise ShiftkitError(f"Cannot load {path} ({error}). Copy it again, {_REFIT}.") from error


def load(path: str | PathLike[str], trust: Sequence[str] = ()) -> ShiftRegressor | ShiftClassifier:
    """Read a model file of any format.

    Parameters
    ----------
    path : str or path
        A file that `save` or `shiftkit fit` wrote. `save` has an example.
    trust : sequence of str
        The full names of further types that the file may hold, such as "mypackage.MyEstimator". Name only types that
        you know, in a file whose maker you trust. The error for an unknown type lists them.

    Returns
    -------
    ShiftRegressor or ShiftClassifier
        It predicts as the saved model did, and has its summary. It has no `weights_`.
    """
    path = Path(path)
    note_input(path, MODEL.columns)
    manifest = read_manifest(path)
    if manifest["format"] > FORMAT:
        raise ShiftkitError(f"{path} has format {manifest['format']}, newer than {FORMAT}. Upgrade shiftkit.")
    with _opened(path) as file:
        _check_plugins(manifest, path)
        if manifest["format"] == 1:
            contents = format1.contents_of(others.opened(archive.read_member(file, "model.skops"), path))
        else:
            contents = archive.read(file)
        aside = _others(contents.skops, manifest, trust, path) if contents.skops else []
        model = rebuilt(contents.tree, contents.data, aside)
        if not isinstance(model, ShiftRegressor | ShiftClassifier):
            raise ShiftkitError(f"{path} holds a {type(model).__name__}, not a shiftkit model.")
        if not aside and all(plugin["package"] == "shiftkit" for plugin in manifest["plugins"]):
            try_out(model)
    return model
