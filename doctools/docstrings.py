"""The reference is read from the source, which lacks the shared arguments that `takes` adds at run time."""

import inspect
import pkgutil
from typing import Any

import griffe

_KINDS = {
    inspect.Parameter.POSITIONAL_ONLY: griffe.ParameterKind.positional_only,
    inspect.Parameter.POSITIONAL_OR_KEYWORD: griffe.ParameterKind.positional_or_keyword,
    inspect.Parameter.VAR_POSITIONAL: griffe.ParameterKind.var_positional,
    inspect.Parameter.KEYWORD_ONLY: griffe.ParameterKind.keyword_only,
    inspect.Parameter.VAR_KEYWORD: griffe.ParameterKind.var_keyword,
}


class LiveDocstrings(griffe.Extension):
    """Gives what is decorated the docstring and the signature that it has once imported."""

    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        live = _refreshed(func)
        if hasattr(live, "__signature__"):
            func.parameters = griffe.Parameters(*map(_parameter, inspect.signature(live).parameters.values()))

    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        _refreshed(cls)


def _refreshed(thing: griffe.Function | griffe.Class) -> Any:
    if not (thing.decorators and thing.docstring):
        return None
    try:
        live = pkgutil.resolve_name(thing.path)
    except AttributeError:  # It is there for type checkers alone.
        return None
    if inspect.isfunction(live) or inspect.isclass(live):
        thing.docstring.value = inspect.getdoc(live) or ""
    return live


def _parameter(live: inspect.Parameter) -> griffe.Parameter:
    default = None if live.default is live.empty else repr(live.default)
    return griffe.Parameter(live.name, kind=_KINDS[live.kind], default=default)
