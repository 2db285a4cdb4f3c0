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
from shiftkit.evaluation.comparison.verdict import Judged, conclude, cost_of_single
from shiftkit.learning import composing
from shiftkit.learning.composing import TrainingData
from shiftkit.learning.fitting import choose_task, fit
from shiftkit.learning.known import Known
from shiftkit.learning.large import training_rows
from shiftkit.problem.problem import Problem, posed
from shiftkit.problem.recipes import recipe_of
from shiftkit.problem.settings import Settings, takes
from shiftkit.strategies.registry import default_for
from shiftkit.strategies.specs import resolve, spec_of
from shiftkit.targets.target import Target
from shiftkit.weighing.weigh import find_weights

Validate = Callable[[list[Candidate]], None]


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

    Every combination of a weight estimator, a learner and a combiner is a candidate. Each learner is also tried
    unweighted.

    Parameters
    ----------
    weights : str, estimator or list of them, default ("auto",)
        The weight estimators to try.
    learners : str, estimator or list of them
        Plugins' names, or scikit-learn estimators.
    combiners : str, combiner or list of them
        The ways to train with the weights.
    task : {"regression", "classification"}, optional
        Left out, the label decides.
    evaluation : str or estimator, optional
        The weight estimator that scores all candidates: "auto", or the first of `weights` if there is no target.
    tune : dict, optional
        For options of the learners, the values to try. Each makes a candidate.
    resample : bool, default False
        Draw rows by weight, for a learner that takes no weights.

    Returns
    -------
    Comparison
        A DataFrame with one row a candidate, best first, and with a `verdict` and `fit_recommended()`.

    Examples
    --------
    >>> from shiftkit import Moments
    >>> rows = {"x": range(50), "y": range(0, 100, 2)}
    >>> table = compare(rows, "y", Moments(means={"x": 30}), learners="ols", combiners="weighted")
    >>> sorted(table["combiner"])
    ['unweighted', 'weighted']
    """
    whole = as_table(X, "the source")
    weights = _listed("weights", weights)
    learners = [resolve("learner", learner) for learner in _listed("learner", learners)]
    learners = _distinct([each for learner in learners for each in _variants(learner, tune, learners)])
    combiners = [resolve("combiner", combiner) for combiner in _listed("combiner", combiners)]
    scored_by = evaluation or (weights[0] if target is None else "auto")
    reserved = [name for given in weights for name in resolve("weights", given).reserved_columns()]
    shared: dict[str, Any] = {"sample_weight": sample_weight, "random_state": random_state, "n_jobs": n_jobs}
    shared |= settings
    with collecting() as of_drawing:
        table, drawn = training_rows(whole, y, target, scored_by, shared)
    with posed(table, y, target, scored_by, reserved, **drawn) as problem:
        data = TrainingData.of(problem, choose_task(table, y, task, learners), resample)
        problem.require_units()
        scoring = find_weights(problem, problem.weighing())
        warn_of_fixed_weights(scoring)
        candidates = _candidates(problem, weights, learners, combiners)
        weigh_all(candidates, scoring, n_jobs)
        judge = Judge.of(data, scoring, Known.of(problem, data), candidates)
        result, best = _ranked(candidates, judge, n_jobs)

    result.evaluation = scoring
    result.warnings = of_drawing + problem.warnings
    result.recipe = recipe_of(
        "compare",
        problem,
        weights=[spec_of(each) for each in weights],
        learners=[spec_of(each) for each in learners],
        combiners=[spec_of(each) for each in combiners],
        task=data.task,
        evaluation=evaluation and scoring.name,
        resample=resample or None,
    )
    shared |= {"columns": problem.features, "ignore": None, "random_state": problem.seed, "resample": resample}
    rows = whole if of_drawing else table
    result.refit = partial(fit, rows, y, target, best.weights.given, best.learner, best.combiner, data.task, **shared)
    return result


def _candidates(problem: Problem, weights: list[Any], learners: list[Any], combiners: list[Any]) -> list[Candidate]:
    prepared = [prepare(given, problem) for given in weights]
    candidates = [Candidate(*parts) for parts in product(prepared, learners, combiners)]
    if all(combiner.uses_weights for combiner in combiners) or all(each.error for each in prepared):
        equal = prepare(default_for("equal-weights"), problem)
        unweighted = resolve("combiner", default_for("no-correction"))
        candidates += [Candidate(equal, learner, unweighted) for learner in learners]
    return candidates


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


def _judged(
    working: list[Candidate], controls: dict[Candidate, Candidate], judge: Judge, validate: Validate
) -> dict[Candidate, Judged]:
    baseline = {id(each.learner): each for each in working if not each.combiner.uses_weights}
    judged = {
        each: Judged(
            names=_names(each),
            loss=judge.loss(each),
            is_baseline=each.is_baseline,
            difference=judge.difference(each, baseline.get(id(each.learner))),
            is_single=each.is_single,
        )
        for each in working
    }
    # A combiner may average without saying so, and so whatever seems to gain gets the second control too.
    gaining = [each for each, own in judged.items() if own.difference and own.difference.value < 0]
    unchecked = [each for each in gaining if each not in controls and judged[each].beats_controls(0.95)]
    more = {each: each.shuffled(judge.data.seed) for each in unchecked}
    validate(list(more.values()))
    for each in gaining:
        judged[each].over_shuffled = judge.difference(each, (controls | more).get(each))
    return judged


def _ranked(candidates: list[Candidate], judge: Judge, n_jobs: int | None) -> tuple[Comparison, Candidate]:
    """The table, and the candidate that it recommends."""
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
    judged = _judged(working, controls, judge, validate)
    working.sort(key=lambda candidate: judged[candidate].loss)
    position, sentence = conclude([judged[candidate] for candidate in working], judge.rare_classes(working[0]))
    best = working[position]

    rows = [judged[each].row() | {"recommended": each is best, "error": ""} for each in working]
    failed = [each for each in candidates if each.error]
    rows += [_names(each) | {"recommended": False, "single": False, "error": each.error} for each in failed]
    table = Comparison(rows, columns=list(COLUMNS))
    table.conclusion = judge.qualified(sentence)
    table.metric = judge.metric
    table.labelled_rows = len(judge.labelled or ())
    single = next((each for each in working if each.is_single), None)
    if single and not best.is_single:
        table.single_model = cost_of_single(judged[single], judged[best], judge.difference(single, best))
    return table, best


def _names(candidate: Candidate) -> dict[str, str]:
    parts = {"weights": candidate.weights.given, "learner": candidate.learner, "combiner": candidate.combiner}
    return {name: spec_of(part) for name, part in parts.items()}
