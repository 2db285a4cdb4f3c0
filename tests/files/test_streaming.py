"""How a table is stored, and how many jobs read it, changes nothing in the result."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from large import ROWS

import shiftkit
from shiftkit.plugin import WeightEstimator
from shiftkit.weighing import importance

FORMS = ["source.csv", "source.parquet", "parts"]
ROLES = {"y": "spend", "sample_weight": "design", "columns": ["age", "visits", "region", "member"]}


@pytest.fixture(scope="module")
def weigh(tables):
    """Weighs the source, as a frame or streamed from one of its forms."""
    folder, source, target = tables

    @cache
    def weighed(case, form=None, n_jobs=None):
        rows = shiftkit.Sample(shiftkit.scan(folder / "target") if form else target)
        known, weights = {
            "moments": (shiftkit.Moments.read(folder / "moments.csv"), "moment-matching"),
            "raking": (shiftkit.Moments.read(folder / "shares.csv"), "moment-matching"),
            "bounded": (rows, "moment-matching:link=logistic,upper=6"),
            "ulsif": (rows, "ulsif:centers=30"),
            "selection": (shiftkit.Selection("chance"), "known-selection"),
        }[case]
        return shiftkit.weigh(
            shiftkit.scan(folder / form) if form else source, known, weights=weights, **ROLES, n_jobs=n_jobs
        )

    return weighed


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", ["moments", "raking", "bounded", "ulsif", "selection"])
def test_streamed_weights_are_those_in_memory(weigh, never_loaded, case, form):
    streamed, held = weigh(case, form), weigh(case)
    assert held.values.std() > 0.3
    np.testing.assert_allclose(streamed.values, held.values, rtol=0, atol=1e-6)
    pd.testing.assert_frame_equal(streamed.balance, held.balance, rtol=1e-6, atol=1e-6)
    assert streamed.missing == held.missing
    assert not any("stream" in warning for warning in streamed.warnings)


def test_streamed_weights_meet_the_figures(weigh, tables):
    source, weights = tables[1], weigh("moments", "parts").values
    assert np.average(source["age"], weights=weights) == pytest.approx(42.5, abs=1e-7)
    assert np.average(source["spend"], weights=weights) == pytest.approx(125, abs=1e-7)
    assert np.average(source["region"] == "Isles", weights=weights) == pytest.approx(0.001, abs=1e-9)


@pytest.mark.parametrize(
    ("case", "form"), [("moments", None), ("ulsif", None), ("moments", "source.csv"), ("ulsif", "parts")]
)
def test_two_jobs_give_the_same_bits_as_one(weigh, case, form):
    np.testing.assert_array_equal(weigh(case, form, n_jobs=2).values, weigh(case, form).values)


@pytest.mark.parametrize("form", FORMS)
def test_streamed_predictions_are_those_in_memory(tables, never_loaded, form):
    folder, source, target = tables
    options = {"weights": "ulsif:centers=20", "learner": "linear", "combiner": "hybrid-threshold:threshold=1"}
    model = shiftkit.fit(source[::50][[*target, "spend"]], "spend", shiftkit.Sample(target), **options)
    np.testing.assert_allclose(model.predict(shiftkit.scan(folder / form)), model.predict(source), rtol=0, atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_the_command_line_writes_every_streamed_row_in_order(cli, tables, weigh, never_loaded, form):
    folder, source, _ = tables
    line = "weigh --stream --label spend --sample-weight design -o out.parquet --json --moments"
    result = cli(line, str(folder / "moments.csv"), str(folder / form))
    written = pd.read_parquet("out.parquet")
    assert json.loads(result.stdout)["rows"] == ROWS
    np.testing.assert_allclose(written.pop("shift_weight"), weigh("moments").values, rtol=0, atol=1e-6)
    pd.testing.assert_frame_equal(written, source)


def test_the_command_line_predicts_the_same_streamed_or_not(cli, tables):
    folder, source, _ = tables
    rows = source[::50][["age", "region", "member"]]
    model = shiftkit.fit(rows[["age", "region"]], rows["member"], None, "uniform", "linear", "unweighted")
    shiftkit.save(model, "model.shiftkit")
    for way in ("stream", "no-stream"):
        cli(f"predict model.shiftkit --{way} --probabilities -o {way}.parquet", str(folder / "parts"))
    pd.testing.assert_frame_equal(pd.read_parquet("stream.parquet"), pd.read_parquet("no-stream.parquet"), atol=1e-6)


@dataclass
class Tilt(WeightEstimator):
    """Looks at all rows at once, and so cannot stream."""

    def fit(self, shift):
        self.slope_ = shift.target.X[:, 0].mean() - shift.source.X[:, 0].mean()
        self.rows_ = len(shift.source)

    def importance(self, rows):
        return np.exp(self.slope_ * rows.X[:, 0])

    def describe(self):
        return {"slope": self.slope_, "rows": self.rows_}


def test_an_estimator_that_cannot_stream_says_on_how_many_rows_it_was_fitted(tables, never_loaded, monkeypatch):
    folder, source, target = tables
    monkeypatch.setattr(importance, "STAND_IN_ROWS", 5000)
    with pytest.warns(shiftkit.ShiftkitWarning, match="cannot stream.* 5,000 random rows"):
        found = shiftkit.weigh(shiftkit.scan(folder / "parts"), shiftkit.Sample(target), weights=Tilt(), columns="age")
    assert found.details["rows"] == 5000
    # Between normal distributions of one spread, the slope is the distance of their means in units of it.
    assert found.details["slope"] == pytest.approx(0.5, abs=0.08)
    expected = np.exp(found.details["slope"] * source["age"] / source["age"].std(ddof=0))
    np.testing.assert_allclose(found.values, expected / expected.mean())


@pytest.mark.parametrize("lazy", [False, True])
def test_a_streamed_source_that_is_held_whole_keeps_its_cross_fitted_weights(tmp_path, lazy):
    rng = np.random.default_rng(0)
    source, target = (pd.DataFrame({"x": rng.normal(mean, size=400)}) for mean in (0, 1))
    source.to_parquet(tmp_path / "source.parquet")
    options = {"target": shiftkit.Sample(target), "weights": "classifier:model=linear"}
    with pytest.warns(shiftkit.ShiftkitWarning, match="cannot stream"):
        streamed = shiftkit.weigh(shiftkit.scan(tmp_path / "source.parquet"), **options, lazy=lazy)
    assert not streamed.is_equal
    np.testing.assert_allclose(streamed.values, shiftkit.weigh(source, **options).values)


class Rooted(Tilt):
    weighs_new_rows = False


def test_an_estimator_that_needs_every_row_is_refused(tables):
    folder, _, target = tables
    with pytest.raises(shiftkit.ShiftkitError, match=r"needs every row in memory.*--no-stream"):
        shiftkit.weigh(shiftkit.scan(folder / "parts"), shiftkit.Sample(target), weights=Rooted(), columns="age")


@dataclass
class ByFirstFeature(WeightEstimator):
    """Asks for encoded rows only inside its blocks."""

    targets = ("moments",)
    streams = True

    def fit(self, shift):
        """There is nothing to learn."""

    def importance(self, rows):
        return np.exp(rows.X[:, 0] / 4)


def test_an_encoder_first_needed_in_a_worker_is_kept_for_new_rows(tables):
    folder, source, _ = tables
    known = shiftkit.Moments(means={"age": 40})
    found = shiftkit.weigh(shiftkit.scan(folder / "parts"), known, weights=ByFirstFeature(), columns="age", n_jobs=2)
    np.testing.assert_allclose(found.importance(source[:10]), found.values[:10])


def test_files_of_a_folder_may_differ_in_types_and_be_partitioned(tmp_path):
    parts = {
        "region=North": pd.DataFrame({"age": [20, 30, 40], "code": ["a", "b", "a"]}),
        "region=South%20East": pd.DataFrame({"code": [None, None], "age": [35.5, 60.5]}),
    }
    for name, frame in parts.items():
        (tmp_path / name).mkdir()
        frame.to_parquet(tmp_path / name / "part.parquet")
    (tmp_path / "_SUCCESS").touch()
    known = shiftkit.Moments(means={"age": 40}, shares={"region": {"North": 0.5, "South East": 0.5}})
    weights = shiftkit.weigh(shiftkit.scan(tmp_path), known).values
    assert weights @ [20, 30, 40, 35.5, 60.5] / 5 == pytest.approx(40)
    assert weights[:3].sum() == pytest.approx(2.5)


def test_a_bad_cell_is_placed_by_its_file_and_row(tmp_path):
    ages = np.linspace(20, 60, 200)
    pd.DataFrame({"age": ages}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"age": np.r_[ages[:6], np.inf]}).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(shiftkit.ShiftkitError, match=r"infinite at row 7 of .*b\.parquet"):
        shiftkit.weigh(shiftkit.scan(tmp_path), shiftkit.Moments(means={"age": 45}))


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("moments", {}),
        ("moments", {"sample_weight": None, "missing": {"age": [38.5]}}),
        ("rows", {}),
        ("selection", {"trim": 2.5}),
    ],
    ids=["figures", "a code and no design weights", "rows", "trimmed"],
)
def test_weights_that_are_never_held_give_the_same_summary_and_file(tables, tmp_path, case, options):
    folder, source, target = tables
    known, weights = {
        "moments": (shiftkit.Moments(means={"age": 47}, shares={"member": {"yes": 1, "no": 0}}), "auto"),
        "rows": (shiftkit.Sample(target), "ulsif:centers=10"),
        "selection": (shiftkit.Selection("chance"), "auto"),
    }[case]
    rows, options = shiftkit.scan(folder / "parts"), {**ROLES, **options, "weights": weights}
    held = shiftkit.weigh(source, known, **options)
    lazy = shiftkit.weigh(rows, known, lazy=True, **options)
    summary = lazy.to_dict()
    shiftkit.write(rows, f"{tmp_path}/out/", {"weight": lazy.column(population=2 * ROWS)})
    assert not {"values", "source_importance"} & set(vars(lazy))
    for key in ("verdict", "dropped", "missing", "shifted", "warnings"):
        assert summary[key] == held.to_dict()[key], key
    assert [lazy.effective_size, *lazy.heaviest] == pytest.approx([held.effective_size, *held.heaviest])
    pd.testing.assert_frame_equal(lazy.balance, held.balance, atol=1e-6)
    np.testing.assert_allclose(held.values[lazy.heaviest.index], held.heaviest, rtol=1e-6)
    written = pd.read_parquet(tmp_path / "out")
    np.testing.assert_allclose([written.pop("weight") / 2, lazy.values], [held.values] * 2, rtol=0, atol=1e-6)
    pd.testing.assert_frame_equal(written, source)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, shiftkit.ShiftkitError])
def test_a_folder_is_replaced_whole_or_not_at_all(tables, tmp_path, failure):
    def fails_late(frame):
        if frame.index[0] > ROWS / 2:
            raise failure
        return np.zeros(len(frame))

    rows, out = shiftkit.scan(tables[0] / "parts"), f"{tmp_path}/out/"
    shiftkit.write(rows, out, {"n": np.arange(ROWS)})
    with pytest.raises(failure):
        shiftkit.write(rows, out, {"n": fails_late})
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert list(shiftkit.read(out)["n"]) == list(range(ROWS))
    shiftkit.write(tables[1][:5], out, {"n": range(5)})
    assert len(shiftkit.read(out)) == 5


def test_a_folder_with_other_files_or_with_the_input_is_not_replaced(cli, source):
    Path("mine").mkdir()
    source.to_parquet("mine/part-00000.parquet")
    assert "not a folder of parts" in cli("weigh source.csv --moments moments.csv -o mine/", ok=False).stderr
    shiftkit.write(source, "out/", {})
    assert "would overwrite" in cli("weigh out/part-00000.parquet --moments moments.csv -o out/", ok=False).stderr
    Path("out/part-00001.parquet").write_text("notes")
    assert "not a folder of parts" in cli("weigh source.csv --moments moments.csv -o out/", ok=False).stderr


def test_a_dask_frame_gives_the_weights_and_predictions_of_a_pandas_frame(X, y, tmp_path):
    frame = pytest.importorskip("dask.dataframe").from_pandas(X.assign(y=y), npartitions=4)
    frame, rows = frame[frame["age"] > 30], X.assign(y=y)[X["age"] > 30]
    known = shiftkit.Moments(means={"age": 45}, shares={"sex": {"F": 0.6, "M": 0.4}})
    np.testing.assert_allclose(shiftkit.weigh(frame, known).values, shiftkit.weigh(rows, known).values, atol=1e-6)
    model = shiftkit.fit(frame, "y", known, learner="linear", combiner="weighted")
    shiftkit.write(frame, f"{tmp_path}/out/", {"prediction": model.predict})
    assert len(list((tmp_path / "out").iterdir())) == 4
    np.testing.assert_allclose(shiftkit.read(tmp_path / "out")["prediction"], model.predict(rows))
    np.testing.assert_allclose(model.predict(frame), model.predict(rows))
