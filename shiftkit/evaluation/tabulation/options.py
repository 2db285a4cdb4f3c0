"""The options of `tabulate` that do not concern the weighing. Its docstring describes them."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shiftkit.base.errors import ShiftkitError, flag
from shiftkit.variance.engine import FEW_ROWS
from shiftkit.weighing.standard_errors import VarianceOptions

_BY_NAME = ("nets", "multiple", "order", "scores", "leads", "differences", "wording")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    statistic: str | Sequence[str] = "mean"
    over: str | None = None
    where: Any = None
    base: str | None = None
    nets: Mapping[str, Any] | None = None
    multiple: Mapping[str, Any] | None = None
    order: Mapping[str, Any] | None = None
    scores: Mapping[str, Any] | None = None
    leads: Mapping[str, Any] | None = None
    differences: Mapping[str, Any] | None = None
    wording: Mapping[str, str] | None = None
    title: str | None = None
    population: float | None = None
    min_rows: float = FEW_ROWS
    level: float = 0.95
    outcome_model: Any = None
    small_areas: bool = False
    variance: str = "linearised"
    replicate_count: int | None = None
    replicate_weights: Any = None
    replicate_scale: Any = None
    replicate_centre: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.min_rows, numbers.Real) and self.min_rows >= 0):
            raise ShiftkitError(f"{flag('min-rows')} must be a number of at least 0, not {self.min_rows}.")
        if not 0 < self.level < 1:
            raise ShiftkitError(f"The level of the intervals must be between 0 and 1, not {self.level}.")
        for option in _BY_NAME:
            if not isinstance(getattr(self, option), Mapping | None):
                raise ShiftkitError(f'{option}= takes a dict by the names of columns, as in {option}={{"q1": ...}}.')
        self.standard_errors()
        if self.small_areas:
            self._refuse_beside_small_areas()

    def _refuse_beside_small_areas(self) -> None:
        if self.variance not in ("linearised", "linearized") or self.replicate_weights is not None:
            raise ShiftkitError(
                f"The standard errors of small areas come from their model. Leave out {flag('variance')} and "
                f"{flag('replicate-weights')}."
            )
        if self.population is not None:
            raise ShiftkitError(f"Small areas have no totals. Leave out {flag('population')}.")

    def standard_errors(self) -> VarianceOptions:
        return VarianceOptions(
            method=self.variance,
            count=self.replicate_count,
            columns=self.replicate_weights,
            scale=self.replicate_scale,
            centre=self.replicate_centre,
        )

    def recipe(self) -> dict[str, Any]:
        """Those that neither the request nor the analysis records, with None for a default."""
        return {
            "statistic": None if self.statistic == "mean" else self.statistic,
            "base": self.base,
            **{option: getattr(self, option) for option in _BY_NAME},
            "title": self.title,
            "population": self.population,
            "small_areas": self.small_areas or None,
            "min_rows": None if self.min_rows == FEW_ROWS else self.min_rows,
        }
