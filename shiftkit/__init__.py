"""Learn from biased data: weigh the rows, train for the right population, and see whether it helped."""

from typing import TYPE_CHECKING

from shiftkit.errors import ShiftkitError, ShiftkitWarning
from shiftkit.lazy import exports

if TYPE_CHECKING:
    from shiftkit.evaluation.comparing import compare
    from shiftkit.evaluation.comparison import Comparison
    from shiftkit.evaluation.estimating import Estimate, estimate
    from shiftkit.files.model_file import load, read_manifest, save
    from shiftkit.files.reading import read, scan
    from shiftkit.learning.fitting import fit
    from shiftkit.learning.models import ShiftClassifier, ShiftRegressor
    from shiftkit.registry import register
    from shiftkit.targets import Moments, Sample, Selection
    from shiftkit.weighing import weigh
    from shiftkit.weights import Weights
else:
    __getattr__ = exports(
        __name__,
        {
            "evaluation.comparing": "compare",
            "evaluation.comparison": "Comparison",
            "evaluation.estimating": "Estimate estimate",
            "files.model_file": "load read_manifest save",
            "files.reading": "read scan",
            "learning.fitting": "fit",
            "learning.models": "ShiftClassifier ShiftRegressor",
            "registry": "register",
            "targets": "Moments Sample Selection",
            "weighing": "weigh",
            "weights": "Weights",
        },
    )

__version__ = "0.1.0"
__all__ = [
    "Comparison", "Estimate", "Moments", "Sample", "Selection", "ShiftClassifier", "ShiftRegressor",
    "ShiftkitError", "ShiftkitWarning", "Weights", "compare", "estimate", "fit", "load", "read",
    "read_manifest", "register", "save", "scan", "weigh",
]  # fmt: skip


def __dir__() -> list[str]:
    return __all__
