"""`benchmark`: a table in, a ranking of strategies out."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from numbers import Integral
from typing import Any, Unpack

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, flag
from shiftkit.data.labels import read_label
from shiftkit.data.rows import Rows
from shiftkit.learning.fitting import choose_task, in_memory
from shiftkit.parallel.tasks import run
from shiftkit.problem.problem import posed
from shiftkit.problem.settings import ModelSettings, Names, takes
from shiftkit.strategies.options import options_of
from shiftkit.strategies.registry import default_for, registry
from shiftkit.strategies.specs import resolve, spec_of
from shiftkit.testing.benchmarking import samples
from shiftkit.testing.benchmarking.result import NAMES, Benchmark
from shiftkit.testing.benchmarking.scoring import Candidate, Trial

_TABLE_ROWS = 100_000
"""Twenty times the rows that are scored, so that samples hardly overlap."""


@takes(ModelSettings)
def benchmark(
    X: Any,
    y: Any,
    weights: Any = None,
    learners: Any = "linear",
    combiners: Any = "weighted",
    *,
    shifts: Names = None,
    split: str | None = None,
    repeats: int = 3,
    rows: int = 1000,
    task: str | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **settings: Unpack[ModelSettings],
) -> Benchmark:
    """Bias a labelled table in known ways, and score every weight estimator, learner and combiner against the truth.

    Parameters
    ----------
    X : table
        Labelled rows, which stand for the population.
    y : str or array
        The label.
    weights : str, WeightEstimator or a list of them, optional
        Left out, all that are installed and can use unlabelled rows of the population.
    learners, combiners : str, object or a list of them
        Each is tried with each weight estimator.
    shifts : list of {"step", "ramp", "logistic", "bell"}, optional
        How rows are selected, on random columns. Left out, the first three.
    split : str, optional
        In place of `shifts`, a column whose levels are the sources. Only the loss can then be judged.
    repeats : int, default 3
        Sources for each shift; three times as many with `split`.
    rows : int, default 1000
        The most rows in a source. Candidates see twice as many unlabelled rows of the population.
    task : {"regression", "classification"}, optional
        Left out, it follows from the label.

    Returns
    -------
    Benchmark

    Examples
    --------
    >>> x, error = np.random.default_rng(0).normal(size=(2, 2000))
    >>> table = {"x": x, "y": x**2 + error}
    >>> benchmark(table, "y", ["uniform", "gaussian"], shifts=["logistic"], repeats=1).frame["weights"].tolist()
    ['gaussian', 'uniform']
    """
    if not all(isinstance(each, Integral) for each in (repeats, rows)) or repeats < 1 or rows < samples.FEWEST_ROWS:
        raise ShiftkitError(f"A benchmark needs at least 1 repeat and {samples.FEWEST_ROWS} rows, as whole numbers.")
    if split and shifts:
        raise ShiftkitError(f"Rows are either selected by a shift or parted by {flag('split')}. Give one of them.")
    table = in_memory(X)
    learners = _listed(learners)
    task = choose_task(table, y, task, learners)
    weights = _installed(task) if weights is None else _listed(weights)
    candidates = _distinct(product(weights, learners, _listed(combiners)))
    split = split and table.find(split)
    with posed(
        table,
        y,
        None,
        default_for("equal-weights"),
        _listed(split),
        random_state=random_state,
        n_jobs=n_jobs,
        **settings,
    ) as problem:
        encoder = problem.encoder()
        label = problem.label
        if label is None or label == split:
            raise ShiftkitError("The label cannot split the table: choose another column.")
        if not encoder.columns:
            raise ShiftkitError(f"No column of {table.name} can serve as a feature.")
        every = Rows(problem.table, encoder).sample(_TABLE_ROWS, problem.seed)
    rng = np.random.default_rng(problem.seed)
    if split:
        shifts = []
        draws = list(samples.split(every.column(split), rows, 3 * repeats, rng))
    else:
        shifts = _listed(shifts) or ["step", "ramp", "logistic"]
        draws = list(samples.selected(every.X, every.features, shifts, rows, repeats, rng))
    # A column keeps the kind that it has in the whole table, whatever a small sample of it looks like.
    levels = [column.name for column in encoder.columns if column.levels is not None]
    frame = every.frame[encoder.names].assign(**{label: read_label(every.column(label), task)})
    options = {**settings, "task": task, "categorical": levels, "columns": None, "ignore": None}
    trials = [
        Trial(frame.iloc[draw.source], frame.iloc[draw.population], 2 * rows, draw.chances, label, seed, options)
        for draw, seed in zip(draws, rng.integers(2**31, size=len(draws)).tolist(), strict=True)
    ]
    scores = _scores(trials, candidates, n_jobs)
    scores.insert(1, "shift", [draws[at].name for at in scores["sample"]])
    stated = {"label": label, "task": task, "shifts": shifts, "split": split, "repeats": repeats, "rows": rows}
    return Benchmark(scores, stated | {"seed": problem.seed}, problem.warnings)


def _scores(trials: Sequence[Trial], candidates: dict[tuple[str, ...], Candidate], n_jobs: int | None) -> pd.DataFrame:
    """Each candidate in each trial, with its loss over that of its own learner without weights."""
    equal_weights = default_for("equal-weights")
    no_correction = default_for("no-correction")
    baselines = _distinct((equal_weights, candidate.learner, no_correction) for candidate in candidates.values())
    every = candidates | baselines
    tasks = [partial(trial.score, candidate) for trial in trials for candidate in every.values()]
    scored = dict(zip(product(range(len(trials)), every), run(tasks, n_jobs, "Benchmarking"), strict=True))
    records = []
    for at, names in product(range(len(trials)), candidates):
        score = scored[at, names]
        baseline = scored[at, (equal_weights, names[1], no_correction)]["loss"]
        ratio = score["loss"] / baseline if baseline > 0 else np.nan
        records.append({"sample": at, **dict(zip(NAMES, names, strict=True)), "loss_ratio": ratio, **score})
    return pd.DataFrame(records)


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def _distinct(combinations: Any) -> dict[tuple[str, ...], Candidate]:
    """Candidates by their names. A misspelt one is refused before any work."""
    candidates = {tuple(map(spec_of, parts)): Candidate(*parts) for parts in combinations}
    if not candidates:
        raise ShiftkitError("Give at least one weight estimator, one learner and one combiner.")
    for weights, learner, combiner in candidates.values():
        resolve("weights", weights)
        resolve("learner", learner)
        resolve("combiner", combiner)
    return candidates


def _installed(task: str) -> list[str]:
    """Estimators that take target rows and need nothing more. One that reads the label is tried on classes only."""
    names = []
    for entry in registry().entries:
        if entry.kind == "weights" and "sample" in (cls := entry.load()).targets:
            needs_options = any(option.required for option in options_of(cls).values())
            if not (needs_options or (cls.reads_label and task == "regression") or cls().reserved_columns()):
                names.append(registry().shortest_name(entry))
    return names
