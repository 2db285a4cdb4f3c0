"""Which checks each kind of plugin gets, and what came of them."""

import warnings
from dataclasses import dataclass, field
from typing import Any, Literal

from shiftkit.base.errors import collecting
from shiftkit.parallel.tasks import one_thread
from shiftkit.strategies.hooks import NOUNS, Kind
from shiftkit.testing import conduct, declarations, learning, weights
from shiftkit.testing.checks import Check, Subject, told

_BY_KIND: dict[Kind, tuple[Check, ...]] = {
    "weights": (weights.valid_weights, conduct.same_seed, *weights.CHECKS, *conduct.FITTED_CHECKS),
    "learner": (learning.tasks, conduct.same_seed, *learning.LEARNER_CHECKS),
    "combiner": (learning.valid_predictions, conduct.same_seed, *learning.COMBINER_CHECKS, *conduct.FITTED_CHECKS),
}
CHECKS = {kind: (*declarations.CHECKS, *own, *conduct.CHECKS) for kind, own in _BY_KIND.items()}


@dataclass(frozen=True)
class Outcome:
    """What came of one check. A check is skipped when a more basic one has failed."""

    check: str
    status: Literal["passed", "failed", "skipped"]
    fault: str = ""
    mend: str = ""
    error: BaseException | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return (
            f"{self.check}: {self.fault}\n  To mend it: {self.mend}" if self.fault else f"{self.check}: {self.status}"
        )


@dataclass(frozen=True)
class PluginCheck:
    """One check of one plugin. Calling it raises AssertionError if it fails."""

    check: Check
    subject: Subject

    def __str__(self) -> str:
        return self.check.name

    def outcome(self) -> Outcome:
        try:
            # Doubts about made-up rows say nothing of the plugin, and a test suite may have made them errors.
            with one_thread(), collecting(quiet=True), warnings.catch_warnings(action="ignore"):
                self.check.test(self.subject)
        except (Exception, SystemExit) as error:
            return Outcome(self.check.name, "failed", told(error), self.check.mend, error)
        return Outcome(self.check.name, "passed")

    def __call__(self) -> None:
        _raise_failures(self.subject, [self.outcome()])


def checks_for(plugin: Any, kind: Kind | None = None) -> list[PluginCheck]:
    """A function for each check, for `pytest.mark.parametrize("check", checks_for("name"), ids=str)`.

    `plugin` is a spec or an object. `kind` is needed only for a name that is of several kinds.
    """
    subject = Subject.of(plugin, kind)
    return [PluginCheck(check, subject) for check in CHECKS[subject.kind]]


def run_checks(plugin: Any, kind: Kind | None = None) -> list[Outcome]:
    """The outcome of every check. A fault in the plugin raises nothing."""
    outcomes, blocked = [], False
    for each in checks_for(plugin, kind):
        outcomes.append(Outcome(str(each), "skipped") if blocked else each.outcome())
        blocked = blocked or (each.check.basic and outcomes[-1].status == "failed")
    return outcomes


def check_plugin(plugin: Any, kind: Kind | None = None) -> None:
    """Run every check, and raise an AssertionError that tells each failure and how to mend it."""
    _raise_failures(Subject.of(plugin, kind), run_checks(plugin, kind))


def _raise_failures(subject: Subject, outcomes: list[Outcome]) -> None:
    if failed := [outcome for outcome in outcomes if outcome.status == "failed"]:
        heading = f'The {NOUNS[subject.kind]} "{subject.name}" breaks its contract.'
        raise AssertionError("\n".join([heading, *map(str, failed)])) from failed[0].error
