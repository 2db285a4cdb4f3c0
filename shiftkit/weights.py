"""The result of weighing: the weights, and what a person needs to judge them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from shiftkit import findings
from shiftkit.arrays import Array, Vector, effective_size
from shiftkit.data.cells import looks_like_cells
from shiftkit.data.levels import MISSING, factorize
from shiftkit.data.numbers import to_numbers
from shiftkit.data.rows import Rows
from shiftkit.data.tables import BLOCK_ROWS, MemoryTable, as_table, per_row
from shiftkit.differences import Differences, differences_made, differences_of_figures, differences_of_rows
from shiftkit.errors import ShiftkitError, listing
from shiftkit.importance import Importance
from shiftkit.moments.terms import NumberTerm, blanked
from shiftkit.overlap import NOTABLE
from shiftkit.parallel import one_thread
from shiftkit.results import Result, detail_lines, number, plain
from shiftkit.shift import Shift
from shiftkit.targets import Moments

_HEAVIEST = 10
_FEW_ROWS = 30
_NO_WEIGHT = 1e-6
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
    shift: Shift
    recipe: dict[str, Any]
    warnings: list[str]
    uncovered_columns: list[str] = field(default_factory=list)
    """Where the uncovered part lies. Empty if the luck of the draw explains it."""
    left_out: list[str] = field(default_factory=list)
    """Source columns that were not compared with the target's rows: ids, text, dates, and those that it lacks."""

    @cached_property
    def effective_size(self) -> float:
        """Kish's effective sample size."""
        return effective_size(self.values)

    @cached_property
    def heaviest(self) -> pd.Series:
        """The largest weights, by the position of their rows."""
        values, found = self.values, []
        for start in range(0, len(values), BLOCK_ROWS):
            block = values[start : start + BLOCK_ROWS]
            found.append(start + np.argpartition(-block, min(_HEAVIEST, len(block)) - 1)[:_HEAVIEST])
        positions = np.sort(np.concatenate(found))
        return pd.Series(values[positions], positions, name="weight").nlargest(_HEAVIEST)

    @cached_property
    def missing(self) -> dict[str, int]:
        """Missing cells in each source column that bears on the weights."""
        source = self.shift.source
        if self.shift.kind != "moments":
            return {column.name: column.missing for column in source.encoder.columns if column.missing}
        moments = self.shift.moments
        terms = {name: term for term in moments.terms for name in term.columns}

        def count(block: Rows) -> Array:
            cells = [(blanked(block.frame, name, term.blanks), term) for name, term in terms.items()]
            return np.array([_missing_cells(column, isinstance(term, NumberTerm)) for column, term in cells])

        return {name: int(cells) for name, cells in zip(terms, source.sum(count), strict=True) if cells}

    @cached_property
    def dropped(self) -> int:
        """Rows that end with no weight, although they had design weight."""
        design, none = self.shift.source.design, self.source_importance < _NO_WEIGHT
        return int(np.count_nonzero(none if design is None else none & (design > 0)))

    @cached_property
    def differences(self) -> Differences:
        """The tests behind `shifted`."""
        if self.shift.kind == "sample":
            return differences_of_rows(self.shift, self.balance, self.values)
        if self.shift.kind == "moments":
            return differences_of_figures(self.shift, self.balance)
        return differences_made(self.shift, self.balance)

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
        if population is None and isinstance(self.shift.known, Moments):
            population = self.shift.known.population
        if population is None or not 0 < population < np.inf:
            raise ShiftkitError("Give the size of the population as a number above 0.")
        return self.values * (population / len(self.values))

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
        cost = f"{len(self.values):,} rows now count as {self.effective_size:,.0f}"
        equal, shifted = bool(np.ptp(self.source_importance) < 1e-9), self.shifted
        if self.shift.kind in ("selection", "none"):
            moved = f", which moves {listing(shifted, 3)} most" if shifted else ""
            return "All rows keep their weight." if equal else f"The rows were weighed as given{moved}; {cost}."
        differences, rows = self.differences, self.shift.kind == "sample"
        if not shifted:
            near = effective_size(self.source_importance) > 0.97 * len(self.values)
            weights = "are equal" if equal else "are near 1" if near else f"vary all the same, and {cost}"
            if doubt := findings.too_few(differences, wary=rows and _hardly_a_sample(self.shift.target)):
                return f"{doubt}. The weights {weights}."
            return f"No shift can be shown; the weights {weights}.{findings.what_could_hide(differences)}"
        if differences.found:
            found = findings.what_differs(differences)
        else:
            found = f"The source differs from the target in {listing(shifted, 3)}, though in no mean or share alone"
        if equal:
            return f"{found}, but the weights are equal and correct nothing."
        if not differences.found:
            return f"{found}; {cost}."
        effect = (
            findings.effect_on_rows(differences, self.balance) if rows else findings.effect_on_figures(self.balance)
        )
        return f"{found}. {effect}; {cost}."

    def facts(self) -> dict[str, str]:
        gaps, n_rows = self.balance[["gap_before", "gap_after"]].abs().max(), len(self.values)
        facts = {
            "Weights": self.name,
            "Effective size": f"{self.effective_size:,.0f} of {n_rows:,} ({self.effective_size / n_rows:.0%})",
            "Largest weights": ", ".join(number(value, 3) for value in self.heaviest[:3]) + " (the mean is 1)",
        }
        if self.shift.kind in ("moments", "sample"):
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
        found: dict[str, Any] = plain({
            "verdict": self.verdict,
            "weights": self.name,
            "rows": len(self.values),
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
        return found

    def __repr__(self) -> str:
        return self.summary()


def _hardly_a_sample(target: Rows) -> bool:
    """A handful of rows, or a table of cells that was given as if each cell were one row."""
    if target.sampling.counts is not None:
        return False
    return len(target) < _FEW_ROWS or (target.design is not None and looks_like_cells(target))


def _missing_cells(column: pd.Series, numeric: bool) -> int:
    return int(np.sum(np.isnan(to_numbers(column)) if numeric else factorize(column)[0] == MISSING))
