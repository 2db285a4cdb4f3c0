"""The record of how a result was made: enough to make it again."""

import platform
import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from shiftkit.base.text import to_json
from shiftkit.problem.problem import Problem

_ESTIMATORS = ("learner", "learners", "outcome_model")


@cache
def versions() -> dict[str, str]:
    """Of everything that a result's numbers, or a model file's layout, depend on."""
    libraries = ("shiftkit", "scikit-learn", "numpy", "scipy", "pandas", "skops")
    return {**{name: version(name) for name in libraries}, "python": platform.python_version()}


def recipe_of(function: str, problem: Problem, **options: Any) -> dict[str, Any]:
    """The facade's function, a description of its inputs, and its keyword arguments."""
    given = {**options, **problem.settings, **problem.sampling_names, "random_state": problem.seed, "n_jobs": None}
    target, call = problem.target.recipe()
    recipe = {
        "function": function,
        "source": problem.table.name,
        "rows": len(problem.table),
        "label": problem.label,
        "label_is_column": problem.label in problem.given_table.columns,
        **problem.sampling_names,
        "target": {"kind": problem.target.kind, **target, "call": call},
        "options": {key: value for key, value in given.items() if value is not None},
    }
    result: dict[str, Any] = to_json(recipe)
    return result


def argument(given: Any, name: str) -> str:
    """A column's name in quotes, or else a variable of this name for the user's own values."""
    return repr(given) if isinstance(given, str) else name


def call_of(recipe: Mapping[str, Any]) -> str:
    """A recipe as the Python call that it stands for. What has no text, such as an array, stands as a variable."""
    target = recipe["target"]["call"]
    label = repr(recipe["label"]) if recipe.get("label_is_column") else "y"
    arguments = recipe.get("arguments") or f"X, {label}, {target}"
    if recipe["function"] == "weigh":
        arguments = f"X, {target}, y={label}" if recipe["label"] else f"X, {target}"
    options = [f"{key}={key if _is_object(key, value) else repr(value)}" for key, value in recipe["options"].items()]
    arguments = re.sub(r"(\w+)='\(array\)'", r"\1=target_\1", arguments)
    return f"shiftkit.{recipe['function']}({', '.join([arguments, *options])})"


def _is_object(key: str, value: Any) -> bool:
    """Whether the recipe only describes the option's value, as it does an array or an estimator."""
    values = value if isinstance(value, list) else [value]
    is_estimator = key in _ESTIMATORS and any(re.match(r"\w+\(", str(each)) for each in values)
    return is_estimator or "(array)" in values
