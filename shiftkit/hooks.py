"""The three hooks through which packages describe their plugins. Imports nothing heavy."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import pluggy

Kind: TypeAlias = Literal["weights", "learner", "combiner"]

INTERFACE = 1
"""Version of the plugin contracts. A package states the one it was written for as `SHIFTKIT_INTERFACE`."""

HOOKS: dict[Kind, str] = {
    "weights": "shiftkit_weights",
    "learner": "shiftkit_learners",
    "combiner": "shiftkit_combiners",
}
NOUNS: dict[Kind, str] = {"weights": "weight estimator", "learner": "learner", "combiner": "combiner"}

hookimpl = pluggy.HookimplMarker("shiftkit")
_hookspec = pluggy.HookspecMarker("shiftkit")


@dataclass(frozen=True)
class Plugin:
    """A light description of one strategy: enough to list it without importing it."""

    name: str
    summary: str
    path: str
    """Where the class lives, as `"module:Class"`."""
    targets: tuple[str, ...] = ()
    """For a weight estimator, a copy of its class's `targets`."""
    trusted: tuple[str, ...] = ()
    """Full names of further types that a model file may hold when this plugin is used."""


@_hookspec
def shiftkit_weights() -> Iterable[Plugin]:
    """Describe the package's weight estimators."""
    return ()


@_hookspec
def shiftkit_learners() -> Iterable[Plugin]:
    """Describe the package's learners."""
    return ()


@_hookspec
def shiftkit_combiners() -> Iterable[Plugin]:
    """Describe the package's combiners."""
    return ()
