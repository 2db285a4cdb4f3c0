"""Why the figures could not be met, and by how much they were missed."""

import json

import numpy as np

from shiftkit.plugin import MomentMatrices, Rows, Vector, listing
from shiftkit_builtin.weights.moment_matching.calibration import TOLERANCE, Calibration
from shiftkit_builtin.weights.moment_matching.links import Exponential, Link

NEAREST = "For the nearest fit, use the weights moment-matching:nearest=true."
# Bounds on cost: the search is one fit for each term.
_SEARCH_ROWS = 20_000
_SEARCH_TERMS = 30


def explain(calibration: Calibration, link: Link) -> str:
    """The message for figures that this link cannot meet."""
    matrices = calibration.matrices
    if fault := lone_fault(matrices):
        return fault
    if link.is_bounded and calibration.is_feasible(Exponential()):
        return (
            f"Weights between {link.lower:g} and {link.upper:g} cannot meet the figures for "
            f"{listing(_at_odds(calibration, link))}, though unbounded ones can. Widen the bounds. {NEAREST}"
        )
    return (
        f"No weights on these rows can meet the figures for {listing(_at_odds(calibration, Exponential()))} "
        f"together. Check them against each other, or leave one out. {NEAREST}"
    )


def lone_fault(matrices: MomentMatrices) -> str | None:
    """The first figure that is out of reach whatever the others are."""
    functions = matrices.functions
    sums, bases = (part[1:] for part in matrices.sum(lambda d: (d.sums(d.weights), d.bases(d.weights))))
    is_empty = functions.goals + sums / np.where(bases > 0, bases, np.nan) < 1e-13
    for figure, goal, base, has_no_rows in zip(functions.figures, functions.goals, bases, is_empty, strict=True):
        if base == 0:
            hints = functions.subgroup_warnings(matrices.rows) or ["Check its spelling, or leave it out."]
            return f'No source row has a value for "{figure.subject}". {hints[0]}'
        if figure.statistic == "share" and goal > 0 and has_no_rows:
            others = zip(functions.figures, is_empty, strict=True)
            filled = [other.cell for other, empty in others if other.subject == figure.subject and not empty]
            return (
                f'"{figure.subject}" has a share of {goal:.3g} for "{figure.level}", but no source row has that '
                f"level. {_advice_on_empty(figure.cell, filled)} {NEAREST}"
            )
    return _out_of_range(matrices)


def _advice_on_empty(cell: dict[str, str], filled: list[dict[str, str]]) -> str:
    """Of a joint cell's levels, the one that is in the fewest cells with rows is the likeliest cause."""
    name = min(reversed(cell), key=lambda name: sum(other.get(name) == cell[name] for other in filled))
    recode = json.dumps({name: {"MERGED": [cell[name], "ANOTHER LEVEL"]}}, ensure_ascii=False)
    return (
        f"Mend its spelling, or merge it with another level by --recode (recode={recode} in Python). If such people "
        "are no part of your target, leave them out with --universe (universe= of Moments.read)."
    )


def _out_of_range(matrices: MomentMatrices) -> str | None:
    functions = matrices.functions

    def extremes(block: Rows) -> list[Vector]:
        columns = [term.numbers(block.frame)[block.weights > 0] for term in functions.numbers]
        return [np.array([(np.nanmin(x, initial=np.inf), np.nanmax(x, initial=-np.inf)) for x in columns])]

    by_block = np.array(matrices.rows.sum(extremes))
    for at, term in enumerate(functions.numbers):
        figure = term.figure
        low = by_block[:, at, 0].min()
        high = by_block[:, at, 1].max()
        if figure.statistic == "sd":
            reachable = figure.value**2 <= (high - term.centre) * (term.centre - low)
        else:
            reachable = low <= figure.value <= high
        if not reachable:
            name = {"sd": "standard deviation", "total": "total per head"}.get(figure.statistic, figure.detail)
            return (
                f'Cannot reach a {name} of {figure.value:g} for "{figure.subject}": the source runs from {low:g} '
                f"to {high:g}. {figure.check} {NEAREST}"
            )
    return None


def _at_odds(calibration: Calibration, link: Link) -> list[str]:
    """A set of variables that cannot be met together, from which none can be spared."""
    functions = calibration.matrices.functions
    rows = calibration.matrices.rows
    if len(functions.terms) > _SEARCH_TERMS or len(rows) > _SEARCH_ROWS or len(functions.goals) > 300:
        # Too costly to search. The largest coefficients of the nearest fit point the same way.
        push = np.abs(calibration.nearest(link) * calibration.scale)[1:]
        guilty = [functions.figures[at] for at in np.argsort(-push) if push[at] > 0.05 * push.max()]
    else:
        terms = functions.terms
        for spared in functions.terms:
            others = [term for term in terms if term is not spared]
            if others and not Calibration(MomentMatrices(functions.only(others), rows)).is_feasible(link):
                terms = others
        guilty = functions.only(terms).figures
    return list(dict.fromkeys(figure.subject for figure in guilty))


def missed(calibration: Calibration, misses: Vector) -> dict[str, str]:
    """Each figure that was not met, worst first, with what was reached."""
    functions = calibration.matrices.functions
    result = {}
    sizes = np.nan_to_num(np.abs(misses / calibration.scale)[1:], nan=np.inf)
    figures = functions.figures
    goals = functions.goals
    for at in np.argsort(-sizes)[: np.count_nonzero(sizes > TOLERANCE)]:
        figure = figures[at]
        asked = goals[at]
        reached = goals[at] + misses[1 + at]
        if figure.statistic == "sd":
            asked = asked**0.5
            reached = reached**0.5
        name = f"share below the {figure.detail}" if figure.statistic == "quantile" else figure.detail
        result[f"{figure.subject} ({name})"] = f"{reached:.6g} for {asked:.6g}"
    return result
