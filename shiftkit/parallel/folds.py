"""The one way to cross-fit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from shiftkit.base.arrays import Array
from shiftkit.parallel.tasks import run

T = TypeVar("T")


def cross_fit(
    works: Sequence[Callable[[Array], tuple[T, Array]]],
    fold: Array,
    n_jobs: int | None = 1,
    doing: str = "",
    *,
    threads: bool = False,
) -> list[tuple[list[T], Array]]:
    """For each work: its model of each fold, and every row's prediction by the model that did not see it.

    `fold` is from `deal_folds`. A work is given the mask of the held-out rows. It fits a model to the other rows,
    and returns that and its predictions for the held-out ones.
    """
    masks, order = [fold == number for number in np.unique(fold)], np.argsort(np.argsort(fold, kind="stable"))
    done = list(run([partial(work, held) for work in works for held in masks], n_jobs, doing, threads=threads))
    by_work = (zip(*done[at : at + len(masks)], strict=True) for at in range(0, len(done), len(masks)))
    return [(list(models), np.concatenate(parts)[order]) for models, parts in by_work]
