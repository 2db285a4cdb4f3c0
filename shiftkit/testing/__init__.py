"""The conformance kit: does a plugin keep its contract?

>>> from shiftkit.testing import check_plugin
>>> check_plugin("uniform")

`shiftkit plugins check` runs the same checks.
"""

from shiftkit.testing.running import Outcome, check_plugin, checks_for, run_checks

__all__ = ["Outcome", "check_plugin", "checks_for", "run_checks"]
