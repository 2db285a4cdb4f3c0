"""The target's rows whose label is known, and whether they are a random few."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from shiftkit.base.arrays import Array, Matrix, Vector, random_positions
from shiftkit.base.errors import counted, listing, warn
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import factorize, level_key, level_text
from shiftkit.data.numbers import MISSING_WORDS, to_numbers
from shiftkit.data.rows import Rows
from shiftkit.data.sampling import Sampling
from shiftkit.variance.design import variance_of_sum
from shiftkit.variance.engine import mean_of
from shiftkit.variance.inference import Inference

SURE = 0.99
"""The level at which an assumption is said to fail: the tests of a shift spend as much on false alarms."""
_TESTED_ROWS = 50_000  # Without a label. More would hardly add to what the labelled rows can show.
_MOST_LEAVES = 8  # Enough for a cut-off on each of two or three columns.
_LEAF_LABELS = 10  # At the overall rate: the customary least count for a mean.
_LEAST_LABELS = 3  # In a leaf. Fewer show no variance worth the name.
_LEAST_GAIN = 6.0  # In log-likelihood, for a split: by chance, one cut of a column's best gains it once in 100 times.


@dataclass(frozen=True, kw_only=True)
class LabelSelection:
    """What selected the labelled rows. They are taken as random among the rows that are alike in that."""

    columns: list[str]
    stands_for: Vector
    """For each labelled row, the target's weight behind each unit of its own."""
    lacking: float
    """The share of the target whose like has next to no labels."""

    @property
    def sentence(self) -> str:
        result = f"The labelled rows are not a random few: they were selected on {listing(self.columns, 3)}"
        if not self.lacking:
            return f"{result}, and were weighed for that."
        return f"{result}, and {self.lacking:.0%} of the target is unlike any of them. There the source alone speaks."


@dataclass(frozen=True)
class Labelled:
    positions: Array
    values: pd.Series
    """The labels as they came."""
    selection: LabelSelection | None = None
    """None if they may well be a random few."""

    def weights(self, target: Rows) -> Vector:
        """Under these, the labelled rows stand for that part of the target which has labels."""
        weights = target.weights[self.positions]
        return weights if self.selection is None else weights * self.selection.stands_for

    def mean(self, target: Rows, values: Vector, least_spread: float = 0.0) -> Inference:
        """The mean of one value for each of these rows. So few can miss a tail, so their variance has a floor."""
        sampling = replace(target.sampling.take(self.positions), strata=None, fractions=None)
        weights = self.weights(target)
        mean = mean_of(values, sampling, weights)
        (error,) = mean.errors
        least = least_spread * float(weights @ weights) / float(weights.sum()) ** 2
        return replace(mean, errors=[replace(error, variance=max(error.variance, least))])

    def tested(self, target: Rows, more: Mapping[str, Vector]) -> "Labelled":
        """With what selected them, among the features and these further values of each of the target's rows."""
        is_labelled = np.isin(np.arange(len(target)), self.positions)
        others = np.flatnonzero(~is_labelled & (target.weights > 0))
        if not len(others):
            return self
        drawn = others[random_positions(len(others), _TESTED_ROWS)]
        positions = np.union1d(self.positions, drawn)
        rows = target.take(positions)
        names = np.array([*rows.features, *more])
        columns = np.column_stack([rows.X, *(values[positions] for values in more.values())])
        is_labelled = is_labelled[positions]
        selecting = _selecting(columns, is_labelled, rows.sampling)
        if not len(selecting):
            return replace(self, selection=None)
        weights = rows.weights * np.where(is_labelled, 1, len(others) / len(drawn))
        stands_for, lacking = _post_stratified(columns[:, selecting], is_labelled, weights)
        found = LabelSelection(
            columns=[*dict.fromkeys(names[selecting].tolist())], stands_for=stands_for, lacking=lacking
        )
        return replace(self, selection=found)


def _selecting(columns: Matrix, is_labelled: Array, sampling: Sampling) -> Array:
    """The columns in whose level or spread the labelled rows differ from the rest, the plainest first."""
    ranks = pd.DataFrame(columns).rank(pct=True).to_numpy()
    forms = np.hstack([ranks, np.abs(ranks - 0.5)])
    forms -= forms.mean(axis=0)
    marks = is_labelled - is_labelled.mean()
    variances = marks.var() * (forms**2).sum(axis=0)
    if sampling.clusters is not None:
        variances = np.maximum(variances, variance_of_sum(sampling, marks[:, None] * forms))
    z = ndtri(1 - (1 - SURE) / 2 / forms.shape[1])
    # The second term is Cornish and Fisher's for a count, so that a rare level raises no false alarm.
    bars = z * np.sqrt(variances) + z**2 / 6 * np.abs(forms).max(axis=0) + 1e-9
    excess = (np.abs(marks @ forms) / bars).reshape(2, -1).max(axis=0)
    order = np.argsort(-excess, kind="stable")
    return np.asarray(order[excess[order] > 1])


def _post_stratified(columns: Matrix, is_labelled: Array, weights: Vector) -> tuple[Vector, float]:
    """Within the leaves of a small tree that tells which rows have a label. A tree finds a rule's cut-off exactly."""
    from sklearn.tree import DecisionTreeClassifier

    rate = is_labelled.mean()
    tree = DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=_MOST_LEAVES,
        min_samples_leaf=int(_LEAF_LABELS / rate),
        min_impurity_decrease=_LEAST_GAIN / np.log(2) / len(weights),
        random_state=0,
    )
    leaves = tree.fit(columns, is_labelled).apply(columns)
    whole = np.bincount(leaves, weights)
    labelled = np.bincount(leaves, weights * is_labelled)
    has_labels = np.bincount(leaves, is_labelled) >= min(_LEAST_LABELS, is_labelled.sum() / _MOST_LEAVES)
    stands_for = np.divide(whole, labelled, out=np.zeros(len(whole)), where=has_labels)
    return stands_for[leaves[is_labelled]], float(whole[~has_labels].sum() / whole.sum())


def is_blank(column: pd.Series, classes: Callable[[], Iterable[Any]] = tuple) -> Array:
    """Which cells have no label. Nor have `NA` and its like, unless they are among the source's `classes`."""
    codes, levels = factorize(column)
    words = {level for level in levels if level.lower() in MISSING_WORDS}
    if words:
        real = {level_key(level_text(each)) for each in classes()}
        words = {word for word in words if level_key(word) not in real}
    missing = np.array([*(level in words for level in levels), True])[codes]
    if not missing.all() and kind_of(column[~missing]) == "number":
        return np.isnan(to_numbers(column, advice=""))
    return np.asarray(missing)


def labelled_rows(column: pd.Series, target: Rows, source: Rows) -> Labelled | None:
    """The rows that have a label and any weight, and are not the source's own."""

    def classes() -> list[str]:
        ours = source.table.column(source.label) if source.label else None
        return [] if ours is None or kind_of(ours) == "number" else factorize(ours)[1]

    positions = np.flatnonzero(~is_blank(column, classes) & (target.weights > 0))
    if len(positions):
        repeated = _in_source(positions, target, source)
        if repeated.any():
            warn(
                f"{int(repeated.sum()):,} of the target's {counted(len(positions), 'labelled row')} stand in the "
                "source too, and count only there. For one table in which some rows have a label, use --all-rows "
                "(AllRows in Python)."
            )
            positions = positions[~repeated]
            if not len(positions):
                return None
    if not len(positions) or target.sampling.take(positions).n_units < 2:
        warn(f'"{column.name}" labels {counted(len(positions), "row")} of the target, too few to be of use.')
        return None
    labelled = Labelled(positions, column.iloc[positions]).tested(target, {})
    if labelled.selection:
        warn(
            f"The target's labelled rows are not a random few: they differ from the rest in "
            f"{listing(labelled.selection.columns, 3)}. Estimates allow for that; a model's correction rests on "
            "those rows alone."
        )
    return labelled


def _in_source(positions: Array, target: Rows, source: Rows) -> Array:
    """Which of these target rows are the source's own rows, and not merely alike to some by coincidence."""
    none = np.zeros(len(positions), bool)
    if not source.in_memory:
        return none
    ours = _fingerprints(source)
    theirs = _fingerprints(target.take(positions))
    if len(ours) == len(theirs) and (ours == theirs).all():
        return ~none
    # Where rows seldom repeat within the source, a row that repeats one of them is no coincidence.
    is_repeat = pd.Series(ours).duplicated(keep=False).to_numpy()
    if is_repeat.mean() > 1 - SURE:
        return none
    matched = np.isin(theirs, ours)
    return matched if matched.mean() > 5 * (1 - SURE) and matched.sum() >= _LEAST_LABELS else none


def _fingerprints(rows: Rows) -> Array:
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(rows.cells))), index=False))
