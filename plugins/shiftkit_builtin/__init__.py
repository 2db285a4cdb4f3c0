"""The strategies that come with shiftkit, described through the same hooks as anyone else's."""

from shiftkit.plugin import Plugin, hookimpl

SHIFTKIT_INTERFACE = 1

_ANY_TARGET = ("moments", "sample", "selection", "none")
_SAMPLE = ("sample",)
_KERNELS = ("shiftkit_builtin.weights.kernels.Gaussians",)
_CROSS_FIT = ("shiftkit_builtin.weights.crossfit.CrossFit",)
_LINKS = tuple(
    f"shiftkit_builtin.weights.moment_matching.{name}"
    for name in ("links.Exponential", "links.Linear", "links.Logistic", "free_links.FreeLink", "basis.Basis")
)
_PLATT = ("sklearn.calibration._CalibratedClassifier", "sklearn.calibration._SigmoidCalibration")
_TREES = (
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
)
_STACK = _TREES + tuple(
    f"shiftkit_builtin.weights.stack.{name}"
    for name in (
        *("stacking.Stack", "stacking.Candidates", "balancing.MeanAdjustment", "odds.Odds"),
        *("shapes.Bins", "shapes.Factor", "sparse.Sparse"),
    )
)


def _weights(name: str, summary: str, path: str, targets: tuple[str, ...], trusted: tuple[str, ...] = ()) -> Plugin:
    return Plugin(name, summary, f"shiftkit_builtin.weights.{path}", targets, trusted)


@hookimpl
def shiftkit_weights() -> list[Plugin]:
    return [
        _weights("auto", "The best method for the target that was given", "auto:Auto", _ANY_TARGET, _STACK),
        _weights(
            "moment-matching",
            "Meet published figures: raking, calibration, entropy balancing",
            "moment_matching.estimator:MomentMatching",
            ("moments", "sample"),
            _LINKS,
        ),
        _weights("ulsif", "Least-squares fit of the density ratio", "ulsif:ULSIF", _SAMPLE, _KERNELS),
        _weights("kliep", "Maximum-likelihood fit of the density ratio", "kliep:KLIEP", _SAMPLE, _KERNELS),
        _weights("kmm", "Kernel mean matching", "kmm:KMM", _SAMPLE, _KERNELS + _LINKS),
        _weights("cbps", "A logistic model of the odds that also balances the columns", "cbps:CBPS", _SAMPLE),
        _weights("energy", "Least energy distance to the target", "energy:Energy", _SAMPLE),
        _weights("gaussian", "The ratio of two fitted normal densities", "gaussian:Gaussian", _SAMPLE),
        _weights("classifier", "Odds of target against source", "classifier:Classifier", _SAMPLE, _CROSS_FIT),
        _weights("label-shift", "Class shares re-estimated from target rows", "label_shift:LabelShift", _SAMPLE),
        _weights("known-selection", "One over the chance of selection", "given:KnownSelection", ("selection",)),
        _weights("column", "Weights made elsewhere, from a column", "given:Column", _ANY_TARGET),
        _weights("uniform", "Equal weights: the baseline", "given:Uniform", _ANY_TARGET),
    ]


@hookimpl
def shiftkit_learners() -> list[Plugin]:
    home = "shiftkit_builtin.learners"
    return [
        Plugin("ols", "Ordinary least squares", f"{home}:OLS"),
        Plugin("linear", "Ridge or logistic regression", f"{home}:Linear"),
        Plugin("svm", "Support vector machine", f"{home}:SVM", trusted=_PLATT),
        Plugin("random-forest", "Random forest", f"{home}:RandomForest", trusted=_TREES),
        Plugin("gradient-boosting", "Histogram gradient boosting", f"{home}:GradientBoosting", trusted=_TREES),
    ]


@hookimpl
def shiftkit_combiners() -> list[Plugin]:
    home = "shiftkit_builtin.combiners"
    return [
        Plugin(
            "auto",
            "As much correction as is likely to help",
            f"{home}.auto:Auto",
            (),
            (*_TREES, f"{home}.relative.RelativeImportance"),
        ),
        Plugin("weighted", "Train with the weights", f"{home}.single:Weighted"),
        Plugin("unweighted", "Train without them: the baseline", f"{home}.single:Unweighted"),
        Plugin(
            "hybrid-threshold",
            "The unweighted model for rows of low importance, else the weighted",
            f"{home}.hybrid_threshold:HybridThreshold",
        ),
        Plugin("flatten", "Train with the weights raised to a power", f"{home}.flatten:Flatten"),
        Plugin("blend", "Average models trained at several powers", f"{home}.blend:Blend"),
    ]
