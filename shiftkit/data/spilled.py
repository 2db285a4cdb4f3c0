"""One number for each row of a very long table, kept in a temporary file and read as an ordinary array."""

import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from weakref import WeakSet

import numpy as np

from shiftkit.base.arrays import Array

HELD_ROWS = 2_000_000  # Up to here, an array takes 16 MB and stays in memory.
_RUN = 2**19  # Rows at a time: 4 MB.
_files: WeakSet[mmap.mmap] = WeakSet()


def gathered(pieces: Iterable[Array], n_rows: int) -> Array:
    """Pieces of one type, end to end. Several that are long together are read-only, and on disk."""
    pieces = iter(pieces)
    first = next(pieces)
    if len(first) == n_rows:
        return first
    if n_rows <= HELD_ROWS:
        return np.concatenate([first, *pieces])
    with tempfile.TemporaryFile() as file:
        first.tofile(file)
        for piece in pieces:
            piece.tofile(file)
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        _files.add(mapped)
    return np.frombuffer(mapped, first.dtype)


def release() -> None:
    """Give back the memory of whatever has been read from such files. It is read again when it is needed."""
    if not hasattr(mmap, "MADV_DONTNEED"):  # Windows has no such call.
        return
    for mapped in list(_files):
        mapped.madvise(mmap.MADV_DONTNEED)


def _is_on_disk(values: Array) -> bool:
    owner = values.base.base if isinstance(values.base, np.ndarray) else values.base
    return isinstance(owner, memoryview) and isinstance(owner.obj, mmap.mmap) and owner.obj in _files


def taken(values: Any, which: Array | slice) -> Any:
    """`values[which]`. Scattered rows would bring a whole file into memory, so they are fetched a few at a time."""
    if isinstance(which, slice) or not (isinstance(values, np.ndarray) and _is_on_disk(values)) or which.dtype == bool:
        release()
        return values[which]
    result = []
    for part in np.split(which, np.flatnonzero(np.diff(which // _RUN)) + 1):
        result.append(values[part])
        release()
    return np.concatenate(result)


def runs(values: Array) -> Iterator[slice]:
    """All rows at once or, for values that are on disk, a few at a time."""
    if not _is_on_disk(values):
        yield slice(None)
        return
    for start in range(0, len(values), _RUN):
        yield slice(start, start + _RUN)
        release()


def derived(function: Callable[[slice], Array], like: Array) -> Array:
    """The function of each run of rows, kept as `like` is."""
    return gathered(map(function, runs(like)), len(like))


def rows_by_code(codes: Array, size: int, weights: Array | None = None) -> Array:
    """How many rows have each code, and any weight."""
    kept = (codes[run] if weights is None else codes[run][weights[run] > 0] for run in runs(codes))
    return np.asarray(sum(np.bincount(each, minlength=size) for each in kept))


def by_code(codes: Array, values: Array | None) -> Array:
    """For each code, the value of its first row, or else 0."""
    size = max(codes[run].max(initial=0) for run in runs(codes)) + 1
    result = np.zeros(size, np.intp if values is None else values.dtype)
    if values is not None:
        for run in reversed(list(runs(codes))):
            result[codes[run][::-1]] = values[run][::-1]
            release()
    return result
