"""What the benchmark found."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.stats import t

from shiftkit.base.display import Grid, Note, Part, Plot, Section
from shiftkit.base.errors import counted
from shiftkit.base.text import number
from shiftkit.weighing.summary import Result

NAMES = ["weights", "learner", "combiner"]
MEASURES = {"weight_error": "weight error", "loss_ratio": "loss"}


@dataclass(repr=False)
class Benchmark(Result):
    """How well each candidate undid biases that were put into a table.

    Attributes
    ----------
    frame : DataFrame
        A row for each candidate, the best first. `weight_error` is the squared error of the weights over that of
        equal ones. `loss_ratio` is the loss in the population over that of the same learner without weights. Each
        has a standard error (`_se`) over the samples. `seconds` is the median processor time to weigh and train.
    trials : DataFrame
        A row for each candidate and biased sample.
    settings : dict
        How the samples were drawn.
    """

    has_weights: ClassVar[bool] = False

    trials: pd.DataFrame
    settings: dict[str, Any]
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def measures(self) -> list[str]:
        """Where a column splits the table, the true weights are unknown."""
        return ["loss_ratio"] if self.settings["split"] else list(MEASURES)

    @cached_property
    def _scores(self) -> pd.DataFrame:
        """Where a candidate fails its user is left with no correction, unless it never runs at all."""
        scores = self.trials.copy()
        failed = scores["error"] != ""
        always = failed.groupby([scores[name] for name in NAMES]).transform("all")
        scores.loc[failed & ~always, self.measures] = 1.0
        return scores.assign(failures=failed, error=scores["error"].where(failed))

    @cached_property
    def frame(self) -> pd.DataFrame:
        columns = {f"{name}{end}": (name, how) for name in MEASURES for end, how in (("", "mean"), ("_se", "sem"))}
        columns |= {"seconds": ("seconds", "median"), "failures": ("failures", "sum"), "error": ("error", "first")}
        table = self._scores.groupby(NAMES, sort=False).agg(**columns).reset_index()
        table["error"] = table["error"].astype(object).where(table["error"].notna(), "")
        return table.sort_values(self.measures, kind="stable", ignore_index=True)

    @property
    def verdict(self) -> str:
        if self.frame["loss_ratio"].isna().all() and self.frame["weight_error"].isna().all():
            return "No candidate could be scored."
        return " ".join(filter(None, map(self._finding, self.measures)))

    def _finding(self, measure: str) -> str:
        """The least value, and which others a paired test cannot tell from it."""
        varying = [name for name in NAMES if self.frame[name].nunique() > 1] or NAMES[:1]
        keys = NAMES[:1] if measure == "weight_error" else varying
        scores = self._scores.dropna(subset=measure)
        if scores.empty:
            return ""
        names = scores[keys].agg(" with ".join, axis=1)
        table = scores.groupby(["sample", names])[measure].mean().unstack()
        best = table.mean().idxmin()
        others = table.shape[1] - 1
        sentence = f"The least {MEASURES[measure]} is that of {best} ({table[best].mean():.3f})"
        if not others:
            return f"The {MEASURES[measure]} of {best} is {table[best].mean():.3f}."
        differences = table.drop(columns=best).sub(table[best], axis=0)
        # The best was chosen after the fact, so every pair counts in Bonferroni's correction.
        bound = t.isf(0.05 / (others * (others + 1)), len(table) - 1) if len(table) > 1 else np.inf
        is_worse = differences.mean() > bound * differences.sem()
        level = [name for name in differences.mean().sort_values().index if not is_worse[name]]
        if not level:
            return f"{sentence}, by more than the noise."
        more = f" and {len(level) - 4} more" if len(level) > 4 else ""
        return f"{sentence}, but these samples cannot tell it from {', '.join(level[:4])}{more}."

    def lines(self) -> list[list[str]]:
        """The header and the candidates that ran, as text."""
        header = [name.capitalize() for name in (*NAMES, *(MEASURES[name] for name in self.measures), "seconds")]

        def line(row: dict[Any, Any]) -> list[str]:
            scores = [f"{row[name]:.3f} ± {row[f'{name}_se']:.3f}".removesuffix(" ± nan") for name in self.measures]
            return [*(row[name] for name in NAMES), *scores, number(row["seconds"], 2)]

        return [header, *map(line, self.frame.dropna(subset="seconds").to_dict("records"))]

    def notes(self) -> list[str]:
        """How to read the table, and each failure."""
        n_samples = self.trials["sample"].nunique()
        key = f"Means ± standard errors over {n_samples:,} samples."
        if n_samples == 1:
            key = "One sample, of unknown noise."
        key += " Without weights each score is 1; less is better."
        if self.settings["split"]:
            key += " Samples of one level share rows, so their noise is understated."
        notes = [key]
        for row in self.frame[self.frame["failures"] > 0].to_dict("records"):
            start = "Not run" if row["failures"] == n_samples else f"Scored 1 where it failed, in {row['failures']}"
            notes.append(f"{start}: {', '.join(row[name] for name in NAMES)}. {row['error']}")
        return notes

    def sections(self) -> list[Section]:
        header, *lines = self.lines()
        parts: list[Part] = []
        if lines:
            parts.append(Plot("rankings.ranking", "The candidates, the best on top"))
            parts.append(Grid(header, lines, numbers=range(len(NAMES), len(header))))
        return [Section("Candidates", [*parts, *map(Note, self.notes())])]

    def scope(self) -> str:
        return f"{counted(len(self.frame), 'candidate')} on {counted(self.trials['sample'].nunique(), 'biased sample')}"

    def facts(self) -> dict[str, str]:
        drawn = f'by the levels of "{self.settings["split"]}"' if self.settings["split"] else ""
        return {
            "Task": f'{self.settings["task"]} of "{self.settings["label"]}"',
            "Samples": f"up to {self.settings['rows']:,} rows, {drawn or ', '.join(self.settings['shifts'])}",
            "Seed": str(self.settings["seed"]),
        }

    def doubts(self) -> list[str]:
        return self.warnings

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values."""
        return self._json(
            settings=self.settings, candidates=self.frame.to_dict("records"), trials=self.trials.to_dict("records")
        )
