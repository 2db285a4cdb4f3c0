"""Combinations of columns that the target has and the source lacks, found on half the rows and counted on the rest."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from shiftkit.base.arrays import Array, Matrix, Vector, deal_folds
from shiftkit.data.rows import Rows
from shiftkit.shifts.frontiers import Score, frontiers
from shiftkit.shifts.units import Units, design_effects, independent_rows

_FEWEST_ROWS = 40  # 20 in each half: fewer cannot place an edge.
_STRAYS = 0.005  # The part of the source that may lie past an edge: a tenth of a notable share.
_BAND = 0.05  # The part just short of it, which shows how it is approached.
_JUMP = 10
"""How many times more target a source row must stand for past an edge than just short of it, besides the rise
that importance has shown so far. Between normal distributions, that takes a shift of nearly 3 standard deviations."""
_ALARM = 1e-3  # The probability of a false alarm: a tenth of what the tests of a shift may spend.


def beyond_chance(target: Vector | float, source: float, sizes: tuple[float, float], tries: int) -> Array:
    """Whether samples of these sizes from one population would seldom have shares so unlike, by a binomial test."""
    p_value = betainc(target * sizes[1] + 1e-9, source * sizes[0] + 1, sizes[1] / sum(sizes))
    return np.asarray(p_value < _ALARM / tries)


def sizes_given(units: Units, source: Matrix, target: Matrix) -> tuple[float, float]:
    """The independent rows of each side, in the most clustered of these columns."""
    sizes = []
    for sampling, X in ((units.source, source), (units.target, target)):
        effects = design_effects(sampling, X)
        effect = sampling.n_rows / sampling.n_units if np.isnan(effects).all() else np.nanmax(effects)
        sizes.append(independent_rows(sampling, float(effect)))
    return sizes[0], sizes[1]


@dataclass
class _Halves:
    """The rows of both sides, dealt into two folds."""

    X: Matrix
    in_target: Array
    shares: Vector
    """Each row's part of the weight of its side."""
    fold: Array

    @classmethod
    def of(cls, source: Rows, target: Rows, units: Units, seed: int) -> "_Halves":
        X = np.vstack([source.X, target.X])
        bound = 4 + np.log1p(np.abs(X))  # Far values are drawn in, in their order.
        in_target = np.arange(len(X)) >= len(source)
        return cls(
            X=np.clip(X, -bound, bound).round(6),
            in_target=in_target,
            shares=np.r_[source.weights / source.weights.sum(), target.weights / target.weights.sum()],
            fold=deal_folds(len(X), 2, seed, in_target, clusters=units.groups),
        )

    def tails(self, scores: list[Score], X: Matrix, which: Array) -> Vector:
        """For rows in the places `which`, the part of their fold's source that scores at least as high."""
        result = np.empty(len(X))
        for number, score in enumerate(scores):
            source = (self.fold == number) & ~self.in_target
            here = self.fold[which] == number
            values, wanted = np.split(score(np.vstack([self.X[source], X[here]])), [source.sum()])
            order = np.argsort(values)
            above = np.r_[self.shares[source][order][::-1].cumsum()[::-1], 0]
            result[here] = above[np.searchsorted(values[order], wanted)] / above[0]
        return result

    def sides(self, rows: Array) -> tuple[float, float]:
        return float(self.shares @ (rows & ~self.in_target)), float(self.shares @ (rows & self.in_target))


def empty_regions(source: Rows, target: Rows, seed: int) -> tuple[Vector, list[str]]:
    """How much of each target row is past an edge of the source, from 0 to 1, and the columns that make the edges."""
    if len(source) < _FEWEST_ROWS or len(target) < _FEWEST_ROWS / 4:
        return np.zeros(len(target)), []
    units = Units.of(source, target)
    halves = _Halves.of(source, target, units, seed)
    if np.bincount(2 * halves.fold + halves.in_target, minlength=4).min() < 2:
        return np.zeros(len(target)), []

    sizes = np.where(halves.in_target, independent_rows(units.target), independent_rows(units.source))
    weights = halves.shares * sizes
    others = [halves.fold != 0, halves.fold != 1]
    learnt = [frontiers(halves.X[rows], halves.in_target[rows], weights[rows]) for rows in others]
    search = _Search(source, target, units, halves, n_scores=len(learnt[0]), seed=seed)
    regions = [region for scores in zip(*learnt, strict=True) for region in search.regions(list(scores))]
    if not regions:
        return np.zeros(len(target)), []

    largest = max(regions, key=lambda region: region.share)
    in_any = np.any([region.rows for region in regions], axis=0)
    strays, share = halves.sides(in_any)
    # The strays stand for their usual part of the target.
    return in_any[halves.in_target] * max(1 - largest.importance * strays / share, 0), largest.columns


@dataclass(frozen=True)
class _Region:
    """The rows of both sides that lie past one edge."""

    rows: Array
    share: float
    """Of the target."""
    importance: float
    """Just short of the edge."""
    columns: list[str]


@dataclass
class _Search:
    source: Rows
    target: Rows
    units: Units
    halves: _Halves
    n_scores: int
    seed: int

    def regions(self, scores: list[Score]) -> list[_Region]:
        """The widest region of this score, learnt once for each fold, in which the source ends abruptly. Or none."""
        halves = self.halves
        n_rows = independent_rows(self.units.source)
        # Two rows of a fold may stray as well, since an edge is never learnt exactly.
        edges = max(_STRAYS, 4.1 / n_rows), 2.1 / n_rows, 0.0
        tails = halves.tails(scores, halves.X, np.arange(len(halves.X)))
        for edge in edges:
            past = tails <= edge
            strays, share = halves.sides(past)
            short = tails <= max(edge + _BAND, 20 / n_rows, tails[~past & ~halves.in_target].min(initial=1))
            near_source, near_target = halves.sides(short & ~past)
            usual = max(near_target / max(near_source, 1e-9), 1 - share)
            # Even without a shift, one row in each fold's worth of the target scores above all the source's.
            if share <= (_JUMP + usual) * usual * (strays + 2 / n_rows):
                continue
            features = self.source.features
            involved = _involved(halves, scores, np.flatnonzero(past & halves.in_target), edge, features, self.seed)
            columns = np.isin(features, involved)
            sizes = sizes_given(self.units, self.source.X[:, columns], self.target.X[:, columns])
            tries = self.n_scores * len(edges)
            if involved and beyond_chance(share / max(usual, 1), strays + 1 / sizes[0], sizes, tries):
                return [_Region(rows=past, share=share, importance=usual, columns=involved)]
        return []


def _involved(
    halves: _Halves, scores: list[Score], past: Array, edge: float, features: list[str], seed: int
) -> list[str]:
    """The columns in which a source row's value would bring the most rows back inside the edge."""
    rng = np.random.default_rng(seed)
    past = rng.permutation(past)[:200]
    rows = halves.X[past]
    others = halves.X[rng.choice(np.flatnonzero(~halves.in_target), len(past))]
    names = np.array(features)
    apart = np.abs(np.sort(rows, axis=0) - np.sort(others, axis=0)).mean(axis=0)
    likeliest = list(dict.fromkeys(names[np.argsort(-apart, kind="stable")].tolist()))[:12]
    changed = np.vstack([np.where(names == name, others, rows) for name in likeliest])
    back = (
        (halves.tails(scores, changed, np.tile(past, len(likeliest))) > edge).reshape(len(likeliest), -1).mean(axis=1)
    )
    return [likeliest[at] for at in np.argsort(-back, kind="stable") if back[at] >= back.max() / 3]
