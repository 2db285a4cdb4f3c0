"""A client's book of tables: how long it takes, and how often its letters and tests find a difference in noise."""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import shiftkit

N_ROWS, N_QUESTIONS = 2_000, 300
ANSWERS = ["Very good", "Good", "Fair", "Bad", "Very bad"]
BANNERS = {
    "sex": ["F", "M"],
    "age": ["18-34", "35-49", "50-64", "65+"],
    "region": ["North", "East", "South", "West"],
    "education": ["School", "College", "Degree"],
}


def least_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Of the processor."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def book() -> None:
    rng = np.random.default_rng(0)
    questions = [f"q{number}" for number in range(N_QUESTIONS)]
    columns = {name: rng.choice(ANSWERS, N_ROWS) for name in questions}
    columns |= {name: rng.choice(levels, N_ROWS) for name, levels in BANNERS.items()}
    rows = pd.DataFrame(columns)
    shares = {}
    for name, levels in BANNERS.items():
        sizes = 4 + np.arange(len(levels))
        shares[name] = dict(zip(levels, sizes / sizes.sum(), strict=True))
    census = shiftkit.Moments(shares=shares)
    weighted = rows.assign(weight=shiftkit.weigh(rows, census).values)

    def bare() -> None:
        for question in questions:
            for banner in BANNERS:
                weighted.groupby([question, banner])["weight"].sum()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "book.xlsx")
        ours = least_seconds(lambda: shiftkit.tabulate(rows, questions, census, by=list(BANNERS)).write(path))
    theirs = least_seconds(bare)
    print(f"\n{N_QUESTIONS} questions by {len(BANNERS)} banners on {N_ROWS:,} rows, raked, tested and written")
    print(f"  {ours:.1f} s, against {theirs:.2f} s for the bare groupby sums of pandas: {ours / theirs:.1f} times")


def noise(rng: np.random.Generator, sizes: list[int], kind: str, is_clustered: bool, count: int) -> shiftkit.Tables:
    """Tables of questions that have nothing to do with the groups, under unequal weights."""
    n_rows = sum(sizes)
    clusters = np.arange(n_rows) % 30
    values = rng.normal(size=(n_rows, count))
    if is_clustered:
        values = 0.1**0.5 * rng.normal(size=(30, count))[clusters] + 0.9**0.5 * values
    if kind == "common answers":
        answers = np.array(ANSWERS)[np.digitize(values, [-0.84, -0.25, 0.25, 0.84])]  # A fifth each.
    elif kind == "a rare answer":
        answers = np.where(values > 1.645, "Good", "Bad")  # One in twenty.
    else:
        answers = np.exp(values) if kind == "skewed amounts" else values
    rows = pd.DataFrame(answers).add_prefix("q")
    names = list(rows)
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    rows = rows.assign(group=groups, weight=rng.lognormal(0, 0.5, n_rows), cluster=clusters)
    design = {"sample_weight": "weight", "clusters": "cluster" if is_clustered else None}
    return shiftkit.tabulate(rows, names, by="group", differences={"group": [0, len(sizes) - 1]}, **design)


def letters(n_samples: int = 10, n_questions: int = 100) -> None:
    """`differences` are between the first group and the last. `unmarked` are false tests outside square brackets."""
    print(f"\nFalse findings at the 5% level, in {n_samples * n_questions:,} tables of noise each")
    rng = np.random.default_rng(0)
    designs = [([250] * 4, False), ([50, 150, 800], False), ([8, 20, 60, 900], False), ([250] * 4, True)]
    found = {}
    for sizes, is_clustered in designs:
        name = ", ".join(map(str, sizes)) + (", clustered" if is_clustered else "")
        for kind in ("common answers", "a rare answer", "normal amounts", "skewed amounts"):
            with warnings.catch_warnings(action="ignore", category=shiftkit.ShiftkitWarning):
                results = [noise(rng, sizes, kind, is_clustered, n_questions) for _ in range(n_samples)]
            lines = [cells for result in results for crosstab in result.crosstabs for _, cells in crosstab.lines]
            tests = pd.concat([result.tests for result in results])
            contrasts = pd.concat([result.contrasts for result in results])
            found[name, kind] = {
                "lines with a letter": np.mean([any(cell.above for cell in cells) for cells in lines]),
                "differences": (contrasts["p_value"] < 0.05).mean(),
                "tests": (tests["p_value"] < 0.05).mean(),
                "unmarked": ((tests["p_value"] < 0.05) & ~tests["few_rows"]).mean(),
            }
    print(pd.DataFrame(found).T.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    parts = {"book": book, "letters": letters}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    for part in parser.parse_args().only:
        parts[part]()
