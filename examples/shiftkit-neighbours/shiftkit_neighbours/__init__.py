"""Describes the plugins. Every shiftkit command imports this file, so it imports nothing heavy."""

from shiftkit.plugin import Plugin, hookimpl

SHIFTKIT_INTERFACE = 1

_LIGHTGBM_TYPES = (
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
)


@hookimpl
def shiftkit_weights() -> list[Plugin]:
    path = "shiftkit_neighbours.nearest:NearestNeighbour"
    return [Plugin("nearest-neighbour", "Count the target rows nearest to each source row", path, ("sample",))]


@hookimpl
def shiftkit_learners() -> list[Plugin]:
    path = "shiftkit_neighbours.boosting:LightGBM"
    return [Plugin("lightgbm", "LightGBM's boosted trees", path, trusted=_LIGHTGBM_TYPES)]
