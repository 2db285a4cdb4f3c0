"""`compare`: every weight estimator × learner × combiner, on the same folds with the same evaluation weights."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, Unpack

from shiftkit.base.errors import ShiftkitError, collecting
from shiftkit.data.tables import as_table
from shiftkit.evaluation.analysis import warn_of_fixed_weights
from shiftkit.evaluation.comparison.candidates import Candidate, cross_validate, prepare, weigh_all
from shiftkit.evaluation.comparison.judging import Judge
from shiftkit.evaluation.comparison.result import COLUMNS, Comparison
from shiftkit.evaluation.comparison.verdict import Judged, conclude
from shiftkit.learning import composing
from shiftkit.learning.composing import TrainingData
from shiftkit.learning.fitting import choose_task, fit
from shiftkit.learning.known import Known
from shiftkit.learning.large import training_rows
from shiftkit.problem.problem import posed
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import Settings, takes
from shiftkit.strategies.specs import resolve, spec_of
from shiftkit.targets.target import Target
from shiftkit.weighing.weigh import find_weights

Validate = Callable[[list[Candidate]], None]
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
    whole, weights = as_table(X, "the source"), _listed("weights", weights)
    learners = [resolve("learner", learner) for learner in _listed("learner", learners)]
    learners = _distinct([each for learner in learners for each in _variants(learner, tune, learners)])
    combiners = [resolve("combiner", combiner) for combiner in _listed("combiner", combiners)]
    scorer = evaluation or (weights[0] if target is None else "auto")
    reserved = [name for given in weights for name in resolve("weights", given).reserved_columns()]
    shared: dict[str, Any] = {
        "sample_weight": sample_weight,
        "random_state": random_state,
        "n_jobs": n_jobs,
        **settings,
    }
    with collecting() as first:
        table, drawn = training_rows(whole, y, target, scorer, shared)
    with posed(table, y, target, scorer, reserved, **drawn) as problem:
        data = TrainingData.of(problem, choose_task(table, y, task, learners), resample)
        problem.require_units()
        scoring = find_weights(problem, problem.weighing())
        warn_of_fixed_weights(scoring)
        prepared = [prepare(given, problem) for given in weights]
        candidates = [Candidate(*parts) for parts in product(prepared, learners, combiners)]
        if all(combiner.uses_weights for combiner in combiners) or all(each.error for each in prepared):
            baseline = prepare(_BASELINE["weights"], problem), resolve("combiner", _BASELINE["combiner"])
            candidates += [Candidate(baseline[0], learner, baseline[1]) for learner in learners]
        weigh_all(candidates, scoring, n_jobs)
        result, best = _tabulate(candidates, Judge(data, scoring, Known.of(problem, data)), n_jobs)
    result.metric = "mean squared error" if data.classes is None else "Brier score"
    result.evaluation, result.warnings = scoring, first + problem.warnings
    names = {"weights": weights, "learners": learners, "combiners": combiners}
    options = {key: [spec_of(each) for each in given] for key, given in names.items()}
    others = {"task": data.task, "evaluation": evaluation and scoring.name, "resample": resample or None}
    result.recipe = recipe_of("compare", problem, **options, **others)
    shared |= {"columns": problem.features, "ignore": None, "random_state": problem.seed, "resample": resample}
    result.refit = partial(
        fit, whole if first else table, y, target, best.weights.given, best.learner, best.combiner, data.task, **shared
    )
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
    working: list[Candidate], controls: dict[Candidate, Candidate], judge: Judge, validate: Validate
) -> dict[Candidate, Judged]:
    baseline = {id(each.learner): each for each in working if not each.combiner.uses_weights}
    scores = {
        each: Judged(
            _names(each), judge.loss(each), each.is_baseline, judge.difference(each, baseline.get(id(each.learner)))
        )
        for each in working
    }
    # A combiner may average without saying so, and so whatever seems to gain gets the second control too.
    gaining = [each for each, scored in scores.items() if scored.difference and scored.difference.value < 0]
    more = {
        each: each.shuffled(judge.data.seed)
        for each in gaining
        if each not in controls and scores[each].beats_controls(0.95)
    }
    validate(list(more.values()))
    for each in gaining:
        scores[each].over_shuffled = judge.difference(each, (controls | more).get(each))
    return scores


def _tabulate(candidates: list[Candidate], judge: Judge, n_jobs: int | None) -> tuple[Comparison, Candidate]:
    data = judge.data
    validate = partial(cross_validate, data=data, target=judge.known.rows if judge.known else None, n_jobs=n_jobs)
    # Those that are sure to be needed go along with the candidates, whose unweighted models they share.
    averaging = [each for each in candidates if each.combiner.averages and each.weights.importance is not None]
    controls = {each: each.shuffled(data.seed) for each in averaging if not each.is_baseline}
    validate([*candidates, *controls.values()])
    working = [candidate for candidate in candidates if not candidate.error]
    if not working:
        raise ShiftkitError(f"No candidate could be trained. {candidates[0].error}")
    judge.consult(working)
    scores = _scores(working, controls, judge, validate)
    working.sort(key=lambda candidate: scores[candidate].loss)
    position, sentence = conclude([scores[candidate] for candidate in working], judge.rare_classes(working[0]))
    rows = [scores[each].row() | {"recommended": each is working[position], "error": ""} for each in working]
    rows += [_names(each) | {"recommended": False, "error": each.error} for each in candidates if each.error]
    table = Comparison(rows, columns=list(COLUMNS))
    table.conclusion, table.labelled_rows = judge.qualified(sentence), len(judge.labelled or ())
    return table, working[position]


def _names(candidate: Candidate) -> dict[str, str]:
    parts = candidate.weights.given, candidate.learner, candidate.combiner
    return dict(zip(COLUMNS, map(spec_of, parts), strict=False))
