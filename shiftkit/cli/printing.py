"""Results on a terminal. Users' text is never read as markup."""

import json
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TextIO

import click

from shiftkit.base.text import printable

if TYPE_CHECKING:
    from shiftkit.weighing.summary import Result

_PIPE_WIDTH = 160  # Characters for a table, where the output is no terminal.


def show_json(content: Any, stream: TextIO | None = None) -> None:
    click.echo(json.dumps(content, indent=2, allow_nan=False), stream)


def show_line(text: str, stream: TextIO | None = None) -> None:
    click.echo(printable(text), stream)


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], stream: TextIO | None = None, numbers_from: int = 99
) -> None:
    """Columns from `numbers_from` on are set to the right. An empty header is left out."""
    from shiftkit.base.as_text import Text
    from shiftkit.base.display import Grid

    grid = Grid(header, list(rows), numbers=range(numbers_from, len(header)))
    show_line(Text(_terminal_width() or _PIPE_WIDTH).part(grid) + "\n", stream)


def result_text(result: "Result", *, verbose: bool) -> str:
    """Without its warnings, which went to standard error as they arose. In a pipe, each sentence stays on one line."""
    from shiftkit.base.as_text import Text

    width = _terminal_width()
    description = replace(result.description(), warnings=())
    return Text(width or _PIPE_WIDTH, wraps=bool(width)).whole(description, verbose=verbose)


def _terminal_width() -> int:
    """0 if there is no terminal, and $COLUMNS is not set."""
    return shutil.get_terminal_size((0, 0)).columns
