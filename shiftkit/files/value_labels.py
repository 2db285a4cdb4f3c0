"""Codes with value labels, as SPSS, Stata, SAS and R's haven store them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from shiftkit.data.levels import level_text

Labels = Mapping[str, Mapping[Any, str]]
"""For each column, the label of each code."""


def with_labels(coded: pd.DataFrame, labels: Labels) -> tuple[pd.DataFrame, dict[str, dict[str, Any]]]:
    """The rows with labels in place of codes, as categories in the order of the codes, and the code of each label.

    A label that no row has is a category too, so `labels` must lack those of declared missing values.
    """
    frame = coded.copy(deep=False)
    codes = {}
    for name in coded.columns.intersection(list(labels)):
        levels = _levels(coded[name], labels[name])
        if levels:
            frame[name] = pd.Categorical(coded[name].map(levels), list(levels.values()))
            codes[name] = {level: code for code, level in levels.items()}
    return frame, codes


def _levels(codes: pd.Series, labels: Mapping[Any, str]) -> dict[Any, str]:
    """The level of each code, or nothing for amounts of which a few have labels, as in "90 or older"."""
    seen = sorted(code for code in codes.dropna().unique().tolist() if code != "")
    levels = {code: level_text(labels.get(code) or code) for code in seen}
    n_labelled = sum(level != level_text(code) for code, level in levels.items())
    if n_labelled <= len(seen) / 2:
        return {}
    uses = Counter(levels.values())
    levels = {code: f"{level} ({level_text(code)})" if uses[level] > 1 else level for code, level in levels.items()}
    taken = {"", *uses, *levels.values()}
    for code, label in labels.items():
        is_possible = isinstance(code, str) == isinstance(seen[0], str) and code == code and code not in ("", None)
        if is_possible and code not in levels and level_text(label) not in taken:
            levels[code] = level_text(label)
            taken.add(levels[code])
    return dict(sorted(levels.items()))
