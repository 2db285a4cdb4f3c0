"""The hooks through which packages describe their plugins. Imports nothing heavy."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

import pluggy

from shiftkit.base.errors import ShiftkitError

Kind: TypeAlias = Literal["weights", "learner", "combiner"]

INTERFACE = 2
"""Version of the plugin contracts. A package states the one it was written for as `SHIFTKIT_INTERFACE`."""

HOOKS: dict[Kind, str] = {
    "weights": "shiftkit_weights",
    "learner": "shiftkit_learners",
    "combiner": "shiftkit_combiners",
}
STORED_HOOK = "shiftkit_stored"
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
    _: KW_ONLY
    needs: str = ""
    """A module that it cannot work without, and that its package does not install."""
    gives_way: bool = False
    """Whether its bare name means another package's plugin, where one has that name too."""
    roles: tuple[str, ...] = ()
    """The jobs for which it is the default, such as "outcome-model". docs/plugins.md lists them."""

    def __post_init__(self) -> None:
        # A spec is package/name:option=value,..., so a name with that punctuation could never be asked for.
        if not re.fullmatch(r"[\w.+-]+", self.name):
            raise ShiftkitError(f'"{self.name}" cannot be the name of a plugin. Use letters, digits and hyphens.')
        for key in ("targets", "trusted", "roles"):
            names = getattr(self, key)
            if not (isinstance(names, tuple | list) and all(isinstance(name, str) for name in names)):
                raise ShiftkitError(f'Give {key} of "{self.name}" as a tuple of strings. One alone needs a comma.')
        # Other packages' lists and model files read these, and must not be the ones to fail.
        if not (isinstance(self.summary, str) and isinstance(self.path, str) and ":" in self.path):
            raise ShiftkitError(f'Describe "{self.name}" as Plugin(name, summary, "module:Class"), all as text.')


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


@_hookspec
def shiftkit_stored() -> Mapping[str, str]:
    """Name the package's classes that model files may hold as plain data: a lasting name for each `"module:Class"`."""
    return {}
