"""Does a plugin keep its contract, and is it any good?

>>> from shiftkit.testing import check_plugin
>>> check_plugin("uniform")

`shiftkit plugins check` runs the same checks, and `shiftkit benchmark` is `benchmark`.
"""

from shiftkit.testing.benchmarking.benchmark import benchmark
from shiftkit.testing.benchmarking.result import Benchmark
from shiftkit.testing.running import Outcome, check_plugin, checks_for, run_checks

__all__ = ["Benchmark", "Outcome", "benchmark", "check_plugin", "checks_for", "run_checks"]
