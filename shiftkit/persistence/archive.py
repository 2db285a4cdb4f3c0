"""The zip archive of format 2, and the reading of arrays from any archive."""

import io
import json
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from shiftkit.base import limits
from shiftkit.base.arrays import Array
from shiftkit.learning.portable.checked import require
from shiftkit.persistence.contents import Contents

MANIFEST, _TREE, _SKOPS = "manifest.json", "model.json", "others.skops"
_HEADERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}


def write(stream: IO[bytes], manifest: dict[str, Any], contents: Contents) -> None:
    # On forests, the default level took several times as long.
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
        archive.writestr(_TREE, json.dumps(contents.tree, allow_nan=False))
        for at, each in enumerate(contents.data):
            if isinstance(each, bytes):
                archive.writestr(f"data/{at}.bin", each)
            else:
                np.save(buffer := io.BytesIO(), each, allow_pickle=False)
                archive.writestr(f"data/{at}.npy", buffer.getbuffer())
        if contents.skops:
            archive.writestr(_SKOPS, contents.skops)


def read(archive: zipfile.ZipFile) -> Contents:
    names = set(archive.namelist())
    data = [
        archive.read(f"data/{at}.bin") if f"data/{at}.bin" in names else read_array(archive, f"data/{at}.npy")
        for at in range(sum(name.startswith("data/") and not name.endswith("/") for name in names))
    ]
    return Contents(json.loads(archive.read(_TREE)), data, archive.read(_SKOPS) if _SKOPS in names else None)


def read_array(archive: zipfile.ZipFile, name: str) -> Array:
    """`numpy.load` would set memory aside for whatever shape a file declares."""
    with archive.open(name) as stream:
        shape, by_column, dtype = _HEADERS[npy.read_magic(stream)](stream)
        size = archive.getinfo(name).file_size - stream.tell()
        fits = np.prod(shape, dtype=object) * dtype.itemsize == size
        require(fits and max(shape, default=0) <= max(size, limits.ENCODED_COLUMNS), f"{name} has not its shape")
        return np.frombuffer(bytearray(stream.read()), dtype).reshape(shape, order="F" if by_column else "C")
