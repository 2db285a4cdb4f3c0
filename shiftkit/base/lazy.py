"""Public names that are imported on first use, so that `shiftkit --help` does not wait for NumPy."""

import ast
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any


def exports(owner: str, file: str) -> Callable[[str], Any]:
    """A module-level `__getattr__` that carries out the imports which the module shows to type checkers alone."""

    @cache
    def homes() -> dict[str, tuple[Any, str]]:
        lines = [n for n in ast.walk(ast.parse(Path(file).read_bytes())) if isinstance(n, ast.ImportFrom)]
        return {alias.asname or alias.name: (line.module, alias.name) for line in lines for alias in line.names}

    def find(name: str) -> Any:
        if name not in homes():
            raise AttributeError(f"module {owner!r} has no attribute {name!r}")
        return getattr(import_module(homes()[name][0]), homes()[name][1])

    return find
