"""The strategies that come with shiftkit, described through the same hooks as anyone else's."""

from shiftkit.plugin import Plugin, hookimpl

SHIFTKIT_INTERFACE = 3

_ANY_TARGET = ("moments", "sample", "selection", "none")
_SAMPLE = ("sample",)
_SINCE_FIRST_RELEASE = ("cbps", "energy", "gaussian", "lightgbm", "xgboost")
"""Names that another package may have taken first, and must be able to keep."""
_PARTS = {
    "gaussians": "weights.kernels:Gaussians",
    "cross-fit": "weights.crossfit:CrossFit",
    "exponential-link": "weights.moment_matching.links:Exponential",
    "linear-link": "weights.moment_matching.links:Linear",
    "logistic-link": "weights.moment_matching.links:Logistic",
    "free-link": "weights.moment_matching.free_links:FreeLink",
    "basis": "weights.moment_matching.basis:Basis",
    "stack": "weights.stack.stacking:Stack",
    "candidates": "weights.stack.stacking:Candidates",
    "mean-adjustment": "weights.stack.balancing:MeanAdjustment",
    "odds": "weights.stack.odds:Odds",
    "bins": "weights.stack.shapes:Bins",
    "factor": "weights.stack.shapes:Factor",
    "sparse": "weights.stack.sparse:Sparse",
    "relative-importance": "combiners.relative:RelativeImportance",
    "ensemble-regressor": "ensemble_models:EnsembleRegressor",
    "ensemble-classifier": "ensemble_models:EnsembleClassifier",
    "multilevel-regressor": "multilevel.estimators:MultilevelRegressor",
    "multilevel-classifier": "multilevel.estimators:MultilevelClassifier",
    "multilevel-terms": "multilevel.terms:Terms",
    "multilevel-curve": "multilevel.terms:Curve",
    "numbered-classes": "boosters:NumberedClasses",
}
"""The classes besides the strategies that a model file may hold. A name here is part of the format."""

# Inside a user's estimator or another package's combiner, a learner is stored as it is, and these types with it.
_PLATT = ("sklearn.calibration._CalibratedClassifier", "sklearn.calibration._SigmoidCalibration")
_TREES = ("sklearn.tree._tree.Tree", "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor")
_LIGHTGBM = (
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
)
_XGBOOST = (
    "builtins.bytearray",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRegressor",
)


def _weights(name: str, summary: str, path: str, targets: tuple[str, ...], roles: tuple[str, ...] = ()) -> Plugin:
    path = f"shiftkit_builtin.weights.{path}"
    return Plugin(name, summary, path, targets, gives_way=name in _SINCE_FIRST_RELEASE, roles=roles)


def _booster(name: str, cls: str, trusted: tuple[str, ...]) -> Plugin:
    summary, path = f"{cls}'s boosted trees, if it is installed", f"shiftkit_builtin.boosters:{cls}"
    return Plugin(name, summary, path, trusted=trusted, needs=name, gives_way=name in _SINCE_FIRST_RELEASE)


@hookimpl
def shiftkit_weights() -> list[Plugin]:
    return [
        _weights("auto", "The best method for the target that was given", "auto:Auto", _ANY_TARGET),
        _weights(
            "moment-matching",
            "Meet published figures: raking, calibration, entropy balancing",
            "moment_matching.estimator:MomentMatching",
            ("moments", "sample"),
            roles=("raking",),
        ),
        _weights("ulsif", "Least-squares fit of the density ratio", "ulsif:ULSIF", _SAMPLE),
        _weights("kliep", "Maximum-likelihood fit of the density ratio", "kliep:KLIEP", _SAMPLE),
        _weights("kmm", "Kernel mean matching", "kmm:KMM", _SAMPLE),
        _weights("cbps", "A logistic model of the odds that also balances the columns", "cbps:CBPS", _SAMPLE),
        _weights("energy", "Least energy distance to the target", "energy:Energy", _SAMPLE),
        _weights("gaussian", "The ratio of two fitted normal densities", "gaussian:Gaussian", _SAMPLE),
        _weights("classifier", "Odds of target against source", "classifier:Classifier", _SAMPLE),
        _weights("label-shift", "Class shares re-estimated from target rows", "label_shift:LabelShift", _SAMPLE),
        _weights("known-selection", "One over the probability of selection", "given:KnownSelection", ("selection",)),
        _weights(
            "column", "Weights made elsewhere, from a column", "given:Column", _ANY_TARGET, roles=("given-weights",)
        ),
        _weights("uniform", "Equal weights: the baseline", "given:Uniform", _ANY_TARGET, roles=("equal-weights",)),
    ]


@hookimpl
def shiftkit_learners() -> list[Plugin]:
    home = "shiftkit_builtin.learners"
    return [
        Plugin("ols", "Ordinary least squares", f"{home}:OLS"),
        Plugin("linear", "Ridge or logistic regression", f"{home}:Linear", roles=("linear-model",)),
        Plugin("svm", "Support vector machine", f"{home}:SVM", trusted=_PLATT),
        Plugin("random-forest", "Random forest", f"{home}:RandomForest", trusted=_TREES),
        Plugin("gradient-boosting", "Histogram gradient boosting", f"{home}:GradientBoosting", trusted=_TREES),
        Plugin(
            "multilevel",
            "Linear or logistic regression that pools the levels of each category",
            "shiftkit_builtin.multilevel.estimators:Multilevel",
            gives_way=True,
            roles=("small-area-model",),
        ),
        Plugin(
            "ensemble",
            "A small forest and ridge regressions: the default outcome model",
            "shiftkit_builtin.ensemble:Ensemble",
            trusted=_TREES,
            gives_way=True,
            roles=("outcome-model",),
        ),
        _booster("lightgbm", "LightGBM", _LIGHTGBM),
        _booster("xgboost", "XGBoost", _XGBOOST),
    ]


@hookimpl
def shiftkit_combiners() -> list[Plugin]:
    home = "shiftkit_builtin.combiners"
    return [
        Plugin(
            "auto",
            "As much correction as is likely to help",
            f"{home}.auto:Auto",
        ),
        Plugin("weighted", "Train with the weights", f"{home}.single:Weighted", roles=("full-correction",)),
        Plugin("unweighted", "Train without them: the baseline", f"{home}.single:Unweighted", roles=("no-correction",)),
        Plugin(
            "hybrid-threshold",
            "The unweighted model for rows of low importance, else the weighted",
            f"{home}.hybrid_threshold:HybridThreshold",
            roles=("switch-by-importance",),
        ),
        Plugin("flatten", "Train with the weights raised to a power", f"{home}.flatten:Flatten"),
        Plugin("blend", "Average models trained at several powers", f"{home}.blend:Blend"),
    ]


@hookimpl
def shiftkit_stored() -> dict[str, str]:
    strategies = {"weights": shiftkit_weights(), "learner": shiftkit_learners(), "combiner": shiftkit_combiners()}
    parts = {name: f"shiftkit_builtin.{path}" for name, path in _PARTS.items()}
    return parts | {f"{kind}:{each.name}": each.path for kind, plugins in strategies.items() for each in plugins}
