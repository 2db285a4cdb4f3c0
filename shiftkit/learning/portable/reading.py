"""From a fitted estimator to its portable form. No class of another library is imported here.

A reader only looks at attributes, so it serves as well for the state in a file of format 1. scikit-learn offers no
public view of histogram boosting's trees, or of Platt's scaling: should they change, `portable` notices, and the
estimator is kept as it is.
"""

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from shiftkit.base.arrays import Array
from shiftkit.learning.portable.boosters import LightGBM, XGBoost
from shiftkit.learning.portable.checked import Damaged
from shiftkit.learning.portable.models import Boosting, Forest, Kernels, Linear, Model, SupportVectors, sums_by_pair
from shiftkit.learning.portable.trees import Trees

_PROBE_ROWS = 24
_UNREADABLE = (AttributeError, KeyError, IndexError, TypeError, ValueError)


class Stored:
    """Stands for an object of the class `class_name`, with its attributes. `node` is what a file says of it."""

    def __init__(self, class_name: str, node: dict[str, Any], attributes: dict[str, Any] | None = None) -> None:
        vars(self).update(attributes or {})
        self.class_name, self.node = class_name, node


def _name(estimator: Any) -> str:
    """The library and the class, as in `sklearn.Ridge`. The modules between them change."""
    cls = type(estimator)
    return short_name(estimator.class_name if cls is Stored else f"{cls.__module__}.{cls.__qualname__}")


def short_name(class_name: str) -> str:
    return f"{class_name.partition('.')[0]}.{class_name.rpartition('.')[2]}"


def _only_if(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(f"There is no portable form for {otherwise}.")


def _classes(estimator: Any) -> Array | None:
    return None if "Regressor" in _name(estimator) else getattr(estimator, "classes_", None)


def _linear(fitted: Any) -> Model:
    _only_if(getattr(fitted, "multi_class", "") != "ovr", "one class against the rest")
    coefficients = np.atleast_2d(fitted.coef_)
    _only_if(coefficients.dtype == np.float64, "single precision")
    scores, classes = Linear(coefficients, np.full(len(coefficients), fitted.intercept_, float)), _classes(fitted)
    return Model(scores, "identity" if classes is None else "softmax", classes)


def _constant(fitted: Any) -> Model:
    _only_if(fitted.strategy == "prior", "random guesses")
    scores = Linear(np.zeros((len(fitted.classes_), fitted.n_features_in_)), fitted.class_prior_)
    return Model(scores, "identity", fitted.classes_)


def _trees(n_features: int, tables: Sequence[Array], names: str, value: Array | None = None) -> Trees:
    """`names` are the tables' words for feature, threshold, way for missing values, left child and right."""
    feature, threshold, missing_left, left, right = (
        np.concatenate([table[name] for table in tables]) for name in names.split()
    )
    value = np.concatenate([table["value"] for table in tables])[:, None] if value is None else value
    split, sizes = left > 0, np.array([len(table) for table in tables])
    # What a leaf or a split does not use is zeroed: it would tell of the source, and take room.
    feature, left, right = (np.where(split, each.astype(np.int32), -1) for each in (feature, left, right))
    threshold, value = np.where(split, threshold, 0.0), np.where(split[:, None], 0.0, value)
    return Trees(int(n_features), sizes, feature, threshold, split & (missing_left > 0), left, right, value)


def _forest(fitted: Any) -> Model:
    _only_if(fitted.n_outputs_ == 1, "several labels")
    states = [each.tree_.__getstate__() for each in getattr(fitted, "estimators_", [fitted])]
    value = np.concatenate([state["values"][:, 0] for state in states])
    names = "feature threshold missing_go_to_left left_child right_child"
    trees = _trees(fitted.n_features_in_, [state["nodes"] for state in states], names, value)
    return Model(Forest(trees), "identity", _classes(fitted))


def _boosting(fitted: Any) -> Model:
    _only_if(fitted.is_categorical_ is None and isinstance(fitted.loss, str), "categories, or a loss of the user's")
    names = "feature_idx num_threshold missing_go_to_left left right"
    outputs = zip(*fitted._predictors, strict=True)
    trees = [_trees(fitted.n_features_in_, [tree.nodes for tree in output], names) for output in outputs]
    link = {"log_loss": "softmax", "poisson": "exp", "gamma": "exp"}.get(fitted.loss, "identity")
    return Model(Boosting(trees, fitted._baseline_prediction.ravel()), link, _classes(fitted))


def _margins(machine: Any) -> Linear | Kernels:
    _only_if(_name(machine) in ("sklearn.SVR", "sklearn.SVC"), "another estimator")
    _only_if(machine.kernel in ("linear", "rbf", "poly"), "another kernel")
    vectors, coefficients, intercepts = machine.support_vectors_, machine.dual_coef_, machine.intercept_
    groups = np.array(machine._n_support if len(coefficients) > 1 else [len(vectors)], np.int64)
    if machine.kernel == "linear":  # It needs no rows of the source.
        return Linear(sums_by_pair(vectors.T, groups, coefficients).T, intercepts)
    shape = machine.kernel, float(machine._gamma), int(machine.degree), float(machine.coef0)
    return Kernels(vectors, groups, coefficients, intercepts, *shape)


def _scaled_machine(fitted: Any) -> Model:
    scaler = fitted.transformer_
    _only_if(_name(scaler) == "sklearn.StandardScaler" and scaler.with_mean and scaler.with_std, "another transformer")
    return Model(SupportVectors(_margins(fitted.regressor_), scaler.scale_, scaler.mean_))


def _calibrated_machine(fitted: Any) -> Model:
    (only,) = fitted.calibrated_classifiers_
    _only_if(fitted.method == "sigmoid" and only.estimator.decision_function_shape == "ovr", "another calibration")
    scales, shifts = -np.array([(each.a_, each.b_) for each in only.calibrators], np.float64).T
    return Model(SupportVectors(_margins(only.estimator), scales, shifts), "sigmoids", fitted.classes_)


def _lightgbm(fitted: Any) -> Model:
    classes = _classes(fitted)
    scores = LightGBM.of(fitted.n_features_in_, fitted.booster_.model_to_string().encode())
    return Model(scores, "identity" if classes is None else "chances", classes)


def _xgboost(fitted: Any) -> Model:
    classes = _classes(fitted)
    # Later versions write even a single base score as a list, which XGBoost 2 takes for 0.5.
    text = re.sub(rb'"base_score":"\[([^,\]]*)\]"', rb'"base_score":"\1"', fitted.get_booster().save_raw("json"))
    scores = XGBoost.of(fitted.n_features_in_, bytes(text))
    return Model(scores, "identity" if classes is None else "chances", classes)


def _both(stem: str) -> tuple[str, str]:
    return f"{stem}Regressor", f"{stem}Classifier"


_BOOSTING = _both("sklearn.HistGradientBoosting")
READERS: dict[str, Callable[[Any], Model]] = {
    **dict.fromkeys(("sklearn.LinearRegression", "sklearn.Ridge", "sklearn.RidgeCV"), _linear),
    "sklearn.LogisticRegression": _linear,
    **dict.fromkeys((*_both("sklearn.RandomForest"), *_both("sklearn.ExtraTrees")), _forest),
    **dict.fromkeys(_both("sklearn.DecisionTree"), _forest),
    **dict.fromkeys(_BOOSTING, _boosting),
    **dict.fromkeys(_both("lightgbm.LGBM"), _lightgbm),
    **dict.fromkeys(_both("xgboost.XGB"), _xgboost),
    "sklearn.DummyClassifier": _constant,
    "sklearn.TransformedTargetRegressor": _scaled_machine,
    "sklearn.CalibratedClassifierCV": _calibrated_machine,
}


def read(estimator: Any) -> Model | None:
    """None for another class, an unfitted estimator, one that knows columns by name, or options beyond the readers."""
    try:
        return None if "feature_names_in_" in vars(estimator) else READERS[_name(estimator)](estimator)
    except _UNREADABLE as error:
        if isinstance(error, Damaged) and isinstance(estimator, Stored):
            raise
        return None


def portable(estimator: Any) -> Model | None:
    """As `read`, and None too unless the two agree on some made-up rows."""
    if (model := read(estimator)) is None:
        return None
    X = np.random.default_rng(0).normal(size=(_PROBE_ROWS, model.scores.n_features))
    method = "predict" if model.classes_ is None else "predict_proba"
    with suppress(*_UNREADABLE), warnings.catch_warnings():
        # LightGBM 4.6 makes up names for an array's columns, and then misses them.
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        theirs, ours = getattr(estimator, method)(X), getattr(model, method)(X)
        if theirs.shape == ours.shape and np.abs(theirs - ours).max() <= 1e-9 * np.abs(theirs).max():
            return model
    return None


_QUICK: WeakKeyDictionary[Any, tuple[Any, Model | None]] = WeakKeyDictionary()


def quickest(estimator: Any, X: Any) -> Any:
    """What to predict `X` with: the portable form of histogram boosting gives the same bits several times faster."""
    if _name(estimator) not in _BOOSTING or type(X) is not np.ndarray or X.dtype != np.float64:
        return estimator
    # Every fit makes a new array of scores, and so shows that what was read is out of date.
    fit, model = _QUICK.get(estimator, (None, None))
    if fit is not (latest := getattr(estimator, "train_score_", None)):
        _QUICK[estimator] = latest, (model := portable(estimator))
    return model or estimator
