"""What the commands that train and predict write, and where."""

import pandas as pd
import pytest

JOB = "source.csv --moments moments.csv --label income"
QUICK = f"{JOB} --learner linear --combiner weighted"


def test_the_recommended_model_can_have_intervals(cli):
    assert "need -o" in cli(f"compare {QUICK} --intervals", ok=False).stderr
    cli(f"compare {QUICK} --intervals -o model")
    cli("predict model source.csv --interval 0.9 -o out.csv")
    rows = pd.read_csv("out.csv")
    assert rows.income.between(rows.prediction_low, rows.prediction_high).mean() == pytest.approx(0.9, abs=0.06)


def test_two_new_columns_cannot_have_one_name(cli, source):
    source.assign(income=source.sex.map({"F": "set", "M": "unset"})).to_csv("source.csv", index=False)
    cli(f"fit {QUICK} --intervals -o model")
    assert "two runs" in cli("predict model target.csv --interval 0.9 --probabilities -o out.parquet", ok=False).stderr
    assert not Path("out.parquet").exists()
