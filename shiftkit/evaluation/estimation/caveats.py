"""What an estimate rests on, and what it could not see, in plain sentences."""

from collections.abc import Sequence

from shiftkit.base.errors import listing, warn
from shiftkit.data.places import match_column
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
            "with --target or --moments (a Sample or Moments in Python), in their place. Or write replicates with "
            "weigh --replicates, and give them to tabulate with --replicate-weights."
        )


def warn_of_known_outcome(weights: Weights, name: str) -> None:
    for target in (rows.table for rows in weights.shift.sides[1:] if match_column(name, rows.table.columns)):
        warn(
            f'"{name}" is also in {target.name}, but an outcome is never used there, nor to find the weights. '
            "If selection depends on it, this estimate is off. To use it, give --target-label (labels= of Sample)."
        )


def unseen_by_weights(weights: Weights, used: Sequence[str]) -> list[str]:
    """Of the columns that a model reads, those whose shift the weights can neither show nor correct."""
    return [name for name in used if weights.target.shows_target and not match_column(name, weights.target.columns)]
