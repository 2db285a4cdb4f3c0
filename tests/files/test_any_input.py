"""Any input gives a result or a ShiftkitError, never another exception."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import shiftkit
from shiftkit import Moments, ShiftkitError
from shiftkit.data.features import LazyEncoder
from shiftkit.data.rows import Rows
from shiftkit.data.tables import as_table
from shiftkit.strategies.hooks import HOOKS
from shiftkit.strategies.registry import registry
from shiftkit.strategies.specs import resolve, spec_of

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None, suppress_health_check=HealthCheck)
TYPED = ["", " ", "NA", "1", "01", "1.0", "1,5", "1,234", "-", "12%", "$3", "1e400", "inf", "yes", "2024-01-02", "٣"]
words = st.sampled_from(TYPED) | st.text(max_size=4)
cells = st.one_of(words, st.floats(), st.integers(), st.booleans(), st.none(), st.dates(), st.lists(st.none()))
columns = st.one_of(*(st.lists(kind, min_size=6, max_size=6) for kind in (words, st.floats(), st.booleans(), cells)))


@seeded
@given(columns, columns)
def test_the_encoder(first, second):
    with suppress(ShiftkitError):
        source, target = (as_table(pd.DataFrame({"x": pd.Series(each, dtype=object)}), "a") for each in (first, second))
        encoder = LazyEncoder(source, [], None)()
        for table in (source, target):
            X = Rows(table, encoder).X
            assert X.shape == (6, len(encoder.features))
            assert np.isfinite(X).all()


names = st.sampled_from([entry.plugin.name for entry in registry().entries])
keys = st.sampled_from(["centers", "link", "upper", "alpha", "power", "model", "threshold", "nearest"]) | words
options = st.lists(st.tuples(keys, words | st.sampled_from(["0.5", "none", "linear"])).map("=".join), max_size=2)


@seeded
@given(st.sampled_from(list(HOOKS)), st.tuples(names, options.map(",".join)).map(":".join) | st.text())
def test_the_spec_parser(kind, spec):
    with suppress(ShiftkitError):
        found = resolve(kind, spec)
        assert resolve(kind, spec_of(found)).get_params() == found.get_params()


figures = st.fixed_dictionaries(
    {"variable": st.sampled_from(["age", "sex", "age*sex", ""]), "value": st.sampled_from([0, 0.5, 1, 30]) | cells},
    optional={
        "level": st.sampled_from(["F", "M", "<30", "30+", "40-20", "30+*F"]) | words,
        "statistic": st.sampled_from(["median", "sd", "p0", "q.", "total", "count", "population"]) | words,
        "where": st.sampled_from(["sex=F", "age>20 & sex!=M", "age<", "age=1-2"]) | words,
    },
)
sections = st.sampled_from(["means", "shares", "quantiles", "population", "where", "age", "sex", "F", "0.5"])
documents = st.recursive(cells, lambda inner: st.dictionaries(sections, inner, max_size=3))
ROWS = pd.DataFrame({"age": [20, 25, 35, 50], "sex": ["F", "M", "F", "M"]})


@settings(seeded, max_examples=400)
@given(document=st.lists(figures, max_size=3) | documents)
def test_the_moments_parser(tmp_path, document):
    (tmp_path / "m.json").write_text(json.dumps(document, default=str))
    with suppress(ShiftkitError):
        assert abs(shiftkit.weigh(ROWS, Moments.read(tmp_path / "m.json")).values.mean() - 1) < 1e-9


@seeded
@given(content=st.text('ab1,;\t"\n\r .', max_size=30).map(str.encode) | st.binary(max_size=30))
def test_the_reader(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    with suppress(ShiftkitError):
        assert shiftkit.read(tmp_path / "a.csv").size
