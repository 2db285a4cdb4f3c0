"""Figures in the shapes and the words in which they are published."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import shiftkit
from shiftkit import Moments, ShiftkitError
from shiftkit.cli import main
from shiftkit.moments.bands import band_codes, parse_bands

pytestmark = pytest.mark.filterwarnings("ignore::shiftkit.ShiftkitWarning")

CELLS = {("F", "North"): 1200, ("F", "South"): 900, ("M", "North"): 400, ("M", "South"): 2500}


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    columns = {"sex": rng.choice(["F", "M"], 300), "region": rng.choice(["North", "South"], 300)}
    return pd.DataFrame(columns | {"age": rng.integers(18, 90, 300), "income": rng.uniform(0, 90_000, 300)})


@pytest.fixture
def read(tmp_path):
    def moments(text):
        (tmp_path / "m.csv").write_text(text.replace("|", "\n") + "\n")
        return Moments.read(tmp_path / "m.csv")

    return moments


def shares(rows, target, by):
    return (pd.Series(shiftkit.weigh(rows, target).values).groupby(by).sum() / len(rows)).to_dict()


@pytest.mark.parametrize(
    "levels",
    [
        "Under 30 years|30 to 64 years|65 Years & Over",
        "29 or younger|30 thru 64|65 or older",
        "Aged 29 years and under|Aged 30 to 64 years|Aged 65 years and over",
        "younger than 30|between 30 and 64|older than 64",
        "less than 30 yrs|30 to less than 65 yrs|65 yrs. or more",
        "Up to 29|From 30 through 64|65 and up",
        "Ages 0–29|Ages 30–64|Ages 65+",
        "18 to 29-year-olds|30-64-year-olds|65 plus",
        "under 30 years of age|30 but under 65|not less than 65",
        "not more than 29|over 29 to 64|above 64 years old",
        "<30y|30-<65y|≥65y",
    ],
)
def test_the_usual_wordings_of_three_age_bands(levels):
    codes = band_codes(np.array([18.0, 29, 30, 64, 65, 99]), parse_bands(levels.split("|"), "age"))
    assert codes.tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("levels", "values"),
    [
        ("Less than $10,000|$10,000 to $14,999|$15,000 or more", [9999.5, 14999.5, 15000]),
        ("under £10k|10-20k|£20k+", [9999, 10_000, 20_000]),
        ("1 person|2 or 3 people|4 or more persons", [1, 3, 4]),
        ("18 and 19 years|20 years|21 years and over", [19.5, 20.5, 21]),
    ],
)
def test_bands_with_units(levels, values):
    assert band_codes(np.array(values, float), parse_bands(levels.split("|"), "x")).tolist() == [0, 1, 2]


@pytest.mark.parametrize("odd", ["Pensioners", "65 months and over", "65 and 70", "not 65", "1 million and over"])
def test_the_level_that_is_no_band_is_named(rows, odd):
    with pytest.raises(ShiftkitError, match=f'figures, "{odd}" cannot be read as a band'):
        shiftkit.weigh(rows, Moments(shares={"age": {"18 to 39 years": 30, "40 to 64 years": 40, odd: 30}}))


def test_a_column_that_holds_the_bands_own_names(rows):
    rows["size"], rows["group"] = np.resize(["1", "2", "2", "3+"], 300), np.resize(["under 18", "under 65 years"], 300)
    target = Moments(shares={"size": {"1": 20, "2": 30, "3+": 50}})
    assert shares(rows, target, rows["size"])["3+"] == pytest.approx(0.5)
    target = Moments(shares={"group": {"under 18": 20, "under 65 years": 80}})
    assert shares(rows, target, rows["group"])["under 18"] == pytest.approx(0.2)


def test_bands_of_a_text_column_that_starts_with_many_blanks():
    rows = pd.DataFrame({"age": [""] * 1500 + ["NA"] * 50 + ["20", "70"] * 25})
    reached = shares(rows, Moments(shares={"age": {"18-44": 20, "45+": 80}}), rows["age"])
    assert reached["70"] / reached["20"] == pytest.approx(4)


@pytest.mark.parametrize("dtype", ["float32", "Float32"])
@pytest.mark.parametrize(
    "target",
    [
        Moments(shares={"rate": {"under 0.7": 20, "0.7 or more": 80}}),
        Moments(shares={"rate": {0.1: 10, 0.3: 20, 0.7: 30, 0.9: 40}}),
        Moments(quantiles={"rate": {0.4: 0.7}}),
        *(Moments(means={"age": 50}, where=where) for where in ("rate>=0.7", "rate<=0.3", "rate=0.7", "rate!=0.1")),
    ],
)
def test_float32_values_count_as_they_read(rows, dtype, target):
    rows["rate"] = np.resize([0.1, 0.3, 0.7, 0.9], 300)
    assert shiftkit.weigh(rows.astype({"rate": dtype}), target).values == pytest.approx(
        shiftkit.weigh(rows, target).values
    )


@pytest.mark.parametrize(
    "text",
    [
        "sex,region,n|F,North,1200|F,South,900|M,North,400|M,South,2500",
        '"","Var1","Var2","Freq"|"1","F","North",1200|"2","M","North",400|"3","F","South",900|"4","M","South",2500',
        "Sex,Region,Count,Percent,Cum. percent|F,North,1200,24,24|,South,900,18,42|M,North,400,8,50|,South,2500,50,100",
        "sex,region,population|Both sexes,,5000|F,Total,2100|F,North,1200|F,South,900|M,North,400|M,South,2500",
        "region,F,M|North,1200,400|South,900,2500",
        ",region,F,M|,North,1200,400|,South,900,2500",
        "count,region,sex|1200,North,F|400,NORTH,M|900,South,F|2500,South,M",
        "Total,M,F,region|1600,400,1200,North|3400,2500,900,South",
        'region,Total,F,M|All regions,"5,000","2,100","2,900"|North,"1,600","1,200",400|South,"3,400",900,"2,500"',
        "region/sex;F;M;Total|North;1200;400;1600|South;900;2500;3400|Total;2100;2900;5000",
        '"","North","South","Sum"|"F",1200,900,2100|"M",400,2500,2900|"Sum",1600,3400,5000',
    ],
)
def test_each_shape_of_one_table_gives_its_cells(rows, read, text):
    target = read(text)
    assert target.population == 5000
    assert shares(rows, target, [rows["sex"], rows["region"]]) == pytest.approx({k: n / 5000 for k, n in CELLS.items()})


@pytest.mark.parametrize(
    "text",
    [
        "sex,percent|F,70|M,30|Total,100",
        "sex,share|F,0.7|M,0.3",
        "sex,2021|F,70%|M,30%",
        "variable,category,n|sex,F,700|sex,M,300",
    ],
)
def test_a_margin_in_each_form(rows, read, text):
    assert shares(rows, read(text), rows["sex"])["F"] == pytest.approx(0.7)
    assert read(text).population in (None, 1000)


def test_a_level_is_missing_in_the_table_itself_or_in_another(rows, read):
    rows.loc[:29, "sex"] = "Refused"
    apart = read("sex,n|F,700|M,300") + read("variable,level,value|sex,Refused,missing")
    for target in (read("sex,n|F,700|Refused,missing|M,300"), apart):
        assert shares(rows, target, rows["sex"]) == pytest.approx({"F": 0.63, "M": 0.27, "Refused": 0.1})


def test_two_tables_with_the_same_rows_are_kept_apart(rows, read):
    target = read("sex,North,South|F,1200,900|M,400,2500") + read("sex,under 50,50+|F,1000,1100|M,2000,900")
    assert shares(rows, target, [rows["sex"], rows["age"] < 50])["M", True] == pytest.approx(0.4)


def test_a_two_way_table_of_bands_and_codes(rows, read):
    rows["sex"] = rows["sex"].map({"F": 1, "M": 2})
    target = read("sex,18 to 44 years,45 years and over|1,10%,20%|2,30%,40%")
    assert shares(rows, target, [rows["sex"], rows["age"] >= 45])[2, False] == pytest.approx(0.3)


def test_the_tables_of_pandas(rows):
    people = pd.DataFrame([cell for cell, n in CELLS.items() for _ in range(n)], columns=["sex", "region"])
    for table in (people.value_counts(), pd.crosstab(people["sex"], people["region"], margins=True)):
        assert shares(rows, Moments.from_table(table), [rows["sex"], rows["region"]])["M", "South"] == pytest.approx(
            0.5
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sex,count|F,700|M,200|Total,1000", "line 4 .* is 1,000, but its cells add up to 900"),
        ("region,F,M|North,75,25|South,26.5,73.5", "Each row .* adds up to 100%"),
        ("region,F,M|North,57%,14%|South,43%,86%", "Each column .* adds up to 100%"),
        ("region,F,M,Total|North,75,25,100|South,30,70,100|Total,42,58,100", "Percentages must be of the whole"),
        ("region,F,M|North,1200,x|South,900,2500", '"x" at line 2'),
        ("region,mean age|North,45|South,52", '"mean age" .* holds no counts'),
        ("region,2010,2020|North,1200,400|South,900,2500", '"2010", "2020" are levels of, and no column'),
        ("gender,count|F,700|M,300", 'no column "gender"'),
    ],
)
def test_a_table_that_would_mislead_is_refused_with_its_cause(rows, read, text, message):
    with pytest.raises(ShiftkitError, match=message):
        shiftkit.weigh(rows, read(text))


def test_levels_that_two_columns_have_need_a_name(rows, read):
    rows["partner"] = rows["sex"].to_numpy()[::-1]
    with pytest.raises(ShiftkitError, match='"sex", "partner" all have them'):
        shiftkit.weigh(rows, read("region,F,M|North,1200,400|South,900,2500"))
    target = read("region by partner,F,M|North,1200,400|South,900,2500")
    assert shares(rows, target, rows["partner"])["F"] == pytest.approx(0.42)


def test_one_file_for_each_margin(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows.to_csv("s.csv", index=False)
    (tmp_path / "a.csv").write_text("sex,n\nF,70\nM,30\n")
    (tmp_path / "b.csv").write_text("region,n\nNorth,20\nSouth,80\n")
    line = ["weigh", "s.csv", "--moments", "a.csv", "--moments", "b.csv", "-o"]
    assert CliRunner().invoke(main, [*line, "w.csv"]).exit_code == 0
    weights = pd.read_csv("w.csv")["shift_weight"]
    assert np.average(rows[["sex", "region"]] == ["F", "North"], 0, weights) == pytest.approx([0.7, 0.2])
    assert CliRunner().invoke(main, [*line, "b.csv"]).exit_code != 0
    assert (tmp_path / "b.csv").read_text().startswith("region,n")


def test_a_band_in_a_subgroup_has_the_edges_that_it_has_in_the_shares(rows):
    rows["age"] = rows["age"] + 0.5
    target = Moments(shares={"age": {"18-44": 50, "45+": 50}}) + Moments(means={"income": 50_000}, where="age=18-44")
    weights = shiftkit.weigh(rows, target).values
    assert np.average(rows["income"], weights=weights * (rows["age"] < 45)) == pytest.approx(50_000)


def test_a_level_of_a_subgroup_that_is_spelt_twice_or_never_is_named(rows):
    def warnings(where):
        return " ".join(shiftkit.weigh(rows, Moments(means={"age": 50}, where=where)).warnings)

    assert warnings("region=NORTH") == warnings("region == 'North' AND income ≥ $10,000") == ""
    assert 'No source row has "Suoth" in "region". Did you mean "South"?' in warnings("region!=Suoth")
    with pytest.raises(ShiftkitError, match='Did you mean "South"'):
        warnings("region=Suoth")
    rows.loc[:20, "region"] = "north"
    assert 'does not take in "north"' in warnings("region=North")
    with pytest.raises(ShiftkitError, match='any of "north", "North"'):
        warnings("region=NORTH")


seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=HealthCheck)
PIECES = "18 30 64.5 -1 inf 1e999 9" + "9" * 400 + " - to and under over + k years [ ) , < >= = != & age sex F ' ? * ٣"
phrases = st.lists(st.sampled_from([*PIECES.split(), " "]), max_size=6).map("".join) | st.text(max_size=8)
FEW = pd.DataFrame({"age": [20, 25, 35, 70], "sex": ["F", "M", "F", "M"]})


@settings(seeded, max_examples=250)
@given(st.lists(phrases, min_size=1, max_size=3))
def test_any_levels_give_bands_that_share_no_value_or_an_error(levels):
    with suppress(ShiftkitError):
        values = np.array([-1, 0, 18, 18.5, 30, 64.5, 1e6])
        assert (sum(band.holds(values).astype(int) for band in parse_bands(levels, "x") or ()) <= np.ones(7)).all()


@seeded
@given(st.tuples(st.sampled_from(["", "age", "sex", "age>", "sex!="]), phrases).map("".join))
def test_any_subgroup_gives_weights_or_an_error(where):
    with suppress(ShiftkitError):
        assert shiftkit.weigh(FEW, Moments(means={"age": 30}, where=where)).values.mean() == pytest.approx(1)


WORDS = ["", "sex", "age", "F", "M", "n", "Total", "All", "1", "2", "50", "50%", "-", "<30", "30+", "percent", "a/b"]


@seeded
@given(st.integers(1, 4).flatmap(lambda n: st.lists(st.tuples(*[st.sampled_from(WORDS)] * n), min_size=2, max_size=5)))
def test_any_table_gives_weights_or_an_error(lines):
    with suppress(ShiftkitError):
        target = Moments.from_table(pd.DataFrame(lines[1:], columns=lines[0]))
        assert shiftkit.weigh(FEW, target).values.mean() == pytest.approx(1)


@pytest.mark.parametrize(
    "heading", ["Unweighted count,Weighted count", "Sample %,Census %", "Male population,Female population"]
)
def test_of_two_columns_that_give_different_shares_none_is_taken(read, heading):
    with pytest.raises(ShiftkitError, match=f'"{heading.split(",")[1]}" of the figures give different shares'):
        read(f"region,{heading}|North,50,60|South,50,40")


def test_percentages_that_are_not_those_of_the_counts_are_named(read):
    with pytest.warns(shiftkit.ShiftkitWarning, match='"population %" was not used'):
        assert list(read("region,n,population %|North,200,60|South,200,40").to_frame()["value"]) == [200, 200]


def test_cells_without_a_share_are_named_by_their_bands(rows, read):
    with pytest.raises(ShiftkitError, match=r'has "North\*18-49", "North\*50\+" in'):
        shiftkit.weigh(rows, read("region/age,18-49,50+|Nord,310,290|South,320,280"))
