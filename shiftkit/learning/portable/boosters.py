"""LightGBM and XGBoost models in their makers' own formats, which later versions of those libraries read.

Their readers trust what they are given, so the shape of the trees is checked first.
"""

import json
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from shiftkit.base import limits
from shiftkit.base.arrays import Array, Matrix
from shiftkit.base.errors import ShiftkitError, optional_module
from shiftkit.learning.portable.checked import Checked, require
from shiftkit.learning.portable.trees import check_shape

_MOST_OUTPUTS = 10_000
"""Above the limit on classes. The libraries set memory aside for as many as a file declares."""


def _check_tree(feature: Array, left: Array, right: Array, n_features: int) -> None:
    check_shape(np.array([len(feature)]), feature, left, right, n_features)


@dataclass(eq=False)
class _Booster(Checked, ABC):
    n_features: int
    text: bytes
    examples: Matrix
    """Its outputs for rows of all −1, 0 and 1. A library may misread a later version's model without a word."""
    library: ClassVar[str]

    @classmethod
    def of(cls, n_features: int, text: bytes) -> Self:
        booster = cls(n_features, text, np.empty(0))
        booster.examples = booster._examples()
        return booster

    @abstractmethod
    def _read(self, library: Any) -> Any: ...

    @abstractmethod
    def __call__(self, X: Matrix) -> Matrix: ...

    @cached_property
    def _booster(self) -> Any:
        return self._read(optional_module(self.library, "This model"))

    def _examples(self) -> Matrix:
        require(self.n_features <= limits.ENCODED_COLUMNS, "there are too many features")
        return self(np.outer([-1.0, 0.0, 1.0], np.ones(self.n_features)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # XGBoost computes in single precision.
        if not np.allclose(self._examples(), self.examples, rtol=1e-5, atol=1e-6 * np.abs(self.examples).max()):
            raise ShiftkitError(
                f"The {self.library} that is installed reads this model otherwise than the one that trained it. "
                f"Upgrade it: pip install --upgrade {self.library}"
            )


@dataclass(eq=False)
class LightGBM(_Booster):
    library = "lightgbm"

    def __post_init__(self) -> None:
        head, *trees = (
            dict(re.findall(r"^(\w+)=(.*)$", block, re.MULTILINE))
            for block in self._trees().removesuffix("end of trees\n").split("\nTree=")
        )
        outputs = int(head["num_class"])
        require(int(head["max_feature_idx"]) + 1 == self.n_features, "LightGBM's model has other features")
        require(0 < outputs == int(head["num_tree_per_iteration"]) < _MOST_OUTPUTS, "LightGBM's classes do not add up")
        require(set(re.findall(r"num_class:(\S*)", head["objective"])) <= {str(outputs)}, "its objective has others")
        for tree in trees:
            feature, left, right, kinds = (
                np.array(tree[key].split(), np.int64)
                for key in ("split_feature", "left_child", "right_child", "decision_type")
            )
            n_leaves = len(feature) + 1
            require(int(tree["num_leaves"]) == len(tree["leaf_value"].split()) == n_leaves, "leaves are missing")
            # The lowest bit of a decision's type marks a category.
            require(tree["num_cat"] == tree["is_linear"] == "0" and not (kinds & 1).any(), "a tree is not a plain one")
            require((feature >= 0).all() and (np.r_[left, right] < len(feature)).all(), "a split does not exist")
            leaves = np.full(n_leaves, -1)
            left, right = (np.r_[np.where(side < 0, len(feature) + ~side, side), leaves] for side in (left, right))
            _check_tree(np.r_[feature, leaves], left, right, self.n_features)

    def _trees(self) -> str:
        """Without the sizes, by which LightGBM would jump about in the text, or the notes after the trees."""
        text = self.text.decode("ascii")
        require("\r" not in text and "\0" not in text, "LightGBM's text has stray characters")
        return re.sub(r"(?m)^tree_sizes.*\n", "", text[: text.index("end of trees\n")]) + "end of trees\n"

    def _read(self, library: Any) -> Any:
        return library.Booster(model_str=self._trees())

    def __call__(self, X: Matrix) -> Matrix:
        return np.asarray(self._booster.predict(X, num_threads=1), np.float64).reshape(len(X), -1)


@dataclass(eq=False)
class XGBoost(_Booster):
    library = "xgboost"

    def __post_init__(self) -> None:
        learner = json.loads(self.text)["learner"]
        sizes, model = learner["learner_model_param"], learner["gradient_booster"]["model"]
        outputs = max(int(sizes["num_class"]), int(sizes["num_target"]))
        require(learner["gradient_booster"]["name"] == "gbtree", "XGBoost's model is not one of trees")
        require(int(sizes["num_feature"]) == self.n_features, "XGBoost's model has other features")
        require(outputs < _MOST_OUTPUTS and all(0 <= at < outputs for at in model["tree_info"]), "a class is unknown")
        require([tree["id"] for tree in model["trees"]] == list(range(len(model["tree_info"]))), "trees are missing")
        require(all(0 <= at <= len(model["trees"]) for at in model["iteration_indptr"]), "a round has no trees")
        for tree in model["trees"]:
            feature, left, right, parents = (
                np.array(tree[key], np.int64) for key in ("split_indices", "left_children", "right_children", "parents")
            )
            split, counts = left != -1, tree["tree_param"]
            require(int(counts["num_nodes"]) == len(left) and int(counts["size_leaf_vector"]) < 2, "nodes are missing")
            require(not any(tree["split_type"]) and not tree["categories_nodes"], "a tree is not a plain one")
            require((feature >= 0).all() and (right[split] == left[split] + 1).all(), "a split does not exist")
            _check_tree(np.where(split, feature, -1), left, right, self.n_features)
            require((parents[np.r_[left[split], right[split]]] == np.tile(np.flatnonzero(split), 2)).all(), "a cycle")

    def _read(self, library: Any) -> Any:
        return library.Booster({"nthread": 1}, model_file=bytearray(self.text))

    def __call__(self, X: Matrix) -> Matrix:
        # Probabilities stay in single precision, in which XGBoost itself takes them from 1.
        return np.asarray(self._booster.inplace_predict(X)).reshape(len(X), -1)
