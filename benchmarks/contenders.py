"""One library on one problem, in a process and an environment of its own.

Usage: python contenders.py NAME FOLDER. The folder holds source.parquet, and target.parquet or figures.json.
Each contender imports its library and shapes the data, and returns the call that is timed.
"""

import json
import logging
import re
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

Work = Callable[[], Any]
MOST_RUNS, ENOUGH_SECONDS = 5, 6


def ours(source: pd.DataFrame, target: Any, name: str) -> Work:
    from shiftkit import Moments, Sample, fit, tabulate, weigh

    def known() -> Any:
        return Moments(**target) if isinstance(target, dict) else Sample(target)

    if name == "tabulate":
        design = {"sample_weight": "weight", "strata": "stratum", "clusters": "cluster"}
        return lambda: tabulate(source, **target, by="group", **design).frame.dropna(subset="group")["standard_error"]
    if name == "hybrid-threshold":
        y = source["x0"] ** 2 + source["x1"]
        return lambda: fit(source, y, known(), "ulsif", "linear", name).weighing().values
    return lambda: weigh(source, known(), weights=name).values


def densratio(source: pd.DataFrame, target: pd.DataFrame) -> Work:
    from densratio import densratio

    rows, others = source.to_numpy(), target.to_numpy()
    np.random.seed(0)  # noqa: NPY002 (it takes no seed)
    return lambda: densratio(others, rows, method="uLSIF", verbose=False).compute_density_ratio(rows)


def skada(source: pd.DataFrame, target: pd.DataFrame) -> Work:
    from skada import KLIEPReweightAdapter

    X, domain = np.vstack([source, target]), np.repeat([1, -1], [len(source), len(target)])

    def work() -> Any:
        fitted = KLIEPReweightAdapter(gamma=[0.01, 0.1, 1], random_state=0).fit(X, sample_domain=domain)
        return fitted.compute_weights(X, sample_domain=domain)[: len(source)]

    return work


def empirical_calibration(source: pd.DataFrame, target: dict[str, Any]) -> Work:
    from empirical_calibration.core import Objective, calibrate

    rows, means = source.to_numpy(), np.array([list(target["means"].values())])
    return lambda: calibrate(rows, means, objective=Objective.ENTROPY)[0]


def weightipy(source: pd.DataFrame, target: dict[str, Any]) -> Work:
    from weightipy import scheme_from_dict, weight

    percents = {name: {k: 100 * v for k, v in shares.items()} for name, shares in target["shares"].items()}
    return lambda: weight(source, scheme_from_dict(percents))


def balance(source: pd.DataFrame, target: pd.DataFrame) -> Work:
    from balance import Sample

    def work() -> Any:
        ours, theirs = (Sample.from_frame(rows.assign(id=rows.index.astype(str)), "id") for rows in (source, target))
        return ours.set_target(theirs).adjust().df["weight"]

    return work


def svy(source: pd.DataFrame, target: dict[str, Any]) -> Work:
    import polars
    from svy import Design, Sample

    rows = polars.from_pandas(source)

    def work() -> Any:
        sample = Sample(rows, Design(stratum="stratum", psu="cluster", wgt="weight"))
        means = sample.estimation.mean(target["variables"], by="group")
        return np.concatenate([each.to_polars().sort("group")["se"] for each in means])

    return work


PEERS = {each.__name__: each for each in (densratio, skada, empirical_calibration, weightipy, balance, svy)}


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def main(name: str, folder: Path) -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    source, figures = pd.read_parquet(folder / "source.parquet"), folder / "figures.json"
    target = json.loads(figures.read_text()) if figures.exists() else pd.read_parquet(folder / "target.parquet")
    if (source.dtypes == "float64").all():
        source = source.copy()  # One block, as a frame made from an array has, so that no library pays to join it.
    work = PEERS[name](source, target) if name in PEERS else ours(source, target, name)
    pa.default_memory_pool().release_unused()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, times = megabytes("VmRSS"), []
    while len(times) < MOST_RUNS and sum(times) < ENOUGH_SECONDS:
        start = time.perf_counter()
        weights = np.asarray(work(), dtype=float)
        times.append(time.perf_counter() - start)
    np.save(folder / "weights.npy", weights / weights.mean())
    print(json.dumps({"seconds": min(times), "memory": megabytes("VmHWM") - before}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
