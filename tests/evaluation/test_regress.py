"""Regressions against the sandwich and scikit-learn, and the ways in which they fail."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from shiftkit import Moments, ShiftkitError, ShiftkitWarning, regress, tabulate


def test_linear_coefficients_have_the_sandwichs_errors(source):
    frame = regress(source, "income", ["age", "region"]).frame
    X = np.column_stack([np.ones(400), source["age"], pd.get_dummies(source["region"], drop_first=True)])
    slopes, bread = np.linalg.lstsq(X, source["income"])[0], np.linalg.inv(X.T @ X)
    meat = (X.T * (source["income"].to_numpy() - X @ slopes) ** 2) @ X * 400 / 399
    assert frame["term"].tolist() == ["(intercept)", "age", "region=South", "region=West"]
    assert frame["value"].tolist() == pytest.approx(slopes)
    assert frame["standard_error"].tolist() == pytest.approx(np.sqrt(np.diag(bread @ meat @ bread)))


def test_a_label_of_two_values_is_logistic_for_yes(source):
    rng = np.random.default_rng(0)
    weights, owns = rng.uniform(1, 5, 400), source["age"] + rng.logistic(0, 8, 400) > 40
    rows = source.assign(owns=pd.Categorical(np.where(owns, "Yes", "No"), ["Yes", "No"]))
    result = regress(rows, "owns", "age", sample_weight=weights)
    peer = LogisticRegression(C=np.inf, tol=1e-10).fit(source[["age"]], owns, weights)
    assert result.frame["value"].tolist() == pytest.approx([*peer.intercept_, *peer.coef_[0]], rel=1e-4)
    assert result.event == "Yes"


@pytest.mark.parametrize("variance", ["linearised", "jackknife"])
def test_the_coefficient_of_a_group_is_the_tables_difference(source, variance):
    options = {"target": Moments(means={"age": 42}), "clusters": np.arange(400) % 12, "variance": variance}
    row = regress(source, "income", "sex", **options).frame.iloc[1]
    gap = tabulate(source, "income", by="sex", **options).difference("income", "M", "F")
    assert (row.value, row.standard_error) == pytest.approx(gap[:2])


def test_rows_that_lack_an_answer_are_left_out_and_counted(source):
    rows = source.assign(age=source["age"].mask(source["region"] == "North"))
    with pytest.warns(ShiftkitWarning, match=f"Left out {rows['age'].isna().sum()} rows"):
        result = regress(rows, rows["income"].to_numpy(), ["age", "region"])
    assert result.references == {"region": "South"}
    assert result.frame["value"].tolist() == pytest.approx(
        regress(rows.dropna(), "income", ["age", "region"]).frame["value"]
    )


@pytest.mark.parametrize(
    ("label", "variables", "message"),
    [
        ("income", ["age", "sex", "months"], '"months" follows exactly from "age" in'),
        ("income", ["region", "western"], '"western" follows exactly from "region=West"'),
        ("income", ["age", "constant"], '"constant" has one value'),
        ("old", ["age"], '"age" separate'),
        ("never_west", ["age", "region"], 'terms "region=West" separate'),
        ("region", ["age"], "has 3 levels"),
        ("age", ["age"], "among the variables"),
    ],
)
def test_a_model_that_cannot_be_fitted_names_its_cause(source, label, variables, message):
    rows = source.assign(
        months=12 * source["age"], western=source["region"] == "West", constant=7, old=source["age"] > 40
    )
    rows["never_west"] = (rows["sex"] == "F") & ~rows["western"]
    with pytest.raises(ShiftkitError, match=message):
        regress(rows, label, variables)


def test_a_level_that_cannot_show_its_noise_is_named(source):
    rows = source.assign(first=1 * (source.index < 20), town=source.index // 20)
    assert not regress(rows, "income", ["region", "first"]).warnings
    assert '5 clusters have "first=1".' in regress(rows, "income", ["region", "first"], clusters="town").warnings[0]
    rows.loc[0, "region"] = "Zeta"
    assert '5 rows have "region=Zeta".' in regress(rows, "income", "region").warnings[0]
