"""One candidate on one biased sample."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Vector
from shiftkit.base.errors import ShiftkitError, collecting
from shiftkit.learning.fitting import fit
from shiftkit.strategies.specs import resolve
from shiftkit.targets.sample import Sample
from shiftkit.targets.selection import Selection
from shiftkit.targets.target import Target

_CHANCE = "shiftkit chance"


class Candidate(NamedTuple):
    weights: Any
    learner: Any
    combiner: Any


@dataclass
class Trial:
    """A source, the population that it should stand for, and what the benchmark alone knows."""

    source: pd.DataFrame
    population: pd.DataFrame
    n_target: int
    chances: Vector | None
    label: str
    seed: int
    options: dict[str, Any]

    def score(self, candidate: Candidate) -> dict[str, Any]:
        """A strategy's failure is a result like any other."""
        with collecting(quiet=True):
            try:
                source, target = self._given(resolve("weights", candidate.weights))
                start = time.process_time()
                model = fit(source, self.label, target, *candidate, random_state=self.seed, **self.options)
                seconds = time.process_time() - start
                error, loss = self._weight_error(model.weighing().values), self._loss(model)
            except ShiftkitError as failure:
                return {"weight_error": np.nan, "loss": np.nan, "seconds": np.nan, "error": str(failure)}
        return {"weight_error": error, "loss": loss, "seconds": seconds, "error": ""}

    def _given(self, estimator: Any) -> tuple[pd.DataFrame, Target | None]:
        """The target as rows; or else as their means and shares, or as the true chances."""
        rows = Sample(self.population[: self.n_target].drop(columns=self.label))
        if "sample" in estimator.targets:
            return self.source, rows
        if "moments" in estimator.targets:
            return self.source, rows.to_moments(categorical=self.options["categorical"])
        if "selection" in estimator.targets and self.chances is not None:
            return self.source.assign(**{_CHANCE: self.chances}), Selection(_CHANCE)
        return self.source, None if "none" in estimator.targets else rows

    def _weight_error(self, weights: Vector) -> float:
        if self.chances is None:
            return np.nan
        true = 1 / self.chances / np.mean(1 / self.chances)
        return float(np.mean((weights - true) ** 2) / np.mean((1 - true) ** 2))

    def _loss(self, model: Any) -> float:
        """The mean squared error, or the Brier score."""
        rows, labels = self.population, self.population[self.label].to_numpy()
        if self.options["task"] == "regression":
            return float(np.mean((model.predict(rows) - labels) ** 2))
        truth = labels[:, None] == model.classes_
        has_chances = hasattr(model, "predict_proba")
        chances = model.predict_proba(rows) if has_chances else model.predict(rows)[:, None] == model.classes_
        return float(np.mean(((chances - truth.astype(float)) ** 2).sum(axis=1) + ~truth.any(axis=1)))
