"""The three ways of knowing the target population."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd

from shiftkit.arrays import Vector
from shiftkit.data.cells import people_of_cells
from shiftkit.data.encoding import fit_encoder
from shiftkit.data.numbers import to_numbers
from shiftkit.data.places import column_of, place
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling, read_sampling
from shiftkit.data.tables import Table, as_table
from shiftkit.errors import ShiftkitError, blaming, counted
from shiftkit.moments import parsing
from shiftkit.moments.figures import Figure, normalised
from shiftkit.profiles import figures_of


class Moments:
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
        """From a frame with the columns variable and value, and perhaps level, statistic and where."""
        return cls._of(list(parsing.figures_of_table(as_table(table, "the moments").load())))

    @classmethod
    def read(cls, path: str | PathLike[str], **options: Any) -> "Moments":
        """From a JSON or TOML file, or from any table that `shiftkit.read` takes, with its options."""
        from shiftkit.files import reading

        if Path(path).suffix.lower() not in (".json", ".toml"):
            return cls.from_table(reading.read(path, **options))
        document = reading.read_document(path, options.get("encoding"))
        table = parsing.table_of_records(parsing.records_of_document(document))
        table.attrs = {"file": str(path), "decimal": options.get("decimal")}
        return cls._of(list(parsing.figures_of_table(table)))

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

    def __add__(self, other: "Moments") -> "Moments":
        return self._of(self._given + other._given)

    def __repr__(self) -> str:
        variables = ", ".join(dict.fromkeys(figure.variable for figure in self.figures))
        return f"Moments({counted(len(self.figures), 'figure')} on {variables})"


@dataclass(frozen=True, eq=False)
class Sample:
    """Unlabelled rows from the target.

    `weights`, `strata`, `clusters` and `fpc` say how they were drawn, as for the source. With `counts` they are
    a table of cells, in which a row stands for so many identical people. Each is a column's name or one value a
    row. With `partial`, source columns that these rows lack are named in a warning and play no part in the
    weights; without it they are an error.
    """

    rows: Any = field(repr=False)
    weights: Any = field(default=None, repr=False)
    partial: bool = False
    _: KW_ONLY
    strata: Any = field(default=None, repr=False)
    clusters: Any = field(default=None, repr=False)
    fpc: Any = field(default=None, repr=False)
    counts: Any = field(default=None, repr=False)
    kind: ClassVar[str] = "sample"

    def drawn(self) -> tuple[Table, Sampling]:
        """The rows without the columns that only say how they were drawn, and what those say."""
        table, design = as_table(self.rows, "the target"), (self.weights, self.strata, self.clusters, self.fpc)
        if self.counts is None:
            sampling = read_sampling(table, *design, whose="target")
        elif any(part is not None for part in design):
            raise ShiftkitError("A table of cells has counts, and no weights, strata, clusters or fpc besides.")
        else:
            table, sampling = people_of_cells(table, self.counts)
        roles = (self.weights, self.clusters, self.fpc, self.counts)
        apart = {table.find(name) for name in roles if isinstance(name, str)}
        return table.only([name for name in table.columns if name not in apart]), sampling

    def opened(self) -> tuple[Table, Vector | None]:
        """The rows without their weight column, and the weights at mean 1."""
        table, sampling = self.drawn()
        return table, sampling.weights

    def to_moments(self, columns: list[str] | None = None, categorical: list[str] | None = None) -> Moments:
        """The weighted means of the numeric columns and the shares of the others."""
        table, weights = self.opened()
        table = table.only([table.find(name) for name in columns or table.columns])
        encoder = fit_encoder(table, [table.find(name) for name in categorical or ()], weights)
        return Moments._of(figures_of(Rows(table, encoder, weights)))


@dataclass(frozen=True)
class Selection:
    """Each row's known chance of having been selected: a column's name, or a function of a frame.

    A named column is never used as a feature.
    """

    chance: str | Callable[[pd.DataFrame], Any]
    kind: ClassVar[str] = "selection"

    def __post_init__(self) -> None:
        if not (isinstance(self.chance, str) or callable(self.chance)):
            raise ShiftkitError("Selection takes the name of a column of X, or a function of X.")

    def chances(self, frame: pd.DataFrame) -> Vector:
        """The checked chance of each of these rows."""
        if isinstance(self.chance, str):
            column = column_of(frame, self.chance)
        else:
            with blaming("The selection function"):
                column = pd.Series(np.asarray(self.chance(frame), float).ravel(), frame.index, name="chance")
        values = to_numbers(column, advice="")
        if (wrong := ~((values > 0) & (values <= 1))).any():
            raise ShiftkitError(
                f'A chance of selection must be above 0 and at most 1, but "{column.name}" is '
                f"{values[wrong][0]:g} at {place(column, wrong)} ({counted(int(wrong.sum()), 'such row')})."
            )
        return values


Target: TypeAlias = Moments | Sample | Selection
