"""What weights did, in words."""

from typing import TYPE_CHECKING

from scipy.special import ndtri

from shiftkit.base.errors import counted, listing
from shiftkit.base.text import detail_lines, number
from shiftkit.shifts import findings

if TYPE_CHECKING:
    from shiftkit.weighing.result import Weights

_NEARLY_EQUAL = 0.97  # Of the rows, as an effective size: the weights then have a standard deviation under 0.18.


def finding(weights: "Weights") -> str:
    """What differs, and what the weights do about it."""
    n_rows = len(weights.shift.source)
    cost = f"{n_rows:,} rows now count as {weights.effective_size:,.0f}"
    groups = weights.procedure.groups
    if not weights.target.shows_target:
        if weights.is_equal:
            return "All rows keep their weight."
        moved = f", which moves {listing(weights.shifted, 3)} most" if weights.shifted else ""
        return f"The rows were weighed as given{moved}; {cost}."
    if groups:  # Shifts of the groups may cancel in the whole, so the tests of the whole prove nothing.
        return (
            f'Each of the {counted(len(groups.levels), "group")} of "{groups.column}" was weighed on its own; {cost}.'
        )
    if not weights.shifted:
        return _no_shift(weights, cost)

    differences = weights.differences
    if differences.significant:
        shift = findings.what_differs(differences)
    else:
        shift = f"The source differs from the target in {listing(weights.shifted, 3)}, though in no mean or share alone"
    if weights.is_equal:
        return f"{shift}, but the weights are equal and correct nothing."
    if not differences.significant:
        return f"{shift}; {cost}."
    return f"{shift}. {weights.target.effect(differences, weights.balance)}; {cost}."


def _no_shift(weights: "Weights", cost: str) -> str:
    if weights.is_equal:
        spread = "are equal"
    elif weights.importance_size > _NEARLY_EQUAL * len(weights.shift.source):
        spread = "are near 1"
    else:
        spread = f"vary all the same, and {cost}"
    doubt = findings.too_few(weights.differences, wary=weights.target.is_scant)
    if doubt:
        return f"{doubt}. The weights {spread}."
    return f"No shift can be shown; the weights {spread}.{findings.what_could_hide(weights.differences)}"


def facts(weights: "Weights") -> dict[str, str]:
    n_rows = len(weights.shift.source)
    least, most = weights.range
    margin = f"±{100 * weights.margin_of_error:.1f} points for a share of 50%, at 95%"
    if weights.shift.source.sampling.clusters is not None:
        margin += "; clusters add to it"
    result = {
        "Weights": weights.name,
        "Effective size": f"{weights.effective_size:,.0f} of {n_rows:,} ({weights.effective_size / n_rows:.0%})",
        "Design effect": f"{weights.design_effect:.2f}, from the weights",
        "Margin of error": margin,
        "Range": f"{number(round(least, 4), 3)} to {number(most, 3)} (the mean is 1)",
        "Largest weights": ", ".join(number(value, 3) for value in weights.heaviest[:3]),
    }
    if weights.target.shows_target:
        before, after = weights.balance[["gap_before", "gap_after"]].abs().max()
        result["Largest imbalance"] = f"{before:.3f} before, {after:.3f} after (standard deviations)"
    if weights.dropped:
        result["Rows with no weight"] = f"{weights.dropped:,} ({weights.dropped / n_rows:.1%})"
    if weights.uncovered is not None:
        result["Target not covered"] = f"{weights.uncovered:.1%}"
    return result | detail_lines({"missing_values": weights.missing, **weights.details})


def margin_of_error(effective_size: float) -> float:
    return float(ndtri(0.975) * (0.25 / effective_size) ** 0.5)
