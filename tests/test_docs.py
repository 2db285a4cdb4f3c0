"""The examples in the README, the manual and the docstrings run, and their links lead somewhere."""

import doctest
import importlib
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from shiftkit.cli import main
from shiftkit.strategies.registry import registry

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXAMPLES = {name: re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", path.read_text()) for name, path in PAGES.items()}
# Its commands install a package, so .ci/plugins runs them in an environment of their own.
EXAMPLES["plugin-tutorial.md"] = [each for each in EXAMPLES["plugin-tutorial.md"] if each[0] == "python"]
WITH_DOCTESTS = [path.relative_to(ROOT) for path in sorted(ROOT.glob("shiftkit/**/*.py")) if ">>> " in path.read_text()]


@pytest.mark.parametrize("page", [name for name, examples in EXAMPLES.items() if examples])
def test_the_examples_of_a_page_run_in_order_on_the_demos_files(page, tmp_path, monkeypatch):
    runpy.run_path(ROOT / "examples/demo.py")["write_files"](tmp_path, invited=1200)
    monkeypatch.chdir(tmp_path)
    shell, python = ("".join(code for kind, code in EXAMPLES[page] if kind == each) for each in ("sh", "python"))
    for line in shell.replace("\\\n", " ").splitlines():
        program, *words = shlex.split(line)
        if program == "shiftkit":  # In this process, because most examples take less time than the imports.
            result = CliRunner().invoke(main, words, catch_exceptions=False)
            assert result.exit_code == 0, result.output
        else:
            subprocess.run(line, shell=True, check=True)
    subprocess.run([sys.executable, "-c", python], check=True)


@pytest.mark.parametrize("path", WITH_DOCTESTS, ids=str)
def test_the_examples_in_docstrings(path):
    failed, tried = doctest.testmod(importlib.import_module(".".join(path.with_suffix("").parts)))
    assert tried
    assert not failed


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / (target or page)
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_manual_has_every_option_and_every_built_in():
    options = {name for command in main.commands.values() for each in command.params for name in each.opts}
    manual = PAGES["command-line.md"].read_text()
    assert [name for name in options if name.startswith("--") and name not in manual] == []
    names = {entry.plugin.name for entry in registry().entries if entry.package == "shiftkit"}
    assert [name for name in names if f"`{name}`" not in PAGES["choosing.md"].read_text()] == []
