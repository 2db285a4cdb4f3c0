"""The sentences that say what differs, and how much of it the weights remove."""

import numpy as np
import pandas as pd

from shiftkit.base.errors import listing
from shiftkit.shifts.differences import DEPENDENCE, MEANS, SHAPE, Differences

_SMALL, _MEDIUM = 0.1, 0.5
"""Gaps in standard deviations: the usual limit of good balance, and Cohen's medium effect."""
_WAYS = {SHAPE: "the spread or shape of {}", DEPENDENCE: "how {} go together"}


def what_differs(differences: Differences) -> str:
    """The columns, each under the plainest kind of difference that it shows."""
    named = differences.names(MEANS)
    parts = [listing(named, 3)] if named else []
    if shaped := [name for name in differences.names(SHAPE) if name not in named]:
        parts.append(_WAYS[SHAPE].format(listing(shaped, 3)))
    pairs = [gaps.names for gaps in differences.significant if gaps.kind == DEPENDENCE]
    if new := [pair for pair in pairs if set(pair) - {*named, *shaped}]:
        parts.append(_WAYS[DEPENDENCE].format(listing(dict.fromkeys(name for pair in new for name in pair), 3)))
    return f"The source differs from the target in {', and in '.join(parts)}"


def effect_on_figures(balance: pd.DataFrame) -> str:
    return f"Weighting {_removes(_removed_of_means(balance))} the gap"


def effect_on_rows(differences: Differences, balance: pd.DataFrame) -> str:
    """Means and shares are in the table of balance. Other gaps are spoken of where they fare worse."""
    others = [(g.contrast.gaps, g.after, g.contrast.errors) for g in differences.significant if g.after is not None]
    means = _removed_of_means(balance)
    sentence = f"Weighting {_removes(means)} the gap in means and shares"
    if not others:
        return sentence
    before, after, errors = (np.concatenate(part) for part in zip(*others, strict=True))
    clear = np.abs(before) >= min(3, np.max(np.abs(before) / errors.clip(1e-12)) * 0.99) * errors
    rest = 1 - float(np.linalg.norm(after[clear]) / np.linalg.norm(before[clear]))
    if not differences.names(MEANS):
        return f"Weighting {_removes(rest)} that gap"
    if rest < means - 0.2 and (np.abs(after) > 3 * errors).any():
        return f"{sentence}, but {f'only {rest:.0%}' if rest >= 0.005 else 'none'} of that in shapes and dependence"
    return sentence


def too_few(differences: Differences, *, wary: bool) -> str:
    """The verdict where a gap is large and yet within chance, or else "". If `wary`, any gap of note is large."""
    gap, name = differences.largest
    if gap < (_SMALL if wary else _MEDIUM):
        return ""
    return (
        f'The rows are too few to tell whether there is a shift: "{name}" is {gap:.2f} standard deviations off, '
        "which chance could explain"
    )


def what_could_hide(differences: Differences) -> str:
    """A caveat to "No shift", where the 95% interval of the largest gap reaches well beyond good balance."""
    reach = differences.largest[0] + 2 * differences.noise
    if reach < 3 * _SMALL:
        return ""
    return f" The rows are too few to rule out a gap of {reach:.1f} standard deviations."


def _removed_of_means(balance: pd.DataFrame) -> float:
    before, after = np.sqrt((balance[["gap_before", "gap_after"]] ** 2).sum())
    return float(1 - after / before) if before else 0.0


def _removes(part: float) -> str:
    return f"removes {part:.0%} of" if part >= 0.005 else "does not narrow"
