"""Whether a variable differs between the groups of a banner at all: one test for a whole table."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.data.rows import Rows
from shiftkit.evaluation.tabulation.cells import Cells
from shiftkit.evaluation.tabulation.panels import CategoryPanel, Panel, Partition
from shiftkit.evaluation.tabulation.significance import has_letters
from shiftkit.variance.covariance import DesignCovariance
from shiftkit.variance.inference import AT_BOUND
from shiftkit.variance.matrices import dense
from shiftkit.variance.scores import Scores
from shiftkit.variance.statistic import Kind, Ratios, Sums

_FEW_EXPECTED, _MOST_SPARSE = 5, 0.2
"""Cochran's (1954) rule for a χ² test: at most a fifth of the cells may expect fewer than 5 rows, and none below 1."""


class Test(NamedTuple):
    """One row of `Tables.tests`."""

    variable: str
    by: str
    statistic: float
    """F."""
    p_value: float
    numerator_df: float
    denominator_df: float
    few_rows: bool
    """Whether the table is too sparse for the p-value to be trusted."""
    test: str
    of: str
    """The statistic of the table."""
    level: str | None
    """For a question with several answers, the one that was tested."""


class _Outcome(NamedTuple):
    statistic: float = np.nan
    numerator_df: float = np.nan
    denominator_df: float = np.nan
    is_sparse: bool = False


def tests_of(cells: Cells, min_rows: float) -> Iterator[Test]:
    """Rao and Scott's F for shares, and Wald's for means and ratios. NaN for a table that cannot be tested."""
    panel = cells.panel
    if not (panel.by and has_letters(panel)):
        return
    outcomes: dict[str | None, _Outcome]
    if isinstance(panel, CategoryPanel):
        name = "Rao-Scott"
        outcomes = {level: _rao_scott(cells, each) for level, each in panel.partitions().items()}
    else:
        name = "Wald"
        outcomes = {None: _wald(cells, min_rows)}
    has_too_few_units = bool(cells.estimates.too_few_units[1 : panel.width].any())
    for level, outcome in outcomes.items():
        yield Test(
            variable=panel.variable.name,
            by=panel.by.name,
            statistic=outcome.statistic,
            p_value=float(fdtrc(outcome.numerator_df, outcome.denominator_df, outcome.statistic)),
            numerator_df=outcome.numerator_df,
            denominator_df=outcome.denominator_df,
            few_rows=outcome.is_sparse or has_too_few_units,
            test=name,
            of=panel.statistic,
            level=level,
        )


def _rao_scott(cells: Cells, partition: Partition) -> _Outcome:
    """Pearson's statistic with Rao and Scott's (1984) second-order correction, as R's `svychisq` has it."""
    panel = cells.panel
    all_shares = _joint_shares(cells, partition)
    has_answer = all_shares.sum(axis=1) > 0
    has_group = all_shares.sum(axis=0) > 0
    shares = all_shares[has_answer][:, has_group]
    if min(shares.shape) < 2:
        return _Outcome()
    expected = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    pearson = ((shares - expected) ** 2 / expected).sum()

    # The design effects are those of the interactions in a log-linear model. The number of rows cancels.
    interactions = _interactions(*shares.shape)
    derivatives = interactions / np.where(shares > 0, shares, np.inf).reshape(-1, 1)
    combinations = np.zeros((all_shares.size, interactions.shape[1]))
    combinations[np.outer(has_answer, has_group).ravel()] = derivatives
    is_linear = shares.all() and isinstance(cells.estimates.source.covariance, DesignCovariance)
    if is_linear or cells.has_outcome_model:
        # The groups' own sizes drop out of an interaction, so the shares within groups have all that it needs.
        sizes = np.tile(all_shares.sum(axis=0), len(all_shares))
        covariance = cells.estimates.covariance(_figures_to_cells(panel, partition) * sizes @ combinations)
    else:
        covariance = cells.estimates.derive(_JointShares(panel, partition)).covariance(combinations)
    at_random = interactions.T @ derivatives
    effects = np.linalg.lstsq(at_random, covariance, rcond=None)[0]
    total_effect = effects.trace()
    if not total_effect > 0:
        return _Outcome()
    numerator_df = total_effect**2 / (effects * effects.T).sum()
    group_rows = cells.estimates.effective_rows[1 : panel.width][has_group]
    return _Outcome(
        statistic=pearson / total_effect,
        numerator_df=numerator_df,
        denominator_df=numerator_df * _design_df(cells),
        is_sparse=_is_sparse(np.outer(shares.sum(axis=1), group_rows)),
    )


def _joint_shares(cells: Cells, partition: Partition) -> Matrix:
    """Answers × groups: the share of each pair, among the rows that have both."""
    width = cells.panel.width
    within_groups = partition.coefficients.T @ cells.estimates.values.reshape(-1, width)[:, 1:]
    within_groups += partition.constants[:, None]
    weights = np.where(within_groups > AT_BOUND, within_groups, 0) * cells.estimates.base_total[1:width]
    return np.asarray(weights / (weights.sum() or 1))


def _figures_to_cells(panel: Panel, partition: Partition) -> Matrix:
    """The panel's figures × each answer in each group."""
    groups = np.eye(panel.width, panel.width - 1, -1)
    return (partition.coefficients[:, None, :, None] * groups[:, None, :]).reshape(panel.n_figures, -1)


class _JointShares(Ratios):
    """`_joint_shares` as a statistic of the panel's sums."""

    def __init__(self, panel: Panel, partition: Partition) -> None:
        self._panel = panel
        self.bases = panel.bases
        groups = dense(panel.bases)[:, 1:]
        self.numerators = panel.numerators @ _figures_to_cells(panel, partition) + np.kron(partition.constants, groups)
        n_cells = self.numerators.shape[1]
        self.denominators = groups.sum(axis=1, keepdims=True).repeat(n_cells, axis=1)
        self.base_of_figure = np.zeros(n_cells, np.intp)

    def scores(self, block: Rows) -> Scores:
        return self._panel.scores(block)

    def kind(self, sums: Sums) -> Kind:
        return "proportion"


@lru_cache(maxsize=64)
def _interactions(n_answers: int, n_groups: int) -> Matrix:
    """Cells × contrasts that add up to 0 along every answer and every group."""
    return np.asarray(np.kron(_against_the_first(n_answers), _against_the_first(n_groups)), np.float64)


def _against_the_first(count: int) -> Matrix:
    return np.vstack([-np.ones(count - 1), np.eye(count - 1)])


def _is_sparse(expected_rows: Array) -> bool:
    return bool(expected_rows.min() < 1 or (expected_rows < _FEW_EXPECTED).mean() > _MOST_SPARSE)


def _design_df(cells: Cells) -> float:
    return float(cells.estimates.source.degrees_of_freedom[0])


def _wald(cells: Cells, min_rows: float) -> _Outcome:
    """That all groups have one mean, as R's `regTermTest` has it for `svyglm`."""
    estimates = cells.estimates
    groups = 1 + np.flatnonzero(estimates.rows[1:] > 0)
    n_contrasts = len(groups) - 1
    denominator_df = _design_df(cells) - n_contrasts
    if n_contrasts < 1 or denominator_df < 1:
        return _Outcome()
    combinations = np.zeros((len(estimates), n_contrasts))
    combinations[groups] = _against_the_first(len(groups))
    differences: Vector = np.nan_to_num(estimates.values) @ combinations
    covariance = estimates.covariance(combinations)
    is_sparse = bool(cells.few_rows(min_rows)[groups].any() or not estimates.spread[groups].all())
    if not np.isfinite(differences @ covariance).all() or np.linalg.matrix_rank(covariance) < n_contrasts:
        return _Outcome(is_sparse=is_sparse)
    wald = float(differences @ np.linalg.solve(covariance, differences))
    return _Outcome(wald / n_contrasts, n_contrasts, denominator_df, is_sparse)
