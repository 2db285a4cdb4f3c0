"""From fitted weights, and the user's choice of method, to the engine that gives their figures' errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from shiftkit.base.errors import ShiftkitError, flag
from shiftkit.data.encoding import Encoder
from shiftkit.data.rows import Rows
from shiftkit.variance.adjustment import Adjustment
from shiftkit.variance.blocks import carrying
from shiftkit.variance.engine import Engine, Scale
from shiftkit.variance.replication import CENTRES
from shiftkit.variance.shipped import Shipped, are_names
from shiftkit.weighing.replicates import METHODS, Replicates, ShippedReplicates

if TYPE_CHECKING:
    from shiftkit.weighing.result import Weights


@dataclass(frozen=True, kw_only=True)
class VarianceOptions:
    """What the user asked for."""

    method: str = "linearised"
    count: int | None = None
    columns: Any = None
    scale: Any = None
    centre: str | None = None

    def __post_init__(self) -> None:
        if self.method not in ("linearised", "linearized", *METHODS):
            raise ShiftkitError(f'The variance is "linearised", "jackknife" or "bootstrap", not "{self.method}".')
        if self.columns is not None and self.method in METHODS:
            raise ShiftkitError(f"Give either {flag('variance')} or {flag('replicate-weights')}, not both.")
        if self.columns is None and self.scale is not None:
            raise ShiftkitError(f"{flag('replicate-scale')} goes with {flag('replicate-weights')}.")
        if self.count is not None and self.method not in METHODS:
            raise ShiftkitError(f"{flag('replicate-count')} goes with a {flag('variance')} of jackknife or bootstrap.")
        if self.centre not in (None, *CENTRES):
            raise ShiftkitError(f'{flag("replicate-centre")} is "mean" or "full", not "{self.centre}".')
        if self.centre is not None and self.columns is None and self.method not in METHODS:
            raise ShiftkitError(
                f"{flag('replicate-centre')} goes with {flag('replicate-weights')}, or with a {flag('variance')} of "
                "jackknife or bootstrap."
            )

    def recipe(self) -> dict[str, Any]:
        return {
            "variance": self.method if self.method in METHODS else None,
            "replicate_count": self.count,
            "replicate_weights": self.columns if self.columns is None or are_names(self.columns) else "(array)",
            "replicate_scale": self.scale,
            "replicate_centre": self.centre,
        }


def engine_of(
    weights: "Weights",
    options: VarianceOptions,
    scale: Scale = "known",
    *,
    columns: Sequence[str] = (),
    adjustment: Adjustment | None = None,
) -> Engine:
    """`columns` are those that the statistics read. Any `adjustment` takes the place of the weights' own."""
    adjustment = adjustment or weights.adjustment
    replicates = _replicates(weights, options, scale)
    if replicates is None and adjustment is None:
        replicates = weights.jackknife
    adjustment = adjustment or Adjustment()

    problem = weights.problem
    table = problem.table
    if isinstance(replicates, ShippedReplicates):
        columns = [*columns, *replicates.shipped.table.columns]
    if not (weights.target.shows_target or weights.is_computed):
        table = table.only(list(dict.fromkeys(columns or table.columns[:1])))  # A stream then reads no others.
    rows = Rows(table, Encoder([]), problem.sampling, None, problem.n_jobs)
    return Engine(carrying(rows, {"weights": weights.per_row}), adjustment, scale, replicates)


def _replicates(weights: "Weights", options: VarianceOptions, scale: Scale) -> Replicates | None:
    centre = options.centre or "mean"
    if options.method in METHODS:
        return Replicates.drawn(weights, scale, options.method, options.count, centre=centre)
    if options.columns is None:
        return None
    problem = weights.problem
    shipped = Shipped.of(
        options.columns, problem.given_table, problem.settings.get("sample_weight"), problem.sampling.scale
    )
    scales = shipped.scales(weights.shift.source.weights, options.scale)
    fields: dict[str, Any] = {"weights": weights, "scale": scale, "scales": scales, "centre": centre}
    # The problem's table has the columns as they came, unless codes in it were blanked.
    if are_names(options.columns) and not (weights.target.shows_target or problem.missing):
        return ShippedReplicates(**fields, designs=shipped.design, name="shipped", shipped=shipped)
    return Replicates(**fields, designs=shipped.design, name="shipped")


def method_of(weights: "Weights", engine: Engine) -> str:
    """How the standard errors were found, in words."""
    replicates = engine.replicates
    if isinstance(replicates, Replicates):
        text = replicates.description
    elif weights.target.takes_as_fixed(weights) or weights.adjustment is None:
        text = "Linearised, with the weights as fixed"
    else:
        text = "Linearised, allowing for the fitting of the weights"
    shift = weights.shift
    if shift.kind == "sample" and shift.cells is None:
        text += "; the target's own sampling error and any imbalance are in them"
        if shift.margins and replicates is None:
            text += "; what the figures take off that error is not"
    return text
