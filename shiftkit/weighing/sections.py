"""Sections that describe weights, for any result that rests on some."""

from typing import TYPE_CHECKING, Literal

from shiftkit.base.display import Grid, Section
from shiftkit.base.text import number

if TYPE_CHECKING:
    from shiftkit.weighing.result import Weights

_BRIEF_LINES = 5  # With the verdict and the key facts, they fill half a terminal.
_MOST_LINES = 20


def balance_section(weights: "Weights", shown: Literal["text", "workings"] = "workings") -> Section:
    """The means and shares that were furthest from the target. The page has all of them in a section of its own."""
    balance = weights.balance
    most = _MOST_LINES if shown == "workings" else _BRIEF_LINES
    furthest = balance["gap_before"].abs().nlargest(most).index
    sides = ["before", "after"]
    if balance["target"].notna().any():
        sides.append("target")

    lines = []
    for row in balance.loc[furthest].to_dict("records"):
        values = [number(round(row[side], 12) + 0.0) for side in sides]  # Rounding error is no imbalance.
        lines.append([row["variable"], row["level"], *values])
    if len(balance) > len(lines):
        lines.append([f"and {len(balance) - len(lines)} more", ""])
    header = ["Furthest apart", "", *(side.capitalize() for side in sides)]
    grid = Grid(header, lines, numbers=range(2, len(header)))
    return Section("Balance", [grid] if len(balance) else [], shown=shown)
