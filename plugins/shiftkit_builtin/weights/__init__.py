"""Ways to find the importance of a row. Import a class from here to give it Python objects as options."""

from shiftkit_builtin.weights.classifier import Classifier
from shiftkit_builtin.weights.label_shift import LabelShift
from shiftkit_builtin.weights.moment_matching.estimator import MomentMatching

__all__ = ["Classifier", "LabelShift", "MomentMatching"]
