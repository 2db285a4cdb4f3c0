"""Finding, naming and isolating plugins."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.shell_completion import ShellComplete

import shiftkit
from shiftkit import Sample, ShiftkitError
from shiftkit.cli import main
from shiftkit.plugin import Metric, WeightEstimator
from shiftkit.strategies.registry import default_for, registry
from shiftkit.testing import check_plugin

HOOK = """
from shiftkit.plugin import Plugin, hookimpl

@hookimpl
def {hook}():
    return [Plugin("{name}", "A learner", "{path}")]
"""


@pytest.fixture(autouse=True)
def fresh_registry():
    registry.cache_clear()
    yield
    registry.cache_clear()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package of one module, as pip would."""

    def write(package, code):
        folder = tmp_path / "site" / f"{package}-1.0.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (folder / "entry_points.txt").write_text(f"[shiftkit]\nplugin = {package}\n")
        (folder.parent / f"{package}.py").write_text(code)
        monkeypatch.syspath_prepend(folder.parent)
        monkeypatch.delitem(sys.modules, package, raising=False)
        registry.cache_clear()

    return write


def learner(name="mine", hook="shiftkit_learners", path="shiftkit_builtin.learners:OLS"):
    return HOOK.format(hook=hook, name=name, path=path)


@pytest.mark.parametrize("line", ["--help", "fit --help", "plugins list"])
def test_help_and_the_list_import_nothing_heavy(line):
    command = [sys.executable, "-X", "importtime", "-m", "shiftkit", *line.split()]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imported
    assert not any(name in imported for name in ("numpy", "sklearn", "pandas"))


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("import absent_library", "absent_library"),
        ("raise SystemExit(3)", "SystemExit"),
        (learner(hook="shiftkit_learner"), 'Did you mean "shiftkit_learners"'),
        (learner().replace("@hookimpl", ""), "must be marked with @hookimpl"),
        (learner() + "SHIFTKIT_INTERFACE = 99", "plugin interface 99"),
    ],
)
def test_a_broken_package_is_named_and_the_rest_works(cli, install, code, why):
    install("broken", code)
    listed = cli("plugins list")
    assert "The package broken could not be loaded" in listed.stderr
    assert why in listed.stderr
    assert "moment-matching" in listed.stdout
    cli("fit source.csv --moments moments.csv --label income --learner linear -o model.shiftkit")


def test_a_class_that_cannot_be_imported_is_blamed_on_its_package(X, y, install):
    install("late", learner(path="absent_module:Mine"))
    with pytest.raises(ShiftkitError, match='"mine" of the package late'):
        shiftkit.fit(X, y, None, learner="mine")


def test_a_name_claimed_twice_needs_its_package(X, y, install):
    install("rival", learner("linear"))
    with pytest.raises(ShiftkitError, match=r'Write one of "rival/linear", "shiftkit/linear"'):
        shiftkit.fit(X, y, None, learner="linear")
    assert shiftkit.fit(X, y, None, learner="shiftkit/linear:alpha=2").to_dict()["learner"] == "shiftkit/linear:alpha=2"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("ulsiff", 'Did you mean "ulsif"'),
        ("ulsif:centres=5", 'Did you mean "centers"'),
        ("ulsif:centers=many", "takes a whole number"),
        ("ulsif:relative=1", "below 1"),
        ("ulsif:centers", "name:option=value"),
    ],
)
def test_a_wrong_spec_says_what_is_right(cli, spec, message):
    assert message in cli(f"weigh source.csv --target target.csv --weights {spec}", ok=False).stderr


def test_show_reads_options_and_the_reference_from_the_class(cli):
    (shown,) = json.loads(cli("plugins show ulsif --json").stdout)
    assert "Kanamori" in shown["reference"]
    assert {option["name"]: option["default"] for option in shown["options"]}["centers"] == 100
    assert "Kanamori" in cli("plugins show ulsif").stdout


def test_the_shell_completes_plugin_names():
    completions = ShellComplete(main, {}, "shiftkit", "_X").get_completions(["weigh", "a.csv", "--weights"], "k")
    assert [each.value for each in completions] == ["kliep", "kmm", "known-selection"]


def test_new_never_overwrites(cli):
    cli("plugins new mine --kind weights")
    strategy = next(Path("mine").rglob("strategy.py"))
    assert len(strategy.read_text().splitlines()) <= 25
    strategy.write_text("edited")
    cli("plugins new mine --kind learner", ok=False)
    assert strategy.read_text() == "edited"


def claiming(role):
    return learner().replace('OLS")', f'OLS", roles=("{role}",))')


def test_another_package_takes_over_a_role_unless_it_has_a_rival(install):
    assert default_for("linear-model") == "linear"
    install("first", claiming("linear-model"))
    assert default_for("linear-model") == "mine"
    install("second", claiming("linear-model"))
    with pytest.warns(shiftkit.ShiftkitWarning, match="each claim the role"):
        assert default_for("linear-model") == "linear"


def test_a_role_is_for_one_kind_of_plugin(install):
    install("confused", claiming("raking"))
    assert 'cannot fill "raking"' in registry().faults["confused"]
    assert default_for("raking") == "moment-matching"


def test_a_new_metric_is_listed_shown_checked_and_used_with_its_options(cli, install, monkeypatch):
    cli("plugins new my-cost --kind metric")
    monkeypatch.syspath_prepend("my-cost")
    install("costs", "from shiftkit_my_cost import *")
    assert "my-cost" in cli("plugins list --kind metric").stdout
    (shown,) = json.loads(cli("plugins show my-cost --json").stdout)
    assert (shown["capabilities"]["needs"], shown["options"][0]["name"]) == ("classes", "miss")
    check_plugin("my-cost")
    rows = pd.DataFrame({"y": [0, 1, 1, 0], "p": [0.2, 0.4, 0.9, 0.6]})
    assert shiftkit.estimate(rows, "y", None, predictions="p", metric="my-cost:miss=2").value == pytest.approx(3 / 4)
    assert "already has a metric" in cli("plugins new auc --kind metric", ok=False).stderr


def test_a_metric_can_be_registered_at_run_time():
    def flagged(truth, predicted, sample_weight):
        return np.average(predicted, weights=sample_weight)

    shiftkit.register("flagged", Metric(flagged, "classes", greater_is_better=False))
    rows = pd.DataFrame({"y": [0, 1, 1, 0], "p": [0.2, 0.4, 0.9, 0.1]})
    assert shiftkit.estimate(rows, "y", None, predictions="p", metric="flagged").value == pytest.approx(1 / 4)


def by_age():
    @dataclass
    class ByAge(WeightEstimator):
        power: float = 1.0

        def fit(self, shift):
            if self.power > 9:
                raise RuntimeError("too steep")

        def importance(self, rows):
            return np.sign(self.power) * np.exp(self.power * rows.X[:, 0] / 2)

    return ByAge


def test_a_class_registered_at_run_time_works_in_workers_and_failures_become_rows(X, y, target):
    shiftkit.register("by-age", by_age())
    choices = ["by-age", "by-age:power=10", "by-age:power=-1"], ["linear"], ["weighted"]
    table = shiftkit.compare(X, y, Sample(target), *choices, evaluation="ulsif", n_jobs=2).set_index("weights")
    assert table.loc["by-age", "loss"] > 0
    assert '"by-age" (run-time) failed: RuntimeError: too steep' in table.loc["by-age:power=10", "error"]
    assert '"by-age" (run-time) returned negative weights' in table.loc["by-age:power=-1", "error"]


def test_loading_without_the_plugin_says_what_to_install(X, y, install, tmp_path):
    own = "from shiftkit_builtin.learners import OLS\nclass Mine(OLS): pass"
    install("extra", learner(path="extra:Mine") + own)
    shiftkit.save(shiftkit.fit(X, y, None, learner="mine"), tmp_path / "m")
    (tmp_path / "site/extra-1.0.dist-info/entry_points.txt").unlink()
    registry.cache_clear()
    with pytest.raises(ShiftkitError, match=r"Install the package extra \(1.0 was used\)"):
        shiftkit.load(tmp_path / "m")


def test_another_packages_plugin_keeps_a_name_that_shiftkit_took_later(install, cli):
    install("theirs", learner("lightgbm"))
    assert registry().find("learner", "lightgbm").package == "theirs"
    ours = registry().find("learner", "shiftkit/lightgbm")
    assert registry().shortest_name(ours) == "shiftkit/lightgbm"
    assert not cli("plugins list").stderr


TILT = """
import numpy as np
from shiftkit.plugin import Plugin, WeightEstimator, hookimpl

class Tilt(WeightEstimator):
    def fit(self, shift):
        self.slopes_ = shift.target.X.mean(axis=0) - shift.source.X.mean(axis=0)

    def importance(self, rows):
        return np.exp(rows.X @ self.slopes_)

@hookimpl
def shiftkit_weights():
    return [Plugin("tilt", "A tilt", "tilts:Tilt", ("sample",))]
"""
STORED = """
@hookimpl
def shiftkit_stored():
    return {"tilt": "tilts:Tilt"}
"""


@pytest.mark.parametrize(("hook", "tied"), [("", [["skops"]]), (STORED, [])], ids=["undeclared", "declared"])
def test_a_plugin_may_be_stored_as_plain_arrays(install, X, y, target, tmp_path, hook, tied):
    install("tilts", TILT + hook)
    model = shiftkit.fit(X, y, Sample(target), "tilt", "linear", "hybrid-threshold:threshold=1")
    shiftkit.save(model, tmp_path / "m")
    assert [part["libraries"] for part in shiftkit.read_manifest(tmp_path / "m")["tied_to_versions"]] == tied
    assert (shiftkit.load(tmp_path / "m").predict(X) == model.predict(X)).all()
