"""The target as published figures."""

from collections.abc import Callable, Mapping
from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from shiftkit.base.errors import ShiftkitError, counted, warn
from shiftkit.data.missing import Codes
from shiftkit.data.places import Origin
from shiftkit.data.rows import Rows
from shiftkit.data.tables import Table, as_table
from shiftkit.files import reading
from shiftkit.moments import parsing
from shiftkit.moments.figures import Figure, grouped
from shiftkit.moments.recoding import Recode, recoded
from shiftkit.moments.statement import Entries, Statement, without_codes
from shiftkit.shifts.shift import Shift
from shiftkit.targets.calibration import BoundMoments
from shiftkit.targets.target import BoundTarget, Target


class Moments(Target):
    """Published figures about the target, such as a census gives. The label's may be among them.

    `+` joins two sets of figures. `Moments.read` and `Moments.from_table` take them from a file or a table.

    Parameters
    ----------
    means : mapping, optional
        The mean of each column: `{"age": 47.2}`.
    shares : mapping, optional
        For each column, the share of each level as a fraction, a percentage or a count: `{"sex": {"F": 51, "M": 49}}`.
        The levels of a column of numbers may be bands, such as `"18-34"` and `"65+"`. Joint cells have tuples for
        keys: `{("sex", "age"): {("F", "18-34"): 0.2, ...}}`. The value `"missing"` marks a level as no answer.
    counts : mapping, optional
        As `shares`, for numbers that are surely counts. They also give the size of the population.
    medians : mapping, optional
        The median of each column.
    quantiles : mapping, optional
        For each column, the quantile at each probability: `{"income": {0.9: 81000}}`.
    sds : mapping, optional
        The standard deviation of each column. It needs the column's mean too.
    totals : mapping, optional
        The sum of each column over the population, whose size must be known.
    functions : mapping, optional
        Under any name, a pair: a function that takes a frame and gives one number a row, and its mean in the target.
    population : float, optional
        The size of the population.
    where : str, optional
        The subgroup that all these figures describe, such as `"region=North & age>=65"`.

    Attributes
    ----------
    figures : list
        The figures as they will be met: shares as fractions that agree between tables, and totals per head.
    population : float or None
        As given, or else the sum of the counts, if all tables of counts agree on it but for rounding.

    Examples
    --------
    >>> Moments(means={"age": 41.2}) + Moments(means={"income": 35900}, where="region=North")
    Moments(2 figures on age, income)
    >>> Moments(counts={"sex": {"F": 5100, "M": 4900}}).population
    10000.0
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
        sections = {
            "means": means,
            "shares": shares,
            "counts": counts,
            "medians": medians,
            "sds": sds,
            "quantiles": quantiles,
            "totals": totals,
            "population": population,
            "where": where,
        }
        table = parsing.table_of_records(list(parsing.records_of_sections(sections)))
        self._given = list(parsing.figures_of_table(table, located=False))
        self._given += [_figure_of_function(name, pair, where) for name, pair in (functions or {}).items()]
        self._state(grouped(self._given))

    def _state(self, entries: Entries) -> None:
        statement = Statement.of(entries)
        self._entries = entries
        self._warnings = statement.warnings
        self.figures = statement.figures
        self.population = statement.population

    def _restated(self, entries: Entries) -> "Moments":
        """A copy that is to meet other figures. It still shows those that were given."""
        result = copy(self)
        result._state(entries)
        return result

    @classmethod
    def _of(cls, figures: list[Figure]) -> "Moments":
        moments = cls.__new__(cls)
        moments._given = figures
        moments._state(grouped(figures))
        return moments

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        variable: str | None = None,
        place: str | None = None,
        topic: str | int | None = None,
        universe: str | None = None,
    ) -> "Moments":
        """Take figures from a table in memory.

        Parameters
        ----------
        table : DataFrame or Series
            A frequency table, a two-way table, an export of data.census.gov, or the columns variable, value, level,
            statistic and where. The results of pandas' `value_counts` and `crosstab` will do.
        variable : str, optional
            The source's column that the table describes, if the table does not name it so. Nested or crossed levels
            take a name each, as in `"sex*age"`. In an export of data.census.gov, `_` in a name's place sums over it.
        place : str, optional
            The place to take from a table that has several.
        topic : str or int, optional
            The topic to take from an export that has several: words of it, or its number in the list that the error
            shows.
        universe : str, optional
            The cells that are the target, as in `"age>=18"`. The others are left out.

        Returns
        -------
        Moments

        Examples
        --------
        >>> table = pd.DataFrame({"Group": ["Under 18", "18-64", "65+"], "count": [2000, 6000, 2000]})
        >>> Moments.from_table(table, variable="age", universe="age>=18").population
        8000.0
        """
        frame = as_table(parsing.with_levels_as_columns(table), "the moments").load()
        return cls._of(parsing.figures_of_any(frame, variable=variable, place=place, topic=topic, universe=universe))

    @classmethod
    def read(
        cls,
        path: str | PathLike[str],
        *,
        variable: str | None = None,
        place: str | None = None,
        topic: str | int | None = None,
        universe: str | None = None,
        **options: Any,
    ) -> "Moments":
        """Read figures from a file.

        Parameters
        ----------
        path : str or path
            A table that `from_table` takes, in any format that `shiftkit.read` does. Or JSON or TOML, with a list of
            rows or with sections that are named like the arguments of `Moments`.
        variable : str, optional
            The source's column that the table describes, if the table does not name it so. Nested or crossed levels
            take a name each, as in `"sex*age"`. In an export of data.census.gov, `_` in a name's place sums over it.
        place : str, optional
            The place to take from a table that has several.
        topic : str or int, optional
            The topic to take from an export that has several: words of it, or its number in the list that the error
            shows.
        universe : str, optional
            The cells that are the target, as in `"age>=18"`. The others are left out.
        **options
            `encoding`, `delimiter`, `decimal` and `sheet`, as for `shiftkit.read`.

        Returns
        -------
        Moments

        Examples
        --------
        >>> Moments.read("B01001.csv", variable="sex*age", place="Ohio", universe="age>=18")  # doctest: +SKIP
        Moments(38 figures on sex*age)
        """
        if Path(path).suffix.lower() in (".json", ".toml"):
            document = reading.read_document(path, options.get("encoding"))
            table = parsing.table_of_records(parsing.records_of_document(document))
            table = Origin(str(path), decimal=options.get("decimal")).mark(table)
        else:
            table = reading.read_figures(path, **options)
        return cls.from_table(table, variable=variable, place=place, topic=topic, universe=universe)

    def records(self) -> list[dict[str, Any]]:
        """The figures as they were given.

        Returns
        -------
        list of dict
            The rows of a moments file, with the keys variable, level, value, statistic and where.
        """
        return [_record(figure) for figure in self._given]

    def to_frame(self) -> pd.DataFrame:
        """The figures as they were given, to look at or to save.

        Returns
        -------
        DataFrame
            The table that `from_table` and the command line read.
        """
        return pd.DataFrame(self.records())

    def blanked(self, codes: Codes) -> "Moments":
        return self._restated(without_codes(self._entries, codes)) if codes else self

    def recoded(self, recode: Recode, rows: Callable[[Table], Table] | None = None) -> "Moments":
        """The same figures with levels merged or renamed. Figures have no `rows` to recode."""
        return self._restated(recoded(self._entries, recode)) if recode else self

    def warn_of_disagreement(self) -> None:
        """Said where the figures are used, so that the result keeps the warning."""
        for message in self._warnings:
            warn(message)

    def bind(self, source: Rows, seed: int, trim: float | None) -> BoundTarget:
        self.warn_of_disagreement()
        return BoundMoments(Shift(source, self, seed, trim))

    def recipe(self) -> tuple[dict[str, Any], str]:
        return {"figures": self.records()}, "moments"

    def __add__(self, other: "Moments") -> "Moments":
        return self._of(self._given + other._given)

    def __repr__(self) -> str:
        variables = ", ".join(dict.fromkeys(figure.variable for figure in self.figures))
        return f"Moments({counted(len(self.figures), 'figure')} on {variables})"


def _figure_of_function(name: str, pair: Any, where: str) -> Figure:
    if not (isinstance(pair, tuple | list) and len(pair) == 2 and callable(pair[0])):
        raise ShiftkitError(f'Give the moment "{name}" as a pair: a function of a frame, and its mean.')
    function, mean = pair
    return Figure(name, "mean", float(mean), where=where, function=function)


def _record(figure: Figure) -> dict[str, Any]:
    names = {"quantile": figure.detail, "percent": "share"}
    return {
        "variable": figure.variable,
        "level": figure.level,
        "value": figure.value,
        "statistic": names.get(figure.statistic, figure.statistic),
        "where": figure.where,
    }
