"""The result of `explain`."""

from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from shiftkit.base.display import Section
from shiftkit.base.errors import ShiftkitError, counted, flag
from shiftkit.evaluation.estimation.model_metrics import ModelMetric
from shiftkit.evaluation.estimation.quantities import Found, HeldQuantity
from shiftkit.evaluation.explanation import sections, wording
from shiftkit.evaluation.explanation.columns import columns_of
from shiftkit.evaluation.explanation.parts import Change as Change
from shiftkit.evaluation.explanation.parts import Parts
from shiftkit.evaluation.explanation.scores import Scores
from shiftkit.evaluation.explanation.segments import Segments, segments_of
from shiftkit.evaluation.metrics import Metric
from shiftkit.evaluation.outputs import Logged
from shiftkit.targets.labelled import LabelSelection
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result


@dataclass(repr=False, eq=False, kw_only=True)
class Explanation(Result):
    """Why a mean or a metric changed from old rows to new, as `explain` returns it.

    Attributes
    ----------
    total, mix, behaviour : Change
        Each has `value`, `standard_error`, `low` and `high`. `mix` is what the change would be if only the features
        had moved, and `behaviour` is the rest. Without new labels, `total` and `behaviour` are None.
    old, expected, new : float
        The old figure; that plus the mix, which is what `estimate` gives; and the new figure, or None.
    columns : DataFrame
        The parts of the mix, largest first: `column`, `value`, and whether it is `clear` of sampling error.
    segments : DataFrame
        Where behaviour changed more than elsewhere, largest first: `segment`, its new `rows`, and its part of
        `behaviour` as `value`, from `low` to `high`. `within` is the change among its own rows, for a figure that is
        a mean over rows. It is empty if no segment stands out.
    remedy : {"weighting", "retraining", "both", "labels", "none"}
        What the evidence supports. "labels" means that it takes new labels, or more of them, to tell.
    labelled : int
        The new rows whose labels were used.
    without_labels : float
        The share of the new rows that is unlike any of those, if they were not a random few. There, `behaviour` and
        `total` take behaviour as unchanged.
    frame : DataFrame
        A line for each of the three parts that is known: `part`, `value`, `standard_error`, `low` and `high`.
    """

    name: str
    old: float
    mix: Change
    behaviour: Change | None
    total: Change | None
    columns: pd.DataFrame
    level: float
    labelled: int
    selection: LabelSelection | None
    metric: Metric | None
    method: str
    weights: Weights
    recipe: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    search: Segments

    key_fact_names = ("Assumes", "Labels")

    @classmethod
    def of(cls, quantity: HeldQuantity, found: Found) -> "Explanation":
        """From a quantity and what its `find` gave. No weights and no outcome model are fitted again."""
        analysis = quantity.analysis
        weights = analysis.weights
        level = analysis.level
        if found.in_target.expected is None:
            raise ShiftkitError(f"A change is explained through an {flag('outcome-model')}, and there is none.")
        scores = Scores.of(quantity, found)
        parts = Parts.of(scores, found.in_target.mean, quantity.limits, len(weights.shift.source.features), level)

        search = Segments.none()
        if not weights.uncovered_notice:
            search = segments_of(weights.shift, scores, level)
        return cls(
            name=quantity.name,
            old=parts.old,
            mix=parts.mix,
            behaviour=parts.behaviour,
            total=parts.total,
            columns=columns_of(weights.shift, scores, parts.mix, _logged_columns(quantity), level),
            level=level,
            labelled=scores.labels.count if scores.labels else 0,
            selection=quantity.labelled.selection if quantity.labelled else None,
            metric=quantity.metric if isinstance(quantity, ModelMetric) else None,
            method=found.in_target.method,
            weights=weights,
            search=search,
        )

    @property
    def expected(self) -> float:
        return self.old + self.mix.value

    @property
    def new(self) -> float | None:
        return None if self.total is None else self.old + self.total.value

    @property
    def segments(self) -> pd.DataFrame:
        return self.search.frame

    @property
    def without_labels(self) -> float:
        return self.selection.lacking if self.selection else 0.0

    @property
    def parts(self) -> dict[str, Change]:
        """Those of the total, the mix and the behaviour that are known."""
        parts = {"total": self.total, "mix": self.mix, "behaviour": self.behaviour}
        return {name: part for name, part in parts.items() if part is not None}

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame([{"part": name, **asdict(part)} for name, part in self.parts.items()])

    @property
    def remedy(self) -> str:
        if self.behaviour is None or self.total is None or self.weights.uncovered_notice:
            return "labels"
        if self.behaviour.is_clear or len(self.segments):
            return "both" if self.mix.is_clear else "retraining"
        if self.without_labels:
            return "labels"
        if self.mix.is_clear:
            # Too few labels show no change of behaviour, whatever has happened.
            unexplained = max(abs(self.behaviour.value), self.behaviour.standard_error)
            return "labels" if unexplained > abs(self.mix.value) else "weighting"
        return "labels" if self.total.is_clear else "none"

    @property
    def verdict(self) -> str:
        return wording.verdict(self)

    def facts(self) -> dict[str, str]:
        return wording.facts(self)

    def sections(self) -> list[Section]:
        return sections.of(self)

    def scope(self) -> str:
        shift = self.weights.shift
        return f"{counted(len(shift.source), 'old row')} against {counted(len(shift.target), 'new row')}"

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> Weights:
        return self.weights

    def figures(self) -> dict[str, Any]:
        """The part of `to_dict` that describes the change."""
        return {
            "name": self.name,
            "old": self.old,
            "expected": self.expected,
            "new": self.new,
            "total": self.total and asdict(self.total),
            "mix": asdict(self.mix),
            "behaviour": self.behaviour and asdict(self.behaviour),
            "columns": self.columns.to_dict("records"),
            "segments": self.segments.to_dict("records"),
            "remedy": self.remedy,
            "level": self.level,
            "labelled": self.labelled,
            "without_labels": self.without_labels,
            "uncovered": self.weights.uncovered,
        }

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values."""
        return self._json(**self.figures(), weights=self.weights.to_dict())


def _logged_columns(quantity: HeldQuantity) -> list[str]:
    if isinstance(quantity, ModelMetric) and isinstance(quantity.model.scorer, Logged):
        return [quantity.analysis.weights.problem.table.find(name) for name in quantity.model.scorer.columns]
    return []
