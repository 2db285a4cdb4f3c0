"""Whether labelled target rows, or figures, are further from a model's predictions than sampling error allows."""

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.text import number
from shiftkit.learning.correction import Correction
from shiftkit.learning.predicted import Predicted
from shiftkit.learning.published import Published
from shiftkit.targets.combined import CONTRADICTS
from shiftkit.targets.labelled import SURE

_DECISIVE = np.log(100)  # Jeffreys's bar for a Bayes factor.


def of_labels(
    correction: Correction, factor: float, source: Predicted, labelled: Predicted, classes: Array | None
) -> str:
    """A sentence, if they contradict the source. Its own errors are taken off, since a learner may be at fault."""
    ours = correction.before(source)
    theirs = correction.before(labelled)
    usual, variance = ours.mean(ours.errors)
    mean, own_variance = theirs.mean(theirs.errors)
    # A few rows may miss a tail or a rare class, so their errors are taken to be no smaller than expected.
    expected = ours.shares @ ours.errors**2
    if classes is not None:
        expected = theirs.shares @ (theirs.outputs * (1 - theirs.outputs))
    variance = variance + np.maximum(own_variance, expected * (theirs.shares @ theirs.shares))
    opening = f"The {len(labelled):,} labelled target rows {CONTRADICTS}"
    at = _furthest(mean - usual, variance, min(ours, theirs, key=len))
    if at is not None:
        predicted, seen = (number(np.ravel(theirs.shares @ each)[at], 3) for each in (theirs.outputs, theirs.truth))
        what = "mean" if classes is None else f'share of "{classes[at]}"'
        return f"{opening}: their {what} is {seen}, where the source's model predicts {predicted}."
    # A correction that mends the learner would suit the weighted source as well.
    harm, variance = source.mean((correction.after(source).losses - ours.losses)[:, None])
    if factor > _DECISIVE and harm[0] > 0 and _furthest(harm, variance, source) is not None:
        return f"{opening}: the label goes with the features in another way."
    return ""


def of_figures(correction: Correction, published: Published, source: Predicted, target: Predicted) -> str:
    """A sentence, if they contradict the source."""
    ours = correction.before(source)
    theirs = correction.before(target)
    usual, variance = ours.mean(published.misses(ours.frame) - published.expected(ours)[0])
    misses, own_variance = theirs.mean(published.expected(theirs)[0])
    at = _furthest(misses + usual, variance + own_variance, ours)
    if at is None:
        return ""
    return f'The figures for "{published.label}" {CONTRADICTS}: {published.said(at, theirs)}.'


def unmet(correction: Correction, published: Published, target: Predicted) -> str:
    """A sentence, if corrected predictions still miss a figure by its error and a tenth of a row's spread."""
    rows = correction.after(target)
    expected, slopes = published.expected(rows)
    misses, variance = rows.mean(expected)
    slack = 0.1 * published.step * (rows.shares @ np.abs(slopes).sum(axis=2))
    at = _furthest(misses * (np.abs(misses) > slack), variance, rows) if published.is_exact else None
    return "" if at is None else f"The correction does not meet every figure: {published.said(at, rows)}."


def _furthest(misses: Vector, variances: Vector, rows: Predicted) -> int | None:
    """The position of the most significant miss, if any is. The bar rises with their number (Bonferroni)."""
    from scipy.special import stdtrit

    bar = stdtrit(rows.sampling.degrees_of_freedom, 1 - (1 - SURE) / 2 / len(misses))
    # Where nothing varies, rounding error is all that can miss.
    rounding = 1e-9 * (min(np.abs(rows.outputs).max(), 1) or 1)
    scores = np.abs(misses) / np.sqrt(variances + rounding**2)
    return int(scores.argmax()) if scores.max() > bar else None
