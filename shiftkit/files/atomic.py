"""Output that appears whole or not at all."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from shiftkit.base.errors import ShiftkitError

STANDARD_STREAM = "-"
PART_MARK = b"shiftkit.part"
"""In the metadata of each file in an output folder. Other programs give their parts the same names."""


class Folder(type(Path())):  # type: ignore[misc]  # Path itself can be extended from Python 3.12 on.
    """An output that was named with a closing slash, which Path drops."""


def output_path(name: str | os.PathLike[str]) -> Path:
    return cast(Path, Folder(name)) if isinstance(name, Folder) or str(name).endswith(("/", os.sep)) else Path(name)


def _beside(path: Path) -> Path:
    return path.with_name(f".shiftkit-{uuid.uuid4().hex}.part")


def _is_device(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


def _is_own_part(path: Path) -> bool:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return path.match("part-*.parquet") and path.is_file() and PART_MARK in (pq.read_schema(path).metadata or {})
    except pa.ArrowException:
        return False


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ShiftkitError(f"Cannot write {path}: {error.strerror or error}. Nothing was changed.") from error


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any long work, a path that cannot be written or that would replace an input."""
    if str(path) == STANDARD_STREAM:
        return
    with _explained(path):
        if _is_device(path):
            return
        if isinstance(path, Folder):
            if path.exists() and not (path.is_dir() and all(map(_is_own_part, path.iterdir()))):
                raise ShiftkitError(
                    f"{path} exists, and is not a folder of parts that shiftkit wrote. Choose another name."
                )
        elif path.is_dir():
            raise ShiftkitError(f"The output {path} is a folder. Give the name of a file, or end this one with /.")
        for other in inputs:
            same = path.exists() and other.exists() and path.samefile(other)
            if same or path.resolve().is_relative_to(other.resolve()) or other.resolve().is_relative_to(path.resolve()):
                raise ShiftkitError(f"The output {path} would overwrite or change {other}. Choose another name.")
        if path.exists() and not os.access(path, os.W_OK):
            raise ShiftkitError(f"The output {path} is read-only. Choose another name.")
        probe = _beside(path.resolve())
        probe.touch()
        probe.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` once the block has ended without an error."""
    with _explained(path):
        if str(path) == STANDARD_STREAM:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        if _is_device(path):
            with path.open("wb") as device:
                yield device
            return
        final = path.resolve()
        partial = _beside(final)
        try:
            with partial.open("xb") as stream:
                with suppress(OSError):
                    shutil.copymode(final, partial)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(final)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """An empty folder, which takes the place of `path` once the block has ended without an error."""
    check_output(path)
    final = path.resolve()
    partial, earlier = Path(_beside(final)), _beside(final)
    with _explained(path):
        partial.mkdir()
        try:
            yield partial
            if final.exists():
                final.rename(earlier)
            partial.rename(final)
        finally:
            if earlier.exists() and not final.exists():
                earlier.rename(final)
            with suppress(OSError):
                partial.rename(partial := _beside(final))  # Workers that are still at it can then add nothing.
            for folder in (partial, earlier):
                shutil.rmtree(folder, ignore_errors=True)
