"""Public names that are imported on first use, so that `shiftkit --help` does not wait for NumPy."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def exports(owner: str, names_by_module: Mapping[str, str]) -> Callable[[str], Any]:
    """A module-level `__getattr__` that finds each space-separated name in its module."""
    homes = {name: module for module, names in names_by_module.items() for name in names.split()}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {owner!r} has no attribute {name!r}")
        return getattr(import_module(f"shiftkit.{homes[name]}"), name)

    return find
