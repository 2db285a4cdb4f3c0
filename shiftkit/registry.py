"""Finds plugins through the `shiftkit` entry-point group, each package in isolation."""

import pkgutil
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from shiftkit import hooks
from shiftkit.errors import ShiftkitError, blaming, listing, suggestion
from shiftkit.hooks import HOOKS, INTERFACE, NOUNS, Kind, Plugin

RUN_TIME = "run-time"
"""Stands for the package of a plugin that was given to `register`."""


@dataclass(frozen=True)
class Entry:
    """A plugin and where it came from."""

    kind: Kind
    plugin: Plugin
    package: str
    version: str
    registered: type | None = None

    @property
    def full_name(self) -> str:
        return f"{self.package}/{self.plugin.name}"

    def load(self) -> Any:
        """Import the plugin's class."""
        with blaming(f'Importing the {NOUNS[self.kind]} "{self.plugin.name}" of the package {self.package}'):
            return self.registered or pkgutil.resolve_name(self.plugin.path)


@dataclass
class Registry:
    """Every plugin that could be described, and why any package could not be."""

    entries: list[Entry] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)

    def add_package(self, point: EntryPoint) -> None:
        package, version = (point.dist.name, point.dist.version) if point.dist else (point.name, "")
        try:
            found = _describe(point.load())
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, ShiftkitError) else f"{type(error).__name__}: "
            self.faults[package] = f"{kind}{error}"
        else:
            self.entries += [Entry(kind, plugin, package, version) for kind, plugin in found]

    def named(self, name: str, kind: Kind | None = None) -> list[Entry]:
        """Entries called `name` or `package/name`. There is at least one."""
        among = [entry for entry in self.entries if kind in (None, entry.kind)]
        if found := [entry for entry in among if name in (entry.plugin.name, entry.full_name)]:
            return found
        offer = suggestion(name, sorted({entry.plugin.name for entry in among}))
        faults = "".join(f" The package {p} could not be loaded: {why}" for p, why in self.faults.items())
        raise ShiftkitError(f'There is no {NOUNS[kind] if kind else "plugin"} "{name}". {offer}{faults}')

    def find(self, kind: Kind, name: str) -> Entry:
        """The one entry of this kind and name."""
        first, *others = self.named(name, kind)
        if others:
            choices = listing(entry.full_name for entry in (first, *others))
            raise ShiftkitError(f'Several packages offer a {NOUNS[kind]} "{name}". Write one of {choices}.')
        return first

    def entry_of(self, component: object) -> Entry | None:
        """The entry that describes this object's class, if there is one."""
        cls = type(component)
        path = f"{cls.__module__}:{cls.__qualname__}"
        return next((entry for entry in reversed(self.entries) if entry.plugin.path == path), None)


def _describe(module: Any) -> list[tuple[Kind, Plugin]]:
    written_for = getattr(module, "SHIFTKIT_INTERFACE", 1)
    if written_for != INTERFACE:
        raise ShiftkitError(
            f"it was written for plugin interface {written_for}, and this shiftkit has {INTERFACE}. "
            "Upgrade the older of the two."
        )
    manager = pluggy.PluginManager("shiftkit")
    manager.add_hookspecs(hooks)
    manager.register(module)
    for caller in manager.get_hookcallers(module) or ():
        if not caller.has_spec():
            raise ShiftkitError(f'there is no hook "{caller.name}". {suggestion(caller.name, HOOKS.values())}')
    found = [
        (kind, plugin)
        for kind, hook in HOOKS.items()
        for plugins in getattr(manager.hook, hook)()
        for plugin in plugins
    ]
    if not found or not all(isinstance(plugin, Plugin) for _, plugin in found):
        raise ShiftkitError("its hooks must be marked with @hookimpl and return a list of Plugin objects.")
    return found


@cache
def registry() -> Registry:
    """The plugins of this process."""
    found = Registry()
    for point in sorted(entry_points(group="shiftkit"), key=lambda point: point.value):
        found.add_package(point)
    return found


def register(name: str, cls: type, *, trusted: tuple[str, ...] = ()) -> None:
    """Make a strategy class usable by name in this process, and in the workers that it starts.

    Registering a name again replaces it, as happens when a notebook cell is run twice.
    """
    kind = getattr(cls, "kind", None)
    if not isinstance(cls, type) or kind not in HOOKS:
        raise ShiftkitError("Register a subclass of WeightEstimator, Learner or Combiner from shiftkit.plugin.")
    summary = (cls.__doc__ or name).strip().splitlines()[0]
    path = f"{cls.__module__}:{cls.__qualname__}"
    entry = Entry(kind, Plugin(name, summary, path, getattr(cls, "targets", ()), trusted), RUN_TIME, "", cls)
    entries = registry().entries
    entries[:] = [*(e for e in entries if (e.kind, e.full_name) != (kind, entry.full_name)), entry]
