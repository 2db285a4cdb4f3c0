"""The package that `shiftkit plugins new` writes."""

import re
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

from shiftkit.base.errors import ShiftkitError
from shiftkit.strategies.hooks import HOOKS, INTERFACE, NOUNS, Kind
from shiftkit.strategies.registry import registry

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")


def write_package(name: str, kind: Kind, parent: Path) -> Path:
    """Write the new folder `name` in `parent`, and return the path of the file that holds the strategy."""
    if not _NAME.fullmatch(name):
        raise ShiftkitError(
            f'"{name}" cannot name a package. Use a letter and then letters, digits and hyphens: my-idea.'
        )
    words = re.split("[-_]", re.sub("^shiftkit[-_]", "", name.lower()))
    package = "-".join(["shiftkit", *words])
    module = package.replace("-", "_")
    _check_free(name, kind, package, module)
    values = {
        "name": name,
        "kind": kind,
        "noun": NOUNS[kind],
        "hook": HOOKS[kind],
        "interface": INTERFACE,
        "package": package,
        "module": module,
        "cls": _python_name(name, kind),
        "use": _example(name, kind),
        "targets": '\n            targets=("sample",),' if kind == "weights" else "",
    }
    layout = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}/__init__.py": "hooks.py",
        f"{module}/strategy.py": f"{kind}.py",
        f"tests/test_{module}.py": "test.py",
    }
    folder = parent / name
    try:
        folder.mkdir()
        for path, template in layout.items():
            text = (files(__name__) / "templates" / f"{template}.in").read_text("utf-8")
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(Template(text).substitute(values), "utf-8")
    except FileExistsError as error:
        raise ShiftkitError(f"{folder} already exists. Choose another name, or move it away.") from error
    except OSError as error:
        raise ShiftkitError(f"Cannot write {folder}: {error.strerror or error}.") from error
    return folder / module / "strategy.py"


def _python_name(name: str, kind: Kind) -> str:
    """Of the class, or of a metric's function. The suffix keeps it from hiding a name that its file imports."""
    words = [*re.split("[-_]", name), kind]
    if kind == "metric":
        return "_".join(words).lower()
    return "".join(word.capitalize() for word in words)


def _example(name: str, kind: Kind) -> str:
    """A command that uses the plugin."""
    if kind == "metric":
        return f"shiftkit estimate test.csv --target new.csv --label y --predictions score --metric {name}"
    return f"shiftkit compare source.csv --target target.csv --label y --{kind} {name}"


def _check_free(name: str, kind: Kind, package: str, module: str) -> None:
    """An earlier version of the same package is no obstacle: installing replaces it."""
    if kind == "metric":
        from shiftkit.evaluation.metrics import METRICS

        if name.lower().replace("_", "-") in METRICS:
            raise ShiftkitError(f'shiftkit already has a metric "{name}". Choose another name.')
    entries = registry().entries
    for entry in entries:
        if (entry.kind, entry.plugin.name) == (kind, name) and entry.package != package:
            raise ShiftkitError(
                f'The package {entry.package} already has a {NOUNS[kind]} "{name}". Choose another name.'
            )
    spec = find_spec(module)
    if spec and spec.origin and package not in {*registry().faults, *(entry.package for entry in entries)}:
        raise ShiftkitError(f"The new package would hide the module {module}. Choose another name.")
