"""The errors of doubly robust figures: those of the source's residuals, and of the predictions for the target."""

from dataclasses import replace

import numpy as np

from shiftkit.base.arrays import Matrix
from shiftkit.data.sampling import Sampling
from shiftkit.variance.adjustment import Adjustment
from shiftkit.variance.blocks import bare_rows
from shiftkit.variance.covariance import KnownCovariance
from shiftkit.variance.engine import Engine, allowing_for_few_rows
from shiftkit.variance.estimates import JointEstimates
from shiftkit.variance.statistic import Means


def augmented(
    engine: Engine,
    weighted: JointEstimates,
    *,
    residuals: Matrix,
    of_source: Matrix,
    of_target: Matrix,
    target: Sampling,
) -> JointEstimates:
    """Each figure as the target's mean of a model's predictions. Each matrix has one column a figure.

    `weighted` are the figures from the weights alone. Errors in the weights now count only to second order, so they
    are taken as fixed. What they would still correct, the weighted mean of the `residuals`, counts as a bias.
    """
    weights = np.ones(target.n_rows) if target.weights is None else target.weights / target.weights.mean()
    in_target = _means(Engine(bare_rows(target, weights)), of_target, weighted)
    fixed = replace(engine, adjustment=Adjustment(constraints=engine.adjustment.constraints))
    in_source = _means(fixed, residuals, weighted)
    bias = in_source.values
    if weighted.is_total:  # It also moves with the sum of the weights.
        in_source = _means(fixed, residuals - bias + np.nan_to_num(weighted.values), weighted, as_totals=True)

    count = len(weighted)
    spread = KnownCovariance(np.cov(of_source.T, ddof=0).reshape(count, count), np.eye(count))
    of_rows = allowing_for_few_rows(in_target.source, target, spread, engine.rows.sampling)
    return replace(
        weighted,
        values=np.where(np.isnan(weighted.values), np.nan, in_target.values),
        source=replace(in_source.source, degrees_of_freedom=weighted.source.degrees_of_freedom),
        target=of_rows,
        bias=bias,
    )


def _means(engine: Engine, columns: Matrix, like: JointEstimates, *, as_totals: bool = False) -> JointEstimates:
    statistic = Means("columns", columns[0], like.kind)
    if as_totals:
        statistic.unit = 1 / len(columns)
    return engine.carrying({"columns": columns}).estimate([statistic])[0]
