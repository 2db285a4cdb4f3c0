"""Ways to disturb the design weights of some independent samples, so that a figure varies as in new samples."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from shiftkit.base.arrays import Array, Vector
from shiftkit.base.errors import ShiftkitError
from shiftkit.data.sampling import Sampling

_WHOLE = 0.999
"""A disturbance that is weakened no more than this is left whole, so that a deleted row has a weight of just 0."""


class Resampling(ABC):
    """The units of all the samples in a row, each sample's strata being further strata."""

    scales: Vector
    """For each replicate, what its squared deviation is multiplied by."""

    def __init__(self, samples: Sequence[Sampling], seed: int) -> None:
        self.samples = samples = [sample.unweighted for sample in samples]
        self.seed = seed
        firsts = np.cumsum([0, *(len(sample.drawn) for sample in samples)])
        self.strata = np.concatenate([each.unit_strata + first for each, first in zip(samples, firsts, strict=False)])
        self.sizes = np.concatenate([sample.drawn for sample in samples])
        self.undrawn = np.concatenate([sample.undrawn for sample in samples])
        varying = np.flatnonzero(self.undrawn[self.strata] > 0)
        self.order = varying[np.argsort(self.strata[varying], kind="stable")]
        """The units of the strata that were not drawn whole, stratum by stratum."""
        if len(self.order) < 2:
            raise ShiftkitError("Replicates need at least 2 rows or clusters from strata that were not drawn whole.")

    @abstractmethod
    def _changes(self, number: int) -> Vector:
        """Each unit's factor, less 1."""

    def factors(self, number: int) -> list[Vector]:
        """For each sample, what its rows' design weights are multiplied by in one replicate."""
        ends = np.cumsum([sample.n_units for sample in self.samples])[:-1]
        parts = zip(self.samples, np.split(self._changes(number), ends), strict=True)
        return [_of_rows(sample, changes) for sample, changes in parts]


def _of_rows(sample: Sampling, changes: Vector) -> Vector:
    # As in `design.py`, the one unit of a stratum is measured from the mean of all.
    from_all = changes[sample.drawn[sample.unit_strata] == 1].sum() / sample.n_units
    return np.asarray(((1 + changes) * (1 - from_all))[sample.units])


class Jackknife(Resampling):
    """Each replicate leaves out one unit, and gives its weight to the rest of its stratum (JKn).

    With more units than `most`, they are dealt at random into so many groups (Kott 2001). Then, or with `one_scale`,
    each stratum's disturbance is weakened until (R − 1) / R is the scale of all R replicates.
    """

    def __init__(self, samples: Sequence[Sampling], seed: int, most: int, *, one_scale: bool) -> None:
        super().__init__(samples, seed)
        order = self.order
        sizes = self.sizes
        count = min(len(order), most)
        grouped = count < len(order)
        if grouped:
            order = np.random.default_rng(seed).permutation(order)
            order = order[np.argsort(self.strata[order], kind="stable")]
        self.groups = [order[number::count] for number in range(count)]
        # A group of m units in n adds m / (n − m) times their stratum's variance, on average.
        least, larger = np.divmod(sizes, count)
        added = larger * (least + 1) / (sizes - least - 1).clip(1) + (count - larger) * least / (sizes - least).clip(1)
        scales = self.undrawn / added.clip(1)
        if grouped or one_scale:
            self.scales = np.full(count, (count - 1) / count)
            strengths = np.sqrt(scales * count / (count - 1))
            self.strengths = np.where((strengths > _WHOLE) & (sizes > 1), 1.0, strengths)
        else:
            self.scales = scales[self.strata[order]]
            self.strengths = np.ones(len(sizes))

    def _changes(self, number: int) -> Vector:
        group = self.groups[number]
        left_out = np.bincount(self.strata[group], minlength=len(self.sizes))
        changes = (left_out / (self.sizes - left_out).clip(1))[self.strata]
        changes[group] = np.where(self.sizes[self.strata[group]] > 1, -1, 1)
        return np.asarray(changes * self.strengths[self.strata])


class Bootstrap(Resampling):
    """Each replicate draws n − 1 of a stratum's n units with replacement, and rescales them (Rao and Wu 1988)."""

    def __init__(self, samples: Sequence[Sampling], seed: int, count: int) -> None:
        super().__init__(samples, seed)
        self.scales = np.full(count, 1 / (count - 1))

    def _changes(self, number: int) -> Vector:
        rng = np.random.default_rng([self.seed, number])
        strata = self.strata[self.order]
        firsts: Array = np.searchsorted(strata, strata)
        drawn = (firsts + rng.integers(self.sizes[strata]))[firsts != np.arange(len(strata))]
        sizes = self.sizes[self.strata]
        times = np.bincount(self.order[drawn], minlength=len(self.strata))
        changes = np.where(sizes > 1, times * sizes / (sizes - 1).clip(1) - 1, rng.choice([-1, 1], len(sizes)))
        return np.asarray(changes * np.sqrt(self.undrawn)[self.strata])
