import numpy as np
from sklearn.tree import DecisionTreeClassifier

from shiftkit.shifts.boxes import empty_boxes


def test_the_boxes_are_the_empty_leaves_of_scikit_learns_tree():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(900, 2)).round(2), rng.integers(2, size=900)]
    in_target = (rng.random(900) < 0.5) | ((X[:, 0] > 0.2) & (X[:, 2] == 1))
    weights = rng.uniform(0.5, 1.5, 900) * (rng.random(900) < 0.95)
    inside = empty_boxes(X, in_target, weights, np.arange(3))(X) > 0

    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=14, min_samples_leaf=5)
    leaves = tree.fit(X, in_target, weights).apply(X)
    corner = leaves == tree.apply([[1.5, 0, 1]])
    assert corner.sum() > 150
    assert inside[corner].all()
    assert not (inside & ~in_target & (weights > 0)).any()
