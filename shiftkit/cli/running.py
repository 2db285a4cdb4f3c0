"""What surrounds every command: warnings and progress on standard error, and failures as short messages."""

import atexit
import functools
import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from shiftkit.base.errors import ShiftkitError, ShiftkitWarning
from shiftkit.base.text import printable
from shiftkit.files.atomic import Folder, output_path

_YOUNG_OBJECTS = 50_000  # Between searches for cycles, where Python's own 700 makes hundreds during the imports.


class Input(click.Path):
    """A file that is read."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if "://" in str(value):  # It is not repeated, since it may hold a password.
            self.fail("give a file, not a URL. For a database, give a query in a .sql file, with --database URL.")
        return super().convert(value, param, ctx)


class Output(click.Path):
    """A file, or with a closing slash a folder."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return output_path(value)


class File(click.Path):
    """An output that is always one file."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = output_path(value)
        if isinstance(path, Folder) and not path.is_dir() and not (ctx and ctx.resilient_parsing):
            said = f"Warning: {value} is taken as the file {path}. Only the rows of weigh and predict go to a folder."
            click.echo(printable(said), err=True)
        return Path(value)


class TableFile(File):
    """An output that is one table, in the format that its name says."""


class Group(click.Group):
    """Settings for a process that runs one command, and a list of the commands in sections."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.sections: dict[str, Sequence[click.Command]] = {}

    def add_section(self, title: str, *commands: click.Command) -> None:
        self.sections[title] = commands
        for command in commands:
            self.add_command(command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in self.sections.items():
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:<10}", each.get_short_help_str(limit=200)) for each in commands])

    def __call__(self, *args: Any, **options: Any) -> Any:
        """Imports make lasting objects, which need not be searched for cycles again and again, nor at exit."""
        before = gc.get_threshold()
        gc.set_threshold(_YOUNG_OBJECTS)
        atexit.register(gc.freeze)
        try:
            return super().__call__(*args, **options)
        finally:
            gc.set_threshold(*before)

    def main(self, *args: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # A character that the console lacks is shown by its code.
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*args, **options)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Add --debug, and without it show no traceback."""

    @click.option("--debug", is_flag=True, help="Show the traceback of a failure.")
    @functools.wraps(command)
    def run(debug: bool, **options: Any) -> None:
        try:
            with _warnings_shown(), _stoppable():
                command(**options)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if debug or click.get_current_context().find_root().params["debug"]:
                raise
            raise click.ClickException(printable(_message(error))) from error

    return run


def _message(error: Exception) -> str:
    if isinstance(error, ShiftkitError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer columns or jobs, or --stream."
    return f"Unexpected {type(error).__name__}: {error}. Run again with --debug to see where."


@contextmanager
def _warnings_shown() -> Iterator[None]:
    shown = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            click.echo(printable(f"Warning: {message}"), file=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("always", ShiftkitWarning)
        warnings.showwarning = show
        yield


@contextmanager
def _stoppable() -> Iterator[None]:
    """A request to terminate, or a hang-up, cleans up as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    signals = [signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup it is ignored.
        signals.append(signal.SIGHUP)
    before = {number: signal.signal(number, signal.default_int_handler) for number in signals}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the progress of long work, if standard error is a terminal."""
    if not (sys.stderr.isatty() or os.environ.keys() & {"FORCE_COLOR", "TTY_COMPATIBLE"}):  # What rich looks at.
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from shiftkit.parallel.tasks import watching

    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bars = Progress(*columns, console=console, transient=True, redirect_stdout=False)

    @contextmanager
    def watcher(doing: str, total: int) -> Iterator[Callable[[int], None]]:
        task = bars.add_task(printable(doing), total=total)
        bars.start()
        try:
            yield lambda steps: bars.advance(task, steps)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    with watching(watcher if console.is_terminal else None):
        yield
