"""Every built-in passes the conformance kit, and every check of the kit can fail."""

import faulty
import pytest

from shiftkit.evaluation.metrics import METRICS, metric_of, scikit_learn
from shiftkit.strategies.hooks import Plugin
from shiftkit.strategies.registry import Entry, registry
from shiftkit.testing import check_plugin, checks_for, run_checks
from shiftkit.testing.running import CHECKS

FAULTY = faulty.weight_estimators() | faulty.learners() | faulty.combiners() | faulty.metrics()
BUILT_IN = [(entry.kind, entry.full_name) for entry in registry().entries if entry.package == "shiftkit"]


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_a_built_in_passes(kind, name):
    assert [str(outcome) for outcome in run_checks(name, kind) if outcome.status != "passed"] == []


@pytest.mark.parametrize("name", [*METRICS, *sorted(scikit_learn.KNOWN.keys() - {"fbeta_score"})])
def test_what_is_declared_of_a_known_metric_is_true(name):
    if name not in METRICS and scikit_learn.named(name) is None:
        pytest.skip("This version of scikit-learn lacks it")
    for check in checks_for(metric_of(name)):
        if str(check) != "metric-worker":
            check()


def test_every_check_has_a_faulty_plugin():
    assert {check.name for checks in CHECKS.values() for check in checks} == {*FAULTY, "description"}


def named(name, plugin):
    return next(check for check in checks_for(plugin) if str(check) == name)


@pytest.mark.parametrize("name", FAULTY)
def test_a_check_catches_its_fault_and_says_how_to_mend_it(name):
    with pytest.raises(AssertionError, match=f"{name}: .*\n  To mend it: "):
        named(name, FAULTY[name])()


def test_the_plugin_from_which_the_faulty_ones_are_made_is_sound():
    assert {outcome.status for outcome in run_checks(faulty.Sound())} == {"passed"}


def test_a_description_that_disagrees_with_its_class(monkeypatch):
    wrong = Entry("weights", Plugin("sound", "", "faulty:Sound", ("moments",)), "tests", "1")
    monkeypatch.setattr(registry(), "entries", [*registry().entries, wrong])
    with pytest.raises(AssertionError, match="description: It lists the targets"):
        check_plugin("sound")
