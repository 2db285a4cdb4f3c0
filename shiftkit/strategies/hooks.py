"""The hooks through which packages describe their plugins. Imports nothing heavy."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

import pluggy

from shiftkit.base.errors import ShiftkitError

Kind: TypeAlias = Literal["weights", "learner", "combiner", "metric"]

INTERFACE = 3
"""Version of the plugin contracts. A package states the one it was written for as `SHIFTKIT_INTERFACE`."""

HOOKS: dict[Kind, str] = {
    "weights": "shiftkit_weights",
    "learner": "shiftkit_learners",
    "combiner": "shiftkit_combiners",
    "metric": "shiftkit_metrics",
}
STORED_HOOK = "shiftkit_stored"
NOUNS: dict[Kind, str] = {
    "weights": "weight estimator",
    "learner": "learner",
    "combiner": "combiner",
    "metric": "metric",
}

hookimpl = pluggy.HookimplMarker("shiftkit")
_hookspec = pluggy.HookspecMarker("shiftkit")


@dataclass(frozen=True)
class Plugin:
    """A light description of one plugin: enough to list it without importing it.

    Parameters
    ----------
    name : str
        What users write to ask for it: letters, digits and hyphens.
    summary : str
        One line for `shiftkit plugins list`.
    path : str
        Where its class lives, as "module:Class". For a metric, a `Metric`, or a function that returns one.
    targets : tuple of str, optional
        For a weight estimator, a copy of its class's `targets`.
    trusted : tuple of str, optional
        Full names of further types that a model file may hold when this plugin is used.
    needs : str, optional
        A module that it cannot work without, and that its package does not install.
    gives_way : bool, default False
        Whether its bare name means another package's plugin, where one has that name too.
    roles : tuple of str, optional
        The jobs for which it is the default, such as "outcome-model". docs/plugins.md lists them.

    Examples
    --------
    >>> Plugin("nearest", "Counts of nearest neighbours", "my_package.nearest:Nearest", targets=("sample",)).name
    'nearest'
    """

    name: str
    summary: str
    path: str
    targets: tuple[str, ...] = ()
    trusted: tuple[str, ...] = ()
    _: KW_ONLY
    needs: str = ""
    gives_way: bool = False
    roles: tuple[str, ...] = ()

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
def shiftkit_metrics() -> Iterable[Plugin]:
    """Describe the package's metrics."""
    return ()


@_hookspec
def shiftkit_stored() -> Mapping[str, str]:
    """Name the package's classes that model files may hold as plain data: a lasting name for each `"module:Class"`."""
    return {}
