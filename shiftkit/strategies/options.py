"""A strategy's options: read from its constructor, converted from text, and checked."""

import inspect
import math
import numbers
import types
import typing
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from shiftkit.base.errors import ShiftkitError

_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}
_TYPE_NAMES = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    type(None): "none",
}


@dataclass(frozen=True)
class Range:
    """Allowed values of a numeric option, as in `Annotated[float, Range(above=0)]`.

    Parameters
    ----------
    least, most : float, optional
        Limits that are themselves allowed.
    above, below : float, optional
        Limits that are not.

    Examples
    --------
    >>> str(Range(above=0, most=1)), 0 in Range(above=0)
    ('above 0 and at most 1', False)
    """

    least: float | None = None
    most: float | None = None
    above: float | None = None
    below: float | None = None

    def __contains__(self, value: float) -> bool:
        return (
            (self.least is None or value >= self.least)
            and (self.most is None or value <= self.most)
            and (self.above is None or value > self.above)
            and (self.below is None or value < self.below)
        )

    def __str__(self) -> str:
        limits = {"at least": self.least, "above": self.above, "at most": self.most, "below": self.below}
        return " and ".join(f"{words} {limit:,g}" for words, limit in limits.items() if limit is not None)


@dataclass(frozen=True)
class Option:
    """One constructor argument."""

    name: str
    annotation: Any
    default: Any

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def expects(self) -> str:
        """What the option takes, in words."""
        words: list[str] = []
        for kind, allowed in _alternatives(self.annotation):
            if typing.get_origin(kind) is Literal:
                words += map(str, typing.get_args(kind))
            else:
                name = "any value" if kind is Any else _TYPE_NAMES.get(kind, "a Python object")
                words.append(f"{name} {allowed or ''}".strip())
        return " or ".join(dict.fromkeys(words))

    def parse(self, text: str, owner: str) -> Any:
        """The value that `text` stands for."""
        kinds = [kind for kind, _ in _alternatives(self.annotation)]
        for value in _readings(text):
            if self._takes(value, from_text=True):
                # To scikit-learn, max_features=1 is one column and 1.0 is all of them.
                return float(value) if type(value) is int and float in kinds and int not in kinds else value
        raise self._refusal(text, owner)

    def check(self, value: Any, owner: str) -> None:
        if value is not self.default and not self._takes(value, from_text=False):
            raise self._refusal(value, owner)

    @property
    def takes_its_default(self) -> bool:
        """Whether a default that could be written in a spec would be accepted there."""
        return not _is_plain(self.default) or self._takes(self.default, from_text=False)

    def _refusal(self, value: Any, owner: str) -> ShiftkitError:
        return ShiftkitError(f'The option {self.name} of "{owner}" takes {self.expects}, not "{value}".')

    def _takes(self, value: Any, *, from_text: bool) -> bool:
        plain = _is_plain(value)
        for kind, allowed in _alternatives(self.annotation):
            if typing.get_origin(kind) is Literal:
                fits = plain and value in typing.get_args(kind)
            elif kind in (int, float):
                family = numbers.Integral if kind is int else numbers.Real
                fits = isinstance(value, family) and not isinstance(value, bool) and value == value
                fits = fits and (allowed is None or value in allowed)
            elif kind in _TYPE_NAMES:
                fits = isinstance(value, kind)
            else:
                fits = kind is Any or not (from_text or plain)
            if fits:
                return True
        return False


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, str | numbers.Number)


def _alternatives(annotation: Any, allowed: Range | None = None) -> Iterator[tuple[Any, Range | None]]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        yield from _alternatives(arguments[0], next((a for a in arguments if isinstance(a, Range)), None))
    elif origin in (typing.Union, types.UnionType):
        for argument in arguments:
            yield from _alternatives(argument, allowed)
    else:
        yield annotation, allowed if annotation in (int, float) else None


def _readings(text: str) -> Iterator[Any]:
    if text.lower() in _WORDS:
        yield _WORDS[text.lower()]
    for number in (int, float):
        with suppress(ValueError, OverflowError):
            if math.isfinite(value := number(text)):
                yield value
    yield text


def options_of(cls: Any) -> dict[str, Option]:
    """The options of a class, or of a function that makes a metric. One without an annotation takes any value."""
    if not callable(cls):
        return {}
    try:
        hints = typing.get_type_hints(cls if inspect.isfunction(cls) else cls.__init__, include_extras=True)
    except NameError:
        hints = {}
    return {
        name: Option(name, hints.get(name, Any), parameter.default)
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
