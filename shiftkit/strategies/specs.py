"""Components from the way users name them: `"ulsif:centers=200"`, or an object."""

from contextlib import suppress
from typing import Any, Literal, overload

from sklearn.base import clone

from shiftkit.base.errors import ShiftkitError, blaming, suggestion
from shiftkit.strategies.contracts import Combiner, Learner, WeightEstimator
from shiftkit.strategies.hooks import NOUNS, Kind
from shiftkit.strategies.options import Option, options_of
from shiftkit.strategies.registry import default_for, registry

CONTRACTS: dict[Kind, Any] = {"weights": WeightEstimator, "learner": Learner, "combiner": Combiner}


def split_spec(spec: str) -> tuple[str, dict[str, str]]:
    """The name and the unconverted options in `name:option=value,option=value`."""
    name, _, rest = spec.partition(":")
    options: dict[str, str] = {}
    for item in filter(str.strip, rest.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        key = key.replace("-", "_")
        if not (key and equals and value):
            raise ShiftkitError(f'Cannot read "{item}" in "{spec}". Write name:option=value,option=value.')
        if key in options:
            raise ShiftkitError(f'The option {key} stands twice in "{spec}".')
        options[key] = value
    return name.strip(), options


def from_spec(kind: Kind, spec: str) -> Any:
    """The object that a spec stands for, as its constructor made it."""
    name, texts = split_spec(spec)
    cls = registry().find(kind, name).load()
    options = options_of(cls)
    for key in sorted(texts.keys() - options.keys()):
        raise ShiftkitError(f'"{name}" has no option {key}. {suggestion(key, options)}')
    for key, option in options.items():
        if option.required and key not in texts:
            raise ShiftkitError(f'"{name}" needs the option {key}: write {name}:{key}=...')
    if not callable(cls):  # A metric without options is an object already.
        return cls
    with blaming(f'The {NOUNS[kind]} "{name}"'):
        return cls(**{key: options[key].parse(text, name) for key, text in texts.items()})


@overload
def resolve(kind: Literal["weights"], component: Any) -> WeightEstimator: ...
@overload
def resolve(kind: Literal["combiner"], component: Any) -> Combiner: ...
@overload
def resolve(kind: Kind, component: Any) -> Any: ...
def resolve(kind: Kind, component: Any) -> Any:
    """A fresh, checked object for a spec string or for the user's own object, which is left alone."""
    if isinstance(component, str):
        component = from_spec(kind, component)
    if isinstance(component, type):
        raise ShiftkitError(f"Pass an object as the {NOUNS[kind]}, not its class: {component.__name__}().")
    if isinstance(component, CONTRACTS[kind]):
        for key, option in options_of(type(component)).items():
            option.check(getattr(component, key, option.default), name_of(component))
    elif not (kind == "learner" and hasattr(component, "fit") and _predicts(component)):
        also = " or a scikit-learn estimator" if kind == "learner" else ""
        raise ShiftkitError(
            f"The {NOUNS[kind]} must be a name, a shiftkit.plugin.{CONTRACTS[kind].__name__}{also}, "
            f"not {type(component).__name__}."
        )
    with blaming(f'Copying the {NOUNS[kind]} "{name_of(component)}"'):
        return clone(component)


def _predicts(estimator: Any) -> bool:
    """A stack shows its methods only once it is fitted, but its class has them."""
    return hasattr(estimator, "predict") or hasattr(type(estimator), "predict")


def name_of(component: Any) -> str:
    """The registered name of a component, with its package if another has the name too, or else that of its class."""
    entry = registry().entry_of(component)
    return registry().shortest_name(entry) if entry else type(component).__name__


def spec_of(component: Any) -> str:
    """A component as users would write it, without the options that were left at their defaults."""
    if isinstance(component, str):
        return component
    if not isinstance(component, WeightEstimator | Learner | Combiner):
        return " ".join(repr(component).split())
    changed = [
        f"{key}={_written(value, option)}"
        for key, option in options_of(type(component)).items()
        if repr(value := getattr(component, key, option.default)) != repr(option.default)
    ]
    return name_of(component) + (":" + ",".join(changed) if changed else "")


def _written(value: Any, option: Option) -> str:
    text = str(getattr(value, "__name__", value))
    if isinstance(value, float) and text.endswith(".0"):
        with suppress(ShiftkitError):
            if isinstance(option.parse(text[:-2], ""), float):
                return text[:-2]
    return text


def build_learner(learner: Any, task: str, seed: int) -> Any:
    """An unfitted scikit-learn estimator from a learner's name, a Learner, or an estimator."""
    result = resolve("learner", learner)
    if not isinstance(result, Learner):
        unseeded = [k for k, v in result.get_params().items() if k.endswith("random_state") and v is None]
        return result.set_params(**dict.fromkeys(unseeded, seed))
    if task not in result.tasks:
        raise ShiftkitError(f'The learner "{name_of(result)}" does not do {task}. Try "{default_for("linear-model")}".')
    with blaming(f'The learner "{name_of(result)}"'):
        return result.build(task, seed)
