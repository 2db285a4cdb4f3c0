"""The zip archive of format 2, and the reading of arrays from any archive."""

import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from shiftkit.base import limits
from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError
from shiftkit.files.records import check_unpacked_size
from shiftkit.learning.portable.checked import require
from shiftkit.persistence.contents import Contents

MANIFEST, _TREE, _SKOPS = "manifest.json", "model.json", "others.skops"
_HEADERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}
_TREE_BYTES = 64_000_000  # Several times the tree of a model at the limits of columns, figures and classes.
_MARKS, _BYTES_A_MARK = 5_000_000, 10
"""Each comma or bracket of JSON becomes an object. More than this many must be as sparse as in skops's schema."""
_REUSE, _SMALL_BYTES = 4, 200_000_000
"""Parts may share arrays, but each use is worked on. The columns of a sparse source share some tens of megabytes."""


def write(stream: IO[bytes], manifest: dict[str, Any], contents: Contents) -> None:
    if len(tree := json.dumps(contents.tree, allow_nan=False)) > _TREE_BYTES or _is_too_dense(tree.encode()):
        raise ShiftkitError("This model holds too many single values to be saved. Its plugin should keep arrays.")
    # On forests, the default level took several times as long.
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
        archive.writestr(_TREE, tree)
        for at, each in enumerate(contents.data):
            if isinstance(each, bytes):
                archive.writestr(f"data/{at}.bin", each)
            else:
                np.save(buffer := io.BytesIO(), each, allow_pickle=False)
                archive.writestr(f"data/{at}.npy", buffer.getbuffer())
        if contents.skops:
            archive.writestr(_SKOPS, contents.skops)


def check(archive: zipfile.ZipFile, path: Path) -> None:
    """Python unpacks bzip2 and LZMA whole, however little is asked for."""
    methods = {member.compress_type for member in archive.infolist()}
    require(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "it is not packed by deflate")
    check_unpacked_size(archive, path)


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more is unpacked than the archive declares."""
    with archive.open(name) as stream:
        return stream.read(archive.getinfo(name).file_size)


def _is_too_dense(text: bytes) -> bool:
    return sum(map(text.count, (b",", b"[", b"{"))) > max(_MARKS, len(text) // _BYTES_A_MARK)


def read_json(archive: zipfile.ZipFile, name: str, most_bytes: int = limits.UNPACKED_BYTES) -> Any:
    require(archive.getinfo(name).file_size <= most_bytes, f"{name} is too large")
    require(not _is_too_dense(text := read_member(archive, name)), f"{name} has too many values")
    return json.loads(text)


def check_reuse(archive: zipfile.ZipFile, used_bytes: Iterable[int]) -> None:
    held = sum(member.file_size for member in archive.infolist())
    require(sum(used_bytes) <= _REUSE * held + _SMALL_BYTES, "its parts use the same arrays over and over")


def _references(tree: Any) -> Iterator[int]:
    if isinstance(tree, dict) and tree.get("$") in ("data", "scalar"):
        yield tree["at"]
    elif isinstance(tree, dict | list):
        for each in tree.values() if isinstance(tree, dict) else tree:
            yield from _references(each)


def read(archive: zipfile.ZipFile) -> Contents:
    names, tree = set(archive.namelist()), read_json(archive, _TREE, _TREE_BYTES)
    data = [
        read_member(archive, name) if (name := f"data/{at}.bin") in names else read_array(archive, f"data/{at}.npy")
        for at in range(sum(each.startswith("data/") and not each.endswith("/") for each in names))
    ]
    # A list of words is shared by all of its text's columns, and never copied.
    sizes = [len(each) if isinstance(each, bytes) else each.nbytes * (each.dtype.kind != "U") for each in data]
    check_reuse(archive, (sizes[at] for at in _references(tree)))
    return Contents(tree, data, read_member(archive, _SKOPS) if _SKOPS in names else None)


def read_array(archive: zipfile.ZipFile, name: str) -> Array:
    """`numpy.load` would set memory aside for whatever shape a file declares."""
    with archive.open(name) as stream:
        shape, by_column, dtype = _HEADERS[npy.read_magic(stream)](stream)
        size = archive.getinfo(name).file_size - stream.tell()
        fits = np.prod(shape, dtype=object) * dtype.itemsize == size
        require(fits and max(shape, default=0) <= max(size, limits.ENCODED_COLUMNS), f"{name} has not its shape")
        return np.frombuffer(bytearray(stream.read(size)), dtype).reshape(shape, order="F" if by_column else "C")
