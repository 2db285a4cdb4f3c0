"""The sentences that say what differs, and how much of it the weights remove."""

import numpy as np
import pandas as pd

from shiftkit.base.errors import listing
from shiftkit.shifts.significance import DEPENDENCE, MEANS, SHAPE, Differences

_SMALL = 0.1
_MEDIUM = 0.5
"""Imbalances in standard deviations: the usual limit of good balance, and Cohen's medium effect."""
_WAYS = {SHAPE: "the spread or shape of {}", DEPENDENCE: "how {} go together"}


def what_differs(differences: Differences) -> str:
    """The columns, each under the plainest kind of difference that it shows."""
    named = differences.names(MEANS)
    parts = [listing(named, 3)] if named else []
    if shaped := [name for name in differences.names(SHAPE) if name not in named]:
        parts.append(_WAYS[SHAPE].format(listing(shaped, 3)))
    pairs = [each.names for each in differences.significant if each.kind == DEPENDENCE]
    if new := [pair for pair in pairs if set(pair) - {*named, *shaped}]:
        parts.append(_WAYS[DEPENDENCE].format(listing(dict.fromkeys(name for pair in new for name in pair), 3)))
    return f"The source differs from the target in {', and in '.join(parts)}"


def effect_on_figures(balance: pd.DataFrame) -> str:
    return f"Weighting {_removes(_removed_of_means(balance))} the imbalance"


def effect_on_rows(differences: Differences, balance: pd.DataFrame) -> str:
    """Means and shares are in the table of balance. Other imbalances are spoken of where they fare worse."""
    others = [
        (each.contrast.sizes, each.after, each.contrast.errors)
        for each in differences.significant
        if each.after is not None
    ]
    means = _removed_of_means(balance)
    sentence = f"Weighting {_removes(means)} the imbalance in means and shares"
    if not others:
        return sentence
    before, after, errors = (np.concatenate(part) for part in zip(*others, strict=True))
    clear = np.abs(before) >= min(3, np.max(np.abs(before) / errors.clip(1e-12)) * 0.99) * errors
    rest = 1 - float(np.linalg.norm(after[clear]) / np.linalg.norm(before[clear]))
    if not differences.names(MEANS):
        return f"Weighting {_removes(rest)} that imbalance"
    if rest < means - 0.2 and (np.abs(after) > 3 * errors).any():
        part = f"only {rest:.0%}" if rest >= 0.005 else "none"
        return f"{sentence}, but {part} of that in shapes and dependence"
    return sentence


def too_few(differences: Differences, *, wary: bool) -> str:
    """The verdict where an imbalance is large and yet within chance, or else "". If `wary`, any of note is large."""
    imbalance, name = differences.largest
    if imbalance < (_SMALL if wary else _MEDIUM):
        return ""
    return (
        f'The rows are too few to tell whether there is a shift: "{name}" is {imbalance:.2f} standard deviations off, '
        "which chance could explain"
    )


def what_could_hide(differences: Differences) -> str:
    """A caveat to "No shift", where the 95% interval of the largest imbalance reaches well beyond good balance."""
    reach = differences.largest[0] + 2 * differences.standard_error
    if reach < 3 * _SMALL:
        return ""
    return f" The rows are too few to rule out an imbalance of {reach:.1f} standard deviations."


def _removed_of_means(balance: pd.DataFrame) -> float:
    before, after = np.sqrt((balance[["gap_before", "gap_after"]] ** 2).sum())
    return float(1 - after / before) if before else 0.0


def _removes(part: float) -> str:
    return f"removes {part:.0%} of" if part >= 0.005 else "does not narrow"
