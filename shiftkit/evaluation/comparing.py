"""`compare`: every weight estimator × learner × combiner, on the same folds with the same evaluation weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from shiftkit.arrays import Array, Vector
from shiftkit.contracts import Combiner, WeightEstimator
from shiftkit.errors import ShiftkitError, collecting
from shiftkit.evaluation.caveats import doubt_fixed_weights
from shiftkit.evaluation.comparison import COLUMNS, Comparison
from shiftkit.evaluation.verdict import Scored, conclude, difference, rare_classes
from shiftkit.importance import fit_importance
from shiftkit.learning import composing
from shiftkit.learning.composing import Lesson
from shiftkit.learning.fitting import choose_task, fit, in_memory
from shiftkit.learning.predictor import rows_of
from shiftkit.learning.training import Training, gather
from shiftkit.parallel import one_thread, run
from shiftkit.problem import Names, Problem, Settings, estimator_for
from shiftkit.recipes import recipe_of
from shiftkit.shift import Shift
from shiftkit.specs import resolve, spec_of
from shiftkit.targets import Target
from shiftkit.weighing import doubt_spread, find_weights
from shiftkit.weights import Weights

T = TypeVar("T")
_BASELINE = {"weights": "uniform", "combiner": "unweighted"}


@dataclass(eq=False)
class _Weighing:
    """One weight estimator, fitted once for all its candidates."""

    given: Any
    estimator: WeightEstimator | None = None
    shift: Shift | None = None
    depends_on_label: bool = False
    importance: Vector | None = None
    error: str | None = None


@dataclass(eq=False)
class _Candidate:
    weighing: _Weighing
    learner: Any
    combiner: Combiner
    error: str | None = None
    losses: Vector = field(default_factory=lambda: np.empty(0))

    @property
    def is_baseline(self) -> bool:
        estimator = self.weighing.estimator
        return not self.combiner.uses_weights or bool(estimator and estimator.always_equal)

    def shuffled(self, seed: int) -> "_Candidate":
        """The same candidate with weights of the same spread that mean nothing."""
        assert self.weighing.importance is not None
        importance = np.random.default_rng(seed).permutation(self.weighing.importance)
        return _Candidate(replace(self.weighing, importance=importance), self.learner, self.combiner)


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
    clusters: Any = None,
    tune: Mapping[str, Sequence[Any]] | None = None,
    resample: bool = False,
    columns: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    trim: float | None = None,
    strata: Any = None,
    fpc: Any = None,
) -> Comparison:
    """Estimate each candidate's loss in the target, and say whether weighting helps.

    Each learner is also tried unweighted. `evaluation` is the weight estimator that scores them all: "auto",
    or the first of `weights` if there is no target. `tune` makes a candidate of each value of a learner's
    options. `fit` describes the other options.
    """
    with one_thread(), collecting() as heard:
        table, weights = in_memory(X), _listed("weights", weights)
        learners = [resolve("learner", learner) for learner in _listed("learner", learners)]
        learners = _distinct([each for learner in learners for each in _variants(learner, tune, learners)])
        combiners = [resolve("combiner", combiner) for combiner in _listed("combiner", combiners)]
        judge = estimator_for(evaluation or (weights[0] if target is None else "auto"), target)
        reserved = [name for given in (judge, *weights) for name in resolve("weights", given).reserved_columns()]
        settings = Settings(columns, ignore, categorical, trim, random_state, n_jobs, strata, clusters, fpc)
        problem = Problem(table, y, target, sample_weight, settings, reserved)
        lesson = Lesson.of(problem, choose_task(table, y, task, learners), resample)
        problem.require_units()
        found = find_weights(problem, judge, *problem.shift_for(judge))
        doubt_fixed_weights(found)

        weighings = [_prepare(given, problem) for given in weights]
        candidates = [_Candidate(*parts) for parts in product(weighings, learners, combiners)]
        if all(combiner.uses_weights for combiner in combiners) or all(each.error for each in weighings):
            plain = _prepare(_BASELINE["weights"], problem), resolve("combiner", _BASELINE["combiner"])
            candidates += [_Candidate(plain[0], learner, plain[1]) for learner in learners]
        _weigh_all(candidates, {spec_of(judge): found.source_importance}, n_jobs)
        _cross_validate(candidates, lesson, n_jobs)
        result, best = _tabulate(candidates, found, lesson, n_jobs)
    result.metric = "mean squared error" if lesson.classes is None else "Brier score"
    result.evaluation, result.warnings = found, heard
    names = {"weights": weights, "learners": learners, "combiners": combiners}
    options = {key: [spec_of(each) for each in given] for key, given in names.items()}
    others = {"task": lesson.task, "evaluation": evaluation and found.name, "resample": resample or None}
    result.recipe = recipe_of("compare", problem, **options, **others)
    chosen = (
        best.weighing.given,
        best.learner,
        best.combiner,
        lesson.task,
        sample_weight,
        problem.seed,
        n_jobs,
    )
    shared: dict[str, Any] = {
        "columns": problem.features,
        "categorical": categorical,
        "trim": trim,
        "resample": resample,
        "strata": strata,
        "clusters": clusters,
        "fpc": fpc,
    }
    result.refit = partial(fit, table, y, target, *chosen, **shared)
    return result


def _listed(kind: str, given: Any) -> list[Any]:
    found = _distinct(given) if isinstance(given, list | tuple) else [given]
    if not found:
        raise ShiftkitError(f"Give at least one {kind} to compare.")
    return found


def _distinct(components: Sequence[Any]) -> list[Any]:
    return list({each if isinstance(each, str) else id(each): each for each in components}.values())


def _variants(learner: Any, tune: Mapping[str, Sequence[Any]] | None, learners: list[Any]) -> list[Any]:
    """An option is tuned in the learners that have it. One that none has is an error."""
    elsewhere = {key for other in learners for key in other.get_params()} - set(learner.get_params())
    return composing.variants_of(learner, {k: v for k, v in (tune or {}).items() if k not in elsewhere})


def _attempt(work: Callable[[], T]) -> T | str:
    """A result, or why there is none: one candidate's failure must not cost the others theirs."""
    try:
        return work()
    except ShiftkitError as error:
        return str(error)


def _prepare(given: Any, problem: Problem) -> _Weighing:
    try:
        estimator = estimator_for(given, problem.target)
        return _Weighing(given, estimator, *problem.shift_for(estimator))
    except ShiftkitError as error:
        return _Weighing(given, error=str(error))


def _importance(estimator: WeightEstimator, shift: Shift) -> Vector:
    importance = fit_importance(estimator, shift)[1]
    doubt_spread(importance, f'With "{spec_of(estimator)}": ')
    return importance


def _weigh_all(candidates: list[_Candidate], known: dict[str, Vector], n_jobs: int | None) -> None:
    pending, tasks = [], []
    for weighing in dict.fromkeys(candidate.weighing for candidate in candidates):
        if weighing.estimator and weighing.shift:
            weighing.importance = known.get(spec_of(weighing.estimator)) if isinstance(weighing.given, str) else None
            if weighing.importance is None:
                pending.append(weighing)
                tasks.append(partial(_attempt, partial(_importance, weighing.estimator, weighing.shift)))
    for weighing, outcome in zip(pending, run(tasks, n_jobs, "Weighing"), strict=True):
        weighing.error, weighing.importance = (outcome, None) if isinstance(outcome, str) else (None, outcome)


def _predict_fold(combiner: Combiner, training: Training, held: Array) -> Array:
    fitted = clone(combiner)
    composing.fit_combiner(fitted, training.take(~held))
    importance = training.importance[held] if combiner.needs_importance else None
    return composing.combined(fitted, rows_of(training.X, held), importance, training.classes)


def _cross_validate(candidates: list[_Candidate], lesson: Lesson, n_jobs: int | None) -> None:
    """Fill in each candidate's losses or error. An unweighted model is trained once, whatever its weights."""
    features: dict[str, Any] = {}
    shared: dict[Any, tuple[Training, list[_Candidate]]] = {}
    for candidate in candidates:
        weighing, combiner = candidate.weighing, candidate.combiner
        try:
            if weighing.estimator is None or weighing.shift is None or weighing.importance is None:
                raise ShiftkitError(weighing.error)
            trainer, inputs = lesson.trainer(candidate.learner)
            composing.check_composition(weighing.estimator, weighing.depends_on_label, trainer, combiner)
        except ShiftkitError as error:
            candidate.error = str(error)
            continue
        if inputs.form not in features:
            features[inputs.form] = inputs.of(lesson.rows)
        dependence = composing.label_dependence(weighing.estimator, weighing.shift, weighing.depends_on_label)
        training = lesson.training(features[inputs.form], trainer, weighing.importance, dependence)
        key = id(candidate.learner), id(combiner), weighing if combiner.uses_weights else None
        shared.setdefault(key, (training, []))[1].append(candidate)
    if not shared:
        return
    folds = next(iter(shared.values()))[0].folds()
    tasks = [
        partial(_attempt, partial(_predict_fold, twins[0].combiner, training, held))
        for training, twins in shared.values()
        for held in folds
    ]
    outcomes = iter(list(run(tasks, n_jobs, "Comparing")))
    for training, twins in shared.values():
        parts = [next(outcomes) for _ in folds]
        arrays = [part for part in parts if not isinstance(part, str)]
        for candidate in twins:
            candidate.error = next((part for part in parts if isinstance(part, str)), None)
            if not candidate.error:
                candidate.losses = training.loss(gather(folds, arrays))


def _scores(working: list[_Candidate], found: Weights, lesson: Lesson, n_jobs: int | None) -> dict[_Candidate, Scored]:
    plain = {id(each.learner): each.losses for each in working if not each.combiner.uses_weights}
    scores = {}
    for each in working:
        loss = float(np.average(each.losses, weights=found.values))
        over_plain = difference(found, each.losses, plain.get(id(each.learner)))
        scores[each] = Scored(_names(each), loss, each.is_baseline, over_plain)
    # A combiner may average without saying so, and so whatever seems to gain gets the second control too.
    gaining = [each for each, scored in scores.items() if scored.difference and scored.difference.value < 0]
    controls = {
        each: each.shuffled(lesson.seed)
        for each in gaining
        if each.combiner.averages or scores[each].beats_controls(0.95)
    }
    _cross_validate(list(controls.values()), lesson, n_jobs)
    for each, control in controls.items():
        scores[each].over_shuffled = difference(found, each.losses, None if control.error else control.losses)
    return scores


def _tabulate(
    candidates: list[_Candidate], found: Weights, lesson: Lesson, n_jobs: int | None
) -> tuple[Comparison, _Candidate]:
    working = [candidate for candidate in candidates if not candidate.error]
    if not working:
        raise ShiftkitError(f"No candidate could be trained. {candidates[0].error}")
    scores = _scores(working, found, lesson, n_jobs)
    working.sort(key=lambda candidate: scores[candidate].loss)
    rare = rare_classes(lesson, working[0].losses, found.values)
    position, sentence = conclude([scores[candidate] for candidate in working], rare)
    if found.uncovered_notice:
        sentence = f"{found.uncovered_notice} The losses are those of the rest. {sentence}"
    sentence = f"{sentence} {found.left_out_notice}".strip()
    rows = [scores[each].row() | {"recommended": each is working[position], "error": ""} for each in working]
    rows += [_names(each) | {"recommended": False, "error": each.error} for each in candidates if each.error]
    table = Comparison(rows, columns=list(COLUMNS))
    table.conclusion = sentence
    return table, working[position]


def _names(candidate: _Candidate) -> dict[str, str]:
    parts = candidate.weighing.given, candidate.learner, candidate.combiner
    return dict(zip(COLUMNS, map(spec_of, parts), strict=False))
