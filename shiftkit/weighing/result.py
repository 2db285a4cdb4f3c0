"""The result of weighing: the weights, and what a person needs to judge them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector, effective_size
from shiftkit.base.errors import ShiftkitError, listing
from shiftkit.base.text import detail_lines, number, to_json
from shiftkit.data.computed import Computed
from shiftkit.data.tables import BLOCK_ROWS, MemoryTable, as_table, per_row
from shiftkit.parallel.tasks import one_thread
from shiftkit.shifts import findings
from shiftkit.shifts.differences import Differences
from shiftkit.shifts.overlap import NOTABLE
from shiftkit.shifts.shift import Shift
from shiftkit.targets.target import BoundTarget
from shiftkit.weighing.importance import Importance
from shiftkit.weighing.replicates import replicate_columns
from shiftkit.weighing.summary import Result

HEAVIEST = 10  # As many as a page shows at a glance.
NO_WEIGHT = 1e-6
"""An exponential link meets a share of 0 only in the limit."""


@dataclass(repr=False, eq=False)
class Weights(Result):
    """Weights for the source's rows."""

    values: Vector
    """One a row: finite, not negative, mean 1, design weights multiplied in."""
    source_importance: Vector
    """`values` without the design weights."""
    balance: pd.DataFrame
    """Each variable before, after and in the target, with standardised gaps."""
    uncovered: float | None
    """Share of the target that no source row stands for, where the target shows it."""
    name: str
    details: dict[str, Any]
    """What the estimator chose."""
    depends_on_label: bool
    function: Importance
    target: BoundTarget
    recipe: dict[str, Any]
    warnings: list[str]
    uncovered_columns: list[str] = field(default_factory=list)
    """Where the uncovered part lies. Empty if the luck of the draw explains it."""
    left_out: list[str] = field(default_factory=list)
    """Source columns that were not compared with the target's rows: ids, text, dates, and those that it lacks."""

    @property
    def shift(self) -> Shift:
        return self.target.shift

    @cached_property
    def effective_size(self) -> float:
        """Kish's effective sample size."""
        return effective_size(self.values)

    @cached_property
    def importance_size(self) -> float:
        """The same without the design weights."""
        return effective_size(self.source_importance)

    @cached_property
    def is_equal(self) -> bool:
        return bool(np.ptp(self.source_importance) < 1e-9)

    def importance_at(self, positions: Array) -> Vector:
        """`source_importance` at these rising positions."""
        return self.source_importance[positions]

    @cached_property
    def heaviest(self) -> pd.Series:
        """The largest weights, by the position of their rows."""
        values, result = self.values, []
        for start in range(0, len(values), BLOCK_ROWS):
            block = values[start : start + BLOCK_ROWS]
            result.append(start + np.argpartition(-block, min(HEAVIEST, len(block)) - 1)[:HEAVIEST])
        positions = np.sort(np.concatenate(result))
        return pd.Series(values[positions], positions, name="weight").nlargest(HEAVIEST)

    @cached_property
    def missing(self) -> dict[str, int]:
        """Missing cells in each source column that bears on the weights."""
        return self.target.missing()

    @cached_property
    def dropped(self) -> int:
        """Rows that end with no weight, although they had design weight."""
        design_weights, none = self.shift.source.design_weights, self.source_importance < NO_WEIGHT
        return int(np.count_nonzero(none if design_weights is None else none & (design_weights > 0)))

    @cached_property
    def differences(self) -> Differences:
        """The tests behind `shifted`."""
        return self.target.differences(self)

    @property
    def shifted(self) -> list[str]:
        """Variables that differ between source and target by more than chance explains.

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

    def importance(self, X: Any, y: Any = None) -> Vector:
        """The importance of new rows, on the scale of `source_importance`. Some weights need their label."""
        table = as_table(X, "the new rows")
        label = self.function.label
        if label and y is not None:
            table = MemoryTable(table.load().assign(**{label: per_row(y, table, "y")}), table.name)
        elif label and label not in table.columns:
            raise ShiftkitError(f'These weights depend on the label "{label}". Give it for the new rows as y.')
        with one_thread():
            return self.function(table, self.shift.source.n_jobs)

    def scaled(self, population: float | None = None) -> Vector:
        """The weights, adding up to the population's size. Left out, it is the one that the figures give."""
        return self.values * self._factor(population)

    def column(self, population: float | None = None) -> Vector | Computed:
        """The weights for `shiftkit.write`: of mean 1, or adding up to `population`."""
        return self.values if population is None else self.scaled(population)

    def replicates(
        self,
        method: str = "jackknife",
        count: int | None = None,
        *,
        population: float | None = None,
        name: str = "shift_weight",
    ) -> pd.DataFrame:
        """Replicate weights, each fitted anew, on the scale of `column(population)`. The method may be "bootstrap".

        A figure's variance is `attrs["scale"]` times the sum of its squared deviations over these columns.
        """
        return replicate_columns(self, method, count, population, name)

    def _factor(self, population: float | None) -> float:
        population = self.target.population if population is None else population
        if population is None or not 0 < population < np.inf:
            raise ShiftkitError("Give the size of the population as a number above 0.")
        return population / len(self.shift.source)

    @property
    def verdict(self) -> str:
        return " ".join(filter(None, (self.uncovered_notice, self.finding, self.left_out_notice)))

    @property
    def left_out_notice(self) -> str:
        """The sentence that names the columns in which a shift would go unseen, or else ""."""
        return f"Left out, and so not compared: {listing(self.left_out, 5)}." if self.left_out else ""

    @property
    def finding(self) -> str:
        """The verdict without its notices: what differs, and what the weights do about it."""
        cost = f"{len(self.shift.source):,} rows now count as {self.effective_size:,.0f}"
        equal, shifted = self.is_equal, self.shifted
        if not self.target.shows_target:
            moved = f", which moves {listing(shifted, 3)} most" if shifted else ""
            return "All rows keep their weight." if equal else f"The rows were weighed as given{moved}; {cost}."
        differences = self.differences
        if not shifted:
            near = self.importance_size > 0.97 * len(self.shift.source)
            weights = "are equal" if equal else "are near 1" if near else f"vary all the same, and {cost}"
            if warning := findings.too_few(differences, wary=self.target.is_scant):
                return f"{warning}. The weights {weights}."
            return f"No shift can be shown; the weights {weights}.{findings.what_could_hide(differences)}"
        if differences.significant:
            result = findings.what_differs(differences)
        else:
            result = f"The source differs from the target in {listing(shifted, 3)}, though in no mean or share alone"
        if equal:
            return f"{result}, but the weights are equal and correct nothing."
        if not differences.significant:
            return f"{result}; {cost}."
        return f"{result}. {self.target.effect(differences, self.balance)}; {cost}."

    def facts(self) -> dict[str, str]:
        gaps, n_rows = self.balance[["gap_before", "gap_after"]].abs().max(), len(self.shift.source)
        facts = {
            "Weights": self.name,
            "Effective size": f"{self.effective_size:,.0f} of {n_rows:,} ({self.effective_size / n_rows:.0%})",
            "Largest weights": ", ".join(number(value, 3) for value in self.heaviest[:3]) + " (the mean is 1)",
        }
        if self.target.shows_target:
            facts["Largest gap"] = f"{gaps.iloc[0]:.3f} before, {gaps.iloc[1]:.3f} after (standard deviations)"
        if self.dropped:
            facts["Rows with no weight"] = f"{self.dropped:,} ({self.dropped / n_rows:.1%})"
        if self.uncovered is not None:
            facts["Target not covered"] = f"{self.uncovered:.1%}"
        return facts | detail_lines({"missing_values": self.missing, **self.details})

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> "Weights":
        return self

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values, without the weights themselves."""
        result: dict[str, Any] = to_json({
            "verdict": self.verdict,
            "weights": self.name,
            "rows": len(self.shift.source),
            "effective_size": self.effective_size,
            "largest_weights": self.heaviest.to_numpy(),
            "uncovered": self.uncovered,
            "uncovered_columns": self.uncovered_columns,
            "left_out": self.left_out,
            "dropped": self.dropped,
            "missing": self.missing,
            "shifted": self.shifted,
            "depends_on_label": self.depends_on_label,
            "details": self.details,
            "balance": self.balance.to_dict("records"),
            "warnings": self.warnings,
        })  # fmt: skip
        return result

    def __repr__(self) -> str:
        return self.summary()
