"""The report's content, section by section. The wording and the layout are in page.html and page.css."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from shiftkit import plots
from shiftkit.base.as_html import Html, anchor, styles
from shiftkit.base.display import Section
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
from shiftkit.reporting.pictures import drawn, picture
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result

_DISTRIBUTIONS = 6  # Three rows of two.
_OWN_ANCHORS = ("verdict", "balance", "weights", "reproduce")
_OWN_PAGES: dict[type, tuple[str, Callable[[Any], Any]]] = {
    Estimate: ("estimate.html", ranges.of_estimate),
    Monitoring: ("monitor.html", ranges.of_monitoring),
    Tables: ("tables.html", figures.crosstabs),
    Regression: ("regression.html", figures.coefficients),
}
"""For a result with sections of its own: a template that extends page.html, and what that is given as `own`."""


def write_report(result: Result, path: Path, command: str | None = None, warnings: Sequence[str] = ()) -> Path:
    """Write the page for any result, whole or not at all. `command` stands in for the Python call."""
    weights = result.weighing() if result.has_weights else None
    description = result.description()
    sections = _by_anchor(description.shown("always", "page"))
    recipe = getattr(result, "recipe_", None) or getattr(result, "recipe", None) or (weights and weights.recipe)
    template, content = "page.html", None
    if not description.sections and type(result) in _OWN_PAGES:
        template, own = _OWN_PAGES[type(result)]
        content = own(result)
    curve = None if description.sections else curve_of(result)
    page = _template(template).render(
        own=content,
        html=Html(partial(drawn, result)),
        title=f"shiftkit {recipe['function'] if recipe else type(result).__name__.lower()}",
        scope=result.scope(),
        description=description,
        sections=sections,
        style=Markup("\n".join(dict.fromkeys(styles(description.sections)))),
        warnings=list(dict.fromkeys([*description.warnings, *warnings])),
        weights=weights,
        is_weights=weights is result,
        **(_diagnostics(result, weights) if weights else {}),
        curve=curve,
        curve_plot=curve and picture(plots.gain_curve, result, curve.title),
        comparison=_comparison(result) if isinstance(result, Comparison) and not description.sections else None,
        recipe=recipe,
        seed=recipe["options"].get("random_state") if recipe else None,
        command=command or (recipe and call_of(recipe)),
        versions=versions() | {each["package"]: each["version"] for each in _plugins(result)},
    )
    with replacing(path) as stream:
        # A file's name on the command line need not be valid Unicode.
        stream.write(page.encode(errors="replace"))
    return path


def _template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("shiftkit.reporting", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, counted=counted, file=lambda name: Path(name).name)
    return environment.get_template(name)


def _by_anchor(sections: Sequence[Section]) -> dict[str, Section]:
    """A title may be a user's text, and a page may hold an id only once."""
    found: dict[str, Section] = {}
    for position, section in enumerate(sections, 1):
        name = anchor(section)
        if not name or name in found or name in _OWN_ANCHORS:
            name = f"{name}-{position}"
        found[name] = section
    return found


def _diagnostics(result: Result, weights: Weights) -> dict[str, Any]:
    is_varied = np.ptp(weights.values) > 1e-9
    return {
        "shows_target": weights.target.shows_target,
        "balance": _balance(weights),
        "spread": _spread(weights) if is_varied else None,
        "missing": tables.missing(_missing(result), len(weights.values)),
    }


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
