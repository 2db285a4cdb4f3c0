"""Learn from biased data: weigh the rows, train for the right population, and see whether it helped."""

from typing import TYPE_CHECKING

from shiftkit.base.errors import ShiftkitError, ShiftkitWarning
from shiftkit.base.lazy import exports

if TYPE_CHECKING:
    from shiftkit.evaluation.areas.result import SmallAreas
    from shiftkit.evaluation.comparison.compare import compare
    from shiftkit.evaluation.comparison.result import Comparison
    from shiftkit.evaluation.estimation.estimate import estimate
    from shiftkit.evaluation.estimation.result import Estimate
    from shiftkit.evaluation.explanation.explain import explain
    from shiftkit.evaluation.explanation.result import Change, Explanation
    from shiftkit.evaluation.metrics.metric import Metric
    from shiftkit.evaluation.monitoring.monitor import monitor
    from shiftkit.evaluation.monitoring.result import Monitoring
    from shiftkit.evaluation.regression.regress import regress
    from shiftkit.evaluation.regression.result import Regression
    from shiftkit.evaluation.tabulation.result import Tables
    from shiftkit.evaluation.tabulation.tabulate import tabulate
    from shiftkit.evaluation.thresholds.result import Thresholds
    from shiftkit.evaluation.thresholds.thresholds import thresholds
    from shiftkit.files.reading import read, scan
    from shiftkit.files.writing import write
    from shiftkit.learning.fitting import fit
    from shiftkit.learning.models import ShiftClassifier, ShiftRegressor
    from shiftkit.persistence.model_file import load, read_manifest, save
    from shiftkit.strategies.registry import register
    from shiftkit.targets.all_rows import AllRows
    from shiftkit.targets.moments import Moments
    from shiftkit.targets.sample import Sample
    from shiftkit.targets.selection import Selection
    from shiftkit.weighing.result import Weights
    from shiftkit.weighing.weigh import weigh
else:
    __getattr__ = exports(__name__, __file__)

__version__ = "0.2.0"
__all__ = [
    "AllRows",
    "Change",
    "Comparison",
    "Estimate",
    "Explanation",
    "Metric",
    "Moments",
    "Monitoring",
    "Regression",
    "Sample",
    "Selection",
    "ShiftClassifier",
    "ShiftRegressor",
    "ShiftkitError",
    "ShiftkitWarning",
    "SmallAreas",
    "Tables",
    "Thresholds",
    "Weights",
    "compare",
    "estimate",
    "explain",
    "fit",
    "load",
    "monitor",
    "read",
    "read_manifest",
    "register",
    "regress",
    "save",
    "scan",
    "tabulate",
    "thresholds",
    "weigh",
    "write",
]


def __dir__() -> list[str]:
    return __all__
