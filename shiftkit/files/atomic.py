"""Output that appears whole or not at all."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from shiftkit.base.errors import ShiftkitError

STANDARD_STREAM = "-"


def _beside(path: Path) -> Path:
    return path.with_name(f".shiftkit-{uuid.uuid4().hex}.part")


def _is_device(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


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
        if path.is_dir():
            raise ShiftkitError(f"The output {path} is a folder. Give the name of a file.")
        for other in inputs:
            same = path.exists() and other.exists() and path.samefile(other)
            if same or path.resolve().is_relative_to(other.resolve()):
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
