"""Write the small models that the current format's folder lacks, and add their predictions to its table.

A stored file is never written again: those of format 1 come from the code of release 0.1.0.
Given a folder, this writes there instead, and adds a default model of full size.
"""

import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import pandas as pd
from conftest import people
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from stored_outputs import as_sparse, outputs, with_embedding

import shiftkit
from shiftkit_builtin import boosters, learners
from shiftkit_builtin.ensemble import Ensemble
from shiftkit_builtin.multilevel.estimators import Multilevel
from shiftkit_builtin.weights import Classifier

FIGURES = "variable,level,value,statistic,where\nage,,42,,\nage,,41,median,sex=F\nsex,F,510,count,\nsex,M,490,count,\n"
HYBRID, TREES = "hybrid-threshold:threshold=1", "gradient-boosting:max_iter=2,max_leaf_nodes=3"
FOREST = "random-forest:n_estimators=2,max_depth=2"


def extended(rows):
    """With a chance of selection, a weight, and a number that has gaps."""
    hours = (rows["age"] * 7 % 40).round().where(np.arange(len(rows)) % 4 > 0)
    return rows.assign(chance=(1 - rows["age"] / 100).round(2), shift_weight=(rows["age"] / 40).round(2), hours=hours)


def described(rows):
    """With a date, a text of many words, a category of many levels, and a code for a missing value."""
    years, place = rows["age"].astype(int), np.arange(len(rows))
    return rows.assign(
        day=(pd.Timestamp("2024-01-01") + pd.to_timedelta(3 * years, "D")).dt.strftime("%d/%m/%Y"),
        note=[f"aged a{each} item i{at % 60}" for at, each in enumerate(years)],
        town=[f"t{int(4 * age)}" for age in rows["age"]],
        score=np.where(place % 5, years % 7, 999),
    )


def recipes(figures):
    """For each name, the arguments of `fit`, and perhaps its keywords. `own` marks a user's estimator."""
    source, sample = people(120, 38, seed=1), shiftkit.Sample(people(120, 46, seed=2))
    wide, mean = extended(source), shiftkit.Moments(means={"age": 42})
    lopsided = source.assign(old=source["age"] > 40, shift_weight=1.0 * (source["age"] <= 40))
    labelled = shiftkit.Sample(sample.rows.assign(income=(sample.rows["income"] + 3000)[:40]), labels="income")
    columns = {"dates": ["day"], "text": ["note"], "categorical": ["town"], "missing": {"score": [999]}}
    recode = {"recode": {"region": {"Elsewhere": ["South", "West"]}}}
    bands = shiftkit.Sample(pd.DataFrame({"age": ["under 40", "40+"], "n": [400, 600]}), counts="n", partial=True)
    encoded = make_column_transformer((OneHotEncoder(), ["sex", "region"]), (SimpleImputer(), ["age"]))
    scaled = make_pipeline(StandardScaler(), LogisticRegression())

    def told_by(model):
        return Classifier(model, folds=2)

    def importance(weights, target=sample, rows=source):
        return rows, "income", target, weights, "ols", HYBRID

    def learner(label, spec, combiner="weighted"):
        return source, label, mean, "auto", spec, combiner

    return {
        "defaults": (source, "income", sample, "auto", TREES, "auto"),
        "stack": (source, "income", sample, "auto", "linear", HYBRID),
        "kernels": (source, "region", sample, "ulsif:centers=5", "linear", HYBRID),
        "figures": (source, "region", figures, "auto", FOREST, HYBRID),
        "kliep": importance("kliep:centers=5"),
        "kmm": importance("kmm:centers=6"),
        "cbps": importance("cbps"),
        "energy": importance("energy", shiftkit.Sample(people(30, 46, seed=2)), source[:30]),
        "gaussian": importance("gaussian"),
        "rows-and-figures": importance("ulsif:centers=5", shiftkit.Sample(sample.rows, moments=mean)),
        "labels-and-intervals": (source, "income", labelled, "moment-matching", "linear", {"intervals": True}),
        "recalibrated-classes": (source, "region", mean, "auto", "linear", "auto"),
        "dates-and-text": (described(people(440, 38, seed=1)), "income", mean, "auto", "linear", "weighted", columns),
        "sparse": (as_sparse(source), source["income"], None, "auto", "linear"),
        "classifier-linear": importance(told_by(learners.Linear())),
        "classifier-svm": importance(told_by(learners.SVM(kernel="linear"))),
        "classifier-forest": importance(told_by(learners.RandomForest(2, 2))),
        "classifier-boosting": importance(told_by(learners.GradientBoosting(2, max_leaf_nodes=3))),
        "classifier-lightgbm": importance(told_by(boosters.LightGBM(2))),
        "classifier-xgboost": importance(told_by(boosters.XGBoost(2, max_depth=2))),
        "link-linear": importance("moment-matching:link=linear", mean),
        "link-logistic": importance("moment-matching:link=logistic,upper=4", mean),
        "link-basis": importance("moment-matching:basis=age^2,starts=1", mean),
        "link-quadratic": importance("moment-matching:link=quadratic,basis=1+age^2", mean),
        "chances": importance("auto", shiftkit.Selection("chance"), wide),
        "given": importance("column", None, wide),
        "uniform": importance("uniform", None),
        "blend": learner("income", FOREST, "blend:models=2"),
        "flatten": learner("sex", "linear", "flatten:power=0.5"),
        "unweighted": learner("income", "linear", "unweighted"),
        "svm-regression": learner("income", "svm"),
        "svm-two-classes": learner("sex", "svm:kernel=poly"),
        "svm-three-classes": learner("region", "svm"),
        "boosting-two-classes": learner("sex", TREES),
        "boosting-three-classes": learner("region", TREES),
        "lightgbm-three-classes": learner("region", "shiftkit/lightgbm:n_estimators=2"),
        "xgboost-regression": learner("income", "xgboost:n_estimators=2,max_depth=2"),
        "multilevel-regression": learner("income", "multilevel"),
        "multilevel-three-classes": learner("region", "multilevel"),
        "classifier-multilevel": importance(told_by(Multilevel())),
        "ensemble-regression": (source[:15], "income", None, "auto", "ensemble"),
        "classifier-ensemble": importance(told_by(Ensemble()), shiftkit.Sample(people(20, 46, seed=2)), source[:20]),
        "embedding-and-recode": (with_embedding(source), "income", mean, "auto", "linear", "weighted", recode),
        "cells-in-bands": importance("moment-matching", bands),
        "within": (*importance("moment-matching", mean), {"within": "sex"}),
        "one-class-weighed": (lopsided, "old", None, "column", "linear", "weighted"),
        "gaps": (wide, "income", shiftkit.Moments(means={"income": 28_000}), "auto", "linear", "auto"),
        "own-pipeline": learner("income", make_pipeline(encoded, Ridge())),
        "own-search": learner("income", GridSearchCV(Ridge(), {"alpha": [1, 9]}, scoring="r2", cv=KFold(2))),
        "own-search-of-a-pipeline": learner(
            "sex", GridSearchCV(scaled, {"logisticregression__C": [1, 9]}, cv=StratifiedKFold(2))
        ),
    }


def current_format():
    with tempfile.TemporaryDirectory() as folder:
        shiftkit.save(shiftkit.fit(people(20, 38, 1), "income", None, learner="ols"), f"{folder}/model")
        return shiftkit.read_manifest(f"{folder}/model")["format"]


def main(elsewhere=None):
    folder = Path(elsewhere or Path(__file__).parent, f"format-{current_format()}")
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)  # A model records the names of its inputs as they were given.
    Path("moments.csv").write_text(FIGURES)
    table = Path("predictions.csv")
    rows = pd.read_csv(table, float_precision="round_trip") if table.exists() else people(8, 44, seed=3)
    rows = described(extended(rows))
    wanted = recipes(shiftkit.Moments.read("moments.csv"))
    if elsewhere:
        wanted["full-size"] = people(600, 38, seed=1), "income", shiftkit.Sample(people(600, 46, seed=2))
    for name, recipe in wanted.items():
        if not Path(f"{name}.shiftkit").exists():
            *arguments, keywords = recipe if isinstance(recipe[-1], dict) else (*recipe, {})
            model = shiftkit.fit(*arguments, **keywords)
            shiftkit.save(model, f"{name}.shiftkit")
            rows[name] = outputs(name, model, rows)
    rows.to_csv(table, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
