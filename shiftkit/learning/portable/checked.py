"""Parts whose arrays may come from a damaged or hostile file."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np


@dataclass(eq=False)
class Checked:
    """However it is loaded, it passes through its constructor, and so through the checks of `__post_init__`."""

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)


class Damaged(ValueError):
    """Data that no fit could have given."""


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise Damaged(fault)


def require_array(array: Any, name: str, kind: str, *shape: int | None) -> None:
    """`kind` is NumPy's letter for the type, and None in `shape` allows any length."""
    fits = isinstance(array, np.ndarray) and array.dtype.kind == kind and array.ndim == len(shape)
    fits = fits and all(wanted in (None, result) for wanted, result in zip(shape, array.shape, strict=True))
    require(fits, f"the array of {name} has the wrong type or shape")


def require_finite(array: Any, name: str, *shape: int | None) -> None:
    require_array(array, name, "f", *shape)
    require(np.isfinite(array).all(), f"the {name} are not all finite")
