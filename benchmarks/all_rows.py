"""`AllRows` on a table with an automatic judge's score and a few gold labels, beside ppi-python on the same draws.

trust.py runs the trials. ppi-python is installed into build/peers on the first run.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import shiftkit

ROWS = 3000
JUDGES = ("calibrated", "overconfident", "amounts")
PPI = """
import json, sys, numpy as np, pandas as pd
from ppi_py import ppi_mean_ci
widths = []
for _, rows in pd.read_csv(sys.argv[1]).groupby("trial"):
    labelled, rest = rows[rows.gold.notna()], rows[rows.gold.isna()]
    columns = labelled.gold.to_numpy(), labelled.judge.to_numpy(), rest.judge.to_numpy()
    low, high = ppi_mean_ci(*columns, alpha=0.05, w=1 / labelled.p.to_numpy(), w_unlabeled=1 / (1 - rest.p.to_numpy()))
    widths.append([float(np.ravel(low)[0]), float(np.ravel(high)[0])])
print(json.dumps(widths))
"""


def draw(judge: str, rng: np.random.Generator) -> tuple[pd.DataFrame, float]:
    """The table, and the mean of the gold label in the process that made it."""
    quality = rng.beta(0.6, 0.9, ROWS)
    gold = 1.0 * (rng.random(ROWS) < quality)
    truth = 0.6 / 1.5
    score = quality
    if judge == "overconfident":
        score = expit(2.5 * logit(quality.clip(1e-6, 1 - 1e-6)) + 1 + rng.normal(size=ROWS))
    elif judge == "amounts":
        gold = 3 * quality**2 + 0.6 * rng.normal(size=ROWS)
        truth = 3 * 0.6 * 1.6 / (1.5 * 2.5)
    p = 0.03 + 0.14 * score
    return pd.DataFrame({"judge": score, "p": p, "gold": np.where(rng.random(ROWS) < p, gold, np.nan)}), truth


def interval(judge: str, known: bool, rng: np.random.Generator) -> dict[str, float]:
    rows, truth = draw(judge, rng)
    if known:
        found = shiftkit.estimate(rows, "gold", shiftkit.AllRows(selection="p"))
    else:
        found = shiftkit.estimate(rows.drop(columns="p"), "gold", shiftkit.AllRows())
    return {"holds": found.low <= truth <= found.high, "width": found.high - found.low}


def of_ppi(judge: str, generators: list[np.random.Generator], python: Path) -> dict[str, float]:
    draws = [draw(judge, rng) for rng in generators]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        pd.concat(rows.assign(trial=number) for number, (rows, _) in enumerate(draws)).to_csv(path, index=False)
        low, high = np.array(json.loads(subprocess.check_output([python, "-c", PPI, path]))).T
    truth = draws[0][1]
    return {"holds": np.mean((low <= truth) & (truth <= high)), "width": np.mean(high - low)}
