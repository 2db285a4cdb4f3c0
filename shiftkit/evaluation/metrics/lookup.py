"""A `Metric` from the way that a user gave it: by name, as a function, or whole."""

import difflib
import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shiftkit.base.errors import ShiftkitError, listing, warn
from shiftkit.evaluation.metrics import scikit_learn
from shiftkit.evaluation.metrics.built_in import METRICS
from shiftkit.evaluation.metrics.metric import NEEDS, Metric
from shiftkit.strategies.registry import registry
from shiftkit.strategies.specs import from_spec

_SYNONYMS = {"roc-auc": "auc", "r-squared": "r2", "r²": "r2", "sensitivity": "recall"}
_LOSS_WORDS = {"loss", "error", "deviance", "cost"}  # By scikit-learn's custom, such a function is better when lower.


def metric_of(given: Any) -> Metric:
    """A name is looked for among shiftkit's own metrics, then the plugins', then scikit-learn's functions."""
    if isinstance(given, Metric):
        return given
    if callable(given):
        return Metric(given)
    if not isinstance(given, str):
        raise ShiftkitError(
            f"A metric is one name, one function or one shiftkit.Metric, not {type(given).__name__}. "
            "monitor and thresholds take several."
        )
    name = given.lower().replace("_", "-").replace(" ", "-")
    name = _SYNONYMS.get(name, name)
    if name in METRICS:
        return METRICS[name]
    if registry().has(given.partition(":")[0].strip(), "metric"):
        return from_plugin(given)
    if function := scikit_learn.named(name.replace("-", "_")):
        return Metric(function)
    raise ShiftkitError(f'There is no metric "{given}". {_offer(name)}{registry().faults_told()}')


def from_plugin(spec: str) -> Metric:
    """It goes by the spec, so that the same metric with other options has another name."""
    metric = from_spec("metric", spec)
    if not isinstance(metric, Metric):
        raise ShiftkitError(f'The metric "{spec}" must be a shiftkit.plugin.Metric, not {type(metric).__name__}.')
    return replace(metric, name=spec)


def metric_names() -> list[str]:
    """Those of shiftkit's own metrics and of the plugins'."""
    names = list(METRICS)
    for entry in registry().entries:
        if entry.kind == "metric":
            names.append(entry.full_name if entry.plugin.name in METRICS else registry().shortest_name(entry))
    return names


def _offer(name: str) -> str:
    names = metric_names()
    every = f"There are: {listing(names, len(names))}, and the functions of sklearn.metrics by their names."
    if close := difflib.get_close_matches(name, names, n=1):
        return f'Did you mean "{close[0]}"? {every}'
    return every


def with_guesses(metric: Metric, available: Sequence[str]) -> Metric:
    """With whatever was not declared guessed from the function's names and what the model gives, and said aloud."""
    guesses = []
    if metric.needs is None:
        metric = replace(metric, needs=_likely_need(metric, available))
        guesses.append(f"to need {NEEDS[str(metric.needs)]}")
    if not metric.has_direction:
        words = set(metric.name.lower().split("_"))
        metric = replace(metric, greater_is_better="score" in words or not words & _LOSS_WORDS)
        guesses.append(f"to be better when {'lower' if metric.is_loss else 'higher'}")
    if guesses:
        warn(
            f'The metric "{metric.name}" was taken {" and ".join(guesses)}, which is a guess. Say what holds with '
            f'shiftkit.Metric(function, needs="{metric.needs}", greater_is_better={metric.greater_is_better}).'
        )
    return metric


def _likely_need(metric: Metric, available: Sequence[str]) -> str:
    """By scikit-learn's custom, an argument called `y_pred` takes classes. Any other gets the most that there is."""
    try:
        arguments = list(inspect.signature(metric.function).parameters)
    except ValueError:  # A function written in C may have no signature.
        arguments = []
    if arguments[1:2] == ["y_pred"] and "classes" in available:
        return "classes"
    return available[0]
