"""Write small files of the current format. Run it once for each new format, and never for an old one."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from conftest import people

import shiftkit
from shiftkit.files.model_file import FORMAT

FIGURES = "variable,level,value,statistic,where\nage,,42,,\nage,,41,median,sex=F\nsex,F,510,count,\nsex,M,490,count,\n"
HYBRID, TREES = "hybrid-threshold:threshold=1", "gradient-boosting:max_iter=2,max_leaf_nodes=3"

folder = Path(__file__).with_name(f"format-{FORMAT}")
folder.mkdir()
os.chdir(folder)  # A model records the names of its inputs as they were given.
Path("moments.csv").write_text(FIGURES)
source, rows = people(120, 38, seed=1), people(8, 44, seed=3)
figures, sample = shiftkit.Moments.read("moments.csv"), shiftkit.Sample(people(120, 46, seed=2))
for name, recipe in {
    "defaults": ("income", sample, "auto", TREES, "auto"),
    "stack": ("income", sample, "auto", "linear", HYBRID),
    "kernels": ("region", sample, "ulsif:centers=5", "linear", HYBRID),
    "figures": ("region", figures, "auto", "random-forest:n_estimators=2,max_depth=2", HYBRID),
}.items():
    model = shiftkit.fit(source, *recipe)
    shiftkit.save(model, f"{name}.shiftkit")
    rows[name] = model.predict_proba(rows)[:, 0] if model.task == "classification" else model.predict(rows)
rows.to_csv("predictions.csv", index=False)
