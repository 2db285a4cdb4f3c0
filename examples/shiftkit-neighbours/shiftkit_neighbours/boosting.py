from dataclasses import dataclass
from typing import Annotated, Any

from lightgbm import LGBMClassifier, LGBMRegressor

from shiftkit.plugin import Learner, Range


@dataclass
class LightGBM(Learner):
    """LightGBM's gradient-boosted trees, with its own names and defaults for the options."""

    n_estimators: Annotated[int, Range(least=1)] = 100
    learning_rate: Annotated[float, Range(above=0)] = 0.1
    num_leaves: Annotated[int, Range(least=2)] = 31
    min_child_samples: Annotated[int, Range(least=1)] = 20

    def build(self, task: str, seed: int) -> Any:
        model = LGBMRegressor if task == "regression" else LGBMClassifier
        # shiftkit spreads whole fits over the cores, and standard output may be carrying the user's rows.
        return model(**self.get_params(), random_state=seed, n_jobs=1, verbose=-1)
