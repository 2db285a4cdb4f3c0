"""What the three scripts share: their options, parallel trials with progress, and printing."""

import argparse
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track

import shiftkit

Records = list[dict[str, Any]]
UNWEIGHTED, WEIGHTED, TARGET, HYBRID = "#d9822b", "#1769aa", "#1c2430", "#2a9d6f"


def count(text: str) -> int:
    if not text.isdigit() or int(text) < 2:
        raise argparse.ArgumentTypeError("give a whole number, at least 2")
    return int(text)


def options(description: str | None, repeats: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    parser.add_argument("--repeats", type=count, help=f"trials of each setting (default: {repeats})")
    parser.add_argument("--jobs", type=int, default=-1, help="trials to run at once (default: one a core)")
    parser.add_argument("--out", type=Path, default=Path("build/papers"), help="folder for trials and plots")
    parser.add_argument("--redraw", action="store_true", help="report on the trials already in that folder")
    return parser


def run_trials(
    name: str, trial: Callable[..., Records], cases: Sequence[tuple[Any, ...]], given: argparse.Namespace
) -> pd.DataFrame:
    """The records of `trial(*case)` for every case, also saved as NAME.csv. Each case carries its own seed."""
    path = given.out / f"{name}.csv"
    if given.redraw and not path.exists():
        raise SystemExit(f"There is no {path}. Run without --redraw first.")
    if not given.redraw:
        given.out.mkdir(parents=True, exist_ok=True)
        done = Parallel(given.jobs, return_as="generator")(delayed(_quietly)(trial, case) for case in cases)
        shown = track(done, name, total=len(cases), console=Console(stderr=True))
        pd.DataFrame([record for records in shown for record in records]).to_csv(path, index=False)
    return pd.read_csv(path)


def _quietly(trial: Callable[..., Records], case: tuple[Any, ...]) -> Records:
    """These experiments have uneven weights on purpose, and would say so thousands of times."""
    with warnings.catch_warnings(action="ignore", category=shiftkit.ShiftkitWarning):
        return trial(*case)


def show(title: str, table: pd.DataFrame) -> None:
    """Print a table of text as Markdown."""
    lines = [[str(table.index.name or ""), *map(str, table.columns)]]
    lines += [[str(name), *map(str, row)] for name, row in zip(table.index, table.to_numpy(), strict=True)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |")


def save(figure: Figure, path: Path) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=90)
    print(f"\nWrote {path}")
