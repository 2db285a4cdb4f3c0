"""The main job on a simulated survey that the young were likelier to answer.

Usage: python examples/demo.py FOLDER
"""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from shiftkit.demo import write_files

JOBS = {
    "no correction": "source.csv --target target.csv --combiner unweighted",
    "published figures": "source.csv --moments census.csv",
    "unlabelled rows": "source.csv --target target.csv",
    "known probabilities": "selected.csv --selection chance",
}


def shiftkit(line: str, folder: Path, *, show: bool = False) -> None:
    print(f"$ shiftkit {line}", flush=True)
    command = [sys.executable, "-m", "shiftkit", *shlex.split(line)]
    subprocess.run(command, cwd=folder, check=True, stdout=None if show else subprocess.DEVNULL)


def target_error(job: str, folder: Path) -> float:
    shiftkit(f"fit {job} --label spend --learner linear -o model.shiftkit", folder)
    shiftkit("predict model.shiftkit truth.csv -o predictions.csv", folder)
    rows = pd.read_csv(folder / "predictions.csv")
    return float(np.sqrt(np.mean((rows["prediction"] - rows["spend"]) ** 2)))


def main(folder: Path) -> None:
    write_files(folder, overwrite=True)
    errors = {name: target_error(job, folder) for name, job in JOBS.items()}
    shiftkit("compare source.csv --target target.csv --label spend --jobs -1 --report report.html", folder, show=True)
    print("\nRoot mean squared error of a linear model on 10,000 labelled rows of the target:")
    for name, error in errors.items():
        print(f"  {name:<22}{error:6.1f}")
    print(f"\nThe report: {(folder / 'report.html').resolve()}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo"))
