"""The jobs for which the core needs a strategy that the user did not name. Imports nothing heavy.

A plugin declares that it is the default for one with `Plugin(..., roles=("raking",))`. The core asks for it with
`registry.default_for("raking")`, and so never has to know the name of a plugin.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Role:
    kind: str
    """The kind of plugin that can fill it."""
    job: str
    """What such a plugin must do."""


ROLES = {
    "raking": Role("weights", "Meet published figures exactly"),
    "equal-weights": Role("weights", "Leave the design weights as they are, for any target: the baseline"),
    "given-weights": Role("weights", "Read weights from the column that its option `name` names"),
    "linear-model": Role("learner", "Fit a quick linear model, for both tasks and any number of rows"),
    "outcome-model": Role("learner", "Predict an outcome from the features, to correct an estimate"),
    "small-area-model": Role("learner", "Predict an outcome in every area. For intervals, its estimator has `draw`"),
    "full-correction": Role("combiner", "Train one model with the weights"),
    "no-correction": Role("combiner", "Train one model without the weights: the baseline"),
    "switch-by-importance": Role("combiner", "Choose a model by a row's importance, at its option `threshold`"),
}
