"""What is known of the label in the target, besides what the weights have met."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, deal_folds, random_positions
from shiftkit.base.errors import counted, listing, warn
from shiftkit.base.text import number
from shiftkit.data.labels import read_label
from shiftkit.data.levels import factorize, match_levels
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.learning import contradiction
from shiftkit.learning.composing import TrainingData
from shiftkit.learning.correction import Correction, fit_correction
from shiftkit.learning.predicted import MOST_ROWS, Predicted
from shiftkit.learning.promises import Promise
from shiftkit.learning.published import Published
from shiftkit.learning.training import FOLDS
from shiftkit.moments.banded import BandedColumn
from shiftkit.moments.functions import MomentFunctions
from shiftkit.parallel.folds import cross_fit
from shiftkit.problem.problem import Problem


@dataclass
class Known:
    """Labels of some target rows, or figures on the label, which the weights have not met."""

    rows: Rows | None
    """The target's rows. None if they lack columns, and the weighted source must stand in for them."""
    truth: Array
    functions: MomentFunctions | None
    label: str
    classes: Array | None
    seed: int
    level_only: bool = False
    """Whether the correction must keep the shape of the model."""

    @classmethod
    def of(cls, problem: Problem, data: TrainingData) -> "Known | None":
        bound = problem.bound
        label = str(problem.label)
        if not (bound.labelled or bound.label_figures):
            return None
        target = bound.shift.target
        encoder = data.rows.encoder
        functions = MomentFunctions.bind(bound.label_figures, data.rows) if bound.label_figures else None
        absent = encoder.absent_from(target.table.columns) + _absent(functions, label, target)
        # The learner reads numbers where these cells have bands.
        absent += [column.name for column in target.encoder.columns if isinstance(column, BandedColumn)]
        if absent:
            if bound.labelled:
                warn(f"The target's labels play no part, since its rows lack {listing(absent)}.")
            return cls(None, np.empty(0), functions, label, data.classes, data.seed) if functions else None
        positions = random_positions(len(target), MOST_ROWS, data.seed)
        truth = np.full((0, *data.truth.shape[1:]), np.nan)
        labelled = np.empty(0, np.intp)
        if bound.labelled:
            some = random_positions(len(bound.labelled.positions), MOST_ROWS, data.seed)
            labelled = bound.labelled.positions[some]
            truth = _truth(bound.labelled.values.iloc[some], data.classes)
            selection = bound.labelled.tested(target, {}).selection
            if selection:
                warn(
                    f"The labelled target rows are not a random few: they were selected on "
                    f"{listing(selection.columns, 3)}. The correction is learnt from them, and may not suit the rest."
                )
        positions = np.union1d(positions, labelled)
        whole = np.full((len(positions), *truth.shape[1:]), np.nan)
        whole[np.searchsorted(positions, labelled)] = truth
        rows = Rows(target.table, encoder, target.sampling).take(positions)
        return cls(rows, whole, functions, label, data.classes, data.seed)

    def keeping(self, promise: Promise | None) -> "Known | None":
        """As much of it as can be used without undoing a learner's own loss or constraint."""
        if promise is None:
            return self
        if promise.allows_new_level:
            return replace(self, level_only=True)
        warn(
            f'The target\'s labels and figures for "{self.label}" do not correct this model, since that would undo '
            f"the learner's {promise.text}. To learn from labelled target rows, add them to the source."
        )
        return None

    def target(self, source: Predicted, outputs: Array | None) -> Predicted:
        """`outputs` are a model's predictions for `rows`."""
        if self.rows is None or outputs is None:
            return replace(source, truth=source.truth * np.nan)
        return Predicted.of(self.rows, self.rows.weights, self.truth, outputs)

    def _published(self, source: Predicted) -> Published | None:
        return Published.of(self.functions, self.label, self.classes, source) if self.functions else None

    def correct(self, source: Predicted, target: Predicted) -> tuple[Correction, dict[str, str]]:
        """The correction, and a sentence under "figures" or "labels" if those contradict the source."""
        published = self._published(source)
        labelled = target.take(target.is_labelled)
        if published:
            published.refuse_impossible(target)
        correction, factor = fit_correction(source, target, published, self.seed, level_only=self.level_only)
        said = {"figures": contradiction.of_figures(correction, published, source, target)} if published else {}
        if len(labelled) > 1:
            said["labels"] = contradiction.of_labels(correction, factor, source, labelled, self.classes)
        if published and (missed := contradiction.unmet(correction, published, target)):
            warn(missed)
        return correction, {kind: sentence for kind, sentence in said.items() if sentence}

    def cross_validated(self, source: Predicted, target: Predicted) -> Predicted:
        """The labelled rows, each predicted after a correction that did not see its label."""
        positions = np.flatnonzero(target.is_labelled)
        published = self._published(source)
        labelled = target.take(positions)

        def without(held: Array) -> tuple[None, Array]:
            truth = target.truth.copy()
            truth[positions[held]] = np.nan
            rest = replace(target, truth=truth)
            correction, _ = fit_correction(source, rest, published, self.seed, level_only=self.level_only)
            return None, correction.after(labelled.take(held)).outputs

        fold = deal_folds(len(labelled), FOLDS, self.seed, clusters=labelled.sampling.clusters)
        return labelled.with_outputs(cross_fit([without], fold)[0][1])

    def describe(self, correction: Correction, target: Predicted) -> dict[str, Any]:
        n_labelled = int(target.is_labelled.sum())
        before, after = (rows.shares @ rows.outputs for rows in (target, correction.after(target)))
        sources = [counted(n_labelled, "labelled target row")] if n_labelled else []
        sources += [counted(len(self.functions.figures), "figure")] if self.functions else []
        if self.level_only:
            sources.append("in its level alone")
        if self.classes is None:
            change = f"from {number(float(before))} to {number(float(after))}"
            return {"corrected_by": sources, "mean_prediction": change}
        shares = {str(c): f"from {a:.1%} to {b:.1%}" for c, a, b in zip(self.classes, before, after, strict=True)}
        return {"corrected_by": sources, "predicted_shares": shares}


def _absent(functions: MomentFunctions | None, label: str, target: Rows) -> list[str]:
    """The columns that the figures need besides the label, if the target's rows lack them."""
    terms = functions.terms if functions else []
    needed = {name for term in terms for name in (*term.columns, *(each[0] for each in term.subgroup.conditions))}
    return sorted(name for name in needed - {label} if not match_column(name, target.table.columns))


def _truth(labels: pd.Series, classes: Array | None) -> Array:
    if classes is None:
        return read_label(labels, "regression").astype(np.float64)
    ours, names = factorize(pd.Series(classes))
    codes, seen = factorize(labels)
    matched = match_levels(seen, names, merge=True)[codes]
    strange = matched < 0
    if strange.any():
        warn(
            f"The source never had {listing(sorted({seen[code] for code in codes[strange]}))}, which is the label of "
            f"{strange.sum():,} of the {len(labels):,} labelled target rows. The model cannot predict it, and those "
            "rows play no part."
        )
    return np.where(strange[:, None], np.nan, matched[:, None] == ours)
