import json
import shutil
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest

import shiftkit
from shiftkit.cli import job_file, main
from shiftkit.demo import shoppers
from shiftkit_builtin.weights import MomentMatching

TOP = 'source = "source.csv"\nmoments = "moments.csv"\n'
FIRST = '[[weigh]]\nlabel = "income"\noutput = "weighted.csv"\n'
TABLE = '[[tabulate]]\ncolumn = "income"\n'


def steps_of(cli, text):
    Path("job.toml").write_text(text, encoding="utf-8-sig")
    return json.loads(cli("run job.toml --json").stdout)["steps"]


def test_the_stored_job_runs_from_another_folder_and_steps_read_what_earlier_ones_wrote(cli):
    folder = Path("job")
    folder.mkdir()
    for name, table in shoppers.tables(np.random.default_rng(0)).items():
        table[:400].to_csv(folder / name, index=False)
    shutil.copy(Path(__file__).with_name("stored") / "format-1.toml", folder)

    steps = json.loads(cli("run job/format-1.toml --json").stdout)["steps"]
    assert [step["command"] for step in steps] == ["weigh", "fit", "predict", "estimate", "estimate"]
    weighted, predicted = pd.read_csv(folder / "weighted.csv"), pd.read_csv(folder / "predicted.csv")
    assert weighted["shift_weight"].sum() == pytest.approx(50_000)
    assert set(weighted["region"]) == {"North", "South", "East", "West"}
    assert steps[3]["value"] == pytest.approx(float(pd.read_csv(folder / "census.csv")["value"][0]), rel=1e-3)
    assert (steps[4]["value"], steps[4]["level"]) == pytest.approx((predicted["prediction"].mean(), 0.9))
    assert not Path("weighted.csv").exists()


def test_a_step_gives_what_its_command_gives_and_steps_keep_the_files_order(cli):
    tables = "[missing]\nage = [38.0]\n" + TABLE + 'by = ["sex", "region"]\nstatistic = ["mean", "p25"]\n'
    steps = steps_of(cli, TOP + tables + '[estimate]\ncolumn = "income"\n' + TABLE)
    line = "tabulate source.csv --moments moments.csv --missing age=38 --column income --by sex,region"
    assert [step.pop("command") for step in steps] == ["tabulate", "estimate", "tabulate"]
    assert steps[0] == json.loads(cli(f"{line} --statistic mean,p25 --json").stdout)


@pytest.mark.parametrize(
    ("later", "said"),
    [
        (TABLE + 'bye = "sex"', 'no option "bye". Did you mean "by"?'),
        (TABLE + 'sample_weight = "age"', 'Did you mean "sample-weight"?'),
        ('[[tabulat]]\ncolumn = "age"', 'no command "tabulat". Did you mean "tabulate"?'),
        ("[[tabulate]]", 'needs the key "column"'),
        (TABLE + 'by = "sex*regoin"', 'names "sex*regoin"'),
        (TABLE + 'cluster = "twon"', '"cluster" names "twon"'),
        (TABLE + 'level = "high"', "not a valid float"),
        (TABLE + "level = 95", "between 0 and 1"),
        (TABLE + "max-weight = 0.5", "above 1"),
        (TABLE + 'statistic = "meen"', 'no statistic "meen"'),
        (TABLE + 'where = "sx=F"', '"sx"'),
        (TABLE + "replicate-count = 20", "goes with"),
        (TABLE + 'net.regoin.Up = ["North"]', '"net" names "regoin"'),
        ('[[estimate]]\nlabel = "income"\npredictions = "age"\nmetric = "rmsee"', 'no metric "rmsee"'),
        (TABLE + "seed = 1.5", "not a valid integer"),
        (TABLE + 'verbose = "yes"', "true or false"),
        (TABLE + 'strata = ["sex", "region"]', "one value"),
        (TABLE + "by = {sex = 1}", "text or numbers"),
        (TABLE + 'features = "age"\ncolumns = "sex"', "names of one option"),
        (TABLE + 'weights = "os.system"', "os.system"),
        (TABLE + 'weights = "ulsif:centres=3"', 'Did you mean "centers"?'),
        (TABLE + 'target-weight = "age"', "goes with --target"),
        (TABLE + 'recode = {sex = {A = ["F"], B = ["F"]}}', 'both "A" and "B"'),
        (TABLE + 'source = "absent.csv"', "no file absent.csv"),
        (TABLE + 'moments = "target.csv"', "Cannot read figures"),
        (TABLE + 'output = "weighted.csv"', "An earlier step writes"),
        (TABLE + 'source = "target.csv"\noutput = "source.csv"', "would overwrite"),
        (TABLE + 'report = "job.toml"', "would overwrite"),
        (TABLE + 'output = "tables.pdf"', "not supported"),
        (TABLE + 'output = "nowhere/tables.csv"', "Cannot write"),
        (TABLE + 'output = "-"', "standard input or output"),
        (TABLE + 'scheduler = "tcp://example.invalid:8786"', "shiftkit run --scheduler"),
        ('[[predict]]\nmodel = "m"\nrows = "target.csv"\ntrust = "os.system"', "shiftkit run --trust"),
        ('[[plugins]]\nname = "x"', 'no command "plugins"'),
        ("[[tabulate]\n", "line 6"),
    ],
)
def test_a_fault_in_a_later_step_is_named_before_any_work(cli, later, said):
    Path("job.toml").write_text(TOP + FIRST + later)
    done = cli("run job.toml", ok=False)
    assert said in done.stderr
    assert "job.toml" in done.stderr
    assert not Path("weighted.csv").exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"format = 2\n{TOP}{FIRST}", "reads format 1"),
        (f'learner = "linear"\n{TOP}{FIRST}', '"learner" would do nothing'),
        (f'sorce = "a.csv"\n{FIRST}', 'Did you mean "source"?'),
        (f'source = "C:\\users\\a.csv"\n{FIRST}', "single quotes"),
        (TOP, "no step"),
    ],
)
def test_a_fault_at_the_top_is_named(cli, text, said):
    Path("job.toml").write_text(text)
    assert said in cli("run job.toml", ok=False).stderr


def test_a_check_runs_nothing(cli):
    Path("job.toml").write_text(TOP + FIRST + TABLE + 'source = "weighted.csv"')
    assert "2 steps" in cli("run job.toml --check").stdout
    assert not Path("weighted.csv").exists()


def test_a_crossed_floor_gives_its_status_after_the_later_steps(cli, source):
    source.assign(guess=source["income"].mean(), month="May").to_csv("log.csv", index=False)
    watch = 'source = "log.csv"\nnew-rows = "log.csv"\nlabel = "income"\npredictions = "guess"\nby = "month"\n'
    watch += 'metric = "rmse"\nfloor = {rmse = 1}\nweights = "uniform"\n'
    Path("job.toml").write_text(f"{TOP}[[monitor]]\n{watch}{FIRST}")
    assert cli("run job.toml", ok=False).exit_code == 3
    assert len(shiftkit.read("weighted.csv")) == len(source)


def test_every_option_of_every_command_has_a_key_that_is_no_commands_name():
    for command in main.commands.values():
        keys = job_file.keys_of(command)
        assert set(keys.values()) == set(command.params)
        assert isinstance(command, click.Group) or not keys.keys() & {*main.commands, "format"}


def test_steps_that_weigh_alike_share_one_fit(cli, monkeypatch):
    fits = []
    fit = MomentMatching.fit
    monkeypatch.setattr(MomentMatching, "fit", lambda self, shift: fits.append(1) or fit(self, shift))
    steps_of(cli, TOP + FIRST)
    alone = len(fits)
    others = TABLE + '[[estimate]]\ncolumn = "income"\n[[regress]]\nlabel = "income"\ncolumn = "age"\n'
    steps_of(cli, TOP + FIRST + others)
    assert len(fits) == 2 * alone > 0

    steps = steps_of(cli, TOP + FIRST + '[[weigh]]\nlabel = "income"\nsample-weight = "age"')
    assert steps[0]["effective_size"] != steps[1]["effective_size"]


def test_several_sources_are_one_table_with_a_column_that_names_them(cli, source):
    source[:100].to_csv("a.csv", index=False)
    source[100:].to_csv("b.csv", index=False)
    job = 'source = {May = "a.csv", June = "b.csv"}\nfile-column = "wave"\n' + TABLE + 'by = "wave"'
    rows = steps_of(cli, job)[0]["rows"]
    assert {row["group"]: row["rows"] for row in rows} == {None: 400, "May": 100, "June": 300}
    line = "tabulate May=a.csv --append June=b.csv --file-column wave --column income --by wave"
    assert json.loads(cli(f"{line} --json").stdout)["rows"] == rows
    assert "would overwrite" in cli(f"{line} -o b.csv", ok=False).stderr
