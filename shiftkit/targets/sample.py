"""The target as rows."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar

from shiftkit.base.arrays import Vector, random_positions
from shiftkit.base.errors import ShiftkitError, counted, flag, listing, warn
from shiftkit.data.cells import looks_like_cells, people_of_cells
from shiftkit.data.designs import read_sampling
from shiftkit.data.features import LazyEncoder
from shiftkit.data.missing import Codes, blanked_column, blanked_table, codes_for
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row
from shiftkit.data.thinning import draw, held_rows, is_large, thinned, warn_of_thinning
from shiftkit.shifts.profiles import figures_of
from shiftkit.shifts.shift import Shift
from shiftkit.targets.combined import BoundCombined, calibrated, is_blank, labelled_rows, split_figures
from shiftkit.targets.moments import Moments
from shiftkit.targets.target import BoundTarget, Target
from shiftkit.targets.two_samples import FEW_ROWS, BoundSample


@dataclass(frozen=True, eq=False)
class Sample(Target):
    """Rows from the target, and whatever else is known of it.

    `weights`, `strata`, `clusters` and `fpc` say how they were drawn, as for the source. With `counts` they are
    a table of cells, in which a row stands for so many identical people. Each is a column's name or one value a
    row. With `partial`, source columns that these rows lack are named in a warning and play no part in the
    weights; without it they are an error.

    `labels` holds the label of a random few rows, and is blank for the rest. `moments` are published figures.
    """

    rows: Any = field(repr=False)
    weights: Any = field(default=None, repr=False)
    partial: bool = False
    _: KW_ONLY
    strata: Any = field(default=None, repr=False)
    clusters: Any = field(default=None, repr=False)
    fpc: Any = field(default=None, repr=False)
    counts: Any = field(default=None, repr=False)
    labels: Any = field(default=None, repr=False)
    moments: Moments | None = None
    kind: ClassVar[str] = "sample"

    def drawn(self) -> tuple[Table, Sampling]:
        """The rows without the columns that only say how they were drawn, and what those say."""
        table, design = as_table(self.rows, "the target"), (self.weights, self.strata, self.clusters, self.fpc)
        if self.counts is None:
            sampling = read_sampling(table, *design, whose="target")
        elif any(part is not None for part in (*design, self.labels)):
            raise ShiftkitError("A table of cells has counts, and no weights, strata, clusters, fpc or labels.")
        else:
            table, sampling = people_of_cells(table, self.counts)
        roles = (self.weights, self.clusters, self.fpc, self.counts, self.labels)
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
        encoder = LazyEncoder(table, [table.find(name) for name in categorical or ()], weights)
        return Moments._of(figures_of(Rows(table, encoder, weights)))

    def loaded(self) -> "Sample":
        if not isinstance(self.moments, Moments | None):
            raise ShiftkitError(f"Give the figures of a Sample as shiftkit.Moments, not {type(self.moments).__name__}.")
        return replace(self, rows=as_table(self.rows, "the target"))

    def held(self, seed: int) -> "Sample":
        """Labelled rows are few and worth most, so they are drawn apart from the others."""
        table, labels = self.rows, self.labels
        if self.counts is not None or not is_large(table):
            return self
        named = isinstance(labels, str)
        if labels is None:
            positions, stands_for = random_positions(len(table), held_rows(table), seed + 1), None
        else:
            columns = (frame.iloc[:, 0] for frame in table.only([table.find(labels)]).frames()) if named else None
            blocks = ((1 * is_blank(each), range(2)) for each in columns or [per_row(labels, table, "labels")])
            drawn = draw(blocks, held_rows(table), seed + 1)
            positions, stands_for = drawn.positions, drawn.stands_for
            labels = labels if named else per_row(labels, table, "labels").to_numpy()[positions]
        warn_of_thinning(table, len(positions))
        kept, sampling = self.drawn()
        sampling = thinned(sampling, positions, stands_for)
        kept = table.only([*kept.columns, table.find(labels)]) if named else kept
        rows = MemoryTable(kept.take(positions), table.name)
        design = {"weights": sampling.weights, "strata": sampling.strata, "clusters": sampling.clusters, "fpc": None}
        return Sample(rows, partial=self.partial, labels=labels, moments=self.moments, **design)

    def own_columns(self) -> list[str]:
        return [*self.rows.columns, *filter(None, [getattr(self.labels, "name", None)])]

    def blanked(self, codes: Codes) -> "Sample":
        labels = self.labels
        if codes and not isinstance(labels, str | None):
            labels = per_row(labels, self.rows, "labels")
            labels = blanked_column(labels, codes_for(str(labels.name), codes))
        rows = blanked_table(self.rows, codes, (self.weights, self.strata, self.clusters, self.fpc, self.counts))
        return replace(self, rows=rows, labels=labels, moments=self.moments and self.moments.blanked(codes))

    def roles(self, source: Table, strata: str | None) -> list[str | None]:
        ids = [match_column(name, source.columns) for name in (self.clusters, self.labels) if isinstance(name, str)]
        # Strata are often a variable that both sides have, such as a region. Otherwise they are mere codes.
        return [*ids, strata] if strata and not match_column(strata, self.rows.columns) else ids

    def bind(self, source: Rows, seed: int, trim: float | None) -> BoundTarget:
        (table, sampling), encoder = self.drawn(), source.encoder.usable(source.table.name)
        margins, label_figures = split_figures(self.moments.figures, source) if self.moments else ([], [])
        absent = encoder.absent_from(table.columns)
        shared = encoder.only([name for name in encoder.names if name not in absent])
        if shared.columns:  # A column that has a figure is known to that extent.
            absent = [name for name in absent if not match_column(name, {figure.variable for figure in margins})]
        if absent and (not self.partial or not shared.columns):
            raise ShiftkitError(
                f"The source's columns {listing(absent)} are missing from {table.name}, which has "
                f"{listing(table.columns)}. Leave them out with {flag('ignore')}, or weigh on the shared "
                "columns alone with --partial (Sample(rows, partial=True) in Python)."
            )
        if absent:
            warn(f"The columns {listing(absent)} are missing from {table.name} and play no part in the weights.")
        rows = Rows(table, shared, sampling, n_jobs=source.n_jobs)
        if self.counts is None and self.weights is not None and looks_like_cells(rows):
            warn(
                f"Each row of {table.name} is another combination of levels, as in a table of cells, but was "
                "taken as one sampled row. If the weights count the people in each cell, give them with "
                "--target-count (Sample(cells, counts=) in Python)."
            )
        elif len(table) < FEW_ROWS:
            warn(f"The target has only {counted(len(table), 'row')}, so little can be learnt about it.")
        source = Rows(source.table, shared, source.sampling, source.label, source.n_jobs)
        if self.labels is None and self.moments is None:
            return BoundSample(Shift(source, rows, seed, trim))
        labels = None if self.labels is None else per_row(self.labels, self.rows, "labels")
        labelled = None if labels is None else labelled_rows(labels, rows, source)
        shift = Shift(source, calibrated(rows, source, margins), seed, trim, margins)
        return BoundCombined(shift, labelled, label_figures, source, self.moments.population if self.moments else None)

    def recipe(self) -> tuple[dict[str, Any], str]:
        given = {key: value for key, value in vars(self).items() if key not in ("rows", "moments")}
        options = {key: value if isinstance(value, str | bool | None) else "(array)" for key, value in given.items()}
        shown = "".join(f", {key}={value!r}" for key, value in options.items() if value)
        if self.moments:
            options, shown = options | self.moments.recipe()[0], f"{shown}, moments=moments"
        return {"file": self.rows.origin.file, **options}, f"shiftkit.Sample(rows{shown})"
