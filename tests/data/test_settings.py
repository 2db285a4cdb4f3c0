import inspect

import pytest
from sklearn.base import clone

import shiftkit
from shiftkit.base.errors import suggestion
from shiftkit.problem.settings import Settings, takes

ROWS = {"a": [1.0, 2, 3, 4] * 5, "b": [1.0, 0, 0, 5, 2] * 4, "y": [float(at) for at in range(20)]}


def test_a_docstring_gains_the_shared_arguments_that_it_does_not_describe():
    @takes(Settings)
    def function(X, size, trim=None, **settings):
        """Do it.

        Parameters
        ----------
        trim, size : float
            Its own words.

        Returns
        -------
        int
        """

    lines = function.__doc__.splitlines()
    entries = [line.split(" : ")[0] for line in lines if " : " in line]
    assert entries[:2] == ["X", "trim, size"]
    assert set(entries[2:]) == set(inspect.signature(function).parameters) - {"X", "trim", "size"}
    assert lines[-4:] == ["", "Returns", "-------", "int"]


def test_features_is_another_name_for_columns():
    assert shiftkit.fit(ROWS, "y", None, learner="linear", features="a").summary_["features"] == ["a"]
    model = clone(shiftkit.ShiftRegressor(learner="linear", features=["b"]))
    assert model.fit(ROWS, "y").summary_["features"] == ["b"]
    with pytest.raises(shiftkit.ShiftkitError, match="Give one of them"):
        shiftkit.weigh(ROWS, None, features="a", columns="b")


def test_a_message_that_lists_choices_lists_them_all():
    assert '"c39"' in suggestion("zzz", [f"c{at}" for at in range(40)])
