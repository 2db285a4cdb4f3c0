"""Finds plugins through the `shiftkit` entry-point group, each package in isolation."""

import inspect
import pkgutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from typing import Any

import pluggy

from shiftkit.base.errors import ShiftkitError, blaming, listing, suggestion, warn
from shiftkit.strategies import hooks
from shiftkit.strategies.hooks import HOOKS, INTERFACE, NOUNS, STORED_HOOK, Kind, Plugin
from shiftkit.strategies.roles import ROLES

RUN_TIME = "run-time"
"""Stands for the package of a plugin that was given to `register`."""
OWN_PACKAGE = "shiftkit"


@dataclass(frozen=True)
class Entry:
    """A plugin and where it came from."""

    kind: Kind
    plugin: Plugin
    package: str
    version: str
    registered: Any = None
    """The class or the metric itself, if it was given to `register`."""

    @property
    def full_name(self) -> str:
        return f"{self.package}/{self.plugin.name}"

    @property
    def is_usable(self) -> bool:
        """Whether what it needs is installed."""
        return not self.plugin.needs or find_spec(self.plugin.needs) is not None

    def load(self) -> Any:
        """Import what its path names."""
        with blaming(f'Importing the {NOUNS[self.kind]} "{self.plugin.name}" of the package {self.package}'):
            return self.registered or pkgutil.resolve_name(self.plugin.path)


@dataclass
class Registry:
    """Every plugin that could be described, and why any package could not be."""

    entries: list[Entry] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    stored: dict[str, str] = field(default_factory=dict)
    """The classes that model files hold as plain data, each under `package/name`."""

    def add_package(self, point: EntryPoint) -> None:
        package = point.dist.name if point.dist else point.name
        version = point.dist.version if point.dist else ""
        try:
            result, stored = _describe(point.load())
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, ShiftkitError) else f"{type(error).__name__}: "
            self.faults[package] = f"{kind}{error}"
        else:
            self.entries += [Entry(kind, plugin, package, version) for kind, plugin in result]
            self.stored |= {f"{package}/{name}": path for name, path in stored.items()}

    def has(self, name: str, kind: Kind) -> bool:
        """Whether `named` would find any."""
        return any(entry.kind == kind and name in (entry.plugin.name, entry.full_name) for entry in self.entries)

    def named(self, name: str, kind: Kind | None = None) -> list[Entry]:
        """Entries called `name` or `package/name`. There is at least one."""
        among = [entry for entry in self.entries if kind in (None, entry.kind)]
        if result := [entry for entry in among if name in (entry.plugin.name, entry.full_name)]:
            return result
        offer = suggestion(name, sorted({entry.plugin.name for entry in among}))
        raise ShiftkitError(f'There is no {NOUNS[kind] if kind else "plugin"} "{name}". {offer}{self.faults_told()}')

    def meant(self, kind: Kind, name: str) -> list[Entry]:
        """As `named`, without those that give way to another."""
        entries = self.named(name, kind)
        return [entry for entry in entries if not entry.plugin.gives_way] or entries

    def find(self, kind: Kind, name: str) -> Entry:
        """The one entry of this kind and name."""
        first, *others = self.meant(kind, name)
        if others:
            choices = listing(entry.full_name for entry in (first, *others))
            raise ShiftkitError(f'Several packages offer a {NOUNS[kind]} "{name}". Write one of {choices}.')
        return first

    def filling(self, role: str) -> Entry:
        """The default for a role: the one that another package declares, or else shiftkit's own."""
        candidates = [entry for entry in self.entries if role in entry.plugin.roles and entry.is_usable]
        own = [entry for entry in candidates if entry.package == OWN_PACKAGE]
        others = [entry for entry in candidates if entry.package != OWN_PACKAGE]
        if len(others) == 1:
            return others[0]
        if not own:
            raise ShiftkitError(f'No plugin is the one default for the role "{role}".{self.faults_told()}')
        if others:
            rivals = listing(entry.full_name for entry in others)
            warn(f'{rivals} each claim the role "{role}", so "{own[0].full_name}" keeps it. Uninstall all but one.')
        return own[0]

    def faults_told(self) -> str:
        """For the end of a message that says that something was not found."""
        return "".join(f" The package {package} could not be loaded: {why}" for package, why in self.faults.items())

    def entry_of(self, component: object) -> Entry | None:
        """The entry that describes this object's class, if there is one."""
        cls = type(component)
        # Classes made by one function share a path, and lose part of it on their way to a worker.
        result = [entry for entry in self.entries if entry.plugin.path == path_of(cls)]
        result += [entry for entry in self.entries if entry.registered is cls]
        return result[-1] if result else None

    def shortest_name(self, entry: Entry) -> str:
        """The name that finds this entry and no other of its kind."""
        return entry.plugin.name if self.meant(entry.kind, entry.plugin.name) == [entry] else entry.full_name

    def registered(self) -> list[Entry]:
        """The entries made by `register`, which another process cannot find for itself."""
        return [entry for entry in self.entries if entry.registered]

    def adopt(self, entries: Iterable[Entry]) -> None:
        """Add entries, in place of any of the same kind, package and name."""
        self.entries = list({(each.kind, each.full_name): each for each in (*self.entries, *entries)}.values())


def path_of(cls: type) -> str:
    """Where a class was defined, as `"module:Class"`."""
    return f"{cls.__module__}:{cls.__qualname__}"


def _describe(module: Any) -> tuple[list[tuple[Kind, Plugin]], dict[str, str]]:
    written_for = getattr(module, "SHIFTKIT_INTERFACE", 1)
    if written_for not in range(1, INTERFACE + 1):
        raise ShiftkitError(
            f"it was written for plugin interface {written_for}, and this shiftkit has {INTERFACE}. Upgrade shiftkit."
        )
    manager = pluggy.PluginManager("shiftkit")
    manager.add_hookspecs(hooks)
    manager.register(module)
    known = [*HOOKS.values(), STORED_HOOK]
    marked = {caller.name for caller in manager.get_hookcallers(module) or ()}
    meant = {name for name, _ in inspect.getmembers(module, inspect.isfunction) if name in known}
    for name in sorted(marked - set(known)):
        raise ShiftkitError(f'there is no hook "{name}". {suggestion(name, known)}')
    for name in sorted(meant - marked):
        raise ShiftkitError(f"its function {name} must be marked with @hookimpl.")
    result = [
        (kind, plugin)
        for kind, hook in HOOKS.items()
        for plugins in getattr(manager.hook, hook)()
        for plugin in plugins
    ]
    if not result or not all(isinstance(plugin, Plugin) for _, plugin in result):
        raise ShiftkitError("its hooks must be marked with @hookimpl and return a list of Plugin objects.")
    for (kind, name), times in Counter((kind, plugin.name) for kind, plugin in result).items():
        if times > 1:
            raise ShiftkitError(f'it describes the {NOUNS[kind]} "{name}" more than once.')
    for kind, plugin in result:
        _check_roles(kind, plugin)
    stored = {name: path for each in getattr(manager.hook, STORED_HOOK)() for name, path in dict(each).items()}
    if not all(isinstance(path, str) and ":" in path for path in stored.values()):
        raise ShiftkitError(f'its hook {STORED_HOOK} must give each class as text: "module:Class".')
    return result, stored


def _check_roles(kind: Kind, plugin: Plugin) -> None:
    known = [name for name, role in ROLES.items() if role.kind == kind]
    for role in plugin.roles:
        if role not in known:
            raise ShiftkitError(f'its {NOUNS[kind]} "{plugin.name}" cannot fill "{role}". {suggestion(role, known)}')


@cache
def registry() -> Registry:
    """The plugins of this process."""
    result = Registry()
    for point in sorted(entry_points(group="shiftkit"), key=lambda point: point.value):
        result.add_package(point)
    return result


def default_for(role: str) -> str:
    """The name of the plugin that fills one of `ROLES`. Options can be added to it, as to any spec."""
    return registry().shortest_name(registry().filling(role))


def register(name: str, cls: Any, *, trusted: tuple[str, ...] = ()) -> None:
    """Make a strategy or a metric usable by name in this process, and in the workers that it starts.

    Registering a name again replaces it, as happens when a notebook cell is run twice.

    Parameters
    ----------
    name : str
        Letters, digits and hyphens.
    cls : class or Metric
        A subclass of `WeightEstimator`, `Learner` or `Combiner`, or a `Metric`.
    trusted : tuple of str, optional
        Full names of further types that a model file may hold when this strategy is used.

    Examples
    --------
    >>> from functools import partial
    >>> from sklearn.metrics import fbeta_score
    >>> from shiftkit import Metric, estimate
    >>> register("f2", Metric(partial(fbeta_score, beta=2)))
    >>> rows = {"score": [0.2, 0.4, 0.6, 0.8], "late": [0, 1, 1, 1]}
    >>> round(estimate(rows, "late", None, predictions="score", metric="f2").value, 3)
    0.714
    """
    kind = getattr(cls, "kind", None)
    is_class = isinstance(cls, type)
    if kind == "metric" and not is_class:
        source = cls.function
        path = path_of(type(cls))
    elif kind in HOOKS and kind != "metric" and is_class:
        source = cls
        path = path_of(cls)
    else:
        raise ShiftkitError(
            "Register a subclass of WeightEstimator, Learner or Combiner from shiftkit.plugin, or a Metric."
        )
    summary = (source.__doc__ or name).strip().partition("\n")[0]
    plugin = Plugin(name, summary, path, getattr(cls, "targets", ()), trusted)
    registry().adopt([Entry(kind, plugin, RUN_TIME, "", cls)])
