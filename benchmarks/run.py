"""shiftkit beside its peers: time, peak memory and accuracy, with one thread each. For Linux.

The peers are installed from PyPI into build/peers on the first run.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import problems
from commands import ONE_THREAD, command, dask, memory, parquet, startup, streamed, text, wide
from contenders import PEERS
from predicting import loaded, predict

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = {
    "peers": ["densratio==0.4.0", "empirical-calibration==0.12", "weightipy==0.4.2", "skada==0.6.0"],
    "nannyml": ["nannyml==0.13.1", "statsmodels"],
    "ppi": ["ppi-python==0.2.3", "pandas"],
    "svy": ["svy==0.35.0", "pandas"],
    "balance": ["balance==0.23.0", "pyarrow<20"],  # It pins an old scikit-learn and NumPy.
}
TABLES = {"diamonds": "step", "churn": "ramp", "deaths": "bell", "wives' insurance": "ramp"}


def python_for(name: str) -> Path:
    if name not in PEERS:
        return Path(sys.executable)
    return python_of(name if name in ENVIRONMENTS else "peers")


def python_of(environment: str) -> Path:
    folder = HERE.parent / "build/peers" / environment
    python = folder / "bin/python"
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "pyarrow", *ENVIRONMENTS[folder.name]], check=True)
        (folder / "installed").touch()
    return python


def measure(problem: problems.Problem, name: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        problem.source.to_parquet(folder / "source.parquet")
        if isinstance(problem.target, dict):
            (folder / "figures.json").write_text(json.dumps(problem.target))
        else:
            problem.target.to_parquet(folder / "target.parquet")
        printed = subprocess.check_output([python_for(name), HERE / "contenders.py", name, folder], env=ONE_THREAD)
        return json.loads(printed.splitlines()[-1]) | {"error": problem.error(np.load(folder / "weights.npy"))}


def side_by_side(title: str, cases: list[problems.Problem], *names: str) -> None:
    print(f"\n{title}")
    found = [pd.DataFrame([measure(case, name) for case in cases]).mean() for name in names]
    for name, each in zip(names, found, strict=True):
        ratio = f"{each.seconds / found[0].seconds:.1f} times our time" if name in PEERS else ""
        print(f"  {name:<22}{each.seconds:8.3f} s{each.memory:7.0f} MB   error {each.error:<9.2g}{ratio}", flush=True)


def ulsif() -> None:
    side_by_side("uLSIF, 5,000 + 5,000 × 10", [problems.moved_normal(5000)], "ulsif", "densratio", "skada")


def means() -> None:
    side_by_side("Means, 1,000,000 × 50", [problems.means(10**6)], "moment-matching", "empirical_calibration")


def raking() -> None:
    side_by_side("Raking, 1,000,000 rows, 77 levels", [problems.margins(10**6)], "moment-matching", "weightipy")


def tables() -> None:
    title = "20 means by 5 groups, 1,000,000 rows in strata and clusters"
    side_by_side(title, [problems.survey(10**6)], "tabulate", "svy")


def auto() -> None:
    cases = [problems.real(name, mechanism) for name, mechanism in TABLES.items()]
    side_by_side("Default weights, 1,000 + 2,000 rows, mean of 4 real tables", cases, "auto", "balance")


def scaling() -> None:
    print("\nFrom 100,000 to 1,000,000 rows")
    for name in ("ulsif", "moment-matching", "auto", "hybrid-threshold"):
        make = problems.means if name == "moment-matching" else problems.moved_normal
        small, large = (measure(make(n_rows), name) for n_rows in (10**5, 10**6))
        units = {"seconds": "s", "memory": "MB"}
        shown = [
            f"{small[k]:.4g} to {large[k]:.4g} {unit} ({large[k] / small[k]:.1f} times)" for k, unit in units.items()
        ]
        print(f"  {name:<22}{', '.join(shown)}", flush=True)


def jobs() -> None:
    print("\nshiftkit compare, 12 candidates and 2 baselines, 6,000 rows")
    line = "compare source.csv --target target.csv --label y --weights ulsif --weights moment-matching"
    line += " --learner random-forest:max_depth=8 --learner gradient-boosting"
    line += " --combiner weighted --combiner flatten:power=0.5 --combiner blend"
    problem = problems.moved_normal(6000)
    with tempfile.TemporaryDirectory() as folder:
        problem.source.assign(y=problem.source["x0"] ** 2).to_csv(Path(folder, "source.csv"), index=False)
        problem.target.to_csv(Path(folder, "target.csv"), index=False)
        one, two = (command(f"{line} --jobs {n}", folder).seconds for n in (1, 2))
    print(f"  {one:.0f} s with 1 job, {two:.0f} s with 2: {one / two:.2f} times faster", flush=True)


def training() -> None:
    subprocess.run([sys.executable, HERE / "training.py"], env=ONE_THREAD, check=True)


def book() -> None:
    subprocess.run([sys.executable, HERE / "table_book.py", "--only", "book"], env=ONE_THREAD, check=True)


def deployed() -> None:
    subprocess.run([sys.executable, HERE / "deployed.py", python_of("nannyml")], env=ONE_THREAD, check=True)


def main() -> None:
    in_python = ulsif, means, raking, tables, book, auto, scaling, training, deployed, predict, loaded
    whole_commands = startup, text, parquet, wide, memory, streamed, dask, jobs
    parts = {each.__name__: each for each in (*in_python, *whole_commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    for name in parser.parse_args().only:
        parts[name]()


if __name__ == "__main__":
    main()
