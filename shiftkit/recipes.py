"""The record of how a result was made: enough to make it again."""

import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from shiftkit.problem import Problem
from shiftkit.results import plain
from shiftkit.targets import Moments, Sample, Selection


@cache
def versions() -> dict[str, str]:
    """Of everything that a result's numbers, or a model file's layout, depend on."""
    libraries = ("shiftkit", "scikit-learn", "numpy", "scipy", "pandas", "skops")
    return {**{name: version(name) for name in libraries}, "python": platform.python_version()}


def recipe_of(function: str, problem: Problem, **options: Any) -> dict[str, Any]:
    """The facade's function, a description of its inputs, and its keyword arguments."""
    given = {**options, **vars(problem.settings), **problem.design_names, "random_state": problem.seed, "n_jobs": None}
    recipe: dict[str, Any] = plain({
        "function": function,
        "source": problem.table.name,
        "rows": len(problem.table),
        "label": problem.label,
        **{role: name for role, name in problem.design_names.items() if name},
        "target": _target(problem),
        "options": {key: value for key, value in given.items() if value is not None},
    })  # fmt: skip
    return recipe


def _target(problem: Problem) -> dict[str, Any]:
    target = problem.target
    if isinstance(target, Moments):
        return {"kind": target.kind, "figures": target.records()}
    if isinstance(target, Sample):
        name = getattr(target.rows, "attrs", {}).get("file") or getattr(target.rows, "path", None)
        given = {key: value for key, value in vars(target).items() if key != "rows"}
        options = {key: value if isinstance(value, str | bool | None) else "(array)" for key, value in given.items()}
        return {"kind": target.kind, "file": name, **options}
    if isinstance(target, Selection):
        return {"kind": target.kind, "chance": getattr(target.chance, "__name__", target.chance)}
    return {"kind": "none"}


def call_of(recipe: Mapping[str, Any]) -> str:
    """A recipe as the Python call that it stands for."""
    target = recipe["target"]
    drawn = "".join(f", {key}={value!r}" for key, value in target.items() if value and key not in ("kind", "file"))
    shown = {
        "moments": "moments",
        "sample": f"shiftkit.Sample(rows{drawn})",
        "selection": f"shiftkit.Selection({target.get('chance')!r})",
        "none": "None",
    }[target["kind"]]
    data = {"weigh": f"X, {shown}" + (", y=y" if recipe["label"] else ""), "estimate": f"X, values, {shown}"}
    options = "".join(f", {key}={value!r}" for key, value in recipe["options"].items())
    return f"shiftkit.{recipe['function']}({data.get(recipe['function'], f'X, y, {shown}')}{options})"
