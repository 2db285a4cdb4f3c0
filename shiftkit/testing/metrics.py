"""Checks of a metric: that what it declares is true, and that it uses the weights."""

import copy
from functools import partial

import numpy as np
from scipy.special import expit

from shiftkit.base.arrays import Vector
from shiftkit.evaluation.metrics import METRICS, Metric, Outputs
from shiftkit.testing.checks import Subject, check, require
from shiftkit.testing.conduct import in_workers, require_no_side_effects

_ROWS = 600  # A good model and a bad one are then many standard errors apart.
_CLOSE = 0.02  # Of the metric. A weighted quantile may fall on the row next to that of repeated rows.


def _rows(metric: Metric, *, good: bool = True) -> Outputs:
    """Of a model that knows all there is to know, or else of one that has it backward and is too high."""
    generator = np.random.default_rng(0)
    signal = generator.normal(size=_ROWS)
    believed = signal if good else 0.5 - signal
    if metric.needs == "amounts":
        return Outputs(np.exp(believed), truth=np.exp(signal + generator.normal(0, 0.3, _ROWS)))
    positive = generator.random(_ROWS) < expit(2 * signal)
    probability = expit(2 * believed)
    rows = Outputs(np.c_[1 - probability, probability], positive=1, truth=np.c_[~positive, positive])
    return rows.decided(None)


def _equal_shares(n_rows: int = _ROWS) -> Vector:
    return np.full(n_rows, 1 / n_rows)


@check(
    "metric-declared",
    "Let the path name a Metric(function, needs=..., greater_is_better=...), or a function of options that returns "
    "one. Give it a name that none of shiftkit's own metrics has.",
    basic=True,
)
def declared(subject: Subject) -> None:
    metric = subject.component
    require(isinstance(metric, Metric), f"It is a {type(metric).__name__}, not a Metric")
    require(metric.needs is not None, "It does not say what it needs")
    require(metric.has_direction, "It does not say which way is better")
    if subject.entry is not None:
        name = subject.entry.plugin.name
        require(name not in METRICS, f'The name "{name}" will always mean the metric that comes with shiftkit')


@check(
    "metric-value",
    "Take (truth, outputs, sample_weight=), and return one finite number within the limits, the same each time.",
    basic=True,
)
def value(subject: Subject) -> None:
    metric = subject.component
    least, most = metric.limits
    for good in (True, False):
        found = metric.value(_rows(metric, good=good), _equal_shares())
        require(least <= found <= most, f"It gave {found:g}, outside its limits {metric.limits}")
        again = metric.value(_rows(metric, good=good), _equal_shares())
        require(found == again, "Two calls with the same rows gave different numbers")


@check(
    "metric-weights",
    "Weigh every row by sample_weight, as np.average(values, weights=sample_weight) does. The weights are how a "
    "metric is carried to the target, and how its standard error is found.",
)
def uses_weights(subject: Subject) -> None:
    metric = subject.component
    rows = _rows(metric)
    # Rows on which the model errs count more, so that the weights must show.
    errors = np.abs(rows.values - rows.truth).reshape(_ROWS, -1)[:, 0]
    counts = np.digitize(errors, np.quantile(errors, [0.3, 0.6, 0.8]))
    weighted = metric.value(rows, counts / counts.sum())
    repeated = metric.value(rows.take(np.repeat(np.arange(_ROWS), counts)), _equal_shares(counts.sum()))
    require(
        np.isclose(weighted, repeated, rtol=_CLOSE),
        f"With whole numbers as weights it gave {weighted:g}, and with the rows repeated so often {repeated:g}",
    )


@check("metric-direction", "Set greater_is_better=False for a loss, and True for a score.")
def direction(subject: Subject) -> None:
    metric = subject.component
    of_good, of_bad = (metric.value(_rows(metric, good=good), _equal_shares()) for good in (True, False))
    require(
        metric.badness(of_good) <= metric.badness(of_bad),
        f"By what it declares, a good model ({of_good:g}) is worse than a bad one ({of_bad:g})",
    )


@check("metric-conduct", "Copy an array before changing it, print nothing, and leave global state alone.")
def conduct(subject: Subject) -> None:
    metric = subject.component
    rows = _rows(metric)
    given = copy.deepcopy(rows)
    shares = _equal_shares()
    require_no_side_effects(lambda: metric.value(given, shares))
    require(np.array_equal(shares, _equal_shares()), "It changed sample_weight")
    require(np.array_equal(given.values, rows.values), "It changed the outputs")
    require(np.array_equal(given.truth, rows.truth), "It changed the truth")


@check("metric-worker", "Hold only what can be pickled, and depend on nothing that was set up in this process alone.")
def worker(subject: Subject) -> None:
    metric = subject.component
    task = partial(metric.value, _rows(metric), _equal_shares())
    require(in_workers([task]) == [task()], "A worker process got another number than this one")


CHECKS = (declared, value, uses_weights, direction, conduct, worker)
