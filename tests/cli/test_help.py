import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import click
import pytest

import shiftkit
from doctools.commands import commands
from shiftkit.demo import FILES

COMMANDS = dict(commands())
JOB = "source.csv --moments moments.csv"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_that_parses_and_every_option_its_help(cli, name):
    command = COMMANDS[name]
    assert command.example in cli(f"{name} --help").stdout
    words = shlex.split(command.example.removeprefix(f"shiftkit {name}"))
    given = command.make_context(name, words).params
    tables = [str(given[key]) for key in ("source", "rows", "target") if given.get(key)]
    assert set(tables) <= set(FILES)
    assert [each.name for each in command.params if isinstance(each, click.Option) and not each.help] == []


def test_a_flag_that_takes_a_list_takes_commas_in_every_command():
    metavars = defaultdict(set)
    for command in COMMANDS.values():
        for option in command.params:
            if isinstance(option, click.Option) and option.multiple:
                metavars[option.opts[0]].add(option.metavar)
    assert {flag: kinds for flag, kinds in metavars.items() if len(kinds) > 1} == {}


def test_help_loads_no_numpy():
    script = "import sys; from shiftkit.cli import main; main(['tabulate', '-h'], standalone_mode=False); "
    script += "sys.exit('numpy' in sys.modules)"
    shown = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert len(re.findall(r"(?m)^[A-Z][\w ]+:$", shown)) >= 6


def test_commas_separate_columns_unless_they_are_part_of_a_name(cli, source):
    source.rename(columns={"region": "Where, roughly?"}).to_csv("source.csv", index=False)
    found = json.loads(cli(f"estimate {JOB} --column age,income --json", "--ignore", "Where, roughly?").stdout)
    assert found["estimates"][0]["value"] == pytest.approx(42.5)
    assert len(found["estimates"]) == 2


def test_features_and_columns_are_one_option(cli):
    line = "weigh source.csv --target target.csv --weights moment-matching --json"
    found = json.loads(cli(f"{line} --features age --columns sex").stdout)
    assert {row["variable"] for row in found["balance"]} == {"age", "sex"}


@pytest.mark.parametrize(
    "idle", ["--name w", "--verbatim", "--population 10", "--no-partial", "--sheet Data"], ids=lambda text: text
)
def test_an_option_that_does_nothing_says_so(cli, idle):
    (warning,) = json.loads(cli(f"weigh {JOB} --label income {idle} --json").stdout)["warnings"]
    assert "nothing" in warning
    assert idle.split()[0].replace("no-", "") in warning


def test_too_many_replicates_for_a_workbook_are_refused_before_the_fit(cli, monkeypatch):
    monkeypatch.setattr(shiftkit, "weigh", lambda *_, **__: pytest.fail("The work began."), raising=False)
    assert "workbook" in cli(f"weigh {JOB} --replicates bootstrap --replicate-count 20000 -o w.xlsx", ok=False).stderr


def test_the_demo_writes_its_files_and_replaces_none_unasked(cli):
    before = Path("source.csv").read_bytes()
    assert "--overwrite" in cli("demo .", ok=False).stderr
    assert Path("source.csv").read_bytes() == before
    cli("demo new/folder")
    assert {path.name for path in Path("new/folder").iterdir()} == set(FILES)
    assert set(shiftkit.read("new/folder/poll.sav")["wave"]) == {"March", "June"}


@pytest.mark.parametrize(
    "words",
    [
        "source.csv --database URL --report page.html",
        "source.csv --database=URL --report page.html",
        "URL",
        "source.csv URL",
    ],
)
def test_a_databases_password_is_in_no_message_and_no_report(cli, monkeypatch, words):
    line = f"weigh {words.replace('URL', 'postgresql://ann:hunter2@db.invalid/shop')} --weights uniform"
    monkeypatch.setattr(sys, "argv", ["shiftkit", *line.split()])
    has_report = "--report" in words
    assert "hunter2" not in cli(line, ok=has_report).output
    if has_report:
        assert "ann:***@" in Path("page.html").read_text()
        assert "hunter2" not in Path("page.html").read_text()


@pytest.mark.parametrize("command", ["weigh source.csv --label income", "estimate source.csv --column income"])
def test_the_workings_come_on_request(cli, command):
    short, long, content = (
        cli(f"{command} --moments moments.csv {flag}").stdout for flag in ("", "--verbose", "--json")
    )
    assert "moment-matching" not in short
    assert len(short.split()) <= 130
    assert all(text in " ".join(long.split()) for text in json.loads(content)["facts"].values())
