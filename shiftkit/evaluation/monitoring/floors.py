"""The worst that each metric may be."""

import numbers
from collections.abc import Mapping
from typing import Any

from shiftkit.base.errors import ShiftkitError, listing
from shiftkit.evaluation.metrics import Metric, metric_of


def floors_of(floor: Any, metrics: Mapping[str, Metric]) -> dict[str, float]:
    """By the names of the metrics, from one number or from a dict."""
    if floor is None:
        return {}
    names = list(metrics)
    if not isinstance(floor, Mapping):
        if len(names) > 1:
            raise ShiftkitError(
                f"Say which metric the floor is for, as in --floor {names[0]}={floor} (a dict in Python)."
            )
        floor = {names[0]: floor}

    floors = {}
    for given, value in floor.items():
        name = given if given in names else metric_of(given).name
        if name not in metrics:
            raise ShiftkitError(f'There is a floor for "{name}", but the metrics are {listing(names)}.')
        least, most = metrics[name].limits
        if not (isinstance(value, numbers.Real) and least <= float(value) <= most):
            raise ShiftkitError(f"The floor of {name} must be between {least:g} and {most:g}, not {value}.")
        floors[name] = float(value)
    return floors


def beyond(metric: Metric, floor: float) -> str:
    """How a sentence says that a value is worse."""
    if metric.ideal is not None:
        return f"more than {metric.badness(floor):g} from its ideal of {metric.ideal:g}"
    return f"above its limit of {floor:g}" if metric.is_loss else f"below its floor of {floor:g}"
