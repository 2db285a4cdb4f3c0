"""Model files: a zip archive of `manifest.json` and `model.skops`.

The manifest is checked before anything else is unpacked, and only listed types are ever built. That makes a
stranger's file safer than a pickle. It does not make it safe.
"""

import copy
import io
import json
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import skops.io

from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.files.atomic import replacing
from shiftkit.files.records import check_unpacked_size
from shiftkit.learning.models import ShiftClassifier, ShiftModel, ShiftRegressor
from shiftkit.persistence.trust import renamed, trusted_types
from shiftkit.problem.recipes import versions
from shiftkit.strategies.registry import RUN_TIME, registry

FORMAT = 1
_MANIFEST, _MODEL = "manifest.json", "model.skops"
_MANIFEST_BYTES = 20_000_000  # Several times a manifest at the limits of columns and figures.
_REFIT = "or fit the model again from the recipe that `shiftkit inspect` shows"


def save(model: ShiftModel, path: str | PathLike[str]) -> None:
    """Write a fitted model. The file holds neither the source's rows nor the target's."""
    if not isinstance(model, ShiftModel) or not hasattr(model, "combiner_"):
        raise ShiftkitError("Only a fitted ShiftRegressor or ShiftClassifier can be saved.")
    stored = copy.copy(model)
    # The options may hold objects that predicting does not need; the recipe's plain words replace them.
    options = model.recipe_["options"]
    stored.set_params(**{key: options.get(key) for key in stored.get_params(deep=False) if key != "resample"})
    packed = _packed(stored)
    manifest = {
        "format": FORMAT,
        "versions": versions(),
        "plugins": model.plugins_,
        "recipe": model.recipe_,
        "summary": model.to_dict(),
    }
    with replacing(Path(path)) as stream, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=1))
        archive.writestr(_MODEL, packed)


def _packed(model: ShiftModel) -> bytes:
    """The model's bytes, once they have been shown to load."""
    try:
        packed: bytes = skops.io.dumps(model)
        others = skops.io.get_untrusted_types(data=packed)
        skops.io.loads(packed, trusted=others)
    except Exception as error:
        raise ShiftkitError(
            f"This model holds something that cannot be saved ({error}). A lambda or a local function is the "
            "usual cause: use a column, or a function from an importable module."
        ) from error
    if unlisted := sorted(set(others) - trusted_types()):
        warn(f"To load this model, vouch for its types with --trust (trust= in Python): {listing(unlisted, 50)}.")
    return packed


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(archive, path)
            yield archive
    except OSError as error:
        raise ShiftkitError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, json.JSONDecodeError, UnicodeError) as error:
        raise ShiftkitError(
            f"{path} is not a shiftkit model file, or is damaged or cut short. Copy it again, or fit the model anew."
        ) from error


def read_manifest(path: str | PathLike[str]) -> dict[str, Any]:
    """A model file's format, versions, plugins, recipe and summary, whether or not the model would load."""
    with _opened(Path(path)) as archive, archive.open(_MANIFEST) as stream:
        manifest = json.loads(stream.read(_MANIFEST_BYTES))
    if not (isinstance(manifest, dict) and isinstance(manifest.get("format"), int)):
        raise ShiftkitError(f"{path} is not a shiftkit model file: its manifest has no format.")
    return manifest


def _check(manifest: dict[str, Any], path: Path) -> None:
    if manifest["format"] > FORMAT:
        raise ShiftkitError(f"{path} has format {manifest['format']}, newer than {FORMAT}. Upgrade shiftkit.")
    theirs, ours = str(manifest["versions"]["scikit-learn"]), versions()["scikit-learn"]
    if theirs.split(".")[:2] != ours.split(".")[:2]:
        raise ShiftkitError(
            f"{path} was saved with scikit-learn {theirs}, whose models {ours} may misread. "
            f"Load it where that version is installed, {_REFIT}."
        )
    here = {(entry.kind, entry.plugin.name, entry.package) for entry in registry().entries}
    for plugin in manifest["plugins"]:
        if (plugin["kind"], plugin["name"], plugin["package"]) not in here:
            fault = registry().faults.get(plugin["package"])
            remedy = f"Install the package {plugin['package']} ({plugin['version']} was used)"
            if plugin["package"] == RUN_TIME:
                remedy = "Call shiftkit.register for it first"
            broken = f", whose package fails to load: {fault}" if fault else ""
            raise ShiftkitError(f'{path} needs the plugin "{plugin["name"]}"{broken}. {remedy}, {_REFIT}.')


def load(path: str | PathLike[str], trust: Sequence[str] = ()) -> ShiftRegressor | ShiftClassifier:
    """Read a model. `trust` gives the full names of types of your own that it may hold."""
    file, manifest = Path(path), read_manifest(path)
    with _opened(file) as archive:
        _check(manifest, file)
        packed = archive.read(_MODEL)
        check_unpacked_size(zipfile.ZipFile(io.BytesIO(packed)), file)
        packed = renamed(packed)
    try:
        needed = skops.io.get_untrusted_types(data=packed)
        if unlisted := sorted(set(needed) - trusted_types() - set(trust)):
            raise ShiftkitError(
                f"{path} holds types that neither shiftkit nor an installed plugin lists: {listing(unlisted, 50)}. "
                "If you know them and trust the file's maker, name each with --trust (trust= in Python)."
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Trying to unpickle estimator")  # The versions were just compared.
            model = skops.io.loads(packed, trusted=needed)
    except ShiftkitError:
        raise
    except Exception as error:
        raise ShiftkitError(f"Cannot load {path} ({error}). Copy it again, {_REFIT}.") from error
    if not isinstance(model, ShiftRegressor | ShiftClassifier):
        raise ShiftkitError(f"{path} holds a {type(model).__name__}, not a shiftkit model.")
    return model
