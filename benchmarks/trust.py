"""How often shiftkit is sure and wrong, on simulated populations whose truth is known. Every trial has its own seed."""

import argparse
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import all_rows
import explaining
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from run import python_of

import shiftkit
from shiftkit import Moments, Sample, Selection

ROWS, CLUSTER_ROWS = 480, 8
STRATUM_MEANS, STRATUM_SHARES = np.array([-0.6, 0.0, 0.9]), np.array([0.45, 0.25, 0.3])
"""Each stratum gives a third of the rows, so design weights differ. The population's mean of x is 0."""
DESIGN = {"strata": "stratum", "clusters": "cluster"}
SHIFT = 0.4
GROUPS = ["high_z", "high_x"]
LEARNERS = {"linear": "linear", "boosted": "gradient-boosting:max_iter=20,learning_rate=0.3,max_leaf_nodes=8"}


def draw(rng: np.random.Generator, complex_design: bool, shift: float = 0.0, n_rows: int = ROWS) -> pd.DataFrame:
    """x, z and the outcomes' noise each have a part that a cluster shares. The population is the same either way."""
    cluster = np.arange(n_rows) // (CLUSTER_ROWS if complex_design else 1)
    stratum = cluster % 3 if complex_design else rng.choice(3, n_rows, p=STRATUM_SHARES)
    x, z, noise = 0.5 * rng.normal(size=(3, n_rows))[:, cluster] + 0.75**0.5 * rng.normal(size=(3, n_rows))
    x += STRATUM_MEANS[stratum] + shift
    rows = pd.DataFrame(
        {"x": x, "z": z, "normal": x + x**2 / 4 + z / 2 + noise, "lognormal": np.exp(x / 2 + 0.8 * noise)}
    )
    return rows.assign(stratum=stratum, cluster=cluster, weight=STRATUM_SHARES[stratum]) if complex_design else rows


def truth(outcome: str) -> float:
    """The mean where x is moved by SHIFT."""
    means = STRATUM_MEANS + SHIFT
    return STRATUM_SHARES @ (means + (means**2 + 1) / 4 if outcome == "normal" else np.exp(means / 2 + 1 / 8 + 0.32))


def pair(rng: np.random.Generator, complex_design: bool, shift: float) -> tuple[pd.DataFrame, Sample]:
    rows = draw(rng, complex_design, shift)
    return draw(rng, complex_design), Sample(rows, "weight", **DESIGN) if complex_design else Sample(rows)


def design_of(complex_design: bool) -> dict[str, Any]:
    return {"columns": ["x", "z"], **({"sample_weight": "weight", **DESIGN} if complex_design else {})}


def interval_holds(kind: str, outcome: str, complex_design: bool, rng: np.random.Generator) -> bool:
    if kind == "rows":
        source, target = pair(rng, complex_design, SHIFT)
    else:
        # Raking is right if the chance is exponential in x. It would pass 1 for under 1% of the population.
        rows = draw(rng, complex_design, SHIFT, 2 * ROWS).assign(
            chance=lambda rows: np.exp(-0.3 * (rows["x"] + 2.5).clip(0))
        )
        source = rows[rng.random(len(rows)) < rows["chance"]]
        target = Moments(means={"x": SHIFT, "z": 0}) if kind == "figures" else Selection("chance")
    found = shiftkit.estimate(source, outcome, target, **design_of(complex_design))
    return found.low <= truth(outcome) <= found.high


def grouped(rows: pd.DataFrame) -> pd.DataFrame:
    """Groups of about 3 rows in 10: one that the shift leaves alone, and one that it makes larger."""
    return rows.assign(above=rows["normal"] > 1, high_z=rows["z"] > 0.5, high_x=rows["x"] > 0.75)


@cache
def subgroup_truths() -> pd.Series:
    """From so many of the target's rows that their error is a fiftieth of a trial's."""
    rows = grouped(draw(np.random.default_rng(0), False, SHIFT, 2_000_000))
    return pd.Series({(name, by): rows[name][rows[by]].mean() for name in ("normal", "above") for by in GROUPS})


def subgroups_hold(complex_design: bool, rng: np.random.Generator) -> pd.Series:
    """For a mean and a share in each group, from one weighing against the target's rows."""
    source, target = pair(rng, complex_design, SHIFT)
    frame = shiftkit.tabulate(grouped(source), ["normal", "above"], target, GROUPS, **design_of(complex_design)).frame
    rows = frame[frame["group"] == "True"].set_index(["variable", "by"])
    return subgroup_truths().between(*(rows[end].reindex(subgroup_truths().index) for end in ("low", "high")))


def shift_declared(kind: str, complex_design: bool, rng: np.random.Generator) -> bool:
    source, target = pair(rng, complex_design, 0)
    found = shiftkit.weigh(
        source, target if kind == "rows" else Moments(means={"x": 0, "z": 0}), **design_of(complex_design)
    )
    return bool(found.shifted) or "differs" in found.verdict


def weighting_helps(learner: str, weights: str, rng: np.random.Generator) -> bool:
    """The weights lead to a target where x is 1 higher, unless they are shuffled."""
    rows = draw(rng, False).drop(columns="lognormal").assign(shift_weight=lambda rows: np.exp(rows["x"] / 1.4))
    if weights != "real":
        rows["shift_weight"] = rng.permutation(rows["shift_weight"])
    if weights == "shuffled, 4 rows of a class":
        rows["normal"] = rows["normal"] >= rows["normal"].nlargest(4).min()
    else:
        rows["normal"] += rows["x"] ** 2 / 2
    return "Weighting helps" in shiftkit.compare(rows, "normal", None, "column", LEARNERS[learner]).verdict


def cases() -> dict[str, dict[str, tuple[Callable[..., Any], int]]]:
    """Each case with its trials: more where they are cheap, and where a rate must be known to a point or two."""
    designs = {"independent rows": False, "strata and clusters": True}
    helps = [
        ("linear", "shuffled"),
        ("boosted", "shuffled"),
        ("linear", "shuffled, 4 rows of a class"),
        ("linear", "real"),
    ]
    return {
        "helps": {", ".join(case): (partial(weighting_helps, *case), 200) for case in helps},
        "shift": {
            f"{kind}, {name}": (partial(shift_declared, kind, design), trials)
            for kind, trials in (("figures", 1000), ("rows", 200))
            for name, design in designs.items()
        },
        "intervals": {
            f"{kind}, {name}, {outcome}": (partial(interval_holds, kind, outcome, design), trials)
            for kind, trials in (("figures", 1000), ("chances", 1000), ("rows", 400))
            for name, design in designs.items()
            for outcome in ("normal", "lognormal")
        },
        "all-rows": {
            f"{judge}, {name}": (partial(all_rows.interval, judge, known), trials)
            for name, known, trials in (("known", True, 300), ("estimated", False, 200))
            for judge in all_rows.JUDGES
        },
        "explain": explaining.cases(),
        "subgroups": {name: (partial(subgroups_hold, design), 400) for name, design in designs.items()},
    }


def quietly(trial: Callable[..., Any], *seed: int) -> Any:
    with warnings.catch_warnings(action="ignore", category=shiftkit.ShiftkitWarning):
        return trial(np.random.default_rng(seed))


def show(part: str, name: str, figure: Any, value: float, count: int) -> None:
    names = [name, *figure] if isinstance(figure, tuple) else [name, figure] if figure else [name]
    shown = f"{value:7.4f}" if figure == "width" else f"{value:7.1%}"
    print(f"{part:<10}{', '.join(names):<92}{shown} of {count}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(cases()), default=list(cases()))
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    for part in options.only:
        for case, (name, (trial, count)) in enumerate(cases()[part].items()):
            found = Parallel(options.jobs)(delayed(quietly)(trial, case, number) for number in range(count))
            for figure, rate in pd.DataFrame(found).mean().items():
                show(part, name, figure, rate, count)
            if part == "all-rows" and name.endswith("known"):
                generators = [np.random.default_rng((case, number)) for number in range(count)]
                for figure, rate in all_rows.of_ppi(name.partition(",")[0], generators, python_of("ppi")).items():
                    show(part, f"{name}, ppi-python", figure, rate, count)


if __name__ == "__main__":
    main()
