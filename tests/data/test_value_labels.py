import numpy as np
import pandas as pd
import pyreadstat
import pytest

import shiftkit
from shiftkit import Moments, Sample, ShiftkitWarning
from shiftkit.base.errors import collecting
from shiftkit.data.places import Origin
from shiftkit.data.suspects import warn_of_missing_words

AGE = Moments(means={"age": 45})
SCALE = {1: "Very bad", 2: "Bad", 3: "Fair", 4: "Good", 5: "Very good"}


def labelled(path, rows, **labels):
    pyreadstat.write_sav(rows, path / "a.sav", variable_value_labels=labels)
    return shiftkit.read(path / "a.sav")


def people(n=200, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 70, n)
    return pd.DataFrame({"age": age, "q": rng.integers(1, 6, n), "spend": age + rng.normal(size=n)})


def test_labels_on_one_side_match_their_codes_on_the_other(tmp_path):
    source, target = people()[["q"]], people(seed=1)[["q"]]
    options = {"weights": "moment-matching", "categorical": "q"}
    expected = shiftkit.weigh(source, Sample(target), **options).values
    assert shiftkit.weigh(labelled(tmp_path, source, q=SCALE), Sample(target), **options).values == pytest.approx(
        expected
    )
    assert shiftkit.weigh(source, Sample(labelled(tmp_path, target, q=SCALE)), **options).values == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("code", "label"), [(9, "Other"), (6, "(VOL) Don't know/Refused")])
def test_a_labelled_code_for_no_answer_is_warned_of(tmp_path, code, label):
    rows = people()[["age", "q"]]
    rows.loc[:19, "q"] = code
    rows = labelled(tmp_path, rows, q=SCALE | {code: label})
    assert any(f"--missing q={code}" in each for each in shiftkit.estimate(rows, "q", AGE).warnings)
    assert not any("--missing" in each for each in shiftkit.estimate(rows, "q", AGE, missing=code).warnings)


@pytest.mark.parametrize("as_column", [True, False])
def test_the_targets_labels_have_the_labels_codes_under_any_name(as_column):
    source, target = people()[["age", "spend"]], people(seed=1)

    def estimated(code, **options):
        audit = target.spend.where(target.index < 50, code)
        rows = target[["age"]]
        known = Sample(rows.assign(audit=audit), labels="audit") if as_column else Sample(rows, labels=audit.to_numpy())
        return shiftkit.estimate(source, "spend", known, "moment-matching", **options)

    assert estimated(-99, missing={"spend": -99}).value == pytest.approx(estimated(np.nan).value)
    with pytest.warns(ShiftkitWarning, match="-99, apart from"):
        estimated(-99)


@pytest.mark.parametrize(
    ("levels", "origin", "is_told"),
    [
        (["for", "against", "NA"], Origin(), True),
        (["DE", "ZA", "NA"], Origin(), False),
        (["for", "NA"], Origin(missing_word="NA"), False),
        (["Some", "None", "N/A"], Origin(), False),
    ],
)
def test_na_among_answers(levels, origin, is_told):
    with collecting(quiet=True) as messages:
        warn_of_missing_words("q", levels, origin)
    assert any("--missing q=NA" in each for each in messages) == is_told
