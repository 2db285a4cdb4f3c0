"""What can be asked of a table: filters, crossed groups, nets, orders, scales, and several answers."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import shiftkit
from shiftkit import Moments, ShiftkitError, ShiftkitWarning, tabulate

CENSUS = Moments(means={"age": 42}, shares={"sex": {"F": 0.55, "M": 0.45}})
FIGURES = ["value", "standard_error", "low", "high", "rows"]


def figures(tables, column="value"):
    return tables.frame[tables.frame["by"].isna()].set_index("level")[column].to_dict()


@pytest.mark.parametrize("variance", ["linearised", "jackknife"])
def test_a_filter_is_a_group_of_the_whole_weighted_sample(source, variance):
    rows = source.assign(older=source["age"] >= 40, town=np.arange(400) % 8)
    options = {"statistic": ["mean", "total", "median"], "clusters": "town", "variance": variance, "population": 900}
    group = tabulate(rows, ["income", "region"], CENSUS, "older", **options).frame.query("group == 'True'")
    filtered = tabulate(rows, ["income", "region"], CENSUS, where="age>=40", **options).frame
    assert filtered[FIGURES].to_numpy() == pytest.approx(group[FIGURES].to_numpy())


@pytest.mark.parametrize(
    "where",
    [
        "region=north|West & age<40",
        ["region!=South", "age<40"],
        lambda rows: (rows["region"] != "South") & (rows["age"] < 40),
    ],
)
def test_the_ways_to_say_a_filter(source, where):
    tables = tabulate(source, "income", by="region", where=where(source) if callable(where) else where)
    inside = source.query("region != 'South' and age < 40")
    assert tables.frame["value"][0] == pytest.approx(inside["income"].mean())
    assert tables.frame["group"][1:].tolist() == ["North", "West"]


def test_one_weighting_serves_several_filters(source):
    weights = shiftkit.weigh(source, CENSUS)
    counts = [weights.tabulate("income", where=f"sex={sex}").frame["rows"][0] for sex in "FM"]
    assert counts == source["sex"].value_counts().sort_index().tolist()


def test_a_streamed_table_takes_all_of_it(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: rng.choice(list("abc"), 70_000) for name in ("q", "g", "h", "f")})
    rows["media"] = rng.choice(["TV;Web", "TV", "", "Radio"], 70_000)
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=30_000)
    options = {"by": "g*h", "multiple": {"media": ";"}, "scores": {"q": {"a": 1, "b": 3}}}
    held = tabulate(rows, ["q", "media"], where=rows["f"] != "a", **options).frame
    streamed = tabulate(shiftkit.scan(tmp_path / "rows.parquet"), ["q", "media"], where="f!=a", **options).frame
    pd.testing.assert_frame_equal(streamed, held)


def test_crossed_groups_are_the_combinations_that_have_rows(source):
    rows = source.assign(region=source["region"].mask((source["region"] == "West") & (source["sex"] == "M")))
    with pytest.warns(ShiftkitWarning, match=r'"sex\*region" is missing'):
        frame = tabulate(rows, "income", by="sex * region").frame.dropna(subset="group")
    means = rows.groupby(["sex", "region"])["income"].mean()
    assert frame["group"].tolist() == ["*".join(pair) for pair in means.index]
    assert frame["value"].tolist() == pytest.approx(means.tolist())


def test_a_net_is_the_level_that_merging_would_give(source):
    netted = tabulate(source, "region", CENSUS, "sex", nets={"region": {"Other": ["south", "West"]}}).frame
    merged = tabulate(source.replace({"South": "Other", "West": "Other"}), "region", CENSUS, "sex").frame
    assert netted["level"].unique().tolist() == ["North", "South", "West", "Other"]
    assert netted[-3:][FIGURES].to_numpy() == pytest.approx(merged[-3:][FIGURES].to_numpy())


def test_numbers_with_a_net_get_their_shares_and_keep_their_mean():
    frame = tabulate({"mark": [1, 2, 4, 5, 5]}, "mark", nets={"mark": {"Top two": [4, 5]}}).frame
    assert frame["value"].tolist() == pytest.approx([0.2, 0.2, 0.2, 0.4, 0.6, 3.4])


def test_levels_without_rows_keep_their_place():
    rows = pd.DataFrame({"q": ["Good", "Bad", "Good", "Other"], "wave": list("bbaa")})
    tables = tabulate(rows, "q", by="wave", order={"q": ["bad", "Fair", "Good", "Other"], "wave": list("bca")})
    assert figures(tables) == {"Bad": 0.25, "Fair": 0, "Good": 0.5, "Other": 0.25}
    assert tables.frame["rows"][:4].tolist() == [4, 2, 0, 2]
    rows["q"] = pd.Categorical(rows["q"], ["Bad", "Fair", "Good", "Other"])
    assert list(figures(tabulate(rows, "q", missing="Other"))) == ["Bad", "Fair", "Good"]
    with pytest.warns(ShiftkitWarning, match="Check the spelling"):
        assert "Good" in figures(tabulate(rows, "q", order={"q": ["Bad", "Goood"]}))


@pytest.fixture
def labelled(tmp_path):
    labels = {"q": {1: "Bad", 2: "Fair", 3: "Good", 4: "Don't know"}}
    rows = pd.DataFrame({"q": [1.0, 3, 3, 3, 2, 4]})
    pyreadstat.write_sav(rows, tmp_path / "poll.sav", variable_value_labels=labels, column_labels={"q": "How was it?"})
    return shiftkit.read(tmp_path / "poll.sav")


def test_a_labelled_scale_has_a_mean_under_its_shares(labelled):
    assert set(tabulate(labelled, "q").frame["statistic"]) == {"share"}
    with pytest.warns(ShiftkitWarning, match="Don't know.*--missing"):
        assert tabulate(labelled, "q", statistic=["share", "mean"]).frame["value"].iloc[-1] == pytest.approx(16 / 6)
    scored = tabulate(labelled, "q", scores={"q": {"Bad": 1, "Fair": 2, "Good": 3}})
    assert scored.frame[["value", "rows"]].iloc[-2:].to_numpy().ravel() == pytest.approx([1 / 6, 6, 12 / 5, 5])
    assert "How was it?" in str(scored)
    assert "Good = 3" in str(scored)


def test_a_third_answer_that_the_sample_missed_is_still_a_level():
    rows = pd.DataFrame({"n": np.arange(200_000) % 7, "answer": pd.Categorical(["yes", "no"] * 99_999 + ["a", "b"])})
    frame = tabulate(rows, ["n", "answer"], statistic=["mean", "median"]).frame
    assert frame.query("variable == 'answer'")["level"].tolist() == ["a", "b", "no", "yes"]


PICKS = pd.DataFrame({"TV": [1, 1, 0, 1, 0], "Web": [1, 0, 1, 0, 0], "Radio": [0, 0, 1, 0, 0]}).astype(bool)
SHARES = {"TV": 0.75, "Web": 0.5, "Radio": 0.25}


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        (True, False),
        (1, 0),
        (1, None),
        (1, 2),
        ("Yes", "No"),
        ("Y", "N"),
        ("x", ""),
        ("Selected", "Not selected"),
        ("Checked", "Unchecked"),
        ("Mentioned", "NA"),
        ("{}", None),
        ("{}", "NO TO: {}"),
    ],
)
def test_several_answers_in_a_column_each(yes, no):
    def spelt(mark, name):
        return mark.format(name) if isinstance(mark, str) else mark

    rows = pd.DataFrame({name: [spelt(yes if each else no, name) for each in PICKS[name]] for name in PICKS})
    tables = tabulate(rows, "media", multiple={"media": list(rows)}, nets={"media": {"On air": ["TV", "Radio"]}})
    assert figures(tables) == SHARES | {"On air": 1}
    assert set(tables.frame["rows"]) == {4}


@pytest.mark.parametrize(
    ("rows", "coding"),
    [
        ({"media": ["TV; Web", "TV", "Web;Radio;", "TV;TV", None]}, ";"),
        ({"m1": ["TV", "TV", "Web", "TV", None], "m2": ["Web", None, "Radio", None, None]}, "m*"),
        ({f"q_{at}": PICKS[name].map({True: name}) for at, name in enumerate(PICKS)}, ["q_*"]),
        (PICKS.apply(lambda own: own.map({True: "Ja", False: "Nein"})), {"columns": list(PICKS), "chosen": "ja"}),
    ],
    ids=["one cell", "mentions", "their own text", "another language"],
)
def test_several_answers_in_other_codings(rows, coding):
    assert figures(tabulate(rows, "media", multiple={"media": coding})) == SHARES


def test_marks_that_cannot_be_told_apart_are_not_guessed():
    rows = PICKS.apply(lambda own: own.map({True: "Ja", False: "Nein"}))
    with pytest.raises(ShiftkitError, match="chosen"):
        tabulate(rows, "media", multiple={"media": list(rows)})


def test_the_base_may_take_in_those_who_chose_nothing():
    tables = tabulate(PICKS, "media", multiple={"media": {"columns": "*", "base": "answered"}})
    assert figures(tables) == {"TV": 0.6, "Web": 0.4, "Radio": 0.2}


def test_the_base_may_be_everybody_where_a_blank_means_no():
    rows = pd.DataFrame({"TV": [1, 1, None, None], "Web": [1, None, None, None]})
    tables = tabulate(rows, "media", multiple={"media": {"columns": "*", "base": "all"}})
    assert figures(tables) == {"TV": 0.5, "Web": 0.25}


def test_columns_share_the_question_and_each_names_its_answer(tmp_path):
    rows = PICKS.astype(float).set_axis(["q1", "q2", "q3"], axis=1)
    pyreadstat.write_sav(rows, tmp_path / "poll.sav", column_labels=[f"Which do you use? - {name}" for name in PICKS])
    tables = tabulate(
        shiftkit.read(tmp_path / "poll.sav"), "q", multiple={"q": "q*"}, nets={"q": {"Old": ["q1", "q3"]}}
    )
    assert figures(tables) == SHARES | {"Old": 1}
    assert tables.wording_of("q") == "Which do you use?"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "region=Nroth"}, 'no rows.* Did you mean "North"'),
        ({"where": "age>200"}, "no rows"),
        ({"where": "region"}, "Cannot read"),
        ({"where": np.arange(400)}, "True or False"),
        ({"by": "sex*reigon"}, 'Did you mean "region"'),
        ({"nets": {"region": {"Up": ["Nroth"]}}}, 'Did you mean "North"'),
        ({"nets": {"region": {"North": ["West"]}}}, "another name"),
        ({"nets": {"region": ["North"]}}, "names with their levels"),
        ({"nets": {"reigon": {}}}, 'Did you mean "region"'),
        ({"scores": {"region": {"North": "high"}}}, "levels with their numbers"),
        ({"multiple": {"m": {"colums": ["sex"]}}}, 'Did you mean "columns"'),
        ({"multiple": {"sex": ";"}, "by": "sex"}, "overlap"),
    ],
)
def test_a_wrong_description_is_named(source, options, message):
    with pytest.raises(ShiftkitError, match=message):
        tabulate(source, "region", **options)


def test_a_description_of_another_variable_is_said_to_be_left_out(source):
    with pytest.warns(ShiftkitWarning, match='Left out the nets of "sex"'):
        tabulate(source, "region", nets={"sex": {"Any": ["F", "M"]}})
