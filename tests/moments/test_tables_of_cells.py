"""Census tables of cells as a target."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError

CELLS = pd.DataFrame({"site": ["dock", "mill", "yard"] * 2, "crew": ["day"] * 3 + ["night"] * 3, "n": range(1, 7)})
AGES = pd.DataFrame({"age": ["18-39", "40-64", "65+"], "n": [4000, 4000, 2000]})
pytestmark = pytest.mark.filterwarnings("ignore::shiftkit.ShiftkitWarning")


def staff(n=600, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"site": rng.choice(["dock", "mill", "yard"], n), "crew": rng.choice(["day", "night"], n)})


def census(factor=1000, cells=CELLS):
    return Sample(cells.assign(n=cells["n"] * factor), counts="n")


def shares(weights, *columns):
    sums = pd.Series(weights).groupby(list(columns)).sum()
    return (sums / sums.sum()).tolist()


@pytest.mark.parametrize(("factor", "population"), [(1, 21), (1 / 21, None), (6 / 21, None), (100.5, 2110.5)])
def test_only_the_population_depends_on_what_the_counts_add_up_to(factor, population):
    found = shiftkit.weigh(staff(), census(factor))
    assert shares(found.values, staff().crew, staff().site) == pytest.approx(CELLS["n"] / 21)
    assert found.shifted == ["crew", "site"]
    assert found.shift.cells.population == population


@pytest.mark.parametrize("weights", ["auto", "moment-matching"])
def test_bands_match_numbers_as_in_figures(weights):
    rows = pd.DataFrame({"age": np.random.default_rng(0).uniform(18, 80, 300)})
    figures = Moments(counts={"age": dict(AGES.to_numpy())})
    found = shiftkit.weigh(rows, Sample(AGES, counts="n"), weights=weights)
    assert found.values == pytest.approx(shiftkit.weigh(rows, figures).values)
    assert found.balance["level"].tolist() == ["18-39", "40-64", "65+"]


def test_single_years_match_a_source_in_bands():
    years = pd.DataFrame({"age": range(18, 78), "n": 10})
    rows = pd.DataFrame({"age": ["18-37", "38+"] * 50})
    assert shiftkit.weigh(rows, Sample(years, counts="n")).values[:2] == pytest.approx([2 / 3, 4 / 3])


def test_a_message_counts_the_cells_of_the_table():
    cells = AGES.assign(age=["young", "middling", "old"])
    with pytest.raises(ShiftkitError, match="3 such cells"):
        shiftkit.weigh(pd.DataFrame({"age": range(18, 80)}), Sample(cells, counts="n"))


def test_levels_numbers_and_combinations_without_a_cell_are_named():
    rows = staff()
    rows.loc[:19, "site"] = "withheld"
    said = " ".join(shiftkit.weigh(rows, census(cells=CELLS[1:])).warnings)
    assert '"withheld" in "site", which leaves out 20 rows' in said
    assert 'no cell for "dock*day"' in said
    young = shiftkit.weigh(pd.DataFrame({"age": range(16, 80)}), Sample(AGES, counts="n"))
    assert '"16", "17" in "age"' in young.warnings[0]
    assert young.values[:2].tolist() == [0, 0]


def test_a_count_of_zero_is_no_lack():
    found = shiftkit.weigh(staff(), census(cells=CELLS.assign(n=range(6))))
    assert not any("cell" in warning for warning in found.warnings)


@pytest.mark.parametrize("weights", ["auto", "moment-matching"])
def test_missing_values_keep_their_weight_and_are_no_imbalance(weights):
    rows = staff()
    rows.loc[(rows.index < 150) & (rows.crew == "day"), "site"] = "withheld"
    found = shiftkit.weigh(rows, census(), missing="withheld", weights=weights)
    assert "(missing)" not in found.balance["level"].tolist()
    assert found.balance["target"].tolist() == pytest.approx(np.array([5, 7, 9, 6, 15]) / 21)
    assert found.balance["gap_after"].abs().max() < 1e-6
    assert found.values[rows.site == "withheld"].min() > 0.4


def test_missing_values_alone_are_no_shift():
    rows = CELLS.loc[CELLS.index.repeat(CELLS["n"] * 40), ["site", "crew"]].reset_index(drop=True)
    rows.loc[::5, "site"] = None
    assert shiftkit.weigh(rows, census()).shifted == []
    assert shiftkit.weigh(rows, census(), weights="cbps").values == pytest.approx(1, abs=0.01)


def test_people_under_a_declared_code_are_like_the_rest_of_their_cell():
    cells = pd.concat([CELLS, pd.DataFrame({"site": ["not stated"], "crew": "day", "n": 9})])
    rows = staff()
    found = shiftkit.weigh(rows, census(cells=cells), missing="not stated")
    assert shares(found.values, rows.crew, rows.site) == pytest.approx(np.array([2.5, 5, 7.5, 4, 5, 6]) / 30)
    assert found.shift.cells.population == 30_000


def test_totals_among_the_cells_are_left_out():
    totals = pd.DataFrame({"site": "Total", "crew": ["day", "night", "Total"], "n": [6, 15, 21]})
    found = shiftkit.weigh(staff(), census(cells=pd.concat([totals, CELLS])))
    assert found.values == pytest.approx(shiftkit.weigh(staff(), census()).values)
    assert found.shift.cells.population == 21_000


@pytest.mark.parametrize("header", ["site,n\n", "variable,level,value\n", "cells"])
def test_points_that_separate_thousands_are_noticed(tmp_path, header):
    lines = ["dock,1.200\n", "mill,950\n", "yard,1.100\n"]
    start = "site," if header.startswith("variable") else ""
    path = Path(tmp_path, "m.csv")
    path.write_text(header.replace("cells", "site,n\n") + "".join(start + line for line in lines))
    rows = staff()[["site"]]
    with pytest.warns(shiftkit.ShiftkitWarning, match='"1.200" at line 2 .* for 1200'):
        target = Sample(shiftkit.read(path), counts="n") if header == "cells" else Moments.read(path)
        found = shiftkit.weigh(rows, target)
    assert shares(found.values, rows.site) == pytest.approx(np.array([1200, 950, 1100]) / 3250)


def test_points_that_may_be_either_are_named_and_percentages_are_not(tmp_path, recwarn):
    path = Path(tmp_path, "m.csv")
    path.write_text("sex,n\nF,51.125\nM,48.875\n")
    Moments.read(path)
    assert not [each for each in recwarn if each.category is shiftkit.ShiftkitWarning]
    path.write_text("sex,n\nF,510.125\nM,480.875\n")
    with pytest.warns(shiftkit.ShiftkitWarning, match="decimal mark"):
        Moments.read(path)


def test_relative_sizes_serve_as_figures_too():
    figures = Moments.from_table(CELLS.assign(n=CELLS["n"] * 6 / 21))
    assert [figure.value for figure in figures.figures] == pytest.approx(CELLS["n"] / 21)
    assert figures.population is None
