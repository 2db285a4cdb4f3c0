"""The record of how a result was made: enough to make it again."""

import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from shiftkit.base.text import to_json
from shiftkit.problem.problem import Problem


@cache
def versions() -> dict[str, str]:
    """Of everything that a result's numbers, or a model file's layout, depend on."""
    libraries = ("shiftkit", "scikit-learn", "numpy", "scipy", "pandas", "skops")
    return {**{name: version(name) for name in libraries}, "python": platform.python_version()}


def recipe_of(function: str, problem: Problem, **options: Any) -> dict[str, Any]:
    """The facade's function, a description of its inputs, and its keyword arguments."""
    given = {**options, **problem.settings, **problem.sampling_names, "random_state": problem.seed, "n_jobs": None}
    target, call = problem.target.recipe()
    recipe: dict[str, Any] = to_json({
        "function": function,
        "source": problem.table.name,
        "rows": len(problem.table),
        "label": problem.label,
        **problem.sampling_names,
        "target": {"kind": problem.target.kind, **target, "call": call},
        "options": {key: value for key, value in given.items() if value is not None},
    })  # fmt: skip
    return recipe


def call_of(recipe: Mapping[str, Any]) -> str:
    """A recipe as the Python call that it stands for."""
    shown = recipe["target"]["call"]
    data = {"weigh": f"X, {shown}" + (", y=y" if recipe["label"] else ""), "estimate": f"X, values, {shown}"}
    options = "".join(f", {key}={value!r}" for key, value in recipe["options"].items())
    arguments = recipe.get("arguments") or data.get(recipe["function"], f"X, y, {shown}")
    return f"shiftkit.{recipe['function']}({arguments}{options})"
