"""The target as published figures."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from shiftkit.base.errors import ShiftkitError, counted, flag, listing
from shiftkit.data.missing import Codes, codes_for, is_code
from shiftkit.data.places import Origin
from shiftkit.data.rows import Rows
from shiftkit.data.tables import as_table
from shiftkit.files import reading
from shiftkit.moments import parsing
from shiftkit.moments.figures import Figure, normalised
from shiftkit.shifts.shift import Shift
from shiftkit.targets.calibration import BoundMoments
from shiftkit.targets.target import BoundTarget, Target


class Moments(Target):
    """Published figures about the target, the label's among them if you have them.

    Shares may be fractions, percentages or counts, of levels, of bands (`"18-34"`, `"65+"`) or of joint
    cells (`{("sex", "age"): {("F", "18-34"): 0.2, ...}}`). `functions` maps a name to a function of a frame
    and its known mean. `where` confines the figures to a subgroup, and `+` joins two sets.

    >>> Moments(means={"age": 41.2}) + Moments(means={"income": 35900}, where="region=North")
    Moments(2 figures on age, income)
    """

    kind: ClassVar[str] = "moments"

    def __init__(
        self,
        means: Mapping[str, Any] | None = None,
        shares: Mapping[Any, Mapping[Any, Any]] | None = None,
        *,
        counts: Mapping[Any, Mapping[Any, Any]] | None = None,
        medians: Mapping[str, Any] | None = None,
        quantiles: Mapping[str, Mapping[float, Any]] | None = None,
        sds: Mapping[str, Any] | None = None,
        totals: Mapping[str, Any] | None = None,
        functions: Mapping[str, tuple[Callable[[pd.DataFrame], Any], float]] | None = None,
        population: float | None = None,
        where: str = "",
    ) -> None:
        sections = {"means": means, "shares": shares, "counts": counts, "medians": medians, "sds": sds}
        others = {"quantiles": quantiles, "totals": totals, "population": population, "where": where}
        records = list(parsing.records_of_sections({**sections, **others}))
        figures = list(parsing.figures_of_table(parsing.table_of_records(records), located=False))
        for name, given in (functions or {}).items():
            if not (isinstance(given, tuple | list) and len(given) == 2 and callable(given[0])):
                raise ShiftkitError(f'Give the moment "{name}" as a pair: a function of a frame, and its mean.')
            figures.append(Figure(name, "mean", float(given[1]), where=where, function=given[0]))
        self._hold(figures)

    def _hold(self, figures: list[Figure]) -> None:
        self._given = figures
        self.figures, self.population = normalised(figures)

    @classmethod
    def _of(cls, figures: list[Figure]) -> "Moments":
        moments = cls.__new__(cls)
        moments._hold(figures)
        return moments

    @classmethod
    def from_table(cls, table: Any) -> "Moments":
        """From a frequency table, a two-way table, or the columns variable, value, level, statistic and where."""
        frame = as_table(parsing.with_levels_as_columns(table), "the moments").load()
        return cls._of(list(parsing.figures_of_any(frame)))

    @classmethod
    def read(cls, path: str | PathLike[str], **options: Any) -> "Moments":
        """From a JSON or TOML file, or from any table that `shiftkit.read` takes, with its options."""
        if Path(path).suffix.lower() not in (".json", ".toml"):
            return cls.from_table(reading.read_figures(path, **options))
        document = reading.read_document(path, options.get("encoding"))
        table = parsing.table_of_records(parsing.records_of_document(document))
        table = Origin(str(path), decimal=options.get("decimal")).mark(table)
        return cls._of(list(parsing.figures_of_any(table)))

    def records(self) -> list[dict[str, Any]]:
        """The figures as the rows of a moments file."""
        names = {"percent": "share"}
        return [
            {
                "variable": figure.variable,
                "level": figure.level,
                "value": figure.value,
                "statistic": figure.detail
                if figure.statistic == "quantile"
                else names.get(figure.statistic, figure.statistic),
                "where": figure.where,
            }
            for figure in self._given
        ]

    def to_frame(self) -> pd.DataFrame:
        """The figures as the table that `from_table` and the command line read."""
        return pd.DataFrame(self.records())

    def blanked(self, codes: Codes) -> "Moments":
        """A share that is published for a code is left out, and the others are shares of the rest."""
        kept = [figure for figure in self.figures if not (codes and _is_of_code(figure, codes))]
        if len(kept) == len(self.figures):
            return self
        totals: defaultdict[str, float] = defaultdict(float)
        for figure in kept:
            totals[figure.subject] += figure.value * (figure.statistic == "share")
        if lost := {
            figure.subject for figure in self.figures if figure.statistic == "share" and not totals[figure.subject]
        }:
            raise ShiftkitError(f"All the shares of {listing(lost)} are of codes in {flag('missing')}. Check them.")
        result = copy(self)
        result.figures = [replace(f, value=f.value / totals[f.subject]) if f.statistic == "share" else f for f in kept]
        return result

    def bind(self, source: Rows, seed: int, trim: float | None) -> BoundTarget:
        return BoundMoments(Shift(source, self, seed, trim))

    def recipe(self) -> tuple[dict[str, Any], str]:
        return {"figures": self.records()}, "moments"

    def __add__(self, other: "Moments") -> "Moments":
        return self._of(self._given + other._given)

    def __repr__(self) -> str:
        variables = ", ".join(dict.fromkeys(figure.variable for figure in self.figures))
        return f"Moments({counted(len(self.figures), 'figure')} on {variables})"


def _is_of_code(figure: Figure, codes: Codes) -> bool:
    cell = zip(figure.variable.split("*"), figure.level.split("*"), strict=False)
    return figure.statistic == "share" and any(is_code(level.strip(), codes_for(name, codes)) for name, level in cell)
