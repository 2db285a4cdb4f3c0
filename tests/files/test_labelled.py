"""Files of SPSS, Stata and SAS mean what their labels say, and are written back as they came."""

import datetime
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import shiftkit

REGIONS = {1: "North", 2: "South", 3: "West"}
FIGURES = "variable,level,value\nage,,42\nregion,{},30%\nregion,{},30%\nregion,{},40%\n"
WEIGH = "weigh --moments figures.csv"


def stored(name):
    options = {"user_missing": True, "output_format": "dict"}
    return (pyreadstat.read_dta if name.endswith("dta") else pyreadstat.read_sav)(name, **options)


@pytest.fixture
def survey(cli, source):
    """survey.sav and survey.dta, in which 20 people refused their age, and the rows as they are meant."""
    meant = source.assign(age=source["age"].round().mask(source.index < 22))
    coded = meant.assign(
        region=source["region"].map({name: code for code, name in REGIONS.items()}),
        day=datetime.date(2024, 2, 29),
        owner=np.resize([0, 1, 1, 1], len(source)),
    )
    labels = {"region": REGIONS, "owner": {0: "Rents", 1: "Owns"}}
    for kind, refusal, declared in (("sav", 999, "missing_ranges"), ("dta", "r", "missing_user_values")):
        age = [refusal] * 20 + [None] * 2 + list(meant["age"][22:])
        getattr(pyreadstat, f"write_{kind}")(
            coded.assign(age=pd.Series(age, dtype=object if kind == "dta" else float)),
            f"survey.{kind}",
            column_labels={"age": "Âge at interview"},
            variable_value_labels=labels | {"age": {refusal: "Refused", 60: "60 or older"}},
            **{declared: {"age": [refusal]}},
        )
    meant.to_csv("meant.csv", index=False)
    Path("figures.csv").write_text(FIGURES.format(*REGIONS.values()))
    return meant


@pytest.mark.parametrize("kind", ["sav", "dta"])
@pytest.mark.parametrize("levels", [REGIONS.values(), REGIONS], ids=["labels", "codes"])
def test_figures_match_by_label_or_by_code_and_refusals_are_missing(cli, survey, kind, levels):
    cli(f"{WEIGH} meant.csv -o expected.csv")
    Path("figures.csv").write_text(FIGURES.format(*levels))
    assert json.loads(cli(f"{WEIGH} survey.{kind} -o out.csv --json").stdout)["missing"] == {"age": 22}
    expected = pd.read_csv("expected.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv")[list(expected)], expected)


@pytest.mark.parametrize(("given", "written"), [("sav", "sav"), ("sav", "zsav"), ("dta", "dta")])
def test_codes_labels_formats_and_kinds_of_missing_are_written_back(cli, survey, given, written):
    cli(f"{WEIGH} survey.{given} -o out.{written}")
    (before, said), (after, says) = stored(f"survey.{given}"), stored(f"out.{written}")
    assert np.mean(after.pop("shift_weight")) == pytest.approx(1)
    assert after == before
    for what in ("variable_value_labels", "missing_ranges", "missing_user_values"):
        assert getattr(says, what) == getattr(said, what)
    assert says.column_names_to_labels["age"] == "Âge at interview"


@pytest.mark.parametrize(("given", "written"), [("sav", "dta"), ("dta", "sav"), ("sav", "parquet")])
def test_another_format_keeps_the_meaning(cli, survey, given, written):
    cli(f"{WEIGH} survey.{given} -o out.{written}")
    back = shiftkit.read(f"out.{written}")
    assert list(back["region"]) == list(survey["region"])
    np.testing.assert_array_equal(back["age"], survey["age"])
    assert set(back["day"]) == {datetime.date(2024, 2, 29)}


def test_a_mean_of_a_labelled_column_is_that_of_its_codes(cli, survey):
    for column, mean in (("owner", 0.75), ("region", survey["region"].map({"North": 1, "South": 2, "West": 3}).mean())):
        result = cli(f"estimate survey.sav --weights uniform --json --column {column}")
        assert json.loads(result.stdout)["value"] == pytest.approx(mean)
        assert ("its codes were used" in result.stderr) == (column == "region")


def test_two_codes_with_one_label_stay_apart(tmp_path):
    labels = {"job": {1: "Other", 2: "Other", 3: "Farmer"}}
    pyreadstat.write_sav(pd.DataFrame({"job": [1, 2, 3, 4]}), tmp_path / "a.sav", variable_value_labels=labels)
    assert list(shiftkit.read(tmp_path / "a.sav")["job"]) == ["Other (1)", "Other (2)", "Farmer", "4"]


def test_sas_labels_come_from_the_catalog_beside_the_file(tmp_path, monkeypatch):
    """pyreadstat writes no catalog, so its reader stands in for one."""
    pyreadstat.write_sas7bdat(pd.DataFrame({"q": [1, 2]}), tmp_path / "a.sas7bdat", variable_format={"q": "SEX8."})
    assert list(shiftkit.read(tmp_path / "a.sas7bdat")["q"]) == [1, 2]
    (tmp_path / "formats.sas7bcat").touch()
    catalog = SimpleNamespace(value_labels={"SEX": {1.0: "F", 2.0: "M"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: (None, catalog))
    assert list(shiftkit.read(tmp_path / "a.sas7bdat")["q"]) == ["F", "M"]


def test_labels_of_text_are_not_lost_in_stata(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"q": ["f"]}), tmp_path / "a.sav", variable_value_labels={"q": {"f": "Female"}})
    shiftkit.write(shiftkit.scan(tmp_path / "a.sav"), tmp_path / "b.dta", {"w": [1.0]})
    assert shiftkit.read(tmp_path / "b.dta").iloc[0].tolist() == ["Female", 1]


def test_a_sas_transport_file(cli, survey):
    pyreadstat.write_xport(survey, "survey.xpt")
    for name in ("survey.xpt", "meant.csv"):
        cli(f"{WEIGH} {name} -o {name}.parquet")
    pd.testing.assert_frame_equal(*map(pd.read_parquet, ["survey.xpt.parquet", "meant.csv.parquet"]))


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_whole_numbers_that_a_float_would_round_become_text(cli, source, kind):
    source.assign(card=2**60 + np.arange(400), count=2**40).to_parquet("a.parquet")
    cli(f"weigh a.parquet --moments moments.csv -o out.{kind}")
    cells = stored(f"out.{kind}")[0]
    assert (cells["card"][1], cells["count"][1]) == (str(2**60 + 1), 2**40)


@pytest.mark.parametrize(("kind", "name"), [("sav", "net pay"), ("dta", "net pay"), ("sav", "AGE")])
def test_a_name_that_the_package_lacks_is_refused_before_the_work(cli, source, kind, name):
    source.assign(**{name: 1}).to_csv("a.csv", index=False)
    Path("impossible.csv").write_text("variable,value\nage,500\n")
    assert name in cli(f"weigh a.csv --moments impossible.csv -o out.{kind}", ok=False).stderr


@pytest.mark.parametrize("kind", ["dta", "csv", "sav"])
def test_a_stata_float_is_compared_and_written_as_it_prints(tmp_path, kind):
    path = tmp_path / "a.dta"
    pd.DataFrame({"score": np.float32([0.1, 0.7, 0.7, 0.9])}).to_stata(path, write_index=False)
    if kind != "dta":
        shiftkit.write(shiftkit.scan(path), path := tmp_path / f"out.{kind}", {})
    bands = shiftkit.Moments(shares={"score": {"[0, 0.7)": 0.25, "[0.7, 1]": 0.75}})
    assert shiftkit.weigh(shiftkit.read(path), bands).values == pytest.approx(1)


def test_a_duration_keeps_its_days(tmp_path):
    rows = pd.DataFrame({"took": [100_000, None], "began": [3600, None]})
    pyreadstat.write_sav(rows, tmp_path / "a.sav", variable_format={"took": "DTIME11", "began": "TIME8"})
    assert shiftkit.read(tmp_path / "a.sav").iloc[0].tolist() == [pd.Timedelta(seconds=100_000), datetime.time(1)]


def test_a_long_question_is_cut_for_stata(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"q1": [1], "q2": [2]}), tmp_path / "a.sav", column_labels={"q1": "Où? " * 30})
    with pytest.warns(shiftkit.ShiftkitWarning, match='"q1" were cut'):
        shiftkit.write(shiftkit.scan(tmp_path / "a.sav"), tmp_path / "out.dta", {})
    assert stored(str(tmp_path / "out.dta"))[1].column_labels[0].strip() == ("Où? " * 20).strip()


@pytest.mark.parametrize(("name", "value"), [("Q1.a", 1), ("a" * 40, 1), ("in", 1), ("ratio", np.inf)])
def test_the_column_that_stata_cannot_hold_is_named(tmp_path, name, value):
    with pytest.raises(shiftkit.ShiftkitError, match=f'the column "{name}"'):
        shiftkit.write(pd.DataFrame({"age": [1], name: [value]}), tmp_path / "out.dta", {})


def test_long_texts_with_gaps_go_into_stata(tmp_path):
    shiftkit.write(pd.DataFrame({"said": ["a" * 3000, None]}), tmp_path / "out.dta", {})
    assert list(shiftkit.read(tmp_path / "out.dta")["said"]) == ["a" * 3000, ""]
