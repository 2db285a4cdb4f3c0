"""What the pages of `estimate` and `monitor` have of their own."""

from typing import Any

from markupsafe import Markup

from shiftkit.evaluation.estimation.result import Estimate
from shiftkit.evaluation.monitoring.result import HEADER, Monitoring
from shiftkit.plots.ranges import over_time, sensitivity
from shiftkit.reporting.pictures import picture
from shiftkit.reporting.tables import Grid


def of_estimate(result: Estimate) -> Markup:
    return picture(sensitivity, result, "The bounds at each strength of unmeasured selection")


def of_monitoring(result: Monitoring) -> dict[str, Any]:
    metrics = [
        (
            name,
            picture(over_time, result, f"{name} in each period", metric=name),
            Grid(HEADER, result.lines(name), range(2, len(HEADER))),
        )
        for name in result.metrics
    ]
    return {"metrics": metrics, "last": result.last}
