"""The examples in the README, the manual and the docstrings run and print what is shown, and links lead somewhere."""

import doctest
import importlib
import inspect
import re
import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import shiftkit
from doctools import commands, examples, pictures
from doctools.pages import COMMANDS, PAGES, ROOT, rewrite
from shiftkit.demo import write_files
from shiftkit.strategies.registry import registry

SOURCES = sorted(ROOT.glob("shiftkit/**/*.py"))
WITH_DOCTESTS = [path.relative_to(ROOT) for path in SOURCES if re.search(r"(?m)^ *>>> ", path.read_text())]
ADVICE = "Out of date. Run `make pages`, and check that the text around it still holds."


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    write_files(folder)
    return folder


@pytest.mark.parametrize("page", list(filter(examples.blocks_to_run, PAGES)), ids=name_of)
def test_a_page_shows_what_its_examples_print_and_draw(page, samples, tmp_path):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    for output, printed in examples.run(page, tmp_path):
        if not examples.agree(output.code, printed):
            assert output.code == printed, ADVICE
    for picture, made in pictures.of_page(page, tmp_path):
        assert pictures.is_current(picture, made), f"{picture.name}: {ADVICE}"


def test_the_command_reference_is_that_of_the_commands():
    assert COMMANDS.read_text(encoding="utf-8") == commands.reference(), ADVICE


@pytest.mark.parametrize(
    ("printed", "agrees"),
    [
        ("spend is 1,377 (0.471  to\n0.52)", True),
        ("spend is 1,379 (0.472 to 0.52)", False),
        ("spend is 1,376 (0.475 to 0.52)", False),
        ("spend is 1,376 (-0.472 to 0.52)", False),
        ("income is 1,376 (0.472 to 0.52)", False),
        ("spend is 1,376 (0.472 to 0.52) 3", False),
    ],
)
def test_outputs_may_differ_in_spacing_and_last_digits_alone(printed, agrees):
    assert examples.agree("spend is 1,376 (0.472 to 0.52)", printed) == agrees


def test_rewriting_fills_in_outputs_and_writes_titled_blocks_as_files(tmp_path):
    page = tmp_path / "page.md"
    start = '```csv title="a.csv"\nx\n1\n2\n```\n\n```python\nprint(open("a.csv").read())\n```\n\n```output lines=2\n'
    page.write_text(f"{start}stale\n```\nEnd.\n")
    rewrite(page, tmp_path)
    assert page.read_text() == f"{start}x\n1\n...\n```\nEnd.\n"


def test_a_plot_whose_marks_have_moved_is_out_of_date(tmp_path):
    def drawn(name, height):
        figure = Figure((9, 3))
        figure.add_subplot(ylim=(0, 5)).plot([1, 2, 3], [1, height, 4], "o-")
        figure.savefig(tmp_path / name)
        return tmp_path / name

    pictures.renew(tmp_path / "shown.png", drawn("first.png", 2))
    assert pictures.is_current(tmp_path / "shown.png", drawn("same.png", 2.001))
    assert not pictures.is_current(tmp_path / "shown.png", drawn("moved.png", 2.5))


@pytest.mark.parametrize("path", WITH_DOCTESTS, ids=str)
def test_the_examples_in_docstrings(path, samples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "samples"))
    module = importlib.import_module(".".join(path.with_suffix("").parts).removesuffix(".__init__"))
    failed, tried = doctest.testmod(module)
    assert tried
    assert not failed


@pytest.mark.parametrize("name", [name for name in shiftkit.__all__ if name.islower()])
def test_a_public_function_describes_every_argument(name):
    function = getattr(shiftkit, name)
    described = re.findall(r"(?m)^([\w*, ]+?) ?:", inspect.getdoc(function))
    assert set(inspect.signature(function).parameters) <= set(re.findall(r"\w+", " ".join(described)))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / Path(target or page.name)
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target


def test_the_manual_has_every_built_in():
    names = {entry.plugin.name for entry in registry().entries if entry.package == "shiftkit"}
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in names if f"`{name}`" not in manual] == []
