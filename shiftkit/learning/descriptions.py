"""The descriptions that `fit`, ShiftRegressor and ShiftClassifier share."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from shiftkit.problem.descriptions import described

T = TypeVar("T", bound=Callable[..., Any])

_PARAMETERS = """\
Parameters
----------
learner : str, Learner or scikit-learn estimator, default "gradient-boosting"
    A spec such as "linear" or "random-forest:max_depth=6", or an estimator of your own, which is copied.
combiner : str or Combiner, default "auto"
    How the weights are used. "auto" mixes the weighted and the unweighted model as far as held-out rows support it,
    and keeps any loss or constraint of the learner's own. "weighted" trains one model with the weights.
resample : bool, default False
    Train on rows drawn in proportion to their weights, for a learner that takes no weights.
tune : dict, optional
    For each of some options of the learner, the values to try under importance-weighted cross-validation.
intervals : bool, default False
    Prepare `predict_interval` or `predict_set`."""

_ATTRIBUTES = """\
Attributes
----------
estimator_ : scikit-learn estimator
    The one fitted estimator, which runs without shiftkit. Only a model that neither mixes nor corrects has one.
weights_ : Weights or None
    The weights of the source's rows. A model that was saved or pickled has none.
combiner_ : Combiner
    The fitted combiner.
recipe_ : dict
    How the model was made."""


def with_options(owner: T) -> T:
    """Fill in `{parameters}` and `{attributes}` in a docstring, and add the arguments that all functions share."""
    if owner.__doc__:
        owner.__doc__ = inspect.cleandoc(owner.__doc__).format(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
    return described(owner)
