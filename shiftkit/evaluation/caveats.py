"""What an estimate rests on, and what it could not see, in plain sentences."""

from typing import Any

from shiftkit.data.places import match_column
from shiftkit.errors import listing, warn
from shiftkit.evaluation.variance import is_calibrated
from shiftkit.learning.models import ShiftModel
from shiftkit.weights import Weights

_OWN_COLUMN = "shift_weight"
"""What `weigh` calls the weights that it writes."""


def weighed_columns(found: Weights) -> list[str]:
    """The source's columns in which the figures or rows show the target."""
    if found.shift.kind == "moments":
        return list(dict.fromkeys(name for term in found.shift.moments.terms for name in term.columns))
    return found.shift.target.encoder.names if found.shift.kind == "sample" else []


def assumption(found: Weights, outcome: str) -> str:
    """What must hold for an estimate to be right."""
    kind, names = found.shift.kind, listing(weighed_columns(found), 4)
    if kind == "moments":
        return f"The figures are exact, and explain all of the shift that bears on {outcome}."
    if kind == "sample" and found.depends_on_label:
        return f"Among rows with the same label, {names} behave alike in source and target."
    if kind == "sample":
        return f"Among rows that are alike in {names}, {outcome} behaves the same in source and target."
    if kind == "selection":
        return "The chances of selection are right, and everyone in the target had some chance."
    return "The rows, with any weights that were given, stand for the target."


def doubt_fixed_weights(found: Weights) -> None:
    """Weights in a column no longer show how they were found, which bears on every standard error."""
    names = [*found.function.estimator.reserved_columns()]
    names += [name for name in [found.recipe["options"].get("sample_weight")] if name == _OWN_COLUMN]
    if names and found.shift.kind != "sample" and not is_calibrated(found):
        warn(
            f"The weights in {listing(names)} are taken as fixed. If they were estimated, the interval leaves out "
            "their noise and may be too narrow or too wide. To allow for it, give the target that they came from, "
            "with --target or --moments (a Sample or Moments in Python), in their place."
        )


def doubt_known_outcome(found: Weights, name: str) -> None:
    if found.shift.kind == "sample" and match_column(name, (target := found.shift.target.table).columns):
        warn(
            f'"{name}" is also in {target.name}, but an outcome is never used there, nor to find the weights. '
            "If selection depends on it, this estimate is off: take its mean in the target instead."
        )


def unseen_by_weights(found: Weights, model: Any) -> list[str]:
    """Columns that a model reads, and whose shift the weights can neither show nor correct."""
    if found.shift.kind not in ("moments", "sample"):
        return []
    if isinstance(model, ShiftModel):
        encoder = model.inputs_.encoder
        used = encoder.order if model.inputs_.form == "whole" else encoder.names
    else:
        used = [str(name) for name in getattr(model, "feature_names_in_", ())]
    seen = weighed_columns(found)
    return [name for name in used if not match_column(name, seen)]
