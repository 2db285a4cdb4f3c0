"""A metric as one score a row: the metric plus the row's influence on it, so that their weighted mean is the metric."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, blaming, suggestion

_BINS = 40  # Of outputs, for a user's function. Each costs a call; 40 keep a standard error within a tenth.
_STEP = 1e-5  # Of all weight, for its derivative: small, and yet far above rounding.


@dataclass(frozen=True)
class Outputs:
    """What a model said of some rows, and the truth. For classes, each has a column for every class."""

    values: Array
    """Predictions; or probabilities, or else scores that rise with them."""
    decisions: Array | None = None
    """Marks the predicted class."""
    positive: int | None = None
    """The class whose metric is wanted. Without one, it is the mean over the classes."""
    truth: Any = None

    def take(self, rows: Array) -> "Outputs":
        parts = {
            name: part[rows] for name in ("values", "decisions", "truth") if (part := getattr(self, name)) is not None
        }
        return replace(self, **parts)

    def joined(self, other: "Outputs") -> "Outputs":
        names = [name for name in ("values", "decisions", "truth") if getattr(self, name) is not None]
        parts: dict[str, Any] = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names}
        return replace(self, **parts)


@dataclass(frozen=True)
class Metric:
    name: str
    scores: Callable[[Outputs, Vector], Array]
    """From outputs and shares of 1. A row of no weight gets the score that it would have."""
    needs: str
    """ "values", "decisions", "ranks" or "probabilities"; "anything" for a user's function."""
    limits: tuple[float, float] = (0.0, 1.0)
    is_loss: bool = False
    by_class: bool = False


def ratio(top: Array, bottom: Array, shares: Vector, undefined: str) -> Vector:
    """The scores of one mean over another."""
    if not (base := shares @ bottom) > 0:
        raise ShiftkitError(undefined)
    value = shares @ top / base
    return np.asarray(value + (top - value * bottom) / base)


def _squares(rows: Outputs, shares: Vector) -> Array:
    return np.asarray(((rows.values - rows.truth) ** 2).reshape(len(shares), -1).sum(axis=1))


def _rmse(rows: Outputs, shares: Vector) -> Array:
    root = np.sqrt(shares @ (squares := _squares(rows, shares)))
    return np.asarray(root / 2 + squares / (2 * root)) if root else squares


def _r2(rows: Outputs, shares: Vector) -> Array:
    return 1 - ratio(
        _squares(rows, shares), (rows.truth - shares @ rows.truth) ** 2, shares, "R² needs labels that vary."
    )


def _precision(real: Array, said: Array, _: Vector, shares: Vector) -> Vector:
    return ratio(real & said, said, shares, "No row is predicted positive, so there is no precision.")


def _recall(real: Array, said: Array, _: Vector, shares: Vector) -> Vector:
    return ratio(real & said, real, shares, "No row is positive, so there is no recall.")


def _f1(real: Array, said: Array, _: Vector, shares: Vector) -> Vector:
    return ratio(2.0 * (real & said), 1.0 * real + said, shares, "No row is positive or predicted so: there is no F1.")


def _by_rank(real: Array, scores: Vector, shares: Vector) -> tuple[Array, Vector, Vector]:
    """Each row's rank among the distinct scores, and the weight of positive and of other rows at each."""
    _, rank = np.unique(scores, return_inverse=True)
    ups, downs = (np.asarray(np.bincount(rank, shares * side), np.float64) for side in (real, ~real))
    if not (ups.any() and downs.any()):
        raise ShiftkitError("AUC and average precision need rows of at least two classes.")
    return rank, ups, downs


def _auc(real: Array, _: Array, scores: Vector, shares: Vector) -> Vector:
    """DeLong's placements."""
    rank, ups, downs = _by_rank(real, scores, shares)
    beats, beaten = (downs.cumsum() - downs / 2) / downs.sum(), 1 - (ups.cumsum() - ups / 2) / ups.sum()
    auc = ups @ beats / ups.sum()
    return np.asarray(auc + np.where(real, (beats[rank] - auc) / ups.sum(), (beaten[rank] - auc) / downs.sum()))


def _average_precision(real: Array, _: Array, scores: Vector, shares: Vector) -> Vector:
    """A row counts through its own precision, and through that of every positive row at or below it."""
    rank, ups, downs = _by_rank(real, scores, shares)
    above = (ups + downs)[::-1].cumsum()[::-1]
    precision = np.divide(ups[::-1].cumsum()[::-1], above, out=np.ones(len(ups)), where=above > 0)
    value, pull = ups @ precision / ups.sum(), ups / above.clip(1e-300)
    others = real * pull.cumsum()[rank] - (pull * precision).cumsum()[rank]
    return np.asarray(value + (real * (precision[rank] - value) + others) / ups.sum())


def _over_classes(of_class: Callable[..., Vector], rows: Outputs, shares: Vector, *, every: bool = False) -> Array:
    """For the positive class, or else the mean over the classes that occur. One that is never predicted scores 0."""
    assert rows.decisions is not None
    if rows.positive is not None and not every:
        return of_class(*(part[:, rows.positive] for part in (rows.truth, rows.decisions, rows.values)), shares)
    columns = [
        column for column in zip(rows.truth.T, rows.decisions.T, rows.values.T, strict=True) if shares @ column[0]
    ]
    scores = [
        of_class(*column, shares) if of_class is not _precision or shares @ column[1] else 0 * shares
        for column in columns
    ]
    return np.asarray(np.mean(scores, axis=0))


_LOSS: dict[str, Any] = {"limits": (0.0, np.inf), "is_loss": True}
METRICS = {
    metric.name: metric
    for metric in (
        Metric("mse", _squares, "values", **_LOSS),
        Metric("rmse", _rmse, "values", **_LOSS),
        Metric("mae", lambda rows, _: np.abs(rows.values - rows.truth), "values", **_LOSS),
        Metric("r2", _r2, "values", (-np.inf, 1.0)),
        Metric("brier", _squares, "probabilities", (0.0, 2.0), is_loss=True),
        Metric(
            "log-loss", lambda rows, _: -np.log((rows.values * rows.truth).sum(1).clip(1e-15)), "probabilities", **_LOSS
        ),
        Metric("accuracy", lambda rows, _: (rows.truth & rows.decisions).sum(axis=1, dtype=np.float64), "decisions"),
        Metric("balanced-accuracy", partial(_over_classes, _recall, every=True), "decisions"),
        Metric("precision", partial(_over_classes, _precision), "decisions", by_class=True),
        Metric("recall", partial(_over_classes, _recall), "decisions", by_class=True),
        Metric("f1", partial(_over_classes, _f1), "decisions", by_class=True),
        Metric("auc", partial(_over_classes, _auc), "ranks"),
        Metric("average-precision", partial(_over_classes, _average_precision), "ranks", by_class=True),
    )
}
_LOSS_WORDS = {"loss", "error", "deviance", "cost"}  # By scikit-learn's custom, such a function is better when lower.
_SYNONYMS = {"roc-auc": "auc", "r-squared": "r2", "r²": "r2"}


def metric_of(given: Any) -> Metric:
    """From its name, or from a function of (truth, outputs, sample_weight=)."""
    if callable(given):
        name = getattr(getattr(given, "func", given), "__name__", type(given).__name__)
        is_loss = bool(_LOSS_WORDS & set(name.lower().split("_")))
        return Metric(name, partial(_of_function, given, name), "anything", (-np.inf, np.inf), is_loss)
    name = str(given).lower().replace("_", "-").replace(" ", "-")
    if (name := _SYNONYMS.get(name, name)) not in METRICS:
        raise ShiftkitError(f'There is no metric "{given}". {suggestion(name, METRICS)}')
    return METRICS[name]


def _of_function(function: Callable[..., Any], name: str, rows: Outputs, shares: Vector) -> Array:
    """The influence of a row is found by giving more weight to those that are like it in truth and output."""
    truth, outputs = rows.truth, rows.values
    if rows.decisions is None:
        cells = _binned(outputs - truth, _BINS) * _BINS + _binned(truth, _BINS // 2)
    else:
        one = rows.positive is not None
        truth, said = (1 * part[:, rows.positive] if one else part.argmax(axis=1) for part in (truth, rows.decisions))
        outputs, count = outputs[:, rows.positive] if one else outputs, rows.values.shape[1]
        cells = (
            _binned(outputs if one else (outputs * rows.truth).sum(axis=1), 2 * _BINS // count) * count + truth
        ) * count + said
        # scikit-learn's functions name their second argument for what they take.
        outputs = said if list(inspect.signature(function).parameters)[1:2] == ["y_pred"] else outputs
    with blaming(f'The metric "{name}"', "It must take the truth, the outputs and sample_weight."):
        value, influence = float(function(truth, outputs, sample_weight=shares)), np.empty(len(shares))

        def slope(toward: Array, step: float) -> float:
            more = (shares + 1e-3 / len(shares)) * toward
            moved = function(truth, outputs, sample_weight=(1 - step) * shares + step * more / more.sum())
            return float(moved - value) / step

        # A quantile moves in jumps, and shows its slope only over a step as large as the sample's own noise.
        near, far = (slope((1.0 + cells) ** 2, step) for step in (_STEP, 2 * _STEP))
        step = _STEP if abs(near - far) < abs(near) / 10 else float(shares @ shares) ** 0.5
        for cell in np.unique(cells):
            influence[cells == cell] = slope(cells == cell, step)
    return np.asarray(value + influence - shares @ influence)


def _binned(values: Vector, count: int) -> Array:
    """Bins that narrow toward both ends, down to single rows, since the tails have the most influence."""
    edges = np.quantile(values, expit(np.linspace(-1, 1, max(count - 1, 1)) * np.log(len(values))))
    return np.searchsorted(edges, values)
