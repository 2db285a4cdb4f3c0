"""What an estimator was asked for besides a good mean: another loss, or a constraint. Nothing may undo that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

_LOSS_OPTIONS = ("loss", "objective", "loss_function", "criterion")
"""As scikit-learn, LightGBM, XGBoost and CatBoost call them."""
_SQUARED_ERROR = {
    "squared_error",
    "friedman_mse",
    "regression",
    "regression_l2",
    "l2",
    "mse",
    "rmse",
    "reg:squarederror",
}
_ABSOLUTE_ERROR = {"absolute_error", "regression_l1", "l1", "mae", "reg:absoluteerror"}
_QUANTILE_OPTIONS = ("quantile", "quantile_alpha", "alpha")
_ROBUST_REGRESSORS = ("HuberRegressor", "RANSACRegressor", "TheilSenRegressor")
_OWN_THRESHOLD = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")
_CLASS_WEIGHT_OPTIONS = ("class_weight", "class_weights", "auto_class_weights", "is_unbalance")
_CONSTRAINT_OPTIONS = {
    "monotonic_cst": "monotone constraints",
    "monotone_constraints": "monotone constraints",
    "increasing": "monotone constraints",
    "interaction_cst": "interaction constraints",
    "interaction_constraints": "interaction constraints",
    "positive": "positive coefficients",
}


@dataclass(frozen=True)
class Promise:
    """A loss or a constraint of the learner's own."""

    text: str
    """Such as "monotone constraints", to follow "the learner's"."""
    is_loss: bool
    """Whether predictions are meant to be something other than the label's mean or its probabilities."""
    quantile: float | None = None
    """The quantile that it predicts, if that is known."""
    decides: bool = False
    """Whether the class that it predicts need not be the likeliest."""
    holds_level: bool = False
    """Whether even adding a constant to all predictions would break a constraint."""

    @property
    def allows_new_level(self) -> bool:
        return not (self.is_loss or self.holds_level)


def promise_of(estimator: Any, *, regression: bool) -> Promise | None:
    """Read from the options of the estimator and of those inside it. A loss comes before a constraint."""
    parts = [(type(part).__name__, part.get_params(deep=False)) for part in _predicting_parts(estimator)]
    find_loss = _regression_loss if regression else _classification_loss
    found = [find_loss(name, options) for name, options in parts]
    if not hasattr(estimator, "steps") and parts and parts[0][1].get("fit_intercept") is False:
        found.append(Promise("lack of an intercept", is_loss=False, holds_level=True))
    found += [_constraint(options) for _, options in parts]
    return next(filter(None, found), None)


def _predicting_parts(estimator: Any) -> Iterator[Any]:
    """The estimator and the models inside it, without a pipeline's transformers."""
    if hasattr(estimator, "steps"):
        yield from _predicting_parts(estimator.steps[-1][1])
    elif isinstance(estimator, list | tuple):
        for each in estimator:
            yield from _predicting_parts(each)
    elif hasattr(estimator, "get_params") and hasattr(type(estimator), "predict"):
        yield estimator
        yield from _predicting_parts(list(estimator.get_params(deep=False).values()))


def _regression_loss(name: str, options: Mapping[str, Any]) -> Promise | None:
    if name == "QuantileRegressor" or options.get("strategy") == "quantile":
        return _quantile_loss(options)
    if name in _ROBUST_REGRESSORS:
        return Promise("robust loss", is_loss=True)
    if options.get("strategy") == "median":
        return Promise("absolute error", is_loss=True, quantile=0.5)
    if name == "TransformedTargetRegressor" and _bends_the_label(options):
        return Promise("loss on a transformed label", is_loss=True)
    if name in ("PoissonRegressor", "GammaRegressor") or (name == "TweedieRegressor" and options["power"]):
        return Promise("deviance loss", is_loss=True)
    for option in _LOSS_OPTIONS:
        given = options.get(option)
        loss = str(given).lower()
        if given is None or loss in _SQUARED_ERROR or loss in ("aic", "bic"):
            continue
        if not isinstance(given, str):
            return Promise("own loss", is_loss=True)
        if "quantile" in loss:
            return _quantile_loss(options)
        if loss in _ABSOLUTE_ERROR:
            return Promise("absolute error", is_loss=True, quantile=0.5)
        return Promise(f'loss "{given}"', is_loss=True)
    return None


def _quantile_loss(options: Mapping[str, Any]) -> Promise:
    levels = [options[option] for option in _QUANTILE_OPTIONS if isinstance(options.get(option), float)]
    return Promise("quantile loss", is_loss=True, quantile=levels[0] if levels else None)


def _bends_the_label(options: Mapping[str, Any]) -> bool:
    transformer = options["transformer"]
    if transformer is None:
        return options["func"] is not None
    return not type(transformer).__name__.endswith("Scaler")


def _classification_loss(name: str, options: Mapping[str, Any]) -> Promise | None:
    if name in _OWN_THRESHOLD:
        return Promise("decision threshold", is_loss=True, decides=True)
    favours_a_class = options.get("scale_pos_weight") not in (None, 1)
    if favours_a_class or any(_is_set(options.get(option)) for option in _CLASS_WEIGHT_OPTIONS):
        return Promise("class weights", is_loss=True)
    if callable(options.get("objective")):
        return Promise("own loss", is_loss=True)
    return None


def _constraint(options: Mapping[str, Any]) -> Promise | None:
    if "y_min" in options and (options["y_min"] is not None or options.get("y_max") is not None):
        return Promise("bounds", is_loss=False, holds_level=True)
    for option, text in _CONSTRAINT_OPTIONS.items():
        given = options.get(option)
        if _is_set(given) or (option == "increasing" and given is False):
            return Promise(text, is_loss=False)
    return None


def _is_set(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_is_set, value.values()))
    if isinstance(value, list | tuple | np.ndarray):
        return any(isinstance(each, list | tuple | set) or _is_set(each) for each in value)
    return bool(value)
