"""The main job on a simulated survey that the young were likelier to answer.

Usage: python examples/demo.py FOLDER
"""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

REGIONS = {"North": 0.3, "South": 0.3, "East": 0.25, "West": 0.15}
JOBS = {
    "no correction": "source.csv --target target.csv --combiner unweighted",
    "published figures": "source.csv --moments census.csv",
    "unlabelled rows": "source.csv --target target.csv",
    "known chances": "selected.csv --selection chance",
}


def population(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """Spending rises with income and peaks in middle age, which a linear model cannot follow everywhere."""
    age = rng.triangular(18, 45, 88, size).round()
    income = (rng.lognormal(10.1, 0.35, size) * (1 + (age - 18) / 120)).round(-2)
    region = rng.choice(list(REGIONS), size, p=list(REGIONS.values()))
    member = rng.random(size) < expit((age - 55) / 20)
    spend = 900 + income / 40 - 0.9 * (age - 45) ** 2 + 150 * member + 80 * (region == "South")
    columns = {"age": age.astype(int), "income": income, "region": region, "member": np.where(member, "yes", "no")}
    return pd.DataFrame(columns).assign(spend=(spend + rng.normal(0, 120, size)).round(2))


def published(people: pd.DataFrame) -> pd.DataFrame:
    """What a statistics office would print."""
    bands = pd.cut(people["age"], [17, 34, 49, 64, 200], labels=["18-34", "35-49", "50-64", "65+"])
    rows = [(name, "", f"{people[name].mean():.0f}") for name in ("income", "spend")]
    for column in (bands, people["region"]):
        shares = column.value_counts(normalize=True).sort_index()
        rows += [(str(column.name), str(level), f"{share:.1%}") for level, share in shares.items()]
    return pd.DataFrame(rows, columns=["variable", "level", "value"])


def write_files(folder: Path, invited: int = 6000) -> None:
    """source.csv, the three kinds of target, and truth.csv: labelled target rows, which a user would lack."""
    rng = np.random.default_rng(0)
    pool, truth = population(invited, rng), population(20_000, rng)
    chance = ((0.08 + 0.8 * expit((42 - pool["age"]) / 7)) * np.where(pool["region"] == "West", 0.5, 1)).round(4)
    selected = pool.assign(chance=chance)[rng.random(len(pool)) < chance]
    files = {
        "source": selected.drop(columns="chance"),
        "selected": selected,
        "target": population(invited // 2, rng).drop(columns="spend"),
        "census": published(truth),
        "truth": truth,
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in files.items():
        table.to_csv(folder / f"{name}.csv", index=False)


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
    write_files(folder)
    errors = {name: target_error(job, folder) for name, job in JOBS.items()}
    shiftkit("compare source.csv --target target.csv --label spend --jobs -1 --report report.html", folder, show=True)
    print("\nRoot mean squared error of a linear model on 20,000 labelled rows of the target:")
    for name, error in errors.items():
        print(f"  {name:<20}{error:6.1f}")
    print(f"\nThe report: {(folder / 'report.html').resolve()}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo"))
