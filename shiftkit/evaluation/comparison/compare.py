"""`compare`: every weight estimator × learner × combiner, on the same folds with the same evaluation weights."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, Unpack

import numpy as np

from shiftkit.base.errors import ShiftkitError
from shiftkit.evaluation.comparison.candidates import Candidate, cross_validate, prepare, weigh_all
from shiftkit.evaluation.comparison.result import COLUMNS, Comparison
from shiftkit.evaluation.comparison.verdict import Scored, conclude, difference, rare_classes
from shiftkit.evaluation.estimation.caveats import warn_of_fixed_weights
from shiftkit.learning import composing
from shiftkit.learning.composing import TrainingData
from shiftkit.learning.fitting import choose_task, fit, in_memory
from shiftkit.problem.problem import posed
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import Settings, takes
from shiftkit.strategies.specs import resolve, spec_of
from shiftkit.targets.target import Target
from shiftkit.weighing.result import Weights
from shiftkit.weighing.weigh import find_weights

_BASELINE = {"weights": "uniform", "combiner": "unweighted"}


@takes(Settings)
def compare(
    X: Any,
    y: Any,
    target: Target | None,
    weights: Any = ("auto",),
    learners: Any = ("linear", "gradient-boosting"),
    combiners: Any = ("weighted", "auto"),
    task: str | None = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    *,
    evaluation: Any = None,
    tune: Mapping[str, Sequence[Any]] | None = None,
    resample: bool = False,
    **settings: Unpack[Settings],
) -> Comparison:
    """Estimate each candidate's loss in the target, and say whether weighting helps.

    Each learner is also tried unweighted. `evaluation` is the weight estimator that scores them all: "auto",
    or the first of `weights` if there is no target. `tune` makes a candidate of each value of a learner's
    options. `fit` describes the other options.
    """
    table, weights = in_memory(X), _listed("weights", weights)
    learners = [resolve("learner", learner) for learner in _listed("learner", learners)]
    learners = _distinct([each for learner in learners for each in _variants(learner, tune, learners)])
    combiners = [resolve("combiner", combiner) for combiner in _listed("combiner", combiners)]
    judge = evaluation or (weights[0] if target is None else "auto")
    reserved = [name for given in weights for name in resolve("weights", given).reserved_columns()]
    shared: dict[str, Any] = {
        "sample_weight": sample_weight,
        "random_state": random_state,
        "n_jobs": n_jobs,
        **settings,
    }
    with posed(table, y, target, judge, reserved, **shared) as problem:
        data = TrainingData.of(problem, choose_task(table, y, task, learners), resample)
        problem.require_units()
        scoring = find_weights(problem, problem.weighing())
        warn_of_fixed_weights(scoring)
        prepared = [prepare(given, problem) for given in weights]
        candidates = [Candidate(*parts) for parts in product(prepared, learners, combiners)]
        if all(combiner.uses_weights for combiner in combiners) or all(each.error for each in prepared):
            baseline = prepare(_BASELINE["weights"], problem), resolve("combiner", _BASELINE["combiner"])
            candidates += [Candidate(baseline[0], learner, baseline[1]) for learner in learners]
        weigh_all(candidates, {scoring.name: scoring.source_importance}, n_jobs)
        cross_validate(candidates, data, n_jobs)
        result, best = _tabulate(candidates, scoring, data, n_jobs)
    result.metric = "mean squared error" if data.classes is None else "Brier score"
    result.evaluation, result.warnings = scoring, problem.warnings
    names = {"weights": weights, "learners": learners, "combiners": combiners}
    options = {key: [spec_of(each) for each in given] for key, given in names.items()}
    others = {"task": data.task, "evaluation": evaluation and scoring.name, "resample": resample or None}
    result.recipe = recipe_of("compare", problem, **options, **others)
    shared |= {"columns": problem.features, "ignore": None, "random_state": problem.seed, "resample": resample}
    result.refit = partial(fit, table, y, target, best.weights.given, best.learner, best.combiner, data.task, **shared)
    return result


def _listed(kind: str, given: Any) -> list[Any]:
    result = _distinct(given) if isinstance(given, list | tuple) else [given]
    if not result:
        raise ShiftkitError(f"Give at least one {kind} to compare.")
    return result


def _distinct(components: Sequence[Any]) -> list[Any]:
    return list({each if isinstance(each, str) else id(each): each for each in components}.values())


def _variants(learner: Any, tune: Mapping[str, Sequence[Any]] | None, learners: list[Any]) -> list[Any]:
    """An option is tuned in the learners that have it. One that none has is an error."""
    elsewhere = {key for other in learners for key in other.get_params()} - set(learner.get_params())
    return composing.variants_of(learner, {k: v for k, v in (tune or {}).items() if k not in elsewhere})


def _scores(
    working: list[Candidate], weights: Weights, data: TrainingData, n_jobs: int | None
) -> dict[Candidate, Scored]:
    baseline = {id(each.learner): each.losses for each in working if not each.combiner.uses_weights}
    scores = {}
    for each in working:
        loss = float(np.average(each.losses, weights=weights.values))
        over_plain = difference(weights, each.losses, baseline.get(id(each.learner)))
        scores[each] = Scored(_names(each), loss, each.is_baseline, over_plain)
    # A combiner may average without saying so, and so whatever seems to gain gets the second control too.
    gaining = [each for each, scored in scores.items() if scored.difference and scored.difference.value < 0]
    controls = {
        each: each.shuffled(data.seed)
        for each in gaining
        if each.combiner.averages or scores[each].beats_controls(0.95)
    }
    cross_validate(list(controls.values()), data, n_jobs)
    for each, control in controls.items():
        scores[each].over_shuffled = difference(weights, each.losses, None if control.error else control.losses)
    return scores


def _tabulate(
    candidates: list[Candidate], weights: Weights, data: TrainingData, n_jobs: int | None
) -> tuple[Comparison, Candidate]:
    working = [candidate for candidate in candidates if not candidate.error]
    if not working:
        raise ShiftkitError(f"No candidate could be trained. {candidates[0].error}")
    scores = _scores(working, weights, data, n_jobs)
    working.sort(key=lambda candidate: scores[candidate].loss)
    rare = rare_classes(data, working[0].losses, weights.values)
    position, sentence = conclude([scores[candidate] for candidate in working], rare)
    if weights.uncovered_notice:
        sentence = f"{weights.uncovered_notice} The losses are those of the rest. {sentence}"
    sentence = f"{sentence} {weights.left_out_notice}".strip()
    rows = [scores[each].row() | {"recommended": each is working[position], "error": ""} for each in working]
    rows += [_names(each) | {"recommended": False, "error": each.error} for each in candidates if each.error]
    table = Comparison(rows, columns=list(COLUMNS))
    table.conclusion = sentence
    return table, working[position]


def _names(candidate: Candidate) -> dict[str, str]:
    parts = candidate.weights.given, candidate.learner, candidate.combiner
    return dict(zip(COLUMNS, map(spec_of, parts), strict=False))
