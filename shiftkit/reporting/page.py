"""The report's content, section by section. The wording and the layout are in page.html and page.css."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from shiftkit import plots
from shiftkit.errors import counted
from shiftkit.evaluation.comparison import Comparison
from shiftkit.files.atomic import replacing
from shiftkit.learning.models import ShiftModel
from shiftkit.plots.gains import MOST_CANDIDATES, curve_of
from shiftkit.plots.gaps import MOST_VARIABLES, SMALL_GAP, largest_gaps, shows_target
from shiftkit.plots.samples import SAMPLE_ROWS
from shiftkit.plots.spread import shows_overlap
from shiftkit.recipes import call_of, versions
from shiftkit.reporting import tables
from shiftkit.reporting.pictures import picture
from shiftkit.results import Result, number
from shiftkit.weights import Weights

_DISTRIBUTIONS = 6
_SHOWN_ELSEWHERE = ("Shift", "Effective size", "Largest gap", "Largest weights", "Target not covered", "Missing values")
"""Facts that have a place of their own on the page."""


def write_report(result: Result, path: Path, command: str | None = None, warnings: Sequence[str] = ()) -> Path:
    """Write the page for any result, whole or not at all. `command` stands in for the Python call."""
    found = result.weighing()
    recipe = result.recipe_ if isinstance(result, ShiftModel) else getattr(result, "recipe", found.recipe)
    varied = bool(np.ptp(found.values) > 1e-9)
    environment = Environment(
        loader=PackageLoader("shiftkit.reporting", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, counted=counted, file=lambda name: Path(name).name)
    page = environment.get_template("page.html").render(
        verdict=result.verdict,
        found=found,
        kind=found.shift.kind,
        shows_target=shows_target(found),
        warnings=list(dict.fromkeys([*result.doubts(), *warnings])),
        facts={name: text for name, text in result.facts().items() if name not in _SHOWN_ELSEWHERE},
        balance=_balance(found),
        spread=_spread(found) if varied else None,
        missing=tables.missing(_missing(result), len(found.values)),
        hybrid=_hybrid(result),
        comparison=_comparison(result) if isinstance(result, Comparison) else None,
        recipe=recipe,
        command=command or call_of(recipe),
        versions=versions() | {each["package"]: each["version"] for each in _plugins(result)},
    )
    with replacing(path) as stream:
        # A file's name on the command line need not be valid Unicode.
        stream.write(page.encode(errors="replace"))
    return path


def _balance(found: Weights) -> dict[str, Any] | None:
    gaps = largest_gaps(found)
    if gaps.empty or not (shows_target(found) or gaps["gap_before"].max() > 1e-9):
        return None
    sides = [found.shift.source, found.shift.target] if found.shift.kind == "sample" else [found.shift.source]
    return {
        "plot": picture(plots.balance, found, "The gap of each variable before and after weighting"),
        "variables": len(gaps),
        "plotted": min(len(gaps), MOST_VARIABLES),
        "small": SMALL_GAP,
        "largest": gaps.max().tolist(),
        "beyond": (gaps > SMALL_GAP).sum().tolist(),
        "distributions": [
            picture(plots.distribution, found, f"The distribution of {name}", variable=name)
            for name in gaps.index[:_DISTRIBUTIONS]
        ],
        "sampled": SAMPLE_ROWS if max(map(len, sides)) > SAMPLE_ROWS else None,
        "table": tables.balance(found),
    }


def _spread(found: Weights) -> dict[str, Any]:
    has_overlap = shows_overlap(found)
    return {
        "plot": picture(plots.weights, found, "The distribution of the weights"),
        "overlap": picture(plots.overlap, found, "The importance of source and target rows") if has_overlap else None,
        "least": round(found.values.min(), 4),
        "zeros": len(found.values) - np.count_nonzero(found.values),
        "heaviest": tables.heaviest(found),
    }


def _missing(result: Result) -> dict[str, int]:
    """A model also reads columns that have no bearing on the weights."""
    of_model = result.summary_["missing"] if isinstance(result, ShiftModel) else {}
    return {**result.weighing().missing, **of_model}


def _hybrid(result: Result) -> dict[str, Any] | None:
    if (curve := curve_of(result)) is None:
        return None
    gains = curve[1]
    return {
        "plot": picture(plots.gain_curve, result, "The gain at each threshold, and the one chosen"),
        "over_weighted": gains.max(),
        "over_unweighted": gains.max() - gains[-1],
    }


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
