"""A sampling design from a table's columns, checked. Those of a very long table are read block by block."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError, counted, listing, warn
from shiftkit.data import spilled
from shiftkit.data.labels import refuse_missing
from shiftkit.data.levels import MISSING, factorize
from shiftkit.data.numbers import to_weights
from shiftkit.data.places import place
from shiftkit.data.sampling import Sampling
from shiftkit.data.spilled import by_code, derived, gathered, runs
from shiftkit.data.tables import MemoryTable, Table, per_row


def read_sampling(
    table: Table, weights: Any = None, strata: Any = None, clusters: Any = None, fpc: Any = None, whose: str = "design"
) -> Sampling:
    """A checked Sampling from the names of columns, or from one value a row."""
    sampling = Sampling(len(table))
    if strata is not None:
        codes, names = _codes(table, strata, "strata", "stratum")
        sampling = replace(sampling, strata=codes)
    if clusters is not None:
        codes, levels = _codes(table, clusters, "clusters", "cluster")
        nested = codes if sampling.strata is None else _nested(sampling.strata, codes, len(levels))
        sampling = replace(sampling, clusters=nested)
    if weights is not None:
        noun = f"{whose} weights"
        sampling = with_weights(sampling, _read(table, weights, noun, lambda column: to_weights(column, noun)))
    if fpc is not None:
        sampling = replace(sampling, fractions=(fractions := _fractions(table, fpc, sampling)))
        if weights is None:
            sampling = with_weights(sampling, derived(lambda run: 1 / fractions[run], fractions))
    if sampling.strata is not None and len(lone := np.flatnonzero((sampling.sizes == 1) & (sampling.undrawn > 0))):
        warn(
            f"In {table.name}, the strata {listing(names[at] for at in lone)} "
            f"have one {'row' if clusters is None else 'cluster'} each. Their variance is measured from the mean of "
            "all strata, which errs on the high side. To do better, merge them with similar strata."
        )
    return sampling


def with_weights(sampling: Sampling, weights: Vector) -> Sampling:
    """The same design with these weights, brought to mean 1."""
    if not (mean := float(sum(weights[run].sum() for run in runs(weights))) / len(weights)):
        raise ShiftkitError("The weights are all zero. At least one weight must be above zero.")
    return replace(sampling, weights=derived(lambda run: weights[run] / mean, weights), scale=mean)


def _read(table: Table, given: Any, name: str, convert: Callable[[pd.Series], Array]) -> Array:
    if isinstance(given, str) and not isinstance(table, MemoryTable) and len(table) > spilled.HELD_ROWS:
        frames = table.only([column := table.find(given)]).frames()
        try:
            return gathered((convert(frame[column]) for frame in frames), len(table))
        except ShiftkitError:
            pass  # Only the whole column shows how many rows are at fault.
    return convert(per_row(given, table, name))


def _codes(table: Table, given: Any, name: str, noun: str) -> tuple[Array, list[str]]:
    known: dict[str, int] = {}

    def convert(column: pd.Series) -> Array:
        codes, levels = factorize(column)
        refuse_missing(column, codes == MISSING, noun)
        return np.asarray(np.array([known.setdefault(level, len(known)) for level in levels], np.intp)[codes])

    return _read(table, given, name, convert), list(known)


def _nested(strata: Array, clusters: Array, n_clusters: int) -> Array:
    """Surveys number their clusters anew in each stratum."""

    def pairs() -> Iterator[Array]:
        return (strata[run] * n_clusters + clusters[run] for run in runs(clusters))

    seen = pd.Index(pd.unique(np.concatenate([pd.unique(each) for each in pairs()])))
    return gathered(map(seen.get_indexer, pairs()), len(clusters))


def _fractions(table: Table, fpc: Any, sampling: Sampling) -> Vector:
    """From the units in the population's stratum or, as in R's survey, from the fractions themselves."""
    given = _read(table, fpc, "fpc", lambda column: to_weights(column, "sizes of the population"))
    strata = np.broadcast_to(0, len(given)) if sampling.strata is None else sampling.strata
    first, drawn = given[:1] if sampling.strata is None else by_code(strata, given), sampling.sizes.clip(1)
    if not all(np.allclose(given[run], first[strata[run]]) for run in runs(given)):
        column, differs = per_row(fpc, table, "fpc"), ~np.isclose(given, first[strata])
        raise ShiftkitError(
            f'"{column.name}" must be the same throughout a stratum, but changes at {place(column, differs)}. '
            "Give the strata with --strata (strata= in Python)."
        )
    if first.min() > 0 and first.max() <= 1:
        return given
    if (first < drawn).any():
        column, short = per_row(fpc, table, "fpc"), (first < drawn)[strata]
        units = counted(int(drawn[strata[short][0]]), "row" if sampling.clusters is None else "cluster")
        raise ShiftkitError(
            f'"{column.name}" gives a population of {given[short][0]:g} at {place(column, short)}, but {units} of '
            "that stratum were drawn. Give the number of clusters (or rows) in each stratum of the population."
        )
    return derived(lambda run: (drawn / first)[strata[run]], given)
