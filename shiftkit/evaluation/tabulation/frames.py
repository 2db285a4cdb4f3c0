"""The figures of all panels as one long frame."""

from collections.abc import Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import listing, warn
from shiftkit.data.text import TEXT
from shiftkit.evaluation.analysis import Analysis
from shiftkit.evaluation.survey.questions import Question
from shiftkit.evaluation.tabulation.cells import Cells
from shiftkit.evaluation.tabulation.significance import exceeded, has_letters, letters
from shiftkit.variance.inference import TOO_FEW_CLUSTERS


class Cell(NamedTuple):
    """One row of `Tables.frame`."""

    variable: str
    level: str | None
    group: str | None
    statistic: str
    value: float
    standard_error: float
    low: float
    high: float
    rows: int
    design_effect: float
    by: str | None
    effective_rows: float
    few_rows: bool
    weighted_rows: float
    letter: str | None
    above: str


COLUMNS = Cell._fields
_TEXTS = ("variable", "level", "group", "statistic", "by", "letter", "above")


def frame_of(cells: Sequence[Cells], banners: Sequence[Question], analysis: Analysis, min_rows: float) -> pd.DataFrame:
    """Table by table and line by line, with everybody first and then each banner's groups."""
    letters_of = _letters_of(banners, cells)
    separator = " " if any(len(letter) > 1 for own in letters_of.values() for letter in own) else ""
    parts = []
    for each in cells:
        own_letters = letters_of.get(each.panel.by.name, []) if each.panel.by else []
        parts.append(
            _names(each, own_letters)
            | _figures(each, min_rows)
            | {"above": _above(each, own_letters, separator, analysis.level)}
        )
    order = _order(cells)
    frame = pd.DataFrame({name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]})
    frame["design_effect"] = _design_effects(frame, analysis)
    frame.loc[frame["rows"] == 0, ["low", "high"]] = np.nan
    return frame[list(COLUMNS)].astype(dict.fromkeys(_TEXTS, TEXT))


def _letters_of(banners: Sequence[Question], cells: Sequence[Cells]) -> dict[str, list[str]]:
    """The letters run on from one banner to the next."""
    compared = {each.panel.by.name for each in cells if each.panel.by and has_letters(each.panel)}
    sizes = {banner.name: len(banner.levels or ()) for banner in banners if banner.name in compared}
    unused = iter(letters(sum(sizes.values())))
    return {name: list(islice(unused, size)) for name, size in sizes.items()}


def _names(cells: Cells, own_letters: Sequence[str]) -> dict[str, Array]:
    panel = cells.panel
    n_lines = len(panel.lines)
    n_groups = len(panel.groups)
    names: dict[str, list[Any]] = {
        "variable": [panel.variable.name] * panel.n_figures,
        "statistic": [panel.statistic] * panel.n_figures,
        "level": [line for line in panel.lines for _ in range(panel.width)],
        "by": [None, *[panel.by and panel.by.name] * n_groups] * n_lines,
        "group": [None, *panel.groups] * n_lines,
        "letter": [None, *own_letters] * n_lines if own_letters else [None] * panel.n_figures,
    }
    return {name: np.array(texts, object) for name, texts in names.items()}


def _figures(cells: Cells, min_rows: float) -> dict[str, Array]:
    estimates = cells.estimates
    return {
        "value": estimates.values,
        "standard_error": estimates.inference.standard_error,
        "low": cells.low,
        "high": cells.high,
        "rows": estimates.rows,
        "spread": estimates.spread,
        "effective_rows": estimates.effective_rows,
        "few_rows": cells.few_rows(min_rows),
        "weighted_rows": estimates.base_total / (cells.panel.unit or 1.0),
    }


def _design_effects(frame: pd.DataFrame, analysis: Analysis) -> pd.Series:
    """Each variance over that of a simple random sample of as many rows."""
    at_random = frame["spread"] / (frame["rows"] - 1).clip(lower=1)
    if analysis.rows.sampling.fractions is not None:
        population = frame["weighted_rows"] * analysis.unit
        at_random *= 1 - frame["rows"] / population
    return frame["standard_error"] ** 2 / at_random.where(at_random > 0)


def _above(cells: Cells, own_letters: Sequence[str], separator: str, level: float) -> Array:
    above = np.full(cells.panel.n_figures, "", object)
    if has_letters(cells.panel):
        for figure, pairs in groupby(exceeded(cells.panel, cells.estimates, level), lambda pair: pair[0]):
            above[figure] = separator.join(own_letters[group] for _, group in pairs)
    return above


def _order(cells: Sequence[Cells]) -> Array:
    """Positions among all panels' figures. The panels of one table stand side by side, with everybody only once."""
    tables = []
    start = 0
    for _, own in groupby((each.panel for each in cells), lambda panel: (panel.variable.name, panel.statistic)):
        blocks: list[Array] = []
        for panel in own:
            positions = start + np.arange(panel.n_figures).reshape(-1, panel.width)
            blocks.append(positions[:, 1:] if blocks else positions)
            start += panel.n_figures
        tables.append(np.hstack(blocks).ravel())
    return np.concatenate(tables)


def warn_of_thin_bases(cells: Sequence[Cells], analysis: Analysis) -> None:
    for each in cells:
        panel = each.panel
        rows = each.estimates.rows[: panel.width]
        if not rows[0]:
            inside = " inside the filter" if panel.variable.where else ""
            warn(f'Nobody with any weight{inside} answered "{panel.variable.name}".')
        if analysis.rows.sampling.clusters is not None:
            is_blind = each.estimates.too_few_units[: panel.width] & (rows > 1)
            groups = [group for group, blind in zip(["everybody", *panel.groups], is_blind, strict=True) if blind]
            if groups:
                warn(f'The figure of "{panel.variable.name}" for {listing(groups, 4)} {TOO_FEW_CLUSTERS}')
