"""A declared code is a missing value wherever it stands, and an undeclared one is suspected."""

import warnings

import numpy as np
import pandas as pd
import pytest

import shiftkit
from shiftkit import Moments, Sample, ShiftkitError, ShiftkitWarning
from shiftkit.base.errors import collecting
from shiftkit.data.suspects import screen, suspected_codes
from shiftkit.data.tables import MemoryTable

RNG = np.random.default_rng(0)


def coded(rows, age=999, region="Refused"):
    first = np.arange(len(rows))
    return rows.assign(age=rows["age"].mask(first < 20, age), region=rows["region"].mask(first % 25 == 0, region))


def gaps(rows):
    return coded(rows, np.nan, None)


@pytest.mark.parametrize("missing", [{"Age": [998, 999], "region": "refused"}, [999, "Refused"]])
@pytest.mark.parametrize("age", [float, np.float32, "str"])
def test_codes_give_what_gaps_give(X, y, target, missing, age):
    def fitted(form, **options):
        source, rows = (form(each.round().astype({"age": float})) for each in (X, target))
        if options:
            source = source.astype({"age": age})
        model = shiftkit.fit(source, y, Sample(rows), "ulsif", "linear", "hybrid-threshold", **options)
        return np.r_[model.weights_.values, model.weights_.importance(rows), model.predict(rows)]

    assert fitted(coded, missing=missing) == pytest.approx(fitted(gaps))


def test_the_command_line_keeps_codes_in_its_output_and_in_the_model(cli, source):
    coded(source).to_csv("coded.csv", index=False), gaps(source).to_csv("gaps.csv", index=False)
    assert "--missing age=999" in cli("weigh coded.csv --moments moments.csv").stderr
    cli("weigh gaps.csv --moments moments.csv -o a.csv")
    for how in ("--stream", "--no-stream"):
        assert "--missing" not in cli(f"weigh coded.csv --moments moments.csv --missing 998,999 -o b.csv {how}").stderr
        written = pd.read_csv("b.csv")
        assert written["shift_weight"].tolist() == pytest.approx(pd.read_csv("a.csv")["shift_weight"].tolist())
        assert (written["age"][:20] == 999).all()
    line = "--label income --weights uniform --learner linear"
    cli(f"fit coded.csv {line} --missing age=999 --missing region=Refused -o a.shiftkit")
    cli(f"fit gaps.csv {line} -o b.shiftkit")
    assert shiftkit.load("a.shiftkit").predict(coded(source)) == pytest.approx(
        shiftkit.load("b.shiftkit").predict(gaps(source))
    )


def test_a_coded_label_is_refused_and_a_coded_outcome_is_left_out(X, y):
    answers = y.mask(y.index < 30, -99)
    with pytest.raises(ShiftkitError, match="30 rows"):
        shiftkit.fit(X, answers, None, missing=-99)
    found = shiftkit.estimate(X, answers, None, missing={"income": -99})
    assert (found.value, found.unanswered) == (pytest.approx(y[30:].mean()), 30)
    with pytest.warns(ShiftkitWarning, match="--missing income=-99"):
        shiftkit.estimate(X, answers, None)


def test_a_published_share_of_a_code_is_left_out(X):
    figures = Moments(shares={"region": {"North": 30, "South": 30, "West": 30, "Refused": 10}})
    rows = coded(X)
    weights = pd.Series(shiftkit.weigh(rows, figures, missing=[999, "Refused"]).values).groupby(rows["region"]).sum()
    assert weights["North"] == pytest.approx(weights["West"])
    assert weights["Refused"] == pytest.approx(16)


def test_a_code_for_all_columns_spares_the_ids_of_clusters(source):
    rows = source.assign(school=np.arange(400) // 4)
    both = [shiftkit.estimate(rows, "income", None, clusters="school", missing=codes) for codes in (None, 99)]
    assert both[0].standard_error == both[1].standard_error


def test_strata_that_are_a_feature_keep_their_codes_in_new_rows_too(X, target):
    X, target = (rows.assign(region=rows["region"].map({"North": 1, "South": 2, "West": 9})) for rows in (X, target))
    found = shiftkit.weigh(X, Sample(target, strata="region"), weights="ulsif", strata="region", missing=9)
    assert found.importance(X) == pytest.approx(found.source_importance)


def test_a_misspelt_column_is_named(X):
    with pytest.raises(ShiftkitError, match='Did you mean "age"'):
        shiftkit.weigh(X, None, missing={"agee": 999})


def test_a_code_in_the_target_alone_is_suspected(X, target):
    with warnings.catch_warnings(action="ignore"):
        found = shiftkit.weigh(X, Sample(coded(target, region="West")), weights="uniform")
    assert 'In the target, "age" has 999' in " ".join(found.warnings)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (RNG.integers(18, 91, 500), [999]),
        (RNG.integers(18, 91, 500), [-1, -1, -1]),
        (RNG.integers(18, 66, 500), [99] * 9),
        (RNG.integers(1, 6, 500), [8, 9, 9]),
        (RNG.integers(0, 11, 500), [77, 88, 99, -9, -9]),
        (RNG.lognormal(10, 1, 500), [9_999_998, 9_999_999]),
        (RNG.lognormal(10, 1, 500), [-99, -99]),
        (RNG.normal(0, 10, 500), [-9999]),
        (RNG.normal(20, 5, 500), [999.9]),
    ],
)
def test_codes_of_the_usual_series_are_suspected(values, codes):
    assert suspected_codes(np.r_[values, codes].astype(float)) == sorted(set(codes))


def test_ordinary_columns_that_end_in_nines_are_not():
    rng = np.random.default_rng(1)
    for _ in range(100):
        columns = rng.integers(0, 100, 300), rng.integers(-9, 10, 300), rng.poisson(2, 300), rng.geometric(0.08, 300)
        for values in (*columns, rng.choice([4.99, 9.99, 49.99, 99.99], 300), rng.integers(-1, 2, 300)):
            assert not suspected_codes(values.astype(float))


def test_no_real_table_is_suspected(data):
    with collecting(quiet=True) as messages:
        for path in data.glob("*/*.csv"):
            screen(table := MemoryTable(pd.read_csv(path, low_memory=False), path.name), table.columns)
    assert not messages
