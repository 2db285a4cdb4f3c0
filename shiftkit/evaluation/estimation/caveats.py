"""What an estimate rests on, and what it could not see, in plain sentences."""

from typing import Any

from shiftkit.base.errors import listing, warn
from shiftkit.data.places import match_column
from shiftkit.learning.models import ShiftModel
from shiftkit.weighing.result import Weights

_OWN_COLUMN = "shift_weight"
"""What `weigh` calls the weights that it writes."""


def warn_of_fixed_weights(weights: Weights) -> None:
    """Weights in a column no longer show how they were found, which bears on every standard error."""
    names = [*weights.function.estimator.reserved_columns()]
    names += [name for name in [weights.recipe["options"].get("sample_weight")] if name == _OWN_COLUMN]
    if names and weights.target.takes_as_fixed(weights):
        warn(
            f"The weights in {listing(names)} are taken as fixed. If they were estimated, the interval leaves out "
            "their noise and may be too narrow or too wide. To allow for it, give the target that they came from, "
            "with --target or --moments (a Sample or Moments in Python), in their place."
        )


def warn_of_known_outcome(weights: Weights, name: str) -> None:
    for target in (rows.table for rows in weights.shift.sides[1:] if match_column(name, rows.table.columns)):
        warn(
            f'"{name}" is also in {target.name}, but an outcome is never used there, nor to find the weights. '
            "If selection depends on it, this estimate is off: take its mean in the target instead."
        )


def unseen_by_weights(weights: Weights, model: Any) -> list[str]:
    """Columns that a model reads, and whose shift the weights can neither show nor correct."""
    if not weights.target.shows_target:
        return []
    if isinstance(model, ShiftModel):
        encoder = model.inputs_.encoder
        used = encoder.order if model.inputs_.form == "whole" else encoder.names
    else:
        used = [str(name) for name in getattr(model, "feature_names_in_", ())]
    return [name for name in used if not match_column(name, weights.target.columns)]
