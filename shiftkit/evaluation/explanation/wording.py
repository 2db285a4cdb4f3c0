"""An explanation in sentences."""

from typing import TYPE_CHECKING

import numpy as np

from shiftkit.base.errors import counted, listing
from shiftkit.base.text import rounded
from shiftkit.evaluation.explanation.columns import TOGETHER

if TYPE_CHECKING:
    from shiftkit.evaluation.explanation.result import Change, Explanation

_MOST_NAMED = 3
_WORTH_NAMING = 0.15  # Of the mix. A convention: a sentence names the main columns, and the table has all.
_WORTH_TELLING = 0.005  # Of the new rows. Less would read as 0%.


def shown(result: "Explanation", value: float) -> str:
    """With as many digits as the least certain part supports, so that the figures add up as they are printed."""
    return rounded(value, max(part.standard_error for part in result.parts.values()))


def signed(result: "Explanation", value: float) -> str:
    text = shown(result, value)
    return f"+{text}" if value > 0 and text.strip("0.") else text


def interval(result: "Explanation", low: float, high: float) -> str:
    return f"{signed(result, low)} to {signed(result, high)}"


def verdict(result: "Explanation") -> str:
    if result.weights.uncovered_notice:
        sentences = _uncovered(result)
    elif result.behaviour is None:
        sentences = _mix_alone(result)
    else:
        sentences = [_total(result), _mix(result), _behaviour(result), _remedy(result), _little_uncovered(result)]
    return " ".join(filter(None, [*sentences, result.weights.left_out_notice]))


def _with_interval(result: "Explanation", part: "Change") -> str:
    return f"{signed(result, part.value)} ({interval(result, part.low, part.high)})"


def _total(result: "Explanation") -> str:
    total = result.total
    assert total is not None and result.new is not None
    name = result.name[0].upper() + result.name[1:]
    figures = f"from {shown(result, result.old)} to {shown(result, result.new)}"
    spanned = f"{result.level * 100:g}% interval {interval(result, total.low, total.high)}"
    change = f"{signed(result, total.value)} ({spanned})"
    if result.without_labels:
        return (
            f"The labels are not random, and say nothing of {result.without_labels:.0%} of the new rows. "
            f"If behaviour is unchanged there, {result.name} went {figures}, a change of {change}."
        )
    if not total.is_clear:
        return f"{name} went {figures}, a change of {change} that sampling error could explain."
    return f"{name} {'rose' if total.value > 0 else 'fell'} {figures}, a change of {change}."


def _mix(result: "Explanation") -> str:
    if not result.mix.is_clear:
        return f"The mix of rows has no clear effect: {_with_interval(result, result.mix)}."
    return f"The mix of rows accounts for {_with_interval(result, result.mix)}{_carriers(result)}."


def _carriers(result: "Explanation") -> str:
    """The columns that clearly push the same way as the mix."""
    columns = result.columns
    is_large = columns["value"] * np.sign(result.mix.value) >= _WORTH_NAMING * abs(result.mix.value)
    named = columns[columns["clear"] & is_large & (columns["column"] != TOGETHER)].head(_MOST_NAMED)
    if named.empty:
        return ""
    how_much = "mostly" if abs(named["value"].sum()) > abs(result.mix.value) / 2 else "partly"
    return f", {how_much} through {listing(named['column'])}"


def _behaviour(result: "Explanation") -> str:
    assert result.behaviour is not None
    figure = _with_interval(result, result.behaviour)
    places = ", and where ".join(result.segments["segment"].head(_MOST_NAMED))
    if len(result.segments) > _MOST_NAMED:
        places += f", and in {counted(len(result.segments) - _MOST_NAMED, 'more segment')}"

    if not result.behaviour.is_clear:
        if places:
            return f"Behaviour has no clear effect overall, {figure}, but it changed where {places}."
        return f"Rows of the same kind show no clear change in behaviour: {figure}."
    changed = f"Rows of the same kind behave differently, which accounts for {figure}"
    if not places:
        return f"{changed}; no segment stands out."
    if result.search.changed_elsewhere:
        return f"{changed}. That stands out where {places}, but is not confined there."
    return f"{changed}. That shows where {places}."


def _remedy(result: "Explanation") -> str:
    remedy = result.remedy
    if remedy == "none":
        return "Nothing here calls for a remedy."
    if remedy == "labels":
        if result.without_labels:
            return "Label a random few of the other rows before choosing a remedy."
        return "It takes more labelled rows to tell mix from behaviour, and so to choose a remedy."

    if result.metric is None:
        for_mix = "weighting the old rows to the new"
        for_behaviour = "new labels, and retraining any model of this outcome"
    else:
        for_mix = "weighting the training rows to the new ones"
        for_behaviour = "new labels and retraining"
    if remedy == "weighting":
        gain = "" if result.metric is None else "; compare shows whether the model gains by it"
        return f"The evidence supports {for_mix}{gain}."
    if _is_for_the_better(result):
        return "That is for the better, so retraining can wait; but judge the model on new labels from now on."
    if remedy == "both":
        return f"The evidence supports {for_behaviour}: weighting would meet only the mix."
    return f"The evidence supports {for_behaviour}."


def _is_for_the_better(result: "Explanation") -> bool:
    """Whether behaviour improved a model's metric, overall and in every segment."""
    metric = result.metric
    if metric is None or result.behaviour is None or not metric.has_direction or result.without_labels:
        return False
    changes = np.array([result.behaviour.value, *result.segments["value"]])
    is_better = metric.badness(result.expected + changes) < metric.badness(result.expected)
    return result.behaviour.is_clear and bool(is_better.all())


def _mix_alone(result: "Explanation") -> list[str]:
    mix = result.mix
    spanned = f"{result.level * 100:g}% interval {interval(result, mix.low, mix.high)}"
    effect = (
        f"By itself it would take {result.name} from {shown(result, result.old)} to {shown(result, result.expected)}, "
        f"a change of {signed(result, mix.value)} ({spanned})"
    )
    effect += _carriers(result) if mix.is_clear else " that sampling error could explain"
    return [
        "Without labels for the new rows, only the mix can be told.",
        f"{effect}.",
        "Whether behaviour changed is unknown: label a random few new rows to find out.",
        _little_uncovered(result),
    ]


def _uncovered(result: "Explanation") -> list[str]:
    weights = result.weights
    return [
        "" if result.total is None else _total(result),
        f"About {weights.uncovered:.0%} of the new rows are unlike any old row in "
        f"{listing(weights.uncovered_columns, 3)}, so neither mix nor behaviour can be told: the old rows do not "
        "cover them, and the figures for both extrapolate.",
        "No weights can stand for those rows. They need new labels, and any model needs retraining on them.",
    ]


def _little_uncovered(result: "Explanation") -> str:
    weights = result.weights
    if not (weights.uncovered_columns and weights.uncovered and weights.uncovered > _WORTH_TELLING):
        return ""
    return (
        f"About {weights.uncovered:.0%} of the new rows are unlike any old row in "
        f"{listing(weights.uncovered_columns, 3)}, and for those the mix cannot be told from behaviour."
    )


def facts(result: "Explanation") -> dict[str, str]:
    weights = result.weights
    lines = {
        "Assumes": (
            f"Rows are of the same kind if they are alike in {listing(weights.target.columns, 4)}. A shift in anything "
            "else counts as behaviour. The two samples are independent."
        )
    }
    rows = weights.shift.target
    if result.selection:
        lines["Labels"] = (
            f"{result.labelled:,} new rows have one. They were selected on {listing(result.selection.columns, 3)}, "
            "and are taken as random among rows that are alike in that."
        )
    elif 0 < result.labelled < np.count_nonzero(rows.weights):
        lines["Labels"] = f"{result.labelled:,} of {len(rows):,} new rows have one, and pass as a random few."
    design = result.recipe.get("target", {})
    used = [f"{part} {design[part]}" for part in ("weights", "strata", "clusters", "fpc") if design.get(part)]
    if used:
        lines["New rows' design"] = ", ".join(used)
    if result.search.searched:
        lines["Segments searched"] = f"{counted(result.search.searched, 'condition')}, alone and in pairs"
    return lines | {"Method of the mix": result.method, "Shift": weights.finding} | weights.facts()
