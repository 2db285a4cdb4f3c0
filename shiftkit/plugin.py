"""Everything that a plugin imports. Only `Plugin` and `hookimpl` are loaded before they are used."""

from typing import TYPE_CHECKING

from shiftkit.errors import LearnerError, ShiftkitError, warn
from shiftkit.hooks import Plugin, hookimpl
from shiftkit.lazy import exports

if TYPE_CHECKING:
    from shiftkit.arrays import Array, Matrix, Vector, deal_folds, effective_size, random_positions
    from shiftkit.contracts import Combiner, Learner, WeightEstimator
    from shiftkit.data.numbers import to_numbers, to_weights
    from shiftkit.data.places import column_of
    from shiftkit.data.rows import Rows
    from shiftkit.errors import listing
    from shiftkit.learning.forwarding import fit_weighted, takes_weights
    from shiftkit.learning.predictor import Predictor
    from shiftkit.learning.training import Training
    from shiftkit.moments.design import Design
    from shiftkit.moments.functions import Designs, MomentFunctions, needs_column
    from shiftkit.options import Range
    from shiftkit.parallel import run
    from shiftkit.pooling import Pooling
    from shiftkit.shift import Shift
    from shiftkit.specs import build_learner
else:
    __getattr__ = exports(
        __name__,
        {
            "arrays": "Array Matrix Vector deal_folds effective_size random_positions",
            "contracts": "Combiner Learner WeightEstimator",
            "data.numbers": "to_numbers to_weights",
            "data.places": "column_of",
            "data.rows": "Rows",
            "errors": "listing",
            "learning.forwarding": "fit_weighted takes_weights",
            "learning.predictor": "Predictor",
            "learning.training": "Training",
            "moments.design": "Design",
            "moments.functions": "Designs MomentFunctions needs_column",
            "options": "Range",
            "parallel": "run",
            "pooling": "Pooling",
            "shift": "Shift",
            "specs": "build_learner",
        },
    )

__all__ = [
    "Array", "Combiner", "Design", "Designs", "Learner", "LearnerError", "Matrix", "MomentFunctions", "Plugin",
    "Pooling", "Predictor", "Range", "Rows", "Shift", "ShiftkitError", "Training", "Vector", "WeightEstimator",
    "build_learner",
    "column_of", "deal_folds", "effective_size", "fit_weighted", "hookimpl", "listing", "needs_column",
    "random_positions", "run", "takes_weights", "to_numbers", "to_weights", "warn",
]  # fmt: skip
