"""What a check is, and the plugin that it is given."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError
from shiftkit.evaluation.metrics import Metric
from shiftkit.strategies.hooks import Kind
from shiftkit.strategies.registry import Entry, registry
from shiftkit.strategies.specs import CONTRACTS, from_spec, name_of, split_spec
from shiftkit.testing.trials import CombinerTrial, LearnerTrial, Trial, WeightsTrial


class Fault(Exception):
    """What a check saw."""


@dataclass
class Subject:
    """The plugin under test: a spec or an object. It is built inside a check, since building may fail."""

    given: Any
    kind: Kind
    entry: Entry | None

    @classmethod
    def of(cls, plugin: Any, kind: Kind | None) -> "Subject":
        if isinstance(plugin, str):
            name = split_spec(plugin)[0]
            first, *others = registry().named(name, kind)
            if kinds := [other.kind for other in others if other.kind != first.kind]:
                raise ShiftkitError(f'"{name}" is of several kinds. Give kind="{first.kind}" or kind="{kinds[0]}".')
            return cls(plugin, first.kind, registry().find(first.kind, name))
        if isinstance(plugin, Metric) and kind in (None, "metric"):
            return cls(plugin, "metric", None)
        for its_kind, contract in CONTRACTS.items():
            if isinstance(plugin, contract) and kind in (None, its_kind):
                return cls(plugin, its_kind, registry().entry_of(plugin))
        raise ShiftkitError(
            "Check a plugin's name, or an object (not a class): a WeightEstimator, Learner, Combiner or Metric."
        )

    @property
    def name(self) -> str:
        if isinstance(self.given, Metric):
            return self.given.name
        return self.given if isinstance(self.given, str) else name_of(self.given)

    @cached_property
    def component(self) -> Any:
        return from_spec(self.kind, self.given) if isinstance(self.given, str) else self.given

    @cached_property
    def trials(self) -> list[Trial]:
        """One for each kind of target, or each task, that the plugin says it takes."""
        component = self.component
        if self.kind == "weights":
            return [WeightsTrial(component, target) for target in component.targets]
        if self.kind == "learner":
            return [LearnerTrial(component, task) for task in component.tasks]
        return [CombinerTrial(component, task) for task in ("regression", "classification")]


@dataclass(frozen=True)
class Check:
    """One promise of a contract."""

    name: str
    mend: str
    test: Callable[[Subject], None]
    basic: bool
    """Whether later checks could only repeat its failure."""


def check(name: str, mend: str, *, basic: bool = False) -> Callable[[Callable[[Subject], None]], Check]:
    """Make a check of a function that raises if the subject is at fault."""
    return lambda test: Check(name, mend, test, basic)


def in_each_trial(test: Callable[[Any], None]) -> Callable[[Subject], None]:
    def run(subject: Subject) -> None:
        for trial in subject.trials:
            with during(trial):
                test(trial)

    return run


@contextmanager
def during(trial: Trial) -> Iterator[None]:
    """Say in which trial a failure happened."""
    try:
        yield
    except Exception as error:
        raise Fault(f"{trial}: {told(error)}") from error


def told(error: BaseException) -> str:
    text = str(error) if isinstance(error, Fault | ShiftkitError) else f"{type(error).__name__}: {error}"
    return text.strip().rstrip(".:") + "."


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Fault(otherwise)


def same(first: Array, second: Array, tolerance: float = 1e-9) -> bool:
    return first.shape == second.shape and bool(np.allclose(first, second, tolerance, tolerance))
