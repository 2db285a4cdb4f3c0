"""Which checks each kind of plugin gets, and what came of them."""

import warnings
from dataclasses import dataclass, field
from typing import Any, Literal

from shiftkit.base.errors import collecting
from shiftkit.parallel.tasks import one_thread
from shiftkit.strategies.hooks import NOUNS, Kind
from shiftkit.testing import conduct, declarations, learning, metrics, weights
from shiftkit.testing.checks import Check, Subject, told

_BY_KIND: dict[Kind, tuple[Check, ...]] = {
    "weights": (weights.valid_weights, conduct.same_seed, *weights.CHECKS, *conduct.FITTED_CHECKS),
    "learner": (learning.tasks, conduct.same_seed, *learning.LEARNER_CHECKS),
    "combiner": (learning.valid_predictions, conduct.same_seed, *learning.COMBINER_CHECKS, *conduct.FITTED_CHECKS),
}
CHECKS = {kind: (*declarations.CHECKS, *own, *conduct.CHECKS) for kind, own in _BY_KIND.items()}
CHECKS["metric"] = metrics.CHECKS


@dataclass(frozen=True)
class Outcome:
    """What came of one check.

    Attributes
    ----------
    check : str
        Its name.
    status : {"passed", "failed", "skipped"}
        A check is skipped when a more basic one has failed.
    fault, mend : str
        What it saw, and what to do about that.
    error : exception or None
        The failure itself, with its traceback.
    """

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

    Parameters
    ----------
    plugin : str, WeightEstimator, Learner, Combiner or Metric
        An installed plugin's name, perhaps with options, or an object.
    kind : {"weights", "learner", "combiner", "metric"}, optional
        Needed only for a name that is of several kinds.

    Returns
    -------
    list of callable
        Each raises an AssertionError if the plugin fails it.

    Examples
    --------
    >>> str(checks_for("ulsif")[0])
    'constructor'
    """
    subject = Subject.of(plugin, kind)
    return [PluginCheck(check, subject) for check in CHECKS[subject.kind]]


def run_checks(plugin: Any, kind: Kind | None = None) -> list[Outcome]:
    """Run every check. A fault in the plugin raises nothing.

    Parameters
    ----------
    plugin : str, WeightEstimator, Learner, Combiner or Metric
        An installed plugin's name, perhaps with options, or an object.
    kind : {"weights", "learner", "combiner", "metric"}, optional
        Needed only for a name that is of several kinds.

    Returns
    -------
    list of Outcome

    Examples
    --------
    >>> {outcome.status for outcome in run_checks("uniform")}  # doctest: +SKIP
    {'passed'}
    """
    outcomes = []
    blocked = False
    for each in checks_for(plugin, kind):
        outcome = Outcome(str(each), "skipped") if blocked else each.outcome()
        outcomes.append(outcome)
        if each.check.basic and outcome.status == "failed":
            blocked = True
    return outcomes


def check_plugin(plugin: Any, kind: Kind | None = None) -> None:
    """Run every check, and raise an error if any fails.

    Parameters
    ----------
    plugin : str, WeightEstimator, Learner, Combiner or Metric
        An installed plugin's name, perhaps with options, or an object.
    kind : {"weights", "learner", "combiner", "metric"}, optional
        Needed only for a name that is of several kinds.

    Raises
    ------
    AssertionError
        It tells each failure, and how to mend it.

    Examples
    --------
    >>> check_plugin("ulsif:centers=50")  # doctest: +SKIP
    """
    _raise_failures(Subject.of(plugin, kind), run_checks(plugin, kind))


def _raise_failures(subject: Subject, outcomes: list[Outcome]) -> None:
    if failed := [outcome for outcome in outcomes if outcome.status == "failed"]:
        heading = f'The {NOUNS[subject.kind]} "{subject.name}" breaks its contract.'
        raise AssertionError("\n".join([heading, *map(str, failed)])) from failed[0].error
