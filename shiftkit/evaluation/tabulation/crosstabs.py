"""Figures arranged as people read them: the levels down the side, and the groups across the top."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.text import decimals_for, p_value_text
from shiftkit.evaluation.tabulation.contrasts import Contrast
from shiftkit.evaluation.tabulation.frames import Cell
from shiftkit.evaluation.tabulation.independence import Test
from shiftkit.evaluation.tabulation.layouts import as_html, as_text

EVERYBODY = "All"
MOST_LINES = 40  # In a plot: as many as fit on a page.
_MOST_SERIES = 5  # In a plot: as many as it has colours.
_MOST_DIGITS = 6  # Significant ones, for a figure that has no error to go by.


class Caption(NamedTuple):
    """What is said of a variable or a banner beside its figures."""

    wording: str = ""
    base: str = ""
    """Who its figures are about, where that is not simply those who answered."""
    nets: tuple[str, ...] = ()
    scores: str = ""
    """A sentence with the number that each level stands for."""


class Column(NamedTuple):
    by: str
    """Empty for everybody."""
    group: str
    letter: str
    base: Cell | None
    """A row of the frame that shows the group's size. None for a difference between groups."""


class Line(NamedTuple):
    name: str
    kind: Literal["figure", "net", "lead"]
    cells: list[Cell | Contrast]
    """One for each column."""


@dataclass(frozen=True)
class Crosstab:
    """One statistic of one variable."""

    variable: str
    statistic: str
    frame: pd.DataFrame
    is_share: bool
    """A category's shares are shown in percent."""
    caption: Caption
    cells: Sequence[Cell]
    """The rows of `frame`."""
    contrasts: Sequence[Contrast]
    tests: Sequence[Test]

    @property
    def title(self) -> str:
        return f"{self.variable}: {self.statistic}"

    @property
    def statistic_name(self) -> str:
        name = self.statistic.split()[0]
        return name.upper() if len(name) <= 2 else name.capitalize()  # SD, P5.

    @cached_property
    def lines(self) -> list[tuple[str, list[Cell]]]:
        """Each level, or the statistic's name, with its row of `frame` for each column."""
        by_level = defaultdict(list)
        for cell in self.cells:
            by_level[cell.level or self.statistic_name].append(cell)
        return list(by_level.items())

    @property
    def columns(self) -> list[Cell]:
        return self.lines[0][1]

    @property
    def groups(self) -> list[str]:
        return [cell.group or EVERYBODY for cell in self.columns]

    @property
    def banners(self) -> list[tuple[str, int]]:
        """Each column that makes groups, with how many it makes. Everybody's has no name."""
        names = (cell.by or "" for cell in self.columns)
        return [(name, len(list(same))) for name, same in groupby(names)]

    @property
    def is_plotted_by_level(self) -> bool:
        """With many levels or no groups, a plot has a line for each of everybody's levels, and not for each group."""
        return self.cells[0].level is not None and (len(self.columns) == 1 or len(self.lines) > _MOST_SERIES)

    @cached_property
    def header(self) -> list[Column]:
        """Everybody, and then each banner's groups followed by any differences between them."""
        known = {(cell.by, cell.group) for cell in self.columns}
        compared = dict.fromkeys((each.by, each.group) for each in self.contrasts)
        differences = [key for key in compared if key not in known]
        header = []
        for by, cells in groupby(self.columns, lambda cell: cell.by):
            header += [Column(by or "", cell.group or EVERYBODY, cell.letter or "", cell) for cell in cells]
            header += [Column(by or "", group or "", "", None) for own, group in differences if own == by]
        return header

    @cached_property
    def body(self) -> list[Line]:
        """The levels, the nets and the leads, each with a cell for every column of `header`."""
        figures: list[Cell | Contrast] = [*self.cells, *self.contrasts]
        cells = {(each.level, each.by or "", each.group or EVERYBODY): each for each in figures}
        own_levels = {cell.level for cell in self.cells}
        body = []
        for level in dict.fromkeys(level for level, _, _ in cells):
            kind: Literal["figure", "net", "lead"] = "figure"
            if level in self.caption.nets:
                kind = "net"
            elif level not in own_levels:
                kind = "lead"
            own = [cells[level, column.by, column.group] for column in self.header]
            body.append(Line(level or self.statistic_name, kind, own))
        return body

    @cached_property
    def decimals(self) -> int:
        """As many as give the usual standard error two digits."""
        if self.is_share:
            return 1
        largest = max((abs(cell.value) for cell in self.cells if abs(cell.value) > 0), default=1.0)
        most = _MOST_DIGITS - 1 - math.floor(math.log10(largest))
        errors = [cell.standard_error for cell in self.cells if cell.standard_error > 10.0 ** -(most + 2)]
        if not errors:
            return max(most - 2, 0)
        return max(min(decimals_for(float(np.median(errors))), most), 0)

    def number(self, value: float, unit: str = "%", sign: str = "") -> str:
        if math.isnan(value):
            return "–"
        if self.is_share:
            return f"{100 * value:{sign}z.1f}{unit}"
        return f"{value:{sign}z,.{self.decimals}f}"

    def parts(self, cell: Cell | Contrast) -> tuple[str, str]:
        """The figure, in square brackets if its base is low, and its standard error in round ones."""
        if math.isnan(cell.value):
            return "–", ""
        figure = self.number(cell.value, "", "+") if isinstance(cell, Contrast) else self.number(cell.value)
        error = self.number(cell.standard_error, "") if shows_its_error(cell) else "–"
        return f"[{figure}]" if cell.few_rows else figure, f"({error})"

    def remark(self, cell: Cell | Contrast) -> str:
        """The letters of the groups that a figure exceeds, or a contrast's p-value."""
        return p_value_phrase(cell.p_value) if isinstance(cell, Contrast) else cell.above

    @property
    def footnote(self) -> str:
        """The scores, the base, and the result of each test."""
        sentences = [self.scores]
        if self.caption.base:
            sentences.append(f"Base: {self.caption.base}.")
        if self.untested:
            sentences.append(f"Not tested by {', '.join(self.untested)}.")
        for answer, tests in self.tests_by_answer.items():
            subject = "" if answer is None else f" in {answer}"
            results = ", ".join(f"by {test.by} {result_of_test(test)}" for test in tests)
            sentences.append(f"Test of a difference{subject} {results}.")
        return " ".join(filter(None, sentences))

    @property
    def tests_by_answer(self) -> dict[str | None, list[Test]]:
        """Each banner's test, under None or, for a question with several answers, under each of them."""
        tests = defaultdict(list)
        for test in self.tests:
            tests[test.level].append(test)
        return tests

    @property
    def has_low_bases(self) -> bool:
        """Whether any figure or test stands in square brackets."""
        if any(cell.few_rows and cell.rows for cell in self.cells):
            return True
        return any(test.few_rows and test.p_value >= 0 for test in self.tests)

    @property
    def untested(self) -> list[str]:
        """Banners that have letters in other tables but none here, where their lack is no sign of a tie."""
        tested = {test.by for test in self.tests}
        return list(dict.fromkeys(column.by for column in self.header if column.letter and column.by not in tested))

    @property
    def scores(self) -> str:
        """What the levels count as, if this is a statistic of their scores."""
        return self.caption.scores if self.cells[0].level is None else ""

    def text(self, width: int) -> str:
        """Columns that do not fit in the width go on below, with a banner's groups kept together if they can be."""
        return f"{self.title}\n{as_text(self, width)}"

    def html(self) -> str:
        return as_html(self)


def shows_its_error(cell: Cell | Contrast) -> bool:
    """Rows that all gave one answer show no variance, which is not to say that there is none."""
    if isinstance(cell, Contrast):
        return bool(cell.standard_error > 0 or cell.low == cell.high)
    return bool(cell.standard_error > 0 or cell.design_effect >= 0)


def p_value_phrase(p_value: float) -> str:
    if math.isnan(p_value):
        return ""
    text = p_value_text(p_value)
    return f"p{text}" if text.startswith("<") else f"p={text}"


def result_of_test(test: Test) -> str:
    phrase = p_value_phrase(test.p_value)
    if not phrase:
        return "–"
    return f"[{phrase}]" if test.few_rows else phrase


def _records(frame: pd.DataFrame, row: type[Cell | Contrast | Test]) -> list[Any]:
    """The rows as named tuples of plain values, with None for missing text."""
    columns = []
    for name in row._fields:
        column = frame[name]
        is_text = column.dtype.kind == "O"
        columns.append((column.to_numpy(object, na_value=None) if is_text else column).tolist())
    return list(map(row._make, zip(*columns, strict=True)))


def crosstabs_of(
    frame: pd.DataFrame, contrasts: pd.DataFrame, tests: pd.DataFrame, captions: Mapping[str, Caption], over: str | None
) -> list[Crosstab]:
    """One for each variable and statistic."""
    all_cells = _records(frame, Cell)
    positions = defaultdict(list)
    for position, cell in enumerate(all_cells):
        positions[cell.variable, cell.statistic].append(position)
    own_contrasts = defaultdict(list)
    for contrast in _records(contrasts, Contrast):
        own_contrasts[contrast.variable, contrast.statistic].append(contrast)
    own_tests = defaultdict(list)
    for test in _records(tests, Test):
        own_tests[test.variable, test.of].append(test)
    return [
        Crosstab(
            variable=variable,
            statistic=f"ratio to {over}" if statistic == "ratio" else statistic,
            frame=frame.take(own),
            is_share=statistic == "share",
            caption=captions.get(variable, Caption()),
            cells=[all_cells[position] for position in own],
            contrasts=own_contrasts[variable, statistic],
            tests=own_tests[variable, statistic],
        )
        for (variable, statistic), own in positions.items()
    ]
