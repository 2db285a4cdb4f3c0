"""Scores that rise toward the places where the target has rows and the source has none.

Each is learnt from some rows, to be judged on others. Together they follow straight and curved cut-offs, missing
corners and cells, and gaps of no simple form.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.special import expit

from shiftkit.base.arrays import Array, Matrix, Vector

Score = Callable[[Matrix], Vector]

# These sizes keep the search to a few hundredths of a second at 3,000 rows.
_STRAIGHT_COLUMNS, _BOX_COLUMNS, _CURVED_COLUMNS, _CROSSED_COLUMNS = 60, 16, 12, 5  # Bounds on cost.
_LEAVES, _NEIGHBOURS, _STEPS = 14, 400, 14  # Bounds on cost, to keep the search under a tenth of a second.
_TILT_PENALTY = 25
"""A prior of 0.2 on the slopes of the tilt, so that it does not take the place of the cut-off."""
_TELLING = 4
"""Two standard errors, squared."""


def frontiers(X: Matrix, in_target: Array, weights: Vector) -> list[Score]:
    evidence = _evidence(X, in_target, weights)
    order = np.argsort(-evidence, kind="stable")
    straight = order[:_STRAIGHT_COLUMNS]
    # Curves in columns that play no part would only blur the edge.
    curved = order[: np.clip(np.sum(evidence > _TELLING), 3, _CURVED_COLUMNS)]
    return [
        _cut_off(lambda rows: rows[:, straight], X, curved, in_target, weights, penalty=0.02),
        _cut_off(_curves(X, curved), X, curved, in_target, weights, penalty=0.05),
        _boxes(X, in_target, weights, order[:_BOX_COLUMNS]),
        _distance(X[~in_target], straight),
    ]


def _evidence(X: Matrix, in_target: Array, weights: Vector) -> Vector:
    """For each column, the largest squared score statistic of its mean, its spread, or its product with another."""
    residuals = weights * (in_target - np.average(in_target, weights=weights))

    def alone(form: Matrix) -> Vector:
        form = form - np.average(form, axis=0, weights=weights)
        return np.asarray((residuals @ form) ** 2 / (residuals**2 @ form**2 + 1e-9))

    centred = X - np.average(X, axis=0, weights=weights)
    scores = np.maximum(alone(centred), alone(np.abs(centred)))
    best = np.argsort(-scores, kind="stable")[:_STRAIGHT_COLUMNS]
    few = centred[:, best]
    pairs = ((few.T * residuals) @ few) ** 2 / ((few.T * residuals) ** 2 @ few**2 + 1e-9)
    scores[best] = np.maximum(scores[best], np.triu(pairs, 1).max(axis=0) - 2 * np.log(len(best)))
    scores[best] = np.maximum(scores[best], np.triu(pairs, 1).max(axis=1) - 2 * np.log(len(best)))
    return np.asarray(scores)


def _curves(X: Matrix, columns: Array) -> Callable[[Matrix], Matrix]:
    """Lines and squares of these columns, with bends and products of the first."""
    numbers = [at for at in columns if len(np.unique(X[:200, at])) > 2 or len(np.unique(X[:, at])) > 2]
    bent = np.repeat(numbers[:_CROSSED_COLUMNS], 3).astype(int)
    knots = np.quantile(X[:, numbers[:_CROSSED_COLUMNS]], (0.2, 0.5, 0.8), axis=0).T.ravel()
    left, right = np.array(list(combinations(columns[:_CROSSED_COLUMNS], 2)), int).reshape(-1, 2).T

    def expand(rows: Matrix) -> Matrix:
        parts = rows[:, columns], rows[:, numbers] ** 2, np.abs(rows[:, bent] - knots), rows[:, left] * rows[:, right]
        return np.hstack(parts)

    return expand


def _cut_off(
    expand: Callable[[Matrix], Matrix], X: Matrix, tilted: Array, in_target: Array, weights: Vector, penalty: float
) -> Score:
    """The index f under which the odds of the target are a smooth tilt times 1 + exp(f), by Gauss-Newton steps.

    The tilt takes up the target rows that the source stands for, so f can grow as steep as a cut-off is.
    """
    columns, tilt = (np.column_stack([part - part.mean(axis=0), np.ones(len(X))]) for part in (expand(X), X[:, tilted]))
    width = columns.shape[1]
    precision = np.r_[np.full(width - 1, penalty), 1e-4, np.full(len(tilted), _TILT_PENALTY), 1e-4]
    signs, offset = np.where(in_target, -1.0, 1.0), np.log((weights @ in_target) / (weights @ ~in_target))

    def evaluated(parameters: Vector) -> tuple[float, Vector, Vector]:
        index = columns @ parameters[:width]
        odds = offset + tilt @ parameters[width:] + _softplus(index)
        return float(weights @ _softplus(signs * odds) + precision @ parameters**2 / 2), index, odds

    now = np.zeros(len(precision))
    now[width - 1], now[-1] = -1, -np.log1p(np.exp(-1))
    loss, index, odds = evaluated(now)
    for _ in range(_STEPS):
        chance = expit(odds)
        jacobian = np.hstack([columns * expit(index)[:, None], tilt])
        gradient = (weights * (in_target - chance)) @ jacobian - precision * now
        jacobian *= np.sqrt(weights * chance * (1 - chance))[:, None]
        step = np.linalg.solve(jacobian.T @ jacobian + np.diag(precision), gradient)
        for length in (1, 0.3, 0.1, 0.01):
            if (trial := evaluated(now + length * step))[0] < loss:
                break
        if not trial[0] < loss - 0.05:
            break
        now, (loss, index, odds) = now + length * step, trial
    return lambda rows: (expand(rows) @ now[: width - 1]).round(9)


def _softplus(values: Vector) -> Vector:
    return np.asarray(values.clip(0) + np.log1p(np.exp(-np.abs(values))))


def _boxes(X: Matrix, in_target: Array, weights: Vector, columns: Array) -> Score:
    """How deep a row lies in any leaf of a small tree that holds many target rows and hardly a source row."""
    from sklearn.tree import DecisionTreeClassifier

    model = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=_LEAVES, min_samples_leaf=5, random_state=0)
    tree = model.fit(X[:, columns], in_target, weights).tree_
    two_valued = [len(np.unique(X[:, at])) <= 2 for at in columns]
    boxes, open_nodes = [], [(0, list[tuple[int, float, float]]())]
    while open_nodes:
        node, faces = open_nodes.pop()
        # The source rows that the node would hold without a shift, and those that it holds.
        held, others = tree.value[node, 0] * tree.weighted_n_node_samples[node]
        expected = others * (weights @ ~in_target) / (weights @ in_target)
        if expected > 8 + 30 * held:
            boxes.append(faces)
        elif tree.children_left[node] >= 0:
            at = tree.feature[node]
            steep = 1e3 if two_valued[at] else 1.0  # There is no being nearly in a category.
            for child, slope in ((tree.children_left[node], -steep), (tree.children_right[node], steep)):
                open_nodes.append((child, [*faces, (columns[at], tree.threshold[node], slope)]))

    def depth(rows: Matrix) -> Vector:
        depths = [np.min([slope * (rows[:, at] - cut) for at, cut, slope in faces], axis=0) for faces in boxes]
        return np.asarray(np.max(depths, axis=0)) if depths else np.zeros(len(rows))

    return depth


def _distance(source: Matrix, columns: Array) -> Score:
    """The squared distance to the nearest source row."""
    marks = source[:: 1 + len(source) // _NEIGHBOURS, columns]

    def nearest(rows: Matrix) -> Vector:
        squares = rows[:, columns] @ (-2 * marks.T)
        squares += (marks**2).sum(axis=1)
        return np.asarray(squares.min(axis=1) + (rows[:, columns] ** 2).sum(axis=1)).round(9)

    return nearest
