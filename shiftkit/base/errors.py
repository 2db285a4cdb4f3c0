"""Errors, warnings and the phrases that their messages share."""

import difflib
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from itertools import takewhile
from typing import Any


class ShiftkitError(ValueError):
    """Something that the user can mend. The message says what, where and how.

    It is a ValueError. Every fault in a file, a column or an option is raised as one.

    Examples
    --------
    >>> import shiftkit
    >>> try:
    ...     shiftkit.tabulate({"age": [30, 40]}, "agge")
    ... except shiftkit.ShiftkitError as error:
    ...     print(error)
    There is no column "agge" in the source. Did you mean "age"?
    """


class LearnerError(ShiftkitError):
    """The learner could not be trained on some rows, or could not predict them."""


class ContractError(TypeError):
    """Raised by the core on a plugin's behalf, when the plugin has broken its contract."""


class ShiftkitWarning(UserWarning):
    """A doubt about a result, which also keeps it among its `warnings`.

    To stop at the first, use ``warnings.simplefilter("error", ShiftkitWarning)``.
    """


_LIBRARIES = {"numpy", "pandas", "pyarrow", "scipy", *sys.stdlib_module_names}
_listeners: ContextVar[tuple[list[str], ...]] = ContextVar("listeners", default=())
_quiet: ContextVar[bool] = ContextVar("quiet", default=False)


def warn(message: str) -> None:
    """Issue a ShiftkitWarning at the user's own call, and record it in the result that is being made."""
    for messages in _listeners.get():
        if message not in messages:
            messages.append(message)
    if not _quiet.get():
        callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
        inside = takewhile(lambda name: name.startswith(("shiftkit.", "shiftkit_", "functools", "contextlib")), callers)
        warnings.warn(message, ShiftkitWarning, stacklevel=len(list(inside)) + 1)


@contextmanager
def collecting(*, quiet: bool = False) -> Iterator[list[str]]:
    """Gather the messages given to `warn`. With `quiet`, they go nowhere else."""
    messages: list[str] = []
    listeners = _listeners.set((messages,) if quiet else (*_listeners.get(), messages))
    silence = _quiet.set(quiet or _quiet.get())
    try:
        yield messages
    finally:
        _listeners.reset(listeners)
        _quiet.reset(silence)


@contextmanager
def blaming(who: str, advice: str = "", *, raises: type[ShiftkitError] = ShiftkitError) -> Iterator[None]:
    """Turn a failure of other people's code into an error that names its owner, and own up to one of the core's."""
    try:
        yield
    except (ShiftkitError, MemoryError, Warning):
        raise
    except Exception as error:
        what = f"{type(error).__name__}: {error}"
        if module := _own_fault(error):
            raise ShiftkitError(f"shiftkit itself failed in {module}: {what} Please report it.") from error
        raise raises(f"{who} failed: {what} {advice}".strip()) from error


def _own_fault(error: Exception) -> str | None:
    """The module at fault, if the block called only the core and the libraries that it computes with."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    inside = modules[2:]  # After `blaming` and its block.
    called = [name for name in inside if name.partition(".")[0] not in _LIBRARIES]
    ours = called and all(name.startswith("shiftkit.") for name in called)
    return called[-1] if ours and not isinstance(error, ContractError) else None


def optional_module(name: str, who: str) -> Any:
    """A library that shiftkit does not install."""
    try:
        return import_module(name)
    except (ImportError, OSError) as error:
        raise ShiftkitError(f"{who} needs the package {name} ({error}). Install it: pip install {name}") from error


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quoted names, cut short after `most`."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: str, known: Iterable[str], *, most: int | None = None) -> str:
    """A sentence that offers the nearest known name, or else lists them: all of them, unless `most` is given."""
    names = list(known)
    if not names:
        return "There are none."
    if close := difflib.get_close_matches(name, names, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"There are: {listing(names, most or len(names))}."


def flag(name: str) -> str:
    """An option as both kinds of user spell it."""
    return f"--{name} ({name.replace('-', '_')}= in Python)"


def counted(number: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
