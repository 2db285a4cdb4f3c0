"""The target as rows."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, counted, flag, listing, warn
from shiftkit.data.cells import looks_like_cells, people_of_cells
from shiftkit.data.encoding import fit_encoder
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling, read_sampling
from shiftkit.data.tables import Table, as_table
from shiftkit.shifts.profiles import figures_of
from shiftkit.shifts.shift import Shift
from shiftkit.targets.moments import Moments
from shiftkit.targets.target import BoundTarget, Target
from shiftkit.targets.two_samples import FEW_ROWS, BoundSample


@dataclass(frozen=True, eq=False)
class Sample(Target):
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

    def loaded(self) -> "Sample":
        return replace(self, rows=as_table(self.rows, "the target"))

    def roles(self, source: Table, strata: str | None) -> list[str | None]:
        ids = [match_column(self.clusters, source.columns)] if isinstance(self.clusters, str) else []
        # Strata are often a variable that both sides have, such as a region. Otherwise they are mere codes.
        return [*ids, strata] if strata and not match_column(strata, self.rows.columns) else ids

    def bind(self, source: Rows, seed: int, trim: float | None) -> BoundTarget:
        (table, sampling), encoder = self.drawn(), source.encoder.usable(source.table.name)
        absent = encoder.absent_from(table.columns)
        if absent and (not self.partial or len(absent) == len(encoder.columns)):
            raise ShiftkitError(
                f"The source's columns {listing(absent)} are missing from {table.name}, which has "
                f"{listing(table.columns)}. Leave them out with {flag('ignore')}, or weigh on the shared "
                "columns alone with --partial (Sample(rows, partial=True) in Python)."
            )
        if absent:
            warn(f"The columns {listing(absent)} are missing from {table.name} and play no part in the weights.")
        shared = encoder.only([name for name in encoder.names if name not in absent])
        rows = Rows(table, shared, sampling, n_jobs=source.n_jobs)
        if self.counts is None and self.weights is not None and looks_like_cells(rows):
            warn(
                f"Each row of {table.name} is another combination of levels, as in a table of cells, but was "
                "taken as one sampled row. If the weights count the people in each cell, give them with "
                "--target-count (Sample(cells, counts=) in Python)."
            )
        elif len(table) < FEW_ROWS:
            warn(f"The target has only {counted(len(table), 'row')}, so little can be learnt about it.")
        return BoundSample(
            Shift(Rows(source.table, shared, source.sampling, source.label, source.n_jobs), rows, seed, trim)
        )

    def recipe(self) -> tuple[dict[str, Any], str]:
        given = {key: value for key, value in vars(self).items() if key != "rows"}
        options = {key: value if isinstance(value, str | bool | None) else "(array)" for key, value in given.items()}
        shown = "".join(f", {key}={value!r}" for key, value in options.items() if value)
        return {"file": self.rows.origin.file, **options}, f"shiftkit.Sample(rows{shown})"
