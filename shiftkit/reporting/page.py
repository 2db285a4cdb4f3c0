"""The report: any result's description, and then the diagnostics of its weights, laid out by page.html."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from shiftkit import plots
from shiftkit.base.as_html import Html, anchor, styles
from shiftkit.base.display import Description, Section
from shiftkit.base.errors import counted
from shiftkit.base.text import number
from shiftkit.files.atomic import replacing
from shiftkit.plots.gaps import MOST_VARIABLES, SMALL_GAP, largest_gaps
from shiftkit.plots.samples import SAMPLE_ROWS
from shiftkit.plots.spread import shows_overlap
from shiftkit.problem.recipes import call_of, versions
from shiftkit.reporting import tables
from shiftkit.reporting.pictures import drawn, picture
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result

_DISTRIBUTIONS = 6  # Three rows of two.
_OWN_ANCHORS = ("verdict", "balance", "weights", "reproduce")


def write_report(result: Result, path: Path, command: str | None = None, warnings: Sequence[str] = ()) -> Path:
    """Write the page for any result, whole or not at all. `command` stands in for the Python call."""
    description = result.description()
    recipe = _recipe(result)
    if recipe and not command:
        command = call_of(recipe)
    function = recipe["function"] if recipe else type(result).__name__.lower()
    page = _template().render(
        html=Html(partial(drawn, result)),
        title=f"shiftkit {function}",
        source=Path(recipe["source"]).name if recipe else "",
        scope=result.scope(),
        description=description,
        prose=_prose(description),
        sections=_by_anchor(description.shown("always", "page")),
        style=Markup("\n".join(dict.fromkeys(styles(description.sections)))),
        warnings=list(dict.fromkeys([*description.warnings, *warnings])),
        command=command,
        seed=recipe["options"].get("random_state") if recipe else None,
        versions=versions() | {each["package"]: each["version"] for each in _plugins(result)},
        **_diagnostics(result),
    )
    with replacing(path) as stream:
        # A file's name on the command line need not be valid Unicode.
        stream.write(page.encode(errors="replace"))
    return path


def _recipe(result: Result) -> dict[str, Any] | None:
    """A model's ends in an underscore, as scikit-learn's fitted attributes do."""
    return getattr(result, "recipe_", None) or getattr(result, "recipe", None)


def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("shiftkit.reporting", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, counted=counted)
    return environment.get_template("page.html")


def _prose(description: Description) -> str:
    """The sentences that the result has said already, which the diagnostics need not repeat."""
    parts = [part for section in description.shown("always", "page") for part in section.parts]
    return " ".join([description.verdict, *(part for part in parts if isinstance(part, str))])


def _by_anchor(sections: Sequence[Section]) -> dict[str, Section]:
    """A title may be a user's text, and a page may hold an id only once."""
    found: dict[str, Section] = {}
    for position, section in enumerate(sections, 1):
        name = anchor(section)
        if not name or name in found or name in _OWN_ANCHORS:
            name = f"{name}-{position}"
        found[name] = section
    return found


def _diagnostics(result: Result) -> dict[str, Any]:
    """What the sections on balance and on the weights show."""
    if not result.has_weights:
        return {"weights": None, "is_weights": False}
    weights = result.weighing()
    is_varied = np.ptp(weights.values) > 1e-9
    return {
        "weights": weights,
        "is_weights": weights is result,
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
        "plot": picture(plots.balance, weights, "The imbalance of each variable before and after weighting"),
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
    of_model = getattr(result, "summary_", {}).get("missing", {})
    return {**result.weighing().missing, **of_model}


def _plugins(result: Result) -> list[dict[str, str]]:
    return [each for each in getattr(result, "plugins_", []) if each["package"] and each["version"]]
