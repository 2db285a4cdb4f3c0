import numpy as np
import pandas as pd
import pyreadstat
import pytest

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError, ShiftkitWarning
from shiftkit.data.recodes import as_flag, read_recodes
from shiftkit.data.tables import as_table
from shiftkit.problem.preparation import Preparation

MERGE = {"region": {"Elsewhere": ["South", "West"]}}


def people(n=240, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 80, n)
    region = rng.choice(["North", "South", "West"], n)
    return pd.DataFrame({"age": age, "region": region, "spend": age + 9 * (region == "West") + rng.normal(size=n)})


def merged(rows):
    return rows.assign(region=rows.region.replace({"South": "Elsewhere", "West": "Elsewhere"}))


def recoded(cells, recode, **more):
    preparation = Preparation.of({"recode": {"x": recode}, **more})
    once = preparation.table(as_table({"x": cells}, "rows"))
    pd.testing.assert_frame_equal(preparation.table(once).load(), once.load())
    return once.column("x")


def listed(column):
    return [None if pd.isna(cell) else cell for cell in column]


def test_rows_and_figures_are_merged_at_once():
    census = Moments(shares={"region": {"North": 0.5, "South": 0.1, "West": 0.4}})
    by_hand = Moments(shares={"region": {"North": 0.5, "Elsewhere": 0.5}})
    found = shiftkit.weigh(people(), census, recode=MERGE)
    assert found.values == pytest.approx(shiftkit.weigh(merged(people()), by_hand).values)
    assert not found.warnings


def test_the_targets_rows_are_merged_too():
    source, target = people()[["age", "region"]], people(seed=1)[["age", "region"]].query("age > 22")
    found = shiftkit.weigh(source, Sample(target), weights="moment-matching", recode=MERGE)
    by_hand = shiftkit.weigh(merged(source), Sample(merged(target)), weights="moment-matching")
    assert found.values == pytest.approx(by_hand.values)


@pytest.mark.parametrize("cells", [[18, 34.5, 35, 90, None], ["18", "34.5", "35", "90", "NA"]])
def test_numbers_are_cut_into_bands(cells):
    column = recoded(cells, ["18-34", "35-64", "65+"])
    assert listed(column) == ["18-34", "18-34", "35-64", "65+", None]
    assert list(column.cat.categories) == ["18-34", "35-64", "65+"]


@pytest.mark.parametrize(
    ("cells", "recode", "expected"),
    [
        ([17, 18, 65], [18, 65], ["Under 18", "18 to under 65", "65 or more"]),
        ([0, 1, 2, 7], {"Several": "2+"}, ["0", "1", "Several", "Several"]),
        ([20, 70, 99], {"Young": "18-64", "Old": "65+", "Refused": 99}, ["Young", "Old", "Refused"]),
        (["18-24", "25-34", "35+"], ["18-34", "35+"], ["18-34", "18-34", "35+"]),
        (["a", "b", "c"], {"a": "b", "b": "a"}, ["b", "a", "c"]),
        ([1, 2, 3, None], {3: 1, 1: 3}, [3, 2, 1, None]),
        ([" EAST", "west", None], {"Northeast": "east", "Unknown": None}, ["Northeast", "west", "Unknown"]),
        ([True, False], {"Voter": "yes", "Other": "no"}, ["Voter", "Other"]),
        (["01", "2.0"], {"A": 1, "B": 2}, ["A", "B"]),
        (np.float32([0.7, 0.1]), ["Under 0.7", "0.7+"], ["0.7+", "Under 0.7"]),
    ],
)
def test_each_form_of_recode(cells, recode, expected):
    assert listed(recoded(cells, recode)) == expected


def test_codes_for_a_missing_value_are_blanked_before_the_cut():
    assert listed(recoded([20, 70, 999], ["18-64", "65+"], missing=999)) == ["18-64", "65+", None]


def test_a_band_that_straddles_a_cut_is_refused():
    with pytest.raises(ShiftkitError, match="30-39"):
        recoded(["18-29", "30-39", "40+"], ["18-34", "35+"])


def test_a_merged_level_takes_the_place_of_its_first_member():
    scale = pd.Categorical(["bad"], ["awful", "bad", "fair", "good", "great"], ordered=True)
    column = recoded(scale, {"top": ["great", "good"], "bottom": ["bad", "awful"]})
    assert list(column.cat.categories) == ["bottom", "fair", "top"]


@pytest.mark.parametrize("olds", [[2, 3], ["South", "West"]])
@pytest.mark.parametrize("published", [(1, 2, 3), ("North", "South", "West")])
def test_value_labels_go_by_label_or_by_code(tmp_path, olds, published):
    labels = {1: "North", 2: "South", 3: "West"}
    rows = pd.DataFrame({"region": [1.0, 2, 3, 3] * 10})
    pyreadstat.write_sav(rows, tmp_path / "a.sav", variable_value_labels={"region": labels})
    census = Moments(shares={"region": dict(zip(published, (0.5, 0.1, 0.4), strict=True))})
    found = shiftkit.weigh(shiftkit.read(tmp_path / "a.sav"), census, recode={"region": {"Elsewhere": olds}})
    assert found.values[:4] == pytest.approx([2, 2 / 3, 2 / 3, 2 / 3])


def test_a_streamed_table_gives_the_same_tables(tmp_path):
    people().to_parquet(tmp_path / "a.parquet", row_group_size=50)
    options = {"by": "region", "recode": MERGE | {"age": ["18-39", "40+"]}}
    held = shiftkit.tabulate(people(), ["age", "spend"], **options).frame
    streamed = shiftkit.tabulate(shiftkit.scan(tmp_path / "a.parquet"), ["age", "spend"], **options).frame
    pd.testing.assert_frame_equal(held, streamed)
    assert {"18-39", "40+"} <= set(held.level)


def test_merging_the_levels_of_a_column_leaves_its_strata_alone():
    plain = shiftkit.tabulate(people(), "spend", strata="region").frame
    pd.testing.assert_frame_equal(shiftkit.tabulate(people(), "spend", strata="region", recode=MERGE).frame, plain)


@pytest.mark.parametrize(
    ("recode", "advice"),
    [({"Elsewhere": ["South", "Wset"]}, 'Did you mean "West"'), ({"South": "Down"}, "new level comes first")],
)
def test_a_level_that_nothing_has_is_named(recode, advice):
    with pytest.warns(ShiftkitWarning, match=advice):
        shiftkit.tabulate(people(), "region", recode={"region": recode})


@pytest.mark.parametrize(
    "recode",
    [
        {"regoin": {"a": ["North"]}},
        {"region": {"a": ["North"], "b": ["North"]}},
        {"region": {"a": []}},
        {"region": "North"},
        {"age": [65, 18]},
        {"age": ["18-40", "30+"]},
        "region",
        3,
    ],
)
def test_a_recode_that_makes_no_sense_is_refused(recode):
    with pytest.raises(ShiftkitError):
        shiftkit.tabulate(people(), "spend", recode=recode)


def test_the_flag_says_what_the_dict_says():
    flags = ["educ: Degree=BA|Postgrad; School = None", "age: <=17; 18-64; Old=>=65"]
    recode = {
        "educ": {"Degree": ["BA", "Postgrad"], "School": ["None"]},
        "age": {"<=17": ["<=17"], "18-64": ["18-64"], "Old": [">=65"]},
    }
    assert read_recodes(flags) == recode
    assert read_recodes(as_flag(recode).split("'")[1::2]) == recode
