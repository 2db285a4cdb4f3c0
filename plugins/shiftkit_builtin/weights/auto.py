"""The default weight estimator."""

from dataclasses import dataclass

from shiftkit.plugin import WeightEstimator
from shiftkit_builtin.weights.given import ANY_TARGET, KnownSelection, Uniform
from shiftkit_builtin.weights.moment_matching.estimator import MomentMatching
from shiftkit_builtin.weights.ulsif import ULSIF


@dataclass
class Auto(Uniform):
    """Chooses by the kind of target."""

    targets = ANY_TARGET

    def for_target(self, kind: str) -> WeightEstimator:
        return {"moments": MomentMatching, "selection": KnownSelection, "none": Uniform, "sample": ULSIF}[kind]()
