"""The result of weighing: the weights, and what a person needs to judge them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from shiftkit.arrays import Array, Vector, effective_size
from shiftkit.data.levels import MISSING, factorize
from shiftkit.data.numbers import to_numbers
from shiftkit.data.rows import Rows
from shiftkit.data.tables import BLOCK_ROWS, MemoryTable, as_table, per_row
from shiftkit.errors import ShiftkitError, listing
from shiftkit.importance import Importance
from shiftkit.moments.terms import NumberTerm
from shiftkit.parallel import one_thread
from shiftkit.results import Result, detail_lines, number, plain
from shiftkit.shift import Shift
from shiftkit.targets import Moments

_HEAVIEST = 10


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
        numeric = {name: isinstance(term, NumberTerm) for term in moments.terms for name in term.columns}

        def count(block: Rows) -> Array:
            return np.array([_missing_cells(block.column(name), numeric[name]) for name in numeric])

        return {name: int(cells) for name, cells in zip(numeric, source.sum(count), strict=True) if cells}

    @property
    def shifted(self) -> list[str]:
        """Variables that differ between source and target by more than chance explains, furthest first."""
        shift, gaps = self.shift, self.balance["gap_before"].abs()
        sides = [shift.source, shift.target] if shift.kind == "sample" else [shift.source]
        noise = np.sqrt(sum(1 / (len(s) if s.design is None else effective_size(s.design)) for s in sides))
        beyond = gaps > noise * ndtri(1 - 0.005 / max(len(gaps), 1))
        return list(dict.fromkeys(self.balance["variable"][gaps[beyond].sort_values(ascending=False).index]))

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
        cost = f"{len(self.values):,} rows now count as {self.effective_size:,.0f}"
        equal = bool(np.ptp(self.source_importance) < 1e-9)
        shifted, gaps = self.shifted, self.balance[["gap_before", "gap_after"]].abs()
        if self.shift.kind in ("selection", "none"):
            moved = f", which moves {listing(shifted, 3)} most" if shifted else ""
            return "All rows keep their weight." if equal else f"The rows were weighed as given{moved}; {cost}."
        found = f"The source differs from the target in {listing(shifted, 3)}"
        if not shifted:
            if effective_size(self.source_importance) > 0.97 * len(self.values):
                return f"No shift can be shown; the weights are {'equal' if equal else 'near 1'}."
            if self.shift.kind == "sample":
                return f"No mean or share differs by more than chance, but the weights vary: {cost}."
            found = "The source is within chance of the figures"
        if equal:
            return f"{found}, but the weights are equal and correct nothing."
        before, after = np.sqrt((gaps**2).sum())
        effect = f"removes {1 - after / before:.0%} of" if after < before else "does not narrow"
        return f"{found}. Weighting {effect} the gap; {cost}."

    def facts(self) -> dict[str, str]:
        gaps, n_rows = self.balance[["gap_before", "gap_after"]].abs().max(), len(self.values)
        facts = {
            "Weights": self.name,
            "Effective size": f"{self.effective_size:,.0f} of {n_rows:,} ({self.effective_size / n_rows:.0%})",
            "Largest weights": ", ".join(number(value, 3) for value in self.heaviest[:3]) + " (the mean is 1)",
        }
        if self.shift.kind in ("moments", "sample"):
            facts["Largest gap"] = f"{gaps.iloc[0]:.3f} before, {gaps.iloc[1]:.3f} after (standard deviations)"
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


def _missing_cells(column: pd.Series, numeric: bool) -> int:
    return int(np.sum(np.isnan(to_numbers(column)) if numeric else factorize(column)[0] == MISSING))
