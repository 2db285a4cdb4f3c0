"""What the commands that train and predict write, and where."""

import json
from pathlib import Path

import pandas as pd
import pytest
from conftest import people

JOB = "source.csv --moments moments.csv --label income"
QUICK = f"{JOB} --learner linear --combiner weighted"


def test_the_recommended_model_can_have_intervals(cli):
    assert "need -o" in cli(f"compare {QUICK} --intervals", ok=False).stderr
    cli(f"compare {QUICK} --intervals -o model")
    people(2000, 42.5, seed=3).to_csv("new.csv", index=False)
    cli("predict model new.csv --interval 0.9 -o out.csv")
    rows = pd.read_csv("out.csv")
    assert rows.income.between(rows.prediction_low, rows.prediction_high).mean() == pytest.approx(0.9, abs=0.06)


def test_two_new_columns_cannot_have_one_name(cli, source):
    source.assign(income=source.sex.map({"F": "set", "M": "unset"})).to_csv("source.csv", index=False)
    cli(f"fit {QUICK} --intervals -o model")
    assert "two runs" in cli("predict model target.csv --interval 0.9 --probabilities -o out.parquet", ok=False).stderr
    assert not Path("out.parquet").exists()


@pytest.mark.parametrize("line", [f"fit {QUICK}", "tabulate source.csv --column age"])
def test_a_folder_that_is_written_as_a_file_is_said_to_be(cli, line):
    assert "out/ is taken as the file out" in cli(f"{line} -o out/").stderr
    assert "taken as" not in cli(f"{line} -o out").stderr


def test_a_report_has_standard_output_to_itself(cli):
    done = cli("weigh source.csv --moments moments.csv --columns age,sex --report - --json")
    assert done.stdout.rstrip().endswith("</html>")
    assert '"verdict"' in done.stderr
    assert "Only one" in cli(f"fit {QUICK} -o - --report -", ok=False).stderr
    assert "name of a file" in cli(f"estimate {JOB} --column income --column age --report -", ok=False).stderr


def test_options_for_rows_that_are_not_written_are_not_lost_in_silence(cli):
    said = json.loads(cli(f"weigh {JOB} --population 1000 --json").stdout)["warnings"]
    assert any("do nothing without it" in each for each in said)
