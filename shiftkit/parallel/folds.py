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
    masks = [fold == number for number in np.unique(fold)]
    tasks = [partial(work, held_out) for work in works for held_out in masks]
    done = list(run(tasks, n_jobs, doing, threads=threads))
    place_of_row = np.argsort(np.argsort(fold, kind="stable"))  # Among the predictions, which come fold by fold.
    results = []
    for start in range(0, len(done), len(masks)):
        models, predictions = zip(*done[start : start + len(masks)], strict=True)
        results.append((list(models), np.concatenate(predictions)[place_of_row]))
    return results
