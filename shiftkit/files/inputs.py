"""The files that have been read, so that no output replaces one.

A result cannot say where its rows came from: pandas forgets that at the first merge. So the reader notes each file
here, and every output is checked against the notes.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Content(NamedTuple):
    """What an output holds."""

    kind: str = "result"
    """Or "rows", or "model"."""
    columns: Sequence[str] = ()


MODEL = Content(kind="model", columns=["a fitted model"])
"""A model file that was loaded may be replaced by another model, and by nothing else."""


@dataclass
class _Notes:
    read: dict[Path, list[str]] = field(default_factory=dict)
    """The columns of each file."""
    written: dict[Path, tuple[str, int]] = field(default_factory=dict)
    """The kind of each output, and the time of its last change."""


_OF_THE_PROCESS = _Notes()
_notes: ContextVar[_Notes] = ContextVar("notes", default=_OF_THE_PROCESS)


@contextmanager
def own_inputs() -> Iterator[None]:
    """For one command: only the files that are read in this context count."""
    token = _notes.set(_Notes())
    try:
        yield
    finally:
        _notes.reset(token)


def note_input(path: Path, columns: Sequence[str] = ()) -> None:
    _notes.get().read[path.resolve()] = list(columns)


def note_output(path: Path, content: Content) -> None:
    _notes.get().written[path.resolve()] = (content.kind, path.stat().st_mtime_ns)


def would_lose_input(path: Path, content: Content) -> bool:
    """Whether `path` was read, and holds something else than an earlier edition of this output.

    People read an output back and then write it again. That is allowed if the file has the very columns of the new
    content, or if this process wrote the same kind of content there.
    """
    if not path.exists():
        return False
    notes = _notes.get()
    if notes.written.get(path.resolve()) == (content.kind, path.stat().st_mtime_ns):
        return False
    name = path.resolve().name.casefold()
    for file, columns in list(notes.read.items()):
        is_same = file.name.casefold() == name and file.exists() and file.samefile(path)
        if is_same and not (columns and columns == list(content.columns)):
            return True
    return False
