"""The target as rows."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar

from shiftkit.base.arrays import Array, Vector, random_positions
from shiftkit.base.errors import ShiftkitError, counted, flag, listing, warn
from shiftkit.data.blanks import with_blanks_settled
from shiftkit.data.cells import Cells, looks_like_cells
from shiftkit.data.designs import read_sampling
from shiftkit.data.encoding import Encoder
from shiftkit.data.features import LazyEncoder
from shiftkit.data.frames import collected
from shiftkit.data.missing import Codes, blanked_column, blanked_table, codes_for
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.data.tables import MemoryTable, Table, as_table, per_row
from shiftkit.data.thinning import draw, held_rows, is_large, thinned, warn_of_thinning
from shiftkit.moments.figures import Figure
from shiftkit.moments.recoding import Recode
from shiftkit.shifts.cells import matched_cells
from shiftkit.shifts.profiles import figures_of
from shiftkit.shifts.shift import Shift
from shiftkit.targets.combined import BoundCombined, calibrated, split_figures
from shiftkit.targets.labelled import is_blank, labelled_rows
from shiftkit.targets.moments import Moments
from shiftkit.targets.target import BoundTarget, Target
from shiftkit.targets.two_samples import BoundSample
from shiftkit.variance.engine import FEW_ROWS


@dataclass(frozen=True, eq=False)
class Sample(Target):
    """Rows from the target, or a census table of cells, and whatever else is known of it.

    `weights`, `strata`, `clusters`, `fpc`, `counts` and `labels` are each a column's name, or one value a row.

    Parameters
    ----------
    rows : DataFrame, array or table
        The target's rows. Columns are matched to the source's by name.
    weights : str or array, optional
        Design weights of these rows.
    partial : bool, default False
        Weigh on the columns that both sides have, and name the others in a warning. Otherwise a source column that
        these rows lack is an error.
    strata : str or array, optional
        The stratum that each row was drawn from.
    clusters : str or array, optional
        The cluster (primary sampling unit) that each row was drawn with.
    fpc : str or array, optional
        The number of clusters, or rows, in the population of each row's stratum.
    counts : str or array, optional
        Makes the rows a table of cells, in which a row stands for so many people. The table is taken as exact, and
        has no design and no labels. Counts give the size of the population; shares and relative sizes do not.
    labels : str or array, optional
        The label of some rows, blank for the rest. If they are not a random few, that is tested and allowed for.
    moments : Moments, optional
        Published figures about the same target. Where the rows contradict them, the figures prevail.

    Examples
    --------
    >>> import pandas as pd
    >>> import shiftkit
    >>> cells = pd.DataFrame({"age": ["18-39", "40+"], "n": [3000, 9000]})
    >>> poll = pd.DataFrame({"age": [25, 31, 47, 62]})
    >>> shiftkit.weigh(poll, Sample(cells, counts="n")).values.round(2).tolist()
    [0.5, 0.5, 1.5, 1.5]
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
    _coded: tuple[str, ...] = field(default=(), repr=False)
    """The columns of a table of cells in which codes for a missing value were blanked."""
    kind: ClassVar[str] = "sample"

    def __post_init__(self) -> None:
        # A lazy frame would be collected anew at each use, and a stream can be read only once.
        object.__setattr__(self, "rows", collected(self.rows))

    @property
    def _design(self) -> tuple[Any, Any, Any, Any]:
        return self.weights, self.strata, self.clusters, self.fpc

    def _cells(self) -> Cells:
        if any(part is not None for part in (*self._design, self.labels)):
            raise ShiftkitError("A table of cells has counts, and no weights, strata, clusters, fpc or labels.")
        return Cells.read(as_table(self.rows, "the target"), self.counts)

    def drawn(self) -> tuple[Table, Sampling]:
        """The rows without the columns that only say how they were drawn, and what those say."""
        if self.counts is not None:
            return self._cells().as_rows()
        table = as_table(self.rows, "the target")
        sampling = read_sampling(table, *self._design, whose="target")
        roles = (self.weights, self.clusters, self.fpc, self.labels)
        apart = {table.find(name) for name in roles if isinstance(name, str)}
        return table.only([name for name in table.columns if name not in apart]), sampling

    def opened(self) -> tuple[Table, Vector | None]:
        """The rows without their weight column, and the weights at mean 1."""
        table, sampling = self.drawn()
        return table, sampling.weights

    def to_moments(self, columns: list[str] | None = None, categorical: list[str] | None = None) -> Moments:
        """Summarise the rows as figures.

        Parameters
        ----------
        columns : list of str, optional
            The columns to summarise. Left out, all are.
        categorical : list of str, optional
            Columns of numbers that are codes of categories.

        Returns
        -------
        Moments
            The weighted means of the numeric columns, and the shares of the others.
        """
        table, weights = self.opened()
        table = table.only([table.find(name) for name in columns or table.columns])
        encoder = LazyEncoder(table, [table.find(name) for name in categorical or ()], weights)
        return Moments._of(figures_of(Rows(table, encoder, weights)))

    def loaded(self) -> "Sample":
        if not isinstance(self.moments, Moments | None):
            raise ShiftkitError(f"Give the figures of a Sample as shiftkit.Moments, not {type(self.moments).__name__}.")
        return replace(self, rows=as_table(self.rows, "the target"))

    def held(self, seed: int) -> "Sample":
        table = self.rows
        if self.counts is not None or not is_large(table):
            return self
        positions, stands_for = self._positions_to_hold(seed)
        warn_of_thinning(table, len(positions))
        kept, sampling = self.drawn()
        sampling = thinned(sampling, positions, stands_for)
        labels = self.labels
        if isinstance(labels, str):
            kept = table.only([*kept.columns, table.find(labels)])
        elif labels is not None:
            labels = per_row(labels, table, "labels").to_numpy()[positions]
        return Sample(
            MemoryTable(kept.take(positions), table.name),
            weights=sampling.weights,
            partial=self.partial,
            strata=sampling.strata,
            clusters=sampling.clusters,
            labels=labels,
            moments=self.moments,
        )

    def _positions_to_hold(self, seed: int) -> tuple[Array, Vector | None]:
        """Random rows, and how many each stands for. Labelled rows are few and worth most, so they are drawn apart."""
        table = self.rows
        if self.labels is None:
            return random_positions(len(table), held_rows(table), seed + 1), None
        if isinstance(self.labels, str):
            blocks = (frame.iloc[:, 0] for frame in table.only([table.find(self.labels)]).frames())
        else:
            blocks = (labels for labels in [per_row(self.labels, table, "labels")])
        drawn = draw(((1 * is_blank(labels), range(2)) for labels in blocks), held_rows(table), seed + 1)
        return drawn.positions, drawn.stands_for

    def own_columns(self) -> list[str]:
        name_of_labels = getattr(self.labels, "name", None)
        return [*self.rows.columns, name_of_labels] if name_of_labels else list(self.rows.columns)

    def blanked(self, codes: Codes) -> "Sample":
        if not codes:
            return self
        labels = self.labels
        if not isinstance(labels, str | None):
            labels = per_row(labels, self.rows, "labels")
            labels = blanked_column(labels, codes_for(str(labels.name), codes))
        rows = blanked_table(self.rows, codes, (*self._design, self.counts))
        coded = () if self.counts is None else _columns_with_more_missing(self.rows, rows)
        moments = self.moments and self.moments.blanked(codes)
        return replace(self, rows=rows, labels=labels, moments=moments, _coded=self._coded + coded)

    def recoded(self, recode: Recode, rows: Callable[[Table], Table]) -> "Sample":
        """The same loaded target with levels merged or renamed: by `rows` in its rows, by `recode` in its figures."""
        design = {"strata": self.strata, "clusters": self.clusters}
        # Merging the levels of a column does not merge the strata or clusters that were drawn by it.
        as_drawn: dict[str, Any] = {
            part: self.rows.column(name).to_numpy()
            for part, name in design.items()
            if isinstance(name, str) and match_column(name, recode)
        }
        moments = self.moments and self.moments.recoded(recode)
        return replace(self, rows=rows(self.rows), moments=moments, **as_drawn)

    def roles(self, source: Table, strata: str | None) -> list[str | None]:
        ids = [match_column(name, source.columns) for name in (self.clusters, self.labels) if isinstance(name, str)]
        # Strata are often a variable that both sides have, such as a region. Otherwise they are mere codes.
        if strata and not match_column(strata, self.rows.columns):
            return [*ids, strata]
        return ids

    def bind(self, source: Rows, seed: int, trim: float | None) -> BoundTarget:
        margins: list[Figure] = []
        label_figures: list[Figure] = []
        if self.moments:
            self.moments.warn_of_disagreement()
            margins, label_figures = split_figures(self.moments.figures, source)

        cells, rows = self._read_like(source, margins, seed)
        source = Rows(source.table, rows.encoder, source.sampling, source.label, source.n_jobs)
        if self.labels is None and self.moments is None:
            return BoundSample(Shift(source, rows, seed, trim, cells=cells))

        labelled = None
        if self.labels is not None:
            labelled = labelled_rows(per_row(self.labels, self.rows, "labels"), rows, source)
        return BoundCombined(
            Shift(source, calibrated(rows, source, margins), seed, trim, margins, cells=cells),
            labelled=labelled,
            label_figures=label_figures,
            whole_source=source,
            published_size=self.moments.population if self.moments else None,
        )

    def _read_like(self, source: Rows, margins: Sequence[Figure], seed: int) -> tuple[Cells | None, Rows]:
        """The cells, if these are any, and the rows under an encoder of the features that both sides have."""
        if self.counts is not None:
            cells = self._cells()
            encoder = self._shared_features(source, cells.table, margins)
            features = Rows(source.table, encoder, source.sampling, n_jobs=source.n_jobs)
            return matched_cells(cells, features, declared=self._coded, figures=margins)

        table, sampling = self.drawn()
        rows = Rows(table, self._shared_features(source, table, margins), sampling, n_jobs=source.n_jobs)
        if self.weights is not None and looks_like_cells(rows):
            warn(
                f"Each row of {table.name} is another combination of levels, as in a table of cells, but was "
                "taken as one sampled row. If the weights count the people in each cell, give them with "
                "--target-count (Sample(cells, counts=) in Python)."
            )
        elif len(table) < FEW_ROWS:
            warn(f"The target has only {counted(len(table), 'row')}, so little can be learnt about it.")
        return None, with_blanks_settled(rows, seed)

    def _shared_features(self, source: Rows, table: Table, margins: Sequence[Figure]) -> Encoder:
        """The source's encoder, without the columns that the target's table lacks."""
        encoder = source.encoder.usable(source.table.name)
        absent = encoder.absent_from(table.columns)
        shared = encoder.only([name for name in encoder.names if name not in absent])
        if shared.columns:  # A column that has a figure is known to that extent.
            published = {figure.variable for figure in margins}
            absent = [name for name in absent if not match_column(name, published)]
        if absent and not (self.partial and shared.columns):
            raise ShiftkitError(
                f"The source's columns {listing(absent)} are missing from {table.name}, which has "
                f"{listing(table.columns)}. Leave them out with {flag('ignore')}, or weigh on the shared "
                "columns alone with --partial (Sample(rows, partial=True) in Python)."
            )
        if absent:
            warn(f"The columns {listing(absent)} are missing from {table.name} and play no part in the weights.")
        return shared

    def recipe(self) -> tuple[dict[str, Any], str]:
        names = ("weights", "partial", "strata", "clusters", "fpc", "counts", "labels")
        given = {name: getattr(self, name) for name in names}
        options = {name: value if isinstance(value, str | bool | None) else "(array)" for name, value in given.items()}
        shown = "".join(f", {name}={value!r}" for name, value in options.items() if value)
        if self.moments:
            options |= self.moments.recipe()[0]
            shown += ", moments=moments"
        return {"file": self.rows.origin.file, **options}, f"shiftkit.Sample(rows{shown})"


def _columns_with_more_missing(before: Table, after: Table) -> tuple[str, ...]:
    has_more = after.load().isna().sum() > before.load().isna().sum()
    return tuple(has_more.index[has_more])
