"""Checks that every kind of plugin can be repeated, sent to a worker and saved, and leaves things as they were."""

import copy
import io
import pickle
import random
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from joblib import hash as digest
from joblib import parallel_config

from shiftkit.parallel.tasks import run
from shiftkit.persistence.model_file import load, save
from shiftkit.strategies.registry import path_of, registry
from shiftkit.testing.checks import Subject, check, during, in_each_trial, require, same
from shiftkit.testing.trials import Trial


@check(
    "same-seed",
    "Draw every random number from the seed that is given (shift.seed, training.seed, or the argument of build), "
    "and keep nothing on the class between fits.",
    basic=True,
)
@in_each_trial
def same_seed(trial: Trial) -> None:
    require(same(trial.first[1], trial.run()[1]), "Two runs with one seed gave different numbers")


@check("options-kept", "Store what fit chooses under another name, ending in an underscore, as in self.width_.")
@in_each_trial
def options_kept(trial: Trial) -> None:
    fitted = trial.first[0]
    if type(fitted) is type(trial.component):
        before, after = (each.get_params(deep=False) for each in (trial.component, fitted))
        for name in before:
            require(repr(before[name]) == repr(after[name]), f"Fitting changed the option {name}")


@check("describe", "Return a dict whose keys are text from describe().")
@in_each_trial
def describe(trial: Trial) -> None:
    result = trial.first[0].describe()
    require(isinstance(result, dict) and all(isinstance(key, str) for key in result), f"describe() gave {result!r:.80}")


@check("inputs-untouched", "Copy an array or a frame before changing it: other candidates are fitted on the same one.")
@in_each_trial
def inputs_untouched(trial: Trial) -> None:
    given = trial.given()
    before = copy.deepcopy(trial.inputs(given))
    trial.fit(given)
    for name, after in trial.inputs(given).items():
        equal = after.equals(before[name]) if hasattr(after, "equals") else np.array_equal(after, before[name])
        require(equal, f"It changed {name}")


@check("read-only", "Copy an array before writing to it, even for a moment: large ones reach workers read-only.")
@in_each_trial
def read_only(trial: Trial) -> None:
    given = trial.given()
    for values in trial.inputs(given).values():
        if isinstance(values, np.ndarray):
            values.flags.writeable = False
    trial.fit(given)


def _global_state() -> dict[str, str]:
    return {
        "NumPy's global random state": digest(np.random.get_state()),  # noqa: NPY002
        "Python's global random state": digest(pickle.dumps(random.getstate())),
        "NumPy's error settings": repr(np.geterr()),
        "scikit-learn's settings": repr(sklearn.get_config()),
    }


@check(
    "no-side-effects",
    "Use np.random.default_rng(seed), change settings only inside a with block, and voice doubts through "
    "shiftkit.plugin.warn: standard output may be carrying the user's rows.",
)
@in_each_trial
def no_side_effects(trial: Trial) -> None:
    require_no_side_effects(trial.run)


def require_no_side_effects(work: Callable[[], object]) -> None:
    numpy_state = np.random.get_state()  # noqa: NPY002
    python_state = random.getstate()
    try:
        # A plugin that seeds these would otherwise leave them just as its last run did.
        np.random.seed()  # noqa: NPY002
        random.seed()
        before = _global_state()
        with redirect_stdout(io.StringIO()) as printed:
            work()
        after = _global_state()
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)
    require(not printed.getvalue(), f"It printed {printed.getvalue()[:60]!r}")
    for name in before:
        require(before[name] == after[name], f"It changed {name}")


def in_workers(tasks: list[Callable[[], Any]]) -> list[Any]:
    with parallel_config(backend="loky"):
        # A lone task would be run in this process, so an idle one is added.
        *results, _ = run([*tasks, tuple], n_jobs=2)
    return results


@check(
    "worker",
    "Hold only what can be pickled (no open file, lock or generator), and depend on nothing that was set up in "
    "this process alone.",
)
def worker(subject: Subject) -> None:
    results = in_workers([trial.run for trial in subject.trials])
    for trial, result in zip(subject.trials, results, strict=True):
        with during(trial):
            require(same(trial.first[1], result[1]), "A worker process got other numbers than this one")


@check(
    "save-and-load",
    "Keep fitted state as arrays, plain values and estimators, without lambdas or pandas objects. Name any other "
    "type that it holds in Plugin(..., trusted=(...)), or in shiftkit.register(..., trusted=(...)).",
)
@in_each_trial
def save_and_load(trial: Trial) -> None:
    model = trial.model()
    # An object that is checked before it is packaged has no description to vouch for its own class.
    own = [] if registry().entry_of(trial.component) else [path_of(type(trial.component)).replace(":", ".")]
    with tempfile.TemporaryDirectory() as folder:
        save(model, path := Path(folder, "model.shiftkit"))
        loaded = load(path, own)
    require(same(trial.outputs(model), trial.outputs(loaded)), "The loaded model gives other numbers")


FITTED_CHECKS = (options_kept, describe)
"""For the plugins that are themselves fitted. A learner only builds."""
CHECKS = (inputs_untouched, read_only, no_side_effects, worker, save_and_load)
