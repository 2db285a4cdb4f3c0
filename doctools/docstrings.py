"""The reference is read from the source, which lacks the shared arguments that `takes` adds at run time."""

import inspect
import pkgutil
import re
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
    if not thing.docstring:
        return None
    try:
        live = pkgutil.resolve_name(thing.path) if thing.decorators else None
    except AttributeError:  # It is there for type checkers alone.
        live = None
    if inspect.isfunction(live) or inspect.isclass(live):
        thing.docstring.value = inspect.getdoc(live) or ""
    thing.docstring.value = re.sub(r"(?m)^\S.* : .*", _as_prose, thing.docstring.value)
    return live


def _as_prose(line: re.Match[str]) -> str:
    """A type that reads as Python is printed as Python, "array - like". With unbreakable signs it does not."""
    return line[0].replace("-like", "\N{NON-BREAKING HYPHEN}like").replace(" or ", "\N{NO-BREAK SPACE}or ")


def _parameter(live: inspect.Parameter) -> griffe.Parameter:
    default = None if live.default is live.empty else repr(live.default)
    return griffe.Parameter(live.name, kind=_KINDS[live.kind], default=default)
