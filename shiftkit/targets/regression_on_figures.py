"""The adjustment for weights that meet figures: the part of a score that the moment functions explain is cancelled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from shiftkit.base.arrays import Matrix, Vector
from shiftkit.data.rows import Rows
from shiftkit.moments.functions import MomentFunctions
from shiftkit.shifts.shift import Shift
from shiftkit.targets.target import Weighed
from shiftkit.variance.adjustment import Adjustment, Terms, constraints_of
from shiftkit.variance.blocks import carried, carrying, weights_of
from shiftkit.variance.matrices import AnyMatrix, dense, joined, scaled
from shiftkit.variance.scores import Scores

Regressors = Callable[[Rows], AnyMatrix]

_REPEATS = 1e-11  # Of the largest singular value: the rounding in sums of products over millions of rows.


def adjustment_to_figures(slopes: Callable[[Vector], Vector], shift: Shift, weighed: Weighed) -> Adjustment:
    """A regression weighted by the design weights times the link's `slopes`, in each group that was weighed alone."""
    regressors: Regressors = partial(_regressors, shift.moments)
    centring = _centring(shift.moments)
    more = {}
    if weighed.groups is not None:
        n_groups = int(weighed.groups.max()) + 1
        regressors = partial(_in_groups, regressors, n_groups)
        centring = sparse.block_diag([centring] * n_groups)
        more["groups"] = weighed.groups
    terms = partial(_weighted_terms, regressors, slopes)
    source = carrying(shift.source, {"weights": weighed.per_row, **more})
    products, basis = _products(source, terms, centring)
    solver = basis @ np.linalg.pinv(basis.T @ products @ basis, _REPEATS, hermitian=True) @ basis.T
    return Adjustment(terms, solver, more, constraints_of(carrying(shift.source, more), regressors))


def adjustment_along(tangents: Matrix, shift: Shift, weighed: Weighed) -> Adjustment:
    """For a link of another form, whose tangents are the instruments (Kott 2006), less what rescaling undoes."""
    shares = shift.source.weights / len(shift.source)
    moves = (tangents - np.outer(weighed.source_importance, shares @ tangents)) * shares[:, None]
    more = {"instruments": moves / np.sqrt(shares @ tangents**2).clip(1e-300)}
    regressors = partial(_regressors, shift.moments)
    terms = partial(_given_terms, regressors)
    products, basis = _products(carrying(shift.source, more), terms, _centring(shift.moments))
    solver = basis @ np.linalg.pinv(products @ basis, _REPEATS)
    return Adjustment(terms, solver, more, constraints_of(shift.source, regressors))


def _regressors(functions: MomentFunctions, block: Rows) -> AnyMatrix:
    """The constant, the numeric moment functions, and a 0/1 column for each level."""
    matrix = functions.matrix(block.frame)
    levels = [
        Scores(np.where(codes < 0, len(shares), codes).astype(np.intp), len(shares), [None]).totals()
        for codes, shares in zip(matrix.codes, matrix.shares, strict=True)
    ]
    return joined([np.ones((len(block), 1)), matrix.numbers - matrix.offsets, *levels], 1)


def _in_groups(regressors: Regressors, n_groups: int, block: Rows) -> AnyMatrix:
    """The regressors once for each group, and 0 in the rows of the others."""
    columns = sparse.csr_array(regressors(block))
    groups = carried(block, "groups")
    return joined([scaled(columns, 1.0 * (groups == group)) for group in range(n_groups)], 1)


def _centring(functions: MomentFunctions) -> AnyMatrix:
    """It takes each level's published share off its column."""
    of_shares = [np.eye(len(term.figures)) - [figure.value for figure in term.figures] for term in functions.shares]
    return sparse.block_diag([np.eye(1 + len(functions.numbers)), *of_shares])


def _weighted_terms(regressors: Regressors, slopes: Callable[[Vector], Vector], block: Rows) -> Terms:
    importance = weights_of(block) / np.where(block.weights > 0, block.weights, 1.0)
    columns = regressors(block)
    return Terms(columns, scaled(columns, block.weights * slopes(importance)))


def _given_terms(regressors: Regressors, block: Rows) -> Terms:
    return Terms(regressors(block), carried(block, "instruments"))


def _products(source: Rows, terms: Callable[[Rows], Terms], centring: AnyMatrix) -> tuple[Matrix, Matrix]:
    """Of instruments with regressors; and centred regressors of like size, so that one threshold finds repeats."""
    products, squares = source.sum(partial(_products_of_block, terms))
    sizes = np.sqrt(squares / len(source))
    return products, dense(centring) / np.where(sizes > 0, sizes, 1.0)


def _products_of_block(terms: Callable[[Rows], Terms], block: Rows) -> tuple[Any, Any]:
    regressors, instruments = terms(block)
    return dense(instruments.T @ regressors), block.weights @ (regressors * regressors)
