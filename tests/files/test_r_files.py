"""R's files, as r/write.R has R itself write them."""

import datetime
from pathlib import Path

import pandas as pd
import pytest

import shiftkit
from shiftkit import ShiftkitError
from shiftkit.data.places import origin_of

FOLDER = Path(__file__).parent / "r"


def test_each_type_and_its_missing_value():
    with pytest.warns(shiftkit.ShiftkitWarning, match='Left out "nested"'):
        rows = shiftkit.read(FOLDER / "poll.rds")
    assert list(rows.pop("vector").iloc[0]) == [1, 4]
    began = pd.Timestamp("2024-01-01 22:00", tz="America/New_York")
    expected = ["ann", 20.5, 1, True, "Köln", "Always", "Left", datetime.date(2020, 3, 26), began, pd.Timedelta("1h")]
    assert rows.iloc[0].tolist() == [*expected, "Agree", -1]
    assert rows.iloc[1].dropna().to_dict() == {"row_names": "bo", "scaled": 0}
    assert rows["town"].iloc[2] == "NA"


@pytest.mark.parametrize("suffix", [None, "sav", "dta"])
def test_levels_codes_and_wording_are_kept(tmp_path, suffix):
    rows = shiftkit.read(FOLDER / "poll.rds")
    if suffix:
        shiftkit.write(rows, tmp_path / f"out.{suffix}", {})
        rows = shiftkit.read(tmp_path / f"out.{suffix}")
    assert list(rows["often"].cat.categories) == ["Never", "Sometimes", "Always"]
    assert origin_of(rows).codes["agree"] == {"Agree": 1, "Disagree": 2, "Neither": 3}
    assert origin_of(rows["often"]).wording == {"often": "How often do you cycle?"}


def test_several_data_frames_are_listed_and_one_can_be_chosen():
    path = FOLDER / "workspace.RData"
    with pytest.raises(ShiftkitError, match=r'"waves\$march", "waves\$june", "census"\. Choose one with --sheet'):
        shiftkit.read(path)
    with pytest.raises(ShiftkitError, match='no data frame "double"'):
        shiftkit.read(path, sheet="double")
    assert list(shiftkit.read(path, sheet="census")["count"]) == [10]
    assert list(shiftkit.read(f"{path}#waves$june")["n"]) == [3, 4, 5]


def test_one_file_may_hold_both_source_and_target(cli):
    path = FOLDER / "workspace.RData"
    result = cli("weigh --weights uniform", f"{path}#waves$march", "--target", f"{path}#waves$march", "-o", "out.csv")
    assert "does nothing" not in result.stderr
    assert list(pd.read_csv("out.csv")["n"]) == [1, 2]


@pytest.mark.parametrize("size", [0, 3, 300])
def test_a_file_that_is_cut_short(tmp_path, size):
    (tmp_path / "a.rds").write_bytes((FOLDER / "poll.rds").read_bytes()[:size])
    with pytest.raises(ShiftkitError, match="cut short"):
        shiftkit.read(tmp_path / "a.rds")


def test_a_real_poll(data):
    if not (data / "polls").is_dir():
        pytest.skip("There are no polls")
    rows = shiftkit.read(data / "polls" / "cces_GA.rda")
    assert rows.shape == (2062, 16)
    assert origin_of(rows).wording["year"] == "CCES year"
