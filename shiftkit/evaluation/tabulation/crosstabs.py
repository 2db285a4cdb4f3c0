"""Figures laid out as people read them: the levels down the side, and the groups across the top."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

EVERYBODY, MARK = "All", "*"
_MOST_DIGITS = 6  # Significant ones, for a figure that has no error to go by.


@dataclass(frozen=True)
class Crosstab:
    """One statistic of one variable."""

    variable: str
    statistic: str
    frame: pd.DataFrame
    is_share: bool
    """A category's shares are shown in percent."""

    @property
    def title(self) -> str:
        return f"{self.variable}: {self.statistic}"

    @cached_property
    def lines(self) -> list[tuple[str, list[Any]]]:
        """Each level, or the statistic's name, with its row of `frame` for each column."""
        by_level = self.frame.groupby(self.frame["level"].fillna(self.statistic.split()[0].capitalize()), sort=False)
        return [(str(name), list(rows.itertuples())) for name, rows in by_level]

    @property
    def columns(self) -> list[Any]:
        return self.lines[0][1]

    @property
    def groups(self) -> list[str]:
        return [EVERYBODY if pd.isna(cell.group) else cell.group for cell in self.columns]

    @property
    def banners(self) -> list[tuple[str, int]]:
        """Each column that makes groups, with how many it makes. Everybody's has no name."""
        names = ("" if pd.isna(cell.by) else cell.by for cell in self.columns)
        return [(name, len(list(same))) for name, same in groupby(names)]

    @cached_property
    def decimals(self) -> int:
        """As many as give the usual standard error two digits."""
        if self.is_share:
            return 1
        errors, largest = self.frame["standard_error"], np.nan_to_num(self.frame["value"].abs().max()) or 1.0
        most = _MOST_DIGITS - 1 - math.floor(math.log10(largest))
        errors = errors[errors > 10.0 ** -(most + 2)]
        return max(min(1 - math.floor(math.log10(errors.median())), most) if len(errors) else most - 2, 0)

    def number(self, value: float, unit: str = "%") -> str:
        if math.isnan(value):
            return "–"
        return f"{100 * value:z.1f}{unit}" if self.is_share else f"{value:z,.{self.decimals}f}"

    def parts(self, cell: Any) -> tuple[str, str]:
        """The figure with any mark, and its standard error in brackets."""
        if math.isnan(cell.value):
            return "–", ""
        return self.number(cell.value) + MARK * cell.few_rows, f"({self.number(cell.standard_error, '')})"

    def text(self, width: int) -> str:
        """Columns that do not fit in the width go on below, with a banner's groups kept together if they can be."""
        side = ["", "", *(name for name, _ in self.lines), "Rows"]
        columns = [
            [group, *(" ".join(self.parts(cells[at])) for _, cells in self.lines), f"{cell.rows:,}"]
            for at, (group, cell) in enumerate(zip(self.groups, self.columns, strict=True))
        ]
        strips: list[list[str]] = []
        room = width - max(map(cell_len, side))
        for name, count in self.banners:
            strips += _strips(name, columns[:count], room)
            columns = columns[count:]
        blocks: list[list[list[str]]] = [[]]
        for strip in strips:
            if blocks[-1] and sum(cell_len(each[0]) for each in [*blocks[-1], strip]) > room:
                blocks.append([])
            blocks[-1].append(strip)
        side = [name + " " * (width - room - cell_len(name)) for name in side]
        shown = ("".join(parts).rstrip() for block in blocks for parts in zip(side, *block, strict=True))
        return "\n".join([self.title, *filter(None, shown)])

    def html(self) -> str:
        def row(first: str, cells: Sequence[str], tag: str = "td") -> str:
            rest = "".join(f'<{tag} class="n">{cell}</{tag}>' for cell in cells)
            return f'<tr><th scope="row">{escape(first)}</th>{rest}</tr>'

        def shown(cell: Any) -> str:
            value, error = self.parts(cell)
            interval = f"{self.number(cell.low)} to {self.number(cell.high)}"
            return f'<span title="{interval}"{" class=few" * cell.few_rows}>{value} <small>{error}</small></span>'

        top = "".join(f'<th colspan="{count}" class="by">{escape(name)}</th>' for name, count in self.banners)
        head = f"<tr><th></th>{top}</tr>" * (len(self.columns) > 1) + row("", [*map(escape, self.groups)], "th")
        body = "".join(row(name, [*map(shown, cells)]) for name, cells in self.lines)
        foot = row("Rows", [f"{cell.rows:,}" for cell in self.columns])
        return f'<table class="grid crosstab"><thead>{head}</thead><tbody>{body}</tbody><tfoot>{foot}</tfoot></table>'


def _strips(banner: str, columns: Sequence[Sequence[str]], room: int) -> Iterator[list[str]]:
    """The lines of a banner's columns, side by side and set to the right, as many at a time as there is room for."""
    lines: list[str] = []
    for column in columns:
        width = max(map(cell_len, column)) + 2
        if lines and cell_len(lines[0]) + width > room:
            yield _headed(banner, lines)
            lines = []
        cells = [" " * (width - cell_len(cell)) + cell for cell in column]
        lines = [left + cell for left, cell in zip(lines or [""] * len(cells), cells, strict=True)]
    yield _headed(banner, lines)


def _headed(banner: str, lines: list[str]) -> list[str]:
    heading = f"  {banner} " if banner else ""
    width = max(cell_len(heading), cell_len(lines[0]))
    heading += ("─" if banner else " ") * (width - cell_len(heading))
    return [heading, *(" " * (width - cell_len(line)) + line for line in lines)]
