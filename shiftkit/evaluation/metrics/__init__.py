"""Metrics of a model. Each becomes one score a row, whose weighted mean is the metric, so that any has an interval."""

from shiftkit.evaluation.metrics.built_in import METRICS, ratio
from shiftkit.evaluation.metrics.lookup import metric_names, metric_of
from shiftkit.evaluation.metrics.metric import ExactMetric, Metric
from shiftkit.evaluation.metrics.rows import Outputs

__all__ = ["METRICS", "ExactMetric", "Metric", "Outputs", "metric_names", "metric_of", "ratio"]
