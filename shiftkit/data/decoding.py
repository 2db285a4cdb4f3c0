"""Saying which encoding was assumed, where a wrong one may be the cause of a message."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from shiftkit.base.errors import ShiftkitError, collecting, warn
from shiftkit.data.places import Origin

_assumed: ContextVar[dict[str | None, str] | None] = ContextVar("assumed", default=None)


def note_encoding(origin: Origin) -> None:
    """Called for each table that is put to use."""
    files = _assumed.get()
    if origin.assumed and files is not None:
        files[origin.file] = origin.assumed


@contextmanager
def naming_encodings() -> Iterator[None]:
    """Where an error or warning quotes a name or level that is not ASCII, say how the files were decoded."""
    files = dict(_assumed.get() or {})
    token = _assumed.set(files)

    def advice(message: str) -> str:
        if not files or "--encoding" in message or "".join(re.findall('"[^"]*"', message)).isascii():
            return ""
        read = " and ".join(f"{file} was read as {encoding}" for file, encoding in files.items())
        return f"{read}. If letters look wrong, name the encoding with --encoding FILE=NAME (encoding= in Python)."

    try:
        with collecting() as warnings:
            yield
    except ShiftkitError as error:
        error.args = (f"{error} {advice(str(error))}".strip(),)
        raise
    finally:
        _assumed.reset(token)
    message = advice(" ".join(warnings))
    if message:
        warn(message)
