"""The options that every public function shares.

A new one is declared here, described in `descriptions.py`, and read from `Problem.settings`.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from numbers import Real
from typing import Any, TypedDict, TypeVar, cast

from shiftkit.base.errors import ShiftkitError
from shiftkit.problem.descriptions import described

F = TypeVar("F", bound=Callable[..., Any])
Names = Sequence[str] | str | None


class ModelSettings(TypedDict, total=False):
    """Those that are parameters of a model."""

    features: Names
    columns: Names
    ignore: Names
    categorical: Names
    dates: Names | Mapping[str, str | None]
    text: Names
    missing: Any
    recode: Mapping[str, Any] | None
    within: str | None
    trim: float | None
    max_weight: float | None


class RowSettings(TypedDict, total=False):
    """Those that are one value a row, or a column's name. They come with the rows."""

    strata: Any
    clusters: Any
    fpc: Any


class Settings(ModelSettings, RowSettings):
    """All of them. Each is None if left out."""


def with_one_name(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The same settings, with `features` under its other name, `columns`. That is the one that recipes record."""
    result = dict(settings)
    features = result.pop("features", None)
    if features is not None:
        if result.get("columns") is not None:
            raise ShiftkitError("features= and columns= are two names for one option. Give one of them.")
        result["columns"] = features
    return result


def refuse_values_as_weights(weights: Any) -> None:
    """In most libraries `weights=` takes a column. Here it names a method, or lists several."""
    is_column = isinstance(weights, list | tuple) or bool(getattr(weights, "shape", ()))
    if is_column and (getattr(weights, "ndim", 1) > 1 or any(isinstance(each, Real) for each in weights)):
        raise ShiftkitError(
            'weights= names the method that finds the weights, such as "auto". Give weights that came with the rows '
            "as sample_weight=."
        )


def takes(settings: type) -> Callable[[F], F]:
    """Spell out a function's `**settings` in its signature and its docstring, and refuse any other."""

    def decorate(function: F) -> F:
        signature = _spelt_out(inspect.signature(function), settings)
        # scikit-learn requires that a constructor stores each option under the name that it came by.
        is_constructor = function.__name__ == "__init__"

        @wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            bound = signature.bind(*args, **kwargs)
            if is_constructor:
                return function(*args, **kwargs)
            bound.arguments = _as_functions_expect(bound.arguments)
            return function(*bound.args, **bound.kwargs)

        vars(checked)["__signature__"] = signature
        return cast(F, described(checked))

    return decorate


def _as_functions_expect(given: Mapping[str, Any]) -> Any:
    """What is done to the arguments of every public function before it runs."""
    # The command line reads the settings' names for --help, which must not wait for pandas.
    from shiftkit.data.frames import collected
    from shiftkit.problem.labelled_part import for_labelled_rows

    refuse_values_as_weights(given.get("weights"))
    arguments = with_one_name(given)
    for name in arguments.keys() & {"X", "new_rows"}:
        arguments[name] = collected(arguments[name])
    of_model = {"missing": getattr(arguments.get("self"), "missing", None)}
    return arguments | for_labelled_rows(of_model | arguments)


def _spelt_out(signature: inspect.Signature, settings: type) -> inspect.Signature:
    """The signature with a keyword for each setting in place of its last parameter, `**settings`."""
    parameters = dict(list(signature.parameters.items())[:-1])
    for name, annotation in settings.__annotations__.items():
        keyword = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        parameters.setdefault(name, keyword)
    return signature.replace(parameters=list(parameters.values()))
