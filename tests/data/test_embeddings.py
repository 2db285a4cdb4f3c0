import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import shiftkit
from shiftkit import Sample, ShiftkitError, ShiftkitWarning

OLD = np.random.default_rng(0).normal(size=(150, 3))
NEW = np.random.default_rng(1).normal(0.2, size=(150, 3))
FORMS = {
    "arrays": lambda values: pd.DataFrame({"emb": list(values)}),
    "tuples": lambda values: pd.DataFrame({"emb": list(map(tuple, values))}),
    "arrow": lambda values: pa.table({"emb": pa.array(values.tolist(), pa.list_(pa.float64(), 3))}),
    "arrow type": lambda values: pa.table({"emb": values.tolist()}).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_embedding_weighs_as_its_numbers_would_in_columns(form):
    found = shiftkit.weigh(form(OLD), Sample(form(NEW)), weights="moment-matching")
    assert found.values == pytest.approx(shiftkit.weigh(OLD, Sample(NEW), weights="moment-matching").values)


def test_a_model_reads_new_lists_and_missing_ones():
    model = shiftkit.fit(FORMS["arrays"](OLD), OLD @ [1, 2, 3], None, learner="linear")
    predicted = model.predict(pd.DataFrame({"emb": [[1, 1, 1], None, []]}))
    assert predicted == pytest.approx([6, *[OLD.mean(axis=0) @ [1, 2, 3]] * 2], abs=0.1)
    with pytest.raises(ShiftkitError, match="3 numbers each, but that at row 1 has 2"):
        model.predict(pd.DataFrame({"emb": [[1, 1, 1], [1, 1]]}))
    with pytest.raises(ShiftkitError, match="list of numbers"):
        model.predict(pd.DataFrame({"emb": ["a", "b"]}))


@pytest.mark.parametrize("cells", [[["a"], ["b", "c"]], [[1], [2, 3]]])
def test_other_lists_are_named_for_what_they_are(cells):
    rows = pd.DataFrame({"tags": cells * 75, "x": OLD[:, 0]})
    with pytest.warns(ShiftkitWarning, match='"tags": lists'):
        shiftkit.weigh(rows, Sample(rows), weights="moment-matching")
