"""What the pages of `tabulate` and `regress` add to the report."""

from typing import Any

from markupsafe import Markup

from shiftkit import plots
from shiftkit.evaluation.regression.result import Regression
from shiftkit.evaluation.tabulation.result import Tables
from shiftkit.plots.intervals import MOST_LINES
from shiftkit.reporting.pictures import picture
from shiftkit.reporting.tables import Grid

_MOST_PLOTS = 40  # Each takes a fifth of a second.


def crosstabs(result: Tables) -> dict[str, Any]:
    def plot(at: int) -> Markup | None:
        crosstab = result.crosstabs[at]
        if at >= _MOST_PLOTS or len(crosstab.frame) < 2 or crosstab.frame["value"].isna().all():
            return None
        options = {"variable": crosstab.variable, "statistic": crosstab.statistic}
        return picture(plots.estimates, result, f"{crosstab.title}, with intervals", **options)

    tables = [
        {"title": each.title, "table": Markup(each.html()), "plot": plot(at)}
        for at, each in enumerate(result.crosstabs)
    ]
    return {"tables": tables, "key": result.key, "lines": MOST_LINES, "plots": _MOST_PLOTS}


def coefficients(result: Regression) -> dict[str, Any]:
    header, *lines = result.lines()
    plot = picture(plots.coefficients, result, "The coefficients, with intervals") if len(lines) > 1 else None
    return {"table": Grid(header, lines, range(1, len(header))), "plot": plot, "lines": MOST_LINES}
