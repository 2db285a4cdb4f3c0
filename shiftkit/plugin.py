"""Everything that a plugin imports. Only `Plugin` and `hookimpl` are loaded before they are used."""

from typing import TYPE_CHECKING

from shiftkit.base.errors import LearnerError, ShiftkitError, warn
from shiftkit.base.lazy import exports
from shiftkit.strategies.hooks import Plugin, hookimpl

if TYPE_CHECKING:
    from shiftkit.base.arrays import Array, Matrix, Vector, deal_folds, effective_size, random_positions
    from shiftkit.base.errors import listing, optional_module
    from shiftkit.base.newton import logistic_derivatives, newton
    from shiftkit.data.numbers import to_numbers, to_weights
    from shiftkit.data.places import column_of
    from shiftkit.data.rows import Rows
    from shiftkit.evaluation.metrics import Metric
    from shiftkit.learning.forwarding import fit_weighted, takes_weights
    from shiftkit.learning.portable.reading import quickest
    from shiftkit.learning.predictor import Predictor
    from shiftkit.learning.recalibration import Recalibration
    from shiftkit.learning.training import Training
    from shiftkit.moments.functions import MomentFunctions, needs_column
    from shiftkit.moments.matrices import MomentMatrices
    from shiftkit.moments.matrices import MomentMatrices as Designs
    from shiftkit.moments.matrix import MomentMatrix
    from shiftkit.moments.matrix import MomentMatrix as Design
    from shiftkit.parallel.folds import cross_fit
    from shiftkit.parallel.tasks import run
    from shiftkit.shifts.pooling import Pooling
    from shiftkit.shifts.shift import Shift
    from shiftkit.strategies.contracts import Combiner, Curve, Learner, WeightEstimator
    from shiftkit.strategies.options import Range
    from shiftkit.strategies.specs import build_learner
else:
    __getattr__ = exports(__name__, __file__)

__all__ = [
    "Array",
    "Combiner",
    "Curve",
    "Design",
    "Designs",
    "Learner",
    "LearnerError",
    "Matrix",
    "Metric",
    "MomentFunctions",
    "MomentMatrices",
    "MomentMatrix",
    "Plugin",
    "Pooling",
    "Predictor",
    "Range",
    "Recalibration",
    "Rows",
    "Shift",
    "ShiftkitError",
    "Training",
    "Vector",
    "WeightEstimator",
    "build_learner",
    "column_of",
    "cross_fit",
    "deal_folds",
    "effective_size",
    "fit_weighted",
    "hookimpl",
    "listing",
    "logistic_derivatives",
    "needs_column",
    "newton",
    "optional_module",
    "quickest",
    "random_positions",
    "run",
    "takes_weights",
    "to_numbers",
    "to_weights",
    "warn",
]
