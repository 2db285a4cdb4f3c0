import numpy as np
import pandas as pd
import pytest

from shiftkit import ShiftkitError, ShiftkitWarning
from shiftkit.data.blanks import with_blanks_settled
from shiftkit.data.features import LazyEncoder
from shiftkit.data.rows import Rows
from shiftkit.data.tables import MemoryTable


def rows(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=3000)
    return pd.DataFrame({"x": x, "z": 0.8 * x + 0.6 * rng.normal(size=3000), "g": rng.choice(["a", "b"], 3000)})


def settled(target):
    source = MemoryTable(rows(0)[list(target)])
    return with_blanks_settled(Rows(MemoryTable(target), LazyEncoder(source, [], None)()), seed=0)


@pytest.mark.parametrize("columns", [["z", "x"], ["z", "g"], ["z"]])
def test_filled_cells_keep_the_distribution(columns):
    whole = rows(1)[columns]
    with pytest.warns(ShiftkitWarning, match='"z" is missing in 40%'):
        X = settled(whole.assign(z=whole.z.mask(whole.index < 1200))).matrix(scaled=False)[:1200]
    assert X[:, 0].std() == pytest.approx(1, abs=0.08)
    assert np.corrcoef(X.T if X.shape[1] > 1 else [X[:, 0], np.arange(1200)])[0, 1] == pytest.approx(
        0.8 * ("x" in columns), abs=0.08
    )


def test_a_number_that_is_mostly_blank_plays_no_part():
    target = rows(1)
    with pytest.warns(ShiftkitWarning, match='"z" is missing in most rows'):
        assert settled(target.assign(z=target.z.mask(target.index > 300))).encoder.names == ["x", "g"]
    with pytest.raises(ShiftkitError, match='"z" is missing in all rows'):
        settled(target[["z"]] * np.nan)
