import pytest

from shiftkit.testing import check_plugin


@pytest.mark.parametrize("name", ["nearest-neighbour", "lightgbm"])
def test_keeps_its_contract(name):
    check_plugin(f"shiftkit-neighbours/{name}")
