"""The one guard of every output: it replaces no input, and appears whole or not at all."""

import errno
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from shiftkit.base.errors import ShiftkitError
from shiftkit.files.inputs import Content, note_output, would_lose_input
from shiftkit.files.signals import unwinding_on_signals

STANDARD_STREAM = "-"
PART_MARK = b"shiftkit.part"
"""In the metadata of each file in an output folder. Other programs give their parts the same names."""
_RESULT = Content()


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
        cause = error.strerror or str(error)
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause = f"the disk is full ({cause})"
        raise ShiftkitError(f"Cannot write {path}: {cause}. Nothing was changed.") from error


def _overlap(path: Path, other: Path) -> bool:
    """Whether they are one file, or one lies inside the other."""
    if path.exists() and other.exists() and path.samefile(other):
        return True
    return path.resolve().is_relative_to(other.resolve()) or other.resolve().is_relative_to(path.resolve())


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any long work, a path that cannot be written or that would replace one of `inputs`."""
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
            if _overlap(path, other):
                raise ShiftkitError(f"The output {path} would overwrite or change {other}. Choose another name.")
        if path.exists() and not os.access(path, os.W_OK):
            raise ShiftkitError(f"The output {path} is read-only. Choose another name.")
        probe = _beside(path.resolve())
        probe.touch()
        probe.unlink()


@contextmanager
def _guarded(path: Path, content: Content) -> Iterator[None]:
    check_output(path)
    if would_lose_input(path, content):
        raise ShiftkitError(
            f"The output {path} would overwrite a file that was read as an input. Choose another name, or delete "
            "that file first."
        )
    with unwinding_on_signals():
        yield
    note_output(path, content)


@contextmanager
def replacing(path: Path, content: Content = _RESULT) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` once the block has ended without an error.

    Every output is written through this. It refuses a file that shiftkit has read.
    """
    with _explained(path):
        if str(path) == STANDARD_STREAM:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif _is_device(path):
            with path.open("wb") as device:
                yield device
        else:
            with _guarded(path, content), whole_file(path) as stream:
                yield stream


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """As `replacing` without its checks, for a file inside the new folder of `replacing_folder`."""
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
def replacing_folder(path: Path, content: Content = _RESULT) -> Iterator[Path]:
    """An empty folder, which takes the place of `path` once the block has ended without an error."""
    final = path.resolve()
    partial = Path(_beside(final))
    earlier = _beside(final)
    abandoned = _beside(final)
    with _explained(path), _guarded(path, content):
        try:
            partial.mkdir()
            yield partial
            if final.exists():
                final.rename(earlier)
            partial.rename(final)
        finally:
            if earlier.exists() and not final.exists():
                earlier.rename(final)
            with suppress(OSError):
                partial.rename(abandoned)  # Workers that are still at it can then add nothing.
            for folder in (partial, abandoned, earlier):
                shutil.rmtree(folder, ignore_errors=True)
