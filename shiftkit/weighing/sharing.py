"""One fit for several calls that weigh the same rows in the same way, as the steps of a job file do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from shiftkit.base.errors import collecting, warn
from shiftkit.problem.problem import Problem, Weighing
from shiftkit.strategies.specs import spec_of

T = TypeVar("T")
_fits: ContextVar[dict[Any, Any] | None] = ContextVar("fits", default=None)


@contextmanager
def sharing_fits() -> Iterator[None]:
    """Within it, calls share a fit if they are given the same objects as source and target, and the same options."""
    token = _fits.set({})
    try:
        yield
    finally:
        _fits.reset(token)


def shared_fit(problem: Problem, weighing: Weighing, how: Any, fit: Callable[[], T]) -> T:
    """The result of `fit`, and its warnings, from an earlier call if there was one. `how` tells fits apart."""
    fits = _fits.get()
    if fits is None or "(array)" in problem.sampling_names.values():
        return fit()
    key = (
        id(problem.given_table),
        id(problem.given_target),
        len(problem.table),
        spec_of(weighing.estimator),
        tuple(weighing.target.columns),
        problem.label if weighing.depends_on_label or weighing.target.label_figures else None,
        problem.seed,
        repr(sorted((name, value) for name, value in problem.settings.items() if value is not None)),
        how,
    )
    if key not in fits:
        with collecting(quiet=True) as messages:
            fits[key] = fit(), messages, problem  # The problem keeps the objects alive, and so their ids their own.
    result: T = fits[key][0]
    for message in fits[key][1]:
        warn(message)
    return result
