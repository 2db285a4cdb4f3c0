"""The report's content, section by section. The wording and the layout are in page.html and page.css."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from shiftkit import plots
from shiftkit.base.errors import counted
from shiftkit.base.text import number
from shiftkit.evaluation.comparison.result import Comparison
from shiftkit.evaluation.estimation.result import Estimate
from shiftkit.evaluation.monitoring.result import Monitoring
from shiftkit.evaluation.regression.result import Regression
from shiftkit.evaluation.tabulation.result import Tables
from shiftkit.files.atomic import replacing
from shiftkit.learning.models import ShiftModel
from shiftkit.plots.gains import MOST_CANDIDATES, curve_of
from shiftkit.plots.gaps import MOST_VARIABLES, SMALL_GAP, largest_gaps
from shiftkit.plots.samples import SAMPLE_ROWS
from shiftkit.plots.spread import shows_overlap
from shiftkit.problem.recipes import call_of, versions
from shiftkit.reporting import figures, ranges, tables
from shiftkit.reporting.pictures import picture
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result

_DISTRIBUTIONS = 6  # Three rows of two.
_SHOWN_ELSEWHERE = ("Shift", "Effective size", "Largest gap", "Largest weights", "Target not covered", "Missing values")
"""Facts that have a place of their own on the page."""
_OWN_PAGES: dict[type, tuple[str, Callable[[Any], Any]]] = {
    Estimate: ("estimate.html", ranges.of_estimate),
    Monitoring: ("monitor.html", ranges.of_monitoring),
    Tables: ("tables.html", figures.crosstabs),
    Regression: ("regression.html", figures.coefficients),
}
"""For a result with sections of its own: a template that extends page.html, and what that is given as `own`."""


def write_report(result: Result, path: Path, command: str | None = None, warnings: Sequence[str] = ()) -> Path:
    """Write the page for any result, whole or not at all. `command` stands in for the Python call."""
    weights = result.weighing()
    recipe = result.recipe_ if isinstance(result, ShiftModel) else getattr(result, "recipe", weights.recipe)
    varied = bool(np.ptp(weights.values) > 1e-9)
    environment = Environment(
        loader=PackageLoader("shiftkit.reporting", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, counted=counted, file=lambda name: Path(name).name)
    template, content = _OWN_PAGES.get(type(result), ("page.html", lambda _: None))
    page = environment.get_template(template).render(
        own=content(result),
        verdict=result.verdict,
        weights=weights,
        shows_target=weights.target.shows_target,
        warnings=list(dict.fromkeys([*result.doubts(), *warnings])),
        facts={name: text for name, text in result.facts().items() if name not in _SHOWN_ELSEWHERE},
        balance=_balance(weights),
        spread=_spread(weights) if varied else None,
        missing=tables.missing(_missing(result), len(weights.values)),
        curve=(curve := curve_of(result)),
        curve_plot=curve and picture(plots.gain_curve, result, curve.title),
        comparison=_comparison(result) if isinstance(result, Comparison) else None,
        recipe=recipe,
        command=command or call_of(recipe),
        versions=versions() | {each["package"]: each["version"] for each in _plugins(result)},
    )
    with replacing(path) as stream:
        # A file's name on the command line need not be valid Unicode.
        stream.write(page.encode(errors="replace"))
    return path


def _balance(weights: Weights) -> dict[str, Any] | None:
    gaps = largest_gaps(weights)
    if gaps.empty or not (weights.target.shows_target or gaps["gap_before"].max() > 1e-9):
        return None
    return {
        "plot": picture(plots.balance, weights, "The gap of each variable before and after weighting"),
        "variables": len(gaps),
        "plotted": min(len(gaps), MOST_VARIABLES),
        "small": SMALL_GAP,
        "largest": gaps.max().tolist(),
        "beyond": (gaps > SMALL_GAP).sum().tolist(),
        "distributions": [
            picture(plots.distribution, weights, f"The distribution of {name}", variable=name)
            for name in gaps.index[:_DISTRIBUTIONS]
        ],
        "sampled": SAMPLE_ROWS if max(map(len, weights.shift.sides)) > SAMPLE_ROWS else None,
        "table": tables.balance(weights),
    }


def _spread(weights: Weights) -> dict[str, Any]:
    has_overlap = shows_overlap(weights)
    return {
        "plot": picture(plots.weights, weights, "The distribution of the weights"),
        "overlap": picture(plots.overlap, weights, "The importance of source and target rows") if has_overlap else None,
        "least": round(weights.values.min(), 4),
        "zeros": len(weights.values) - np.count_nonzero(weights.values),
        "heaviest": tables.heaviest(weights),
    }


def _missing(result: Result) -> dict[str, int]:
    """A model also reads columns that have no bearing on the weights."""
    of_model = result.summary_["missing"] if isinstance(result, ShiftModel) else {}
    return {**result.weighing().missing, **of_model}


def _comparison(result: Comparison) -> dict[str, Any]:
    n_scored = int(result["difference"].notna().sum())
    return {
        "plot": picture(plots.candidates, result, "Each candidate's difference from unweighted") if n_scored else None,
        "plotted": MOST_CANDIDATES if n_scored > MOST_CANDIDATES else None,
        "metric": result.metric,
        "table": tables.candidates(result),
        "failed": [row for row in result.itertuples() if row.error],
    }


def _plugins(result: Result) -> list[dict[str, str]]:
    return [each for each in getattr(result, "plugins_", []) if each["package"] and each["version"]]
