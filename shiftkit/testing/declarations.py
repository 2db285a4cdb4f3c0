"""Checks of what a plugin says about itself, before anything is fitted."""

import inspect

from sklearn.base import clone

from shiftkit.strategies.hooks import NOUNS
from shiftkit.strategies.options import options_of
from shiftkit.strategies.registry import path_of
from shiftkit.strategies.specs import CONTRACTS
from shiftkit.testing.checks import Subject, check, require

_CHOICES = {"targets": ("moments", "sample", "selection", "none"), "tasks": ("regression", "classification")}


@check(
    "constructor",
    "Subclass the contract, define its abstract methods, and let the constructor only store each option under "
    "its own name, as a dataclass does. An option without a default is given as NAME:option=value.",
    basic=True,
)
def constructor(subject: Subject) -> None:
    contract = CONTRACTS[subject.kind]
    require(isinstance(subject.component, contract), f"A {NOUNS[subject.kind]} must be a {contract.__name__}")
    clone(subject.component)


@check(
    "declarations",
    'Write each capability as a class attribute without an annotation, as in targets = ("sample",).',
    basic=True,
)
def declarations(subject: Subject) -> None:
    cls = type(subject.component)
    for name in inspect.get_annotations(CONTRACTS[subject.kind]):
        require(name not in options_of(cls), f"{name} is a capability, but has become an option")
        if choices := _CHOICES.get(name):
            value = getattr(cls, name)
            require(value and set(value) <= set(choices), f"{name} is {value!r}, not a tuple of some of {choices}")


@check("description", "Make the Plugin(...) that the package's hook returns agree with the class.")
def description(subject: Subject) -> None:
    if subject.entry is None:
        return
    plugin, cls = subject.entry.plugin, type(subject.component)
    # Model files, and the blame for a fault, know a class by the module that defines it.
    require(plugin.path == path_of(cls), f'Its path is "{plugin.path}", but the class is "{path_of(cls)}"')
    targets = getattr(cls, "targets", ()) if subject.kind == "weights" else ()
    require(set(plugin.targets) == set(targets), f"It lists the targets {plugin.targets}, but the class {targets}")


@check(
    "options",
    "Put @dataclass on a class with options, and annotate each with a type that includes its default. "
    "Mark a constant with ClassVar.",
)
def options(subject: Subject) -> None:
    cls = type(subject.component)
    result = options_of(cls)
    for name, option in result.items():
        require(option.takes_its_default, f"The option {name} takes {option.expects}, not its default {option.default}")
    if "__init__" not in vars(cls):
        for name, annotation in inspect.get_annotations(cls).items():
            state = name.startswith("_") or name.endswith("_") or "ClassVar" in str(annotation)
            require(state or name in result or hasattr(CONTRACTS[subject.kind], name), f"Users cannot set {name}")


CHECKS = (constructor, declarations, description, options)
