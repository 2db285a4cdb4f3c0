"""One quantity, from all that is known of the target. `estimate`, `monitor` and `thresholds` share it."""

from dataclasses import dataclass

import numpy as np

from shiftkit.base.errors import warn
from shiftkit.evaluation.estimation import unseen
from shiftkit.evaluation.estimation.quantities import Found, Quantity
from shiftkit.evaluation.estimation.unseen import Ranges
from shiftkit.targets.labelled import LabelSelection
from shiftkit.variance.inference import TOO_FEW_CLUSTERS, Inference


@dataclass(frozen=True, kw_only=True)
class Assessment:
    found: Found
    """Before the target's labels were heard."""
    ranges: Ranges
    """After."""
    shown: Inference | None = None
    """The labelled rows' mean residual, for that part of the target which has labels."""
    n_labelled: int = 0
    selection: LabelSelection | None = None
    """What selected those rows, unless they may be a random few."""


def assess(quantity: Quantity) -> Assessment:
    weights = quantity.analysis.weights
    level = quantity.analysis.level
    found = quantity.find()
    estimated = found.in_target
    if np.isnan(estimated.mean.standard_error):
        warn("The estimate rests on one row alone, and so has no interval.")
    elif estimated.too_few_clusters and found.varies:
        warn(f"The estimate {TOO_FEW_CLUSTERS}")
    labelled = quantity.labelled
    if labelled is None or found.labelled_scores is None or estimated.is_published:
        ranges = unseen.ranges(weights, estimated, level)
        if not found.varies and quantity.kind != "proportion" and ranges.standard_error <= 1e-14 * abs(found.in_source):
            warn(
                f"Every row gives {found.in_source:g}, so the interval has no width. "
                "Rarer values may exist in the target."
            )
        return Assessment(found=found, ranges=ranges.within(quantity.limits))

    expected = estimated.mean.value if estimated.expected is None else estimated.expected[labelled.positions]
    residuals = found.labelled_scores - expected
    # A few labels can miss a tail, so that their variance is pooled with the source's if that is larger.
    least_spread = float(residuals.var() + estimated.residuals.var()) / 2
    shown = labelled.mean(weights.shift.target, residuals, least_spread)
    selection = labelled.selection
    if selection and (selection.lacking or not (weights.target.labelled and weights.target.labelled.selection)):
        warn(selection.sentence)
    ranges = unseen.labelled_ranges(weights, estimated, shown, selection.lacking if selection else 0.0, level)
    return Assessment(
        found=found, ranges=ranges.within(quantity.limits), shown=shown, n_labelled=len(residuals), selection=selection
    )
