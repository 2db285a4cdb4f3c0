"""Results on a terminal. Users' text is never read as markup."""

import json
import shutil
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

import click

from shiftkit.cli.running import printable

if TYPE_CHECKING:
    from shiftkit.weighing.result import Weights
    from shiftkit.weighing.summary import Result

_BALANCE_LINES = 10  # The summary then fits a terminal.


def show_json(content: Any, stream: TextIO | None = None) -> None:
    click.echo(json.dumps(content, indent=2, allow_nan=False), stream)


def show_line(text: str, stream: TextIO | None = None) -> None:
    click.echo(printable(text), stream)


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], stream: TextIO | None = None, numbers_from: int = 99
) -> None:
    """Columns from `numbers_from` on are set to the right. An empty header is left out."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, show_header=any(header), pad_edge=False)
    for at, name in enumerate(header):
        table.add_column(Text(name), justify="right" if at >= numbers_from else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(file=stream, width=shutil.get_terminal_size((160, 0)).columns, highlight=False)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()) + "\n", stream)


def show_result(result: "Result", stream: TextIO) -> None:
    import pandas as pd

    if isinstance(result, pd.DataFrame):  # A Comparison, whose own module would import all of learning.
        show_table(("", ""), result.facts().items(), stream)
        _show_candidates(result, stream)
        show_line(result.verdict, stream)
        return
    show_line(result.verdict + "\n", stream)
    show_table(("", ""), result.facts().items(), stream)
    _show_balance(result.weighing(), stream)


def _show_balance(result: "Weights", stream: TextIO) -> None:
    from shiftkit.base.text import number

    order = result.balance["gap_before"].abs().nlargest(_BALANCE_LINES).index
    values = ["before", "after", "target"] if result.balance["target"].notna().any() else ["before", "after"]
    rows = [
        (row["variable"], row["level"], *(number(row[name]) for name in values))
        for row in result.balance.loc[order].to_dict("records")
    ]
    if more := len(result.balance) - len(rows):
        rows.append((f"and {more} more", ""))
    show_table(("Furthest apart", "", *(name.capitalize() for name in values)), rows, stream, 2)


def _show_candidates(table: Any, stream: TextIO) -> None:
    from shiftkit.evaluation.comparison.result import HEADER, line_of

    rows = [("*" if row.recommended else "", *line_of(row)) for row in table.itertuples() if not row.error]
    show_table(("", *HEADER), rows, stream, 4)
    for row in table[table["error"] != ""].itertuples():
        show_line(f"Not run: {row.weights}, {row.learner}, {row.combiner}. {row.error}\n", stream)
