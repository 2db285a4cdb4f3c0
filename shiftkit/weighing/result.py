"""The result of weighing: the weights, what a person needs to judge them, and the questions that they answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.display import Section
from shiftkit.base.errors import ShiftkitError, collecting, listing, warn
from shiftkit.data.computed import Computed
from shiftkit.data.decoding import naming_encodings
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable, as_table, per_row
from shiftkit.parallel.tasks import one_thread
from shiftkit.problem.labelled_part import cut_to
from shiftkit.problem.problem import Problem
from shiftkit.shifts.differences import Differences
from shiftkit.shifts.overlap import NOTABLE
from shiftkit.shifts.shift import Shift
from shiftkit.targets.target import BoundTarget
from shiftkit.variance.adjustment import Adjustment
from shiftkit.variance.blocks import carried, carrying
from shiftkit.variance.inference import Inference
from shiftkit.variance.statistic import Means
from shiftkit.weighing import wording
from shiftkit.weighing.importance import Importance
from shiftkit.weighing.procedure import Procedure
from shiftkit.weighing.replicates import Replicates, replicate_columns
from shiftkit.weighing.sections import balance_section
from shiftkit.weighing.standard_errors import VarianceOptions, engine_of
from shiftkit.weighing.summary import Result
from shiftkit.weighing.totals import NO_WEIGHT, Totals

if TYPE_CHECKING:
    from shiftkit.evaluation.estimation.result import Estimate
    from shiftkit.evaluation.regression.result import Regression
    from shiftkit.evaluation.tabulation.result import Tables
    from shiftkit.learning.models import ShiftClassifier, ShiftRegressor

_JACKKNIFE_GROUPS = 20
"""Each costs a fit of the weights, and 19 degrees of freedom widen a 95% interval by only 7%."""


class Fitted(NamedTuple):
    """For a streamed table, the values may be worked out by each pass that needs them, and never held."""

    function: Importance
    importance: Vector | Computed
    weights: Vector | Computed
    totals: Totals


@dataclass(repr=False, eq=False, kw_only=True)
class Weights(Result):
    """Weights for the source's rows, as `weigh` returns them.

    They keep the source with all its columns, its sampling design and the target. So `tabulate`, `estimate`, `regress`
    and `fit` need only the question, and their standard errors allow for how the weights were found.

    Attributes
    ----------
    values : ndarray
        One weight a row: finite, not negative, of mean 1, with any design weights multiplied in.
    frame : DataFrame
        One row for each of the source's: `weight`, and `importance`, which is that without the design weight.
    balance : DataFrame
        Each variable before weighting, after it and in the target, with the standardised differences.
    effective_size, design_effect, margin_of_error, range
        What the weights cost.
    shifted : list of str
        The variables that differ between source and target by more than sampling explains.
    uncovered : float or None
        The share of the target that no source row stands for, where the target shows it.
    """

    balance: pd.DataFrame
    uncovered: float | None
    uncovered_columns: list[str]
    """Where the uncovered part lies. Empty if the luck of the draw explains it."""
    left_out: list[str]
    """Source columns that were not compared with the target's rows: ids, text, dates, and those that it lacks."""
    name: str
    details: dict[str, Any]
    """What the estimator chose."""
    depends_on_label: bool
    function: Importance
    target: BoundTarget
    problem: Problem
    procedure: Procedure
    recipe: dict[str, Any]
    warnings: list[str]
    _fitted: Fitted

    key_fact_names = ("Effective size", "Design effect", "Margin of error", "Range", "Rows with no weight")

    # The questions.

    def tabulate(self, variables: Any, by: Any = None, **options: Any) -> "Tables":
        """Means and shares, for everybody and by group.

        Parameters
        ----------
        variables, by : str or list of str
            The columns to tabulate, and those that make groups.
        **options
            Those of `shiftkit.tabulate` that do not concern the weighing, such as `statistic` and `where`.
        """
        from shiftkit.evaluation.tabulation.tabulate import tables_of

        return tables_of(self, variables, by, **self._for_source(options))

    def estimate(self, values: Any, **options: Any) -> "Estimate":
        """The target's mean of an outcome, or a model's metric there.

        Parameters
        ----------
        values : str or array
            The outcome, or the label that a model predicts.
        **options
            Those of `shiftkit.estimate` that do not concern the weighing, such as `predictions` and `metric`.
        """
        from shiftkit.evaluation.estimation.estimate import estimate_of

        return estimate_of(self, **self._for_source({"values": values, **options}))

    def regress(self, y: Any, variables: Any, **options: Any) -> "Regression":
        """A linear or logistic regression in the target.

        Parameters
        ----------
        y : str or array
            The label.
        variables : str or list of str
            The columns to regress it on.
        **options
            Those of `shiftkit.regress` that do not concern the weighing, such as `level`.
        """
        from shiftkit.evaluation.regression.regress import regression_of

        return regression_of(self, variables=variables, **self._for_source({"y": y, **options}))

    def fit(self, y: Any, **options: Any) -> "ShiftRegressor | ShiftClassifier":
        """Train a model for the target.

        Parameters
        ----------
        y : str or array
            The label.
        **options
            Those of `shiftkit.fit` that do not concern the weighing, such as `learner` and `combiner`.
        """
        from shiftkit.learning.fitting import fit_weighed

        return fit_weighed(self, **self._for_source({"y": y, **options}))

    def _for_source(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """With `AllRows`, values may be given for the whole table."""
        rows = self.target.rows
        positions = self.target.source_positions
        if rows is None or positions is None:
            return arguments
        return arguments | cut_to(positions, rows.table, arguments)

    @contextmanager
    def answering(self) -> Iterator[list[str]]:
        """Work on a question inside this block. It gives the answer's warnings, which start with the weights' own."""
        with one_thread(), collecting() as warnings, naming_encodings():
            warnings.extend(self.warnings)
            yield warnings

    # The weights themselves.

    @property
    def shift(self) -> Shift:
        return self.target.shift

    @property
    def per_row(self) -> Vector | Computed:
        """`values`, or for a streamed table what works them out block by block."""
        return self._fitted.weights

    @property
    def is_computed(self) -> bool:
        return isinstance(self.per_row, Computed)

    @cached_property
    def source_importance(self) -> Vector:
        """`values` without the design weights."""
        if isinstance(self._fitted.importance, Computed):
            return self.function(self.shift.source.table, self.shift.source.n_jobs)
        return self._fitted.importance

    @cached_property
    def values(self) -> Vector:
        """Where they are not held, they cost a pass over the rows, and 8 bytes a row, when they are first used."""
        if isinstance(self.per_row, Computed):
            return self.source_importance * self.shift.source.weights
        return self.per_row

    @property
    def frame(self) -> pd.DataFrame:
        source = self.shift.source
        index = source.frame.index if source.in_memory else None
        return pd.DataFrame({"weight": self.values, "importance": self.source_importance}, index)

    def importance_at(self, positions: Array) -> Vector:
        """`source_importance` at these rising positions."""
        if isinstance(self._fitted.importance, Computed):
            return self.function(self.shift.source.take(positions).table)
        return self._fitted.importance[positions]

    def importance(self, X: Any, y: Any = None) -> Vector:
        """The importance of new rows `X`, on the scale of `source_importance`. Some weights need their label `y`."""
        table = as_table(X, "the new rows")
        label = self.function.label
        if label and y is not None:
            table = MemoryTable(table.load(), table.name).with_column(label, per_row(y, table, "y"))
        elif label and label not in table.columns:
            raise ShiftkitError(f'These weights depend on the label "{label}". Give it for the new rows as y.')
        with one_thread():
            return self.function(table, self.shift.source.n_jobs)

    def scaled(self, population: float | None = None) -> Vector:
        """The weights, adding up to the `population`'s size. Left out, it is the one that the target gives."""
        return self.values * self._factor(population)

    def column(self, population: float | None = None) -> Vector | Computed:
        """The weights for `shiftkit.write`: of mean 1, or adding up to `population`.

        With `AllRows` there is one for every row of the table, and a row without a label has 0.
        """
        factor = 1.0 if population is None else self._factor(population)
        if isinstance(self.per_row, Computed):
            return replace(self.per_row, function=partial(_times, self.per_row.function, factor))
        return np.asarray(self.target.for_whole_table(self.values * factor))

    def replicates(
        self,
        method: str = "jackknife",
        count: int | None = None,
        *,
        population: float | None = None,
        name: str = "shift_weight",
    ) -> pd.DataFrame:
        """Replicate weights, each fitted anew.

        Parameters
        ----------
        method : {"jackknife", "bootstrap"}
        count : int, optional
            The most replicates.
        population : float, optional
            As for `column`.
        name : str
            How the columns' names start.

        Returns
        -------
        DataFrame
            A figure's variance is `attrs["scale"]` times the sum of its squared deviations over these columns.
        """
        return replicate_columns(self, method, count, population, name)

    def _factor(self, population: float | None) -> float:
        if population is None:
            population = self.target.population
        if population is None or not 0 < population < np.inf:
            raise ShiftkitError("Give the size of the population as a number above 0.")
        return population / len(self.shift.source)

    # What their figures' errors need.

    @property
    def groups(self) -> Array | None:
        """The number of each row's group, if each was weighed on its own."""
        return self.procedure.groups.codes if self.procedure.groups else None

    @cached_property
    def adjustment(self) -> Adjustment | None:
        """How the fitting of the weights bears on standard errors, or None if only replicates can show that."""
        return self.target.adjustment(self)

    @cached_property
    def jackknife(self) -> Replicates | None:
        """The replicates that stand in for an adjustment."""
        try:
            return Replicates.drawn(self, "known", "jackknife", _JACKKNIFE_GROUPS).kept()
        except ShiftkitError:
            warn("The weights could not be fitted anew to parts of the rows, so the intervals take them as fixed.")
            return None

    def mean(self, values: Vector) -> Inference:
        """The weighted mean of one number for each source row, with its errors."""
        engine = engine_of(self, VarianceOptions()).carrying({"values": values})
        return engine.estimate([Means("values", values[:1])])[0][0]

    # What a person needs to judge them.

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size."""
        return self._fitted.totals.weights.effective_size

    @property
    def importance_size(self) -> float:
        """The same without the design weights."""
        return self._fitted.totals.importance.effective_size

    @property
    def design_effect(self) -> float:
        """Kish's: by how much the unequal weights multiply a variance, if they have nothing to do with the outcome."""
        return len(self.shift.source) / self.effective_size

    @property
    def margin_of_error(self) -> float:
        """Half the width of the 95% interval for a share of 50%, at the effective size."""
        return wording.margin_of_error(self.effective_size)

    @property
    def range(self) -> tuple[float, float]:
        """The least and the greatest weight."""
        spread = self._fitted.totals.weights
        return spread.least, spread.most

    @property
    def largest_importance(self) -> float:
        return self._fitted.totals.importance.most

    @property
    def is_equal(self) -> bool:
        spread = self._fitted.totals.importance
        return spread.most - spread.least < 1e-9

    @property
    def heaviest(self) -> pd.Series:
        """The largest weights, by the position of their rows."""
        return self._fitted.totals.heaviest

    @cached_property
    def missing(self) -> dict[str, int]:
        """Missing cells in each source column that bears on the weights."""
        return self.target.missing()

    @cached_property
    def dropped(self) -> int:
        """Rows that end with no weight, although they had design weight."""
        if self._fitted.totals.importance.least >= NO_WEIGHT:
            return 0
        return int(carrying(self.shift.source, {"importance": self._fitted.importance}).sum(_dropped_rows))

    @cached_property
    def differences(self) -> Differences:
        """The tests behind `shifted`."""
        return self.target.differences(self)

    @property
    def shifted(self) -> list[str]:
        """Variables that differ between source and target by more than sampling explains.

        Those that differ in a mean or share come first, furthest first; then those that differ in shape or in how
        they go with another. Failing those, any in which the overlap or the estimator found a shift.
        """
        outside = self.uncovered_columns if self.uncovered_notice else []
        return self.differences.names() or outside or list(self.details.get("drivers") or [])

    @property
    def uncovered_notice(self) -> str:
        """The sentence that a verdict starts with where much of the target is uncovered, or else ""."""
        if not (self.uncovered_columns and self.uncovered and self.uncovered > NOTABLE):
            return ""
        return (
            f"About {self.uncovered:.0%} of the target is unlike any source row in "
            f"{listing(self.uncovered_columns, 3)}, so any estimate for the whole target extrapolates."
        )

    @property
    def left_out_notice(self) -> str:
        """The sentence that names the columns in which a shift would go unseen, or else ""."""
        return f"Left out, and so not compared: {listing(self.left_out, 5)}." if self.left_out else ""

    @property
    def finding(self) -> str:
        """The verdict without its notices: what differs, and what the weights do about it."""
        return wording.finding(self)

    @property
    def verdict(self) -> str:
        return " ".join(filter(None, (self.uncovered_notice, self.finding, self.left_out_notice)))

    def facts(self) -> dict[str, str]:
        return wording.facts(self)

    def sections(self) -> list[Section]:
        return [balance_section(self, "text")]

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> "Weights":
        return self

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values, without the weights themselves."""
        return self._json(
            weights=self.name,
            rows=len(self.shift.source),
            effective_size=self.effective_size,
            design_effect=self.design_effect,
            margin_of_error=self.margin_of_error,
            range=self.range,
            largest_weights=self.heaviest.to_numpy(),
            uncovered=self.uncovered,
            uncovered_columns=self.uncovered_columns,
            left_out=self.left_out,
            dropped=self.dropped,
            missing=self.missing,
            shifted=self.shifted,
            depends_on_label=self.depends_on_label,
            details=self.details,
            balance=self.balance.to_dict("records"),
        )


def _times(function: Any, factor: float, frame: pd.DataFrame) -> Vector:
    return np.asarray(function(frame) * factor)


def _dropped_rows(block: Rows) -> int:
    return int(np.count_nonzero((carried(block, "importance") < NO_WEIGHT) & (block.weights > 0)))
