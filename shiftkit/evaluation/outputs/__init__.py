"""A model's outputs for any rows: from the model itself, or from columns in which they were logged."""

from shiftkit.evaluation.outputs.choosing import scorer_of
from shiftkit.evaluation.outputs.fitted import FittedModel
from shiftkit.evaluation.outputs.logged import Logged, logged_names, prediction_columns
from shiftkit.evaluation.outputs.scorer import Scorer

__all__ = ["FittedModel", "Logged", "Scorer", "logged_names", "prediction_columns", "scorer_of"]
