"""Tables in the layouts of data.census.gov, with made-up numbers, and the choices among places and topics."""

import csv

import numpy as np
import pandas as pd
import pytest

import shiftkit
from shiftkit import Moments, ShiftkitError

AGES = ["Under 18 years", "18 to 64 years", "65 years and over"]
MEN, WOMEN = [1100, 3000, 900], [1000, 3200, 1300]
SEX_BY_AGE = [
    (("Total:",), 10500),
    (("Total:", "Male:"), 5000),
    *((("Total:", "Male:", age), n) for age, n in zip(AGES, MEN, strict=True)),
    (("Total:", "Female:"), 5500),
    *((("Total:", "Female:", age), n) for age, n in zip(AGES, WOMEN, strict=True)),
]
JOINT = {f"{sex}*{age}": n for sex, ns in (("Male", MEN), ("Female", WOMEN)) for age, n in zip(AGES, ns, strict=True)}
PEOPLE = ("SEX AND AGE", "Total population")
PROFILE = [
    (PEOPLE[:1], ""),
    (PEOPLE, 10500),
    ((*PEOPLE, "Male"), 5000),
    ((*PEOPLE, "Female"), 5500),
    ((*PEOPLE, "Sex ratio (males per 100 females)"), 91),
    *(((*PEOPLE, age), n) for age, n in zip(AGES, [2100, 6200, 2200], strict=True)),
    ((*PEOPLE, "Median age (years)"), 38.5),
    ((*PEOPLE, "18 years and over"), 8400),
    ((*PEOPLE, "21 years and over"), 8000),
    ((*PEOPLE, "18 years and over"), 8400),
    ((*PEOPLE, "18 years and over", "Male"), 3900),
    ((*PEOPLE, "18 years and over", "Female"), 4500),
]
WORK = [
    (("Total:",), 1000),
    (("Total:", "In labor force:"), 600),
    (("Total:", "In labor force:", "Employed"), 550),
    (("Total:", "In labor force:", "Unemployed"), 50),
    (("Total:", "Not in labor force"), 400),
]
ELM = {"Elm city, Ohio": 1}
pytestmark = pytest.mark.filterwarnings("ignore::shiftkit.ShiftkitWarning")


def indented(path):
    return "\xa0" * 4 * (len(path) - 1) + path[-1]


def printed(value, factor=1):
    return value and f"{value * factor:,}"


def table(entries, places):
    measures = ("Estimate", "Margin of Error", "Percent", "Percent Margin of Error")
    yield ["Label (Grouping)", *(f"{place}!!{measure}" for place in places for measure in measures)]
    for path, n in entries:
        cells = ([printed(n, factor), n and "±1,200", n and "1.0%", n and "(X)"] for factor in places.values())
        yield [indented(path), *(cell for four in cells for cell in four)]


def transposed(entries, places):
    yield ["Label (Grouping)", *("!!".join(path) for path, _ in entries)]
    for place, factor in places.items():
        yield [place, *[""] * len(entries)]
        yield ["\xa0" * 4 + "Estimate", *(printed(n, factor) for _, n in entries)]
        yield ["\xa0" * 4 + "Margin of Error", *["±1,200"] * len(entries)]


def download(entries, places):
    entries = [(path, n) for path, n in entries if n]
    yield ["GEO_ID", "NAME", *(f"B01_{at:03}{kind}" for at in range(len(entries)) for kind in "EM"), ""]
    labels = ("!!".join([measure, *path]) for path, _ in entries for measure in ("Estimate", "Margin of Error"))
    yield ["Geography", "Geographic Area Name", *labels, ""]
    for place, factor in places.items():
        yield [f"16US{factor}", place, *(cell for _, n in entries for cell in (n * factor, 12)), ""]


@pytest.fixture
def saved(tmp_path):
    def save(rows):
        with (tmp_path / "export.csv").open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
        return tmp_path / "export.csv"

    return save


def counts(moments):
    return {figure.level: round(figure.value * moments.population) for figure in moments.figures}


@pytest.mark.parametrize("layout", [table, transposed, download])
def test_nested_levels_give_joint_cells_or_either_margin(saved, layout):
    path = saved(layout(SEX_BY_AGE, ELM))
    assert counts(Moments.read(path, variable="sex*age")) == JOINT
    assert counts(Moments.read(path, variable="age*gender"))["18 to 64 years*Female"] == 3200
    assert counts(Moments.read(path, variable="sex")) == {"Male": 5000, "Female": 5500}
    assert list(counts(Moments.read(path, variable="_*years")).values()) == [2100, 6200, 2200]
    with pytest.raises(ShiftkitError, match="not divided further"):
        Moments.read(path, variable="sex*age*race")


@pytest.mark.parametrize("layout", [table, transposed, download])
def test_several_places_are_listed_and_one_can_be_chosen(saved, layout):
    trees = ["Elm", "Oak", "Ash", "Fir", "Yew", "Box"]
    path = saved(layout(SEX_BY_AGE, {f"{tree} city, Ohio": n for n, tree in enumerate(trees, 1)}))
    with pytest.raises(ShiftkitError, match=r'6 places.*--place.*"Elm city, Ohio", "Oak city, Ohio"'):
        Moments.read(path)
    assert Moments.read(path, place="oak").population == 21_000
    with pytest.raises(ShiftkitError, match='no place that "Pine"'):
        Moments.read(path, place="Pine")


@pytest.mark.parametrize("layout", [table, transposed, download])
def test_the_topics_of_a_profile_are_listed_and_one_can_be_chosen(saved, layout):
    path = saved(layout(PROFILE, ELM))
    with pytest.raises(ShiftkitError, match=r'(?s)3 topics.*--topic.*2\. SEX AND AGE > Total population \("Under 18'):
        Moments.read(path, variable="sex")
    assert list(counts(Moments.read(path, variable="age", topic=2))) == AGES
    assert counts(Moments.read(path, variable="sex", topic="18 years and over")) == {"Male": 3900, "Female": 4500}


def test_the_groups_of_a_subject_table_are_crossed_with_its_levels(saved):
    groups = ["Total", "Percent", "Male", "Percent Male", "Female", "Percent Female"]
    rows = [["Label (Grouping)", *(f"Ohio!!{group}!!Estimate" for group in groups)]]
    rows += [["Total population", 10500, "(X)", 5000, "(X)", 5500, "(X)"], ["AGE", *[""] * 6]]
    rows += [["\xa0" + age, m + w, "1%", m, "1%", w, "1%"] for age, m, w in zip(AGES, MEN, WOMEN, strict=True)]
    assert counts(Moments.read(saved(rows), variable="sex*age")) == JOINT


@pytest.mark.parametrize("sign", ["%", ""])
def test_percentages_under_a_count_are_shares(saved, sign):
    rows = [["Label (Grouping)", "Ohio!!Households!!Estimate"], ["Total", "4,200"]]
    rows += [["\xa0Less than $50,000", f"40.1{sign}"], ["\xa0$50,000 or more", f"59.8{sign}"]]
    found = Moments.read(saved([*rows, ["Median income (dollars)", "61,000"]]), variable="income")
    assert [figure.value for figure in found.figures] == pytest.approx([40.1 / 99.9, 59.8 / 99.9])
    assert found.population is None


@pytest.mark.parametrize(
    "shares",
    [
        {"In labor force": 0.6, "Not in labor force": 0.4},
        {"Employed": 0.55, "Unemployed": 0.05, "Not in labor force": 0.4},
    ],
)
@pytest.mark.parametrize("variable", ["work", None])
def test_levels_are_as_fine_as_the_sources(saved, shares, variable):
    rows = pd.DataFrame({"work": np.resize(list(shares), 60)})
    weights = shiftkit.weigh(rows, Moments.read(saved(table(WORK, ELM)), variable=variable)).values
    assert (pd.Series(weights / 60).groupby(rows["work"]).sum()).to_dict() == pytest.approx(shares)


def test_a_recode_may_name_a_broader_level(saved):
    found = Moments.read(saved(table(WORK, ELM)), variable="work").recoded({"work": {"Active": ["In labor force"]}})
    assert counts(found) == {"Active": 600, "Not in labor force": 400}


def test_a_level_that_was_cut_or_withheld_is_an_error(saved):
    with pytest.raises(ShiftkitError, match="no levels that add up"):
        Moments.read(saved(table([*WORK[:2], (WORK[4][0], 300)], ELM)), variable="work")


def test_a_universe_leaves_out_cells_and_their_people(saved):
    path = saved(table(SEX_BY_AGE, ELM))
    adults = Moments.read(path, variable="sex*age", universe="age>=18")
    assert counts(adults) == {cell: n for cell, n in JOINT.items() if "Under" not in cell}
    assert Moments.read(path, variable="sex*age", universe="age<=64 & sex=male").population == 4100
    poll = pd.DataFrame({"sex": ["Male", "Female"] * 2, "age": [30, 30, 70, 70]})
    with pytest.raises(ShiftkitError, match=r'"age": \{"MERGED": \["Under 18 years".*--universe'):
        shiftkit.weigh(poll, Moments.read(path, variable="sex*age"))
    with pytest.raises(ShiftkitError, match=r'"18 to 64 years".*one side of 21'):
        Moments.read(path, variable="sex*age", universe="age>=21")


@pytest.mark.parametrize(
    "rows",
    [
        [["Group", "Elm", "Oak"], ["F", 300, 10], ["M", 100, 20]],
        [["town", "Group", "count"], ["Elm", "F", 300], ["Elm", "M", 100], ["Oak", "F", 10], ["Oak", "M", 20]],
        [["town", "level", "value"], ["Elm", "F", 300], ["Elm", "M", 100], ["Oak", "F", 10], ["Oak", "M", 20]],
    ],
)
def test_a_plain_table_takes_a_variable_and_a_place_too(saved, rows):
    assert counts(Moments.read(saved(rows), variable="sex", place="elm")) == {"F": 300, "M": 100}
    with pytest.raises(ShiftkitError, match="--place"):
        Moments.read(saved(rows), variable="sex")
