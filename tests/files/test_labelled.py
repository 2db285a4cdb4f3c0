"""Files of SPSS, Stata and SAS mean what their labels say, and are written back as they came."""

import datetime
import json
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import shiftkit
from shiftkit.data.places import origin_of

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


def write_catalog(path, name, labels):
    """pyreadstat writes no SAS catalog. This one has the fields that its reader looks at, for one numeric format."""
    header_size, page_size = 1024, 4096
    data = bytearray(header_size + 4 * page_size)

    def put(at, content):
        data[at : at + len(content)] = content

    put(12, bytes.fromhex("c2ea8163b31411cfbd92080009c7318c181f1011"))
    put(37, b"\x01")  # Little-endian.
    put(70, b"\x14")  # UTF-8.
    put(196, struct.pack("<3I", header_size, page_size, 4))
    put(216, b"9.0401M0")
    entry = header_size + page_size + 856  # The index says that the format is on page 4, after 16 bytes.
    put(entry, struct.pack("<4sih", b"XLSR", 4, 16))
    put(entry + 50, b"O")
    body = struct.pack("<8x8s22x2i60x", name.encode().ljust(8), len(labels), len(labels))
    for position, code in enumerate(labels):
        body += struct.pack("<2xh6xi8x", 24, position) + struct.pack(">d", -code)
    for label in labels.values():
        body += struct.pack(f"<8xh{len(label) + 1}s", len(label), label.encode())
    put(header_size + 3 * page_size + 16, struct.pack("<6xh8x", len(body)) + body)
    path.write_bytes(data)


@pytest.mark.parametrize("display", ["SEX.", "SEX8.", "sex8.2"])
def test_sas_labels_come_from_the_catalog_beside_the_file(tmp_path, display):
    pyreadstat.write_sas7bdat(pd.DataFrame({"q": [1, 2]}), tmp_path / "a.sas7bdat", variable_format={"q": display})
    assert list(shiftkit.read(tmp_path / "a.sas7bdat")["q"]) == [1, 2]
    write_catalog(tmp_path / "formats.sas7bcat", "SEX", {1: "F", 2: "M"})
    assert list(shiftkit.read(tmp_path / "a.sas7bdat")["q"]) == ["F", "M"]


def test_an_answer_that_nobody_gave_is_a_level_but_a_refusal_is_not(tmp_path):
    labels = {"q": {1: "Bad", 2: "Fair", 3: "Good", 9: "Refused"}}
    said = {"variable_value_labels": labels, "missing_ranges": {"q": [9]}, "column_labels": {"q": "How was it?"}}
    pyreadstat.write_sav(pd.DataFrame({"q": [3, 9, 1]}), tmp_path / "a.sav", **said)
    rows = shiftkit.read(tmp_path / "a.sav")
    assert list(rows["q"].cat.categories) == ["Bad", "Fair", "Good"]
    assert origin_of(rows).wording == {"q": "How was it?"}


@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_every_type_and_period_of_stata_is_read_as_pandas_reads_it(tmp_path, version):
    days = pd.to_datetime(["2020-11-26", None, "1949-05-09"])
    periods = dict.fromkeys(["tc", "td", "tw", "tm", "tq", "th"], days)
    others = {"small": pd.array([1, None, 3], "Int8"), "single": np.float32([0.5, np.nan, 2]), "text": ["é", "", "x"]}
    path = tmp_path / "a.dta"
    units = {unit: unit for unit in periods}
    pd.DataFrame(periods | others).to_stata(path, convert_dates=units, version=version, write_index=False)
    rows = shiftkit.read(path)
    for unit, expected in pd.read_stata(path)[list(periods)].items():
        assert list(pd.to_datetime(rows[unit]).dropna()) == list(expected.dropna()), unit
    assert rows[list(others)].iloc[0].tolist() == [1, 0.5, "é"]
    assert rows["small"].dtype == "Int64"


SPSS_DAY = (datetime.date(2021, 4, 1) - datetime.date(1582, 10, 14)).days * 86_400
DAY = (datetime.date(2021, 4, 1) - datetime.date(1960, 1, 1)).days


@pytest.mark.parametrize(
    ("kind", "display", "number"),
    [
        *(("sav", display, SPSS_DAY) for display in ("QYR8", "MOYR8", "SDATE10", "YMDHMS19")),
        *(("dta", display, DAY) for display in ("%-td", "%dD_m_Y", "%tdMonth_dd,_CCYY")),
        *(("dta", display, DAY * 86_400_000.0) for display in ("%tcDDmonCCYY", "%tcHH:MM")),
        *(("sas7bdat", display, DAY) for display in ("MONYY7.", "WORDDATE.", "YYQ6.", "NLDATE20.")),
        *(("sas7bdat", display, DAY * 86_400) for display in ("DTDATE9.", "E8601DZ25.")),
    ],
)
def test_a_date_is_one_in_any_display_format(tmp_path, kind, display, number):
    path = tmp_path / f"a.{kind}"
    getattr(pyreadstat, f"write_{kind}")(pd.DataFrame({"d": [number, None]}), path, variable_format={"d": display})
    cells = shiftkit.read(path)["d"]
    assert pd.Timestamp(cells.iloc[0]) == pd.Timestamp("2021-04-01")
    assert pd.isna(cells.iloc[1])


def test_numbers_that_cannot_be_dates_stay_numbers(tmp_path):
    pyreadstat.write_dta(pd.DataFrame({"d": [1, 1e15]}), tmp_path / "a.dta", variable_format={"d": "%td"})
    with pytest.warns(shiftkit.ShiftkitWarning, match="read as numbers"):
        assert list(shiftkit.read(tmp_path / "a.dta")["d"]) == [1, 1e15]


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


@pytest.mark.parametrize("early", [None, "a"])
@pytest.mark.parametrize("answer", [2, 2.5])
def test_stata_is_written_back_when_only_late_rows_have_an_answer(tmp_path, early, answer):
    asked = pd.DataFrame({"late": pd.Series([answer] + [early] * 150 + [None, answer], dtype=object)})
    pyreadstat.write_dta(asked, str(tmp_path / "in.dta"), missing_user_values={"late": ["a"]})
    # pyreadstat cannot write the file that is wanted, so its first answer is made like the next cell.
    whole = (tmp_path / "in.dta").read_bytes()
    start = whole.index(b"<data>") + len("<data>")
    size = (whole.index(b"</data>") - start) // len(asked)
    (tmp_path / "in.dta").write_bytes(whole[:start] + whole[start + size : start + 2 * size] + whole[start + size :])

    shiftkit.write(shiftkit.scan(tmp_path / "in.dta"), tmp_path / "out.dta", {})
    cells, _ = pyreadstat.read_dta(str(tmp_path / "out.dta"), user_missing=True, output_format="dict")
    assert cells["late"] == [early] * 151 + [None, answer]


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_a_date_that_only_late_rows_have_is_written(tmp_path, suffix):
    days = [None] * 150 + [datetime.date(2024, 2, 29)]
    shiftkit.write(pd.DataFrame({"x": 1.0, "day": days}), tmp_path / f"out.{suffix}", {})
    found = pd.to_datetime(shiftkit.read(tmp_path / f"out.{suffix}")["day"])
    assert found.dropna().to_dict() == {found.index[-1]: pd.Timestamp("2024-02-29")}
