"""The options that every public function shares. A new one is declared here, and read from `Problem.settings`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, TypedDict, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
Names = Sequence[str] | str | None


class ModelSettings(TypedDict, total=False):
    """Those that are parameters of a model."""

    columns: Names
    ignore: Names
    categorical: Names
    dates: Names | Mapping[str, str | None]
    text: Names
    missing: Any
    trim: float | None


class RowSettings(TypedDict, total=False):
    """Those that are one value a row, or a column's name. They come with the rows."""

    strata: Any
    clusters: Any
    fpc: Any


class Settings(ModelSettings, RowSettings):
    """All of them. Each is None if left out."""


def takes(settings: type) -> Callable[[F], F]:
    """Spell out a function's `**settings` in its signature, for people and scikit-learn, and refuse any other."""

    def decorate(function: F) -> F:
        @wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            signature.bind(*args, **kwargs)
            return function(*args, **kwargs)

        own = dict(list(inspect.signature(function).parameters.items())[:-1])
        more = [(name, kind) for name, kind in settings.__annotations__.items() if name not in own]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in more
        ]
        signature = vars(checked)["__signature__"] = inspect.signature(function).replace(
            parameters=[*own.values(), *added]
        )
        return cast(F, checked)

    return decorate
