"""Sources and targets made from one table: by a known selection, or by the levels of a column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
import pandas as pd
from scipy.special import expit

from shiftkit import bias
from shiftkit.base.arrays import Array, Matrix, Vector
from shiftkit.base.errors import ShiftkitError, suggestion
from shiftkit.data.kinds import kind_of
from shiftkit.data.levels import factorize
from shiftkit.data.numbers import to_numbers

FEWEST_ROWS = 40
"""In a source. Fewer leave the folds of most strategies all but empty."""
_SCORED_ROWS = 5000  # Their noise in a loss is well below that of training on the default 1,000.
_LEAST_VARIANCE = 0.05
"""Of the true weights. An error is measured against it, and means little if they hardly vary."""
_ATTEMPTS = 20  # At a bias of some size, on other columns each time.

SHIFTS: dict[str, Callable[[Matrix], Vector]] = {
    "step": lambda z: bias.step(z[:, 0]),
    "ramp": lambda z: bias.ramp(z[:, 0]),
    # At 1/√2 the weights' variance becomes infinite, and their error is that of the single heaviest row.
    "bell": lambda z: bias.bell(z[:, 0], 0.75),
    "logistic": lambda z: 0.05 + 0.9 * expit(z[:, :3].sum(axis=1)),
}
"""Each row's chance of selection, from standardised columns in random order."""


@dataclass
class Draw:
    """Positions in the table. The target's rows are the first of the population's."""

    name: str
    source: Array
    population: Array
    chances: Vector | None = None
    """Of the source's rows, where they are known."""


def selected(
    X: Matrix, features: Sequence[str], shifts: Sequence[str], n_rows: int, repeats: int, rng: np.random.Generator
) -> Iterator[Draw]:
    """Half the table is the population, and the source is selected from the other half."""
    for shift in shifts:
        if shift not in SHIFTS:
            raise ShiftkitError(f'There is no shift "{shift}". {suggestion(shift, SHIFTS)}')
    above = (X.mean(axis=0) < X).mean(axis=0)
    evenness = np.minimum(above, 1 - above)
    if not evenness.any():
        raise ShiftkitError("No feature varies, so there is nothing to select rows on.")
    # Selection on a column that is nearly constant would move nothing.
    usable = np.flatnonzero(evenness >= evenness.max() / 3)
    z = ((X[:, usable] - X[:, usable].mean(axis=0)) / X[:, usable].std(axis=0)).clip(-2.5, 2.5)
    for shift in dict.fromkeys(shifts):
        for _ in range(repeats):
            yield _selected(z, [features[at] for at in usable.tolist()], shift, n_rows, rng)


def _selected(z: Matrix, names: Sequence[str], shift: str, n_rows: int, rng: np.random.Generator) -> Draw:
    for _ in range(_ATTEMPTS):
        order = rng.permutation(z.shape[1])[: 3 if shift == "logistic" else 1]
        chances = SHIFTS[shift](z[:, order] * rng.choice([-1, 1], len(order)))
        population, pool = np.array_split(rng.permutation(len(z)), 2)
        source = pool[bias.select(chances[pool], rng)][:n_rows]
        true = 1 / chances[source]
        if len(source) >= FEWEST_ROWS and np.var(true / true.mean()) > _LEAST_VARIANCE:
            columns = ", ".join(dict.fromkeys(names[at] for at in order))
            return Draw(f"{shift} on {columns}", source, population[:_SCORED_ROWS], chances[source])
    raise ShiftkitError(
        f'The shift "{shift}" gives no biased sample of {FEWEST_ROWS} rows or more from these {len(z):,} rows. '
        "Use a larger table, or another shift."
    )


def split(column: pd.Series, n_rows: int, n_draws: int, rng: np.random.Generator) -> Iterator[Draw]:
    """Each level in turn is the source, and all other rows are the population. A measure is cut at its median."""
    codes, levels = factorize(column)
    if len(levels) > 12 and kind_of(column) == "number":
        values = to_numbers(column, advice="")
        median = np.nanmedian(values)
        codes = np.where(np.isnan(values), -1, values > median)
        levels = [f"up to {median:g}", f"above {median:g}"]
    sizes = np.bincount(codes[codes >= 0], minlength=len(levels))
    large = [at for at in np.argsort(-sizes, kind="stable") if min(sizes[at], sizes.sum() - sizes[at]) >= FEWEST_ROWS]
    if not large:
        raise ShiftkitError(f'No level of "{column.name}" has {FEWEST_ROWS} rows, with as many outside it.')
    for level in islice(cycle(large), n_draws):
        source, others = (
            rng.permutation(np.flatnonzero(side & (codes >= 0))) for side in (codes == level, codes != level)
        )
        yield Draw(f"{column.name} {levels[level]}", source[:n_rows], others[:_SCORED_ROWS])
