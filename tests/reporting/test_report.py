import re
import subprocess
import sys
import warnings
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import shiftkit
from shiftkit import Moments, Sample, Selection, ShiftkitError, plots
from shiftkit.base.display import Grid, Section
from shiftkit.base.text import rounded
from shiftkit.weighing.summary import Result

ODD_NAMES = ["<script>alert(1)</script>", "$x$", r"$\bad{$", "say \"hi\" & 'bye'", "_private", "年齢"]
FIGURES = Moments(means={"age": 42.5}, shares={"sex": {"F": 0.6, "M": 0.4}})
QUICK = {"weights": "moment-matching"}


class Page(HTMLParser):
    """What a reader gets: the tags, the prose of each section, and the text of each plot."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.sections, self.plots = set(), [], {}, []
        self._section, self._in_plot = None, False
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.sections = {name: " ".join(text.split()) for name, text in self.sections.items()}

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs
        if tag == "section":
            self._section = dict(attrs)["id"]
        elif tag == "svg":
            self._in_plot = True
            self.plots.append([])
        elif tag in ("td", "dd"):
            self.handle_data(" ")

    def handle_endtag(self, tag):
        self._in_plot &= tag != "svg"

    def handle_data(self, data):
        if self._in_plot:
            self.plots[-1].append(data)
        elif self._section:
            self.sections[self._section] = self.sections.get(self._section, "") + data


@pytest.fixture
def report(tmp_path):
    return lambda result, **options: Page(result.report(tmp_path / "report.html", **options))


def marks(ax, label):
    return next(mark for mark in ax.get_children() if mark.get_label() == label)


@pytest.mark.parametrize("kind", ["moments", "sample", "selection", "none"])
def test_every_kind_of_target_gives_a_page_that_stands_alone(report, X, target, kind):
    chance = Selection(lambda rows: rows["age"] / 100)
    known = {"moments": FIGURES, "sample": Sample(target), "selection": chance, "none": None}[kind]
    found = shiftkit.weigh(X, known, random_state=17, **(QUICK if kind == "sample" else {}))
    page = report(found)
    assert list(page.sections) == ["verdict", "balance", "weights", "reproduce"]
    assert found.verdict in page.sections["verdict"]
    assert len(page.plots) == {"moments": 4, "sample": 6, "selection": 5, "none": 0}[kind]
    assert ("Largest imbalance after" in page.sections["verdict"]) == (kind in ("moments", "sample"))
    assert re.search(r"shiftkit\.weigh\(.*Seed 17.*scikit-learn \d", page.sections["reproduce"])
    assert all(value.startswith(("#", "data:")) for name, value in page.attributes if name.endswith(("href", "src")))


def test_a_fit_claims_no_gain_and_shows_the_hybrids_curve(report, X, y):
    plain = report(shiftkit.fit(X, y, FIGURES, learner="ols"))
    assert "not known from this fit" in plain.sections["gain"]
    model = shiftkit.fit(X, y, FIGURES, learner="ols", combiner="hybrid-threshold")
    assert list(report(model).sections)[:2] == ["verdict", "gain"]
    curve, *_, chosen = plots.gain_curve(model).lines
    importance = model.weighing().source_importance
    assert chosen.get_xdata()[0] == pytest.approx(np.clip(model.combiner_.threshold_, min(importance), max(importance)))
    assert chosen.get_ydata()[0] == max(curve.get_ydata())


def test_a_comparison_shows_intervals_and_what_could_not_run(report, X, y):
    table = shiftkit.compare(X, y, FIGURES, weights=["auto", "ulsif"], learners="ols", combiners="weighted")
    page = report(table)
    assert table.verdict in page.sections["verdict"]
    assert table["error"].iloc[-1] in page.sections["gain"]
    drawn = [segment[:, 0] for segment in marks(plots.candidates(table), "95% interval").get_segments()]
    np.testing.assert_allclose(drawn, table[["low", "high"]].dropna())


def test_the_command_line_reports_its_command_and_each_warning_once(cli, source, monkeypatch):
    source.assign(id=[f"p{at}" for at in source.index]).to_csv("source.csv", index=False)
    line = "estimate source.csv --target target.csv --weights moment-matching --column income --report page.html"
    monkeypatch.setattr(sys, "argv", ["shiftkit", *line.split()])
    cli(line)
    page = Page("page.html")
    assert f"shiftkit {line}" in page.sections["reproduce"]
    assert 'the mean of "income"' in page.sections["verdict"]
    assert page.sections["verdict"].count('Left out "id"') == 1


def test_heaviest_rows_and_missing_values_are_the_sources_own(report, X):
    X.index += 1000
    X.loc[1000:1039, "sex"] = None
    found = shiftkit.weigh(X, FIGURES)
    at = found.values.argmax()
    text = report(found).sections["weights"]
    assert re.search(rf"{1000 + at} {found.values[at]:.3g} \S+% {X['age'].iloc[at]:g} ", text)
    assert "sex 40 10.0%" in text


def test_users_text_stays_text(report):
    rng = np.random.default_rng(0)
    source, target = (pd.DataFrame({name: rng.choice(ODD_NAMES, 200) for name in ODD_NAMES}) for _ in range(2))
    found = shiftkit.weigh(source, Sample(target), **QUICK)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        page = report(found, command="<script>a</script>", warnings=["<img src=x>"])
    assert not page.tags & {"script", "img"}
    assert "<img src=x>" in page.sections["verdict"]
    assert set(ODD_NAMES) <= set(page.plots[0])
    assert all(set(ODD_NAMES[1:]) <= set(plot) for plot in page.plots[1:7])


def test_every_kind_of_figure_can_be_drawn(X):
    figures = Moments(medians={"age": 40}, functions={"old": (lambda rows: rows["age"] > 50, 0.15)})
    figures += Moments(means={"age": 40}, sds={"age": 10}, where="region=North")
    figures += Moments(
        shares={("sex", "age"): {("F", "0-39"): 25, ("F", "40+"): 25, ("M", "0-39"): 25, ("M", "40+"): 25}}
    )
    found = shiftkit.weigh(X, figures)
    axes = {name: plots.distribution(found, variable=name) for name in found.balance["variable"].unique()}
    assert marks(axes["age"], "Target median").get_xdata()[0] == 40
    assert marks(axes["old"], "Target mean").get_xdata()[0] == 0.15
    assert [bar.get_width() for bar in axes["sex*age"].containers[1]] == pytest.approx([0.25] * 4)


def test_200_variables_give_a_short_plot_of_the_worst_and_a_table_of_all(report):
    X = np.random.default_rng(0).normal(size=(2000, 200))
    means = {f"x{at}": 0.4 if at == 150 else 0.0 for at in range(200)}
    page = report(shiftkit.weigh(X, Moments(means=means)))
    plotted = [text for text in page.plots[0] if text in means]
    assert (len(plotted), plotted[0]) == (25, "x150")
    assert set(means) <= set(page.sections["balance"].split())


def test_a_million_streamed_rows_give_a_small_page_and_are_never_loaded(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.normal(size=1_000_000), "b": rng.integers(0, 2, 1_000_000)})
    rows.to_parquet(tmp_path / "rows.parquet")
    table = shiftkit.scan(tmp_path / "rows.parquet")
    found = shiftkit.weigh(table, Moments(means={"a": 0.5, "b": 0.6}))
    monkeypatch.setattr(type(table), "load", lambda _: pytest.fail("All rows were loaded."))
    assert found.report(tmp_path / "report.html").stat().st_size < 2_000_000


def test_plots_show_the_results_numbers_on_the_given_axes(X, target):
    found = shiftkit.weigh(X, Sample(target), **QUICK)
    axes = list(Figure().subplots(4))
    all_plots = (plots.balance, plots.distribution, plots.weights, plots.overlap)
    assert [plot(found, ax) for plot, ax in zip(all_plots, axes, strict=True)] == axes
    gap = (target["age"].mean() - X["age"].mean()) / X["age"].std(ddof=0)
    assert marks(axes[0], "Source").get_xdata()[0] == pytest.approx(gap)
    for side, mean in {"Source": X["age"].mean(), "Weighted": target["age"].mean()}.items():
        shares, edges, _ = marks(axes[1], side).get_data()
        assert shares @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(mean, abs=0.5)
    assert marks(axes[2], "Source rows").get_data().values.sum() == len(X)


@pytest.mark.parametrize("plot", [plots.gain_curve, plots.candidates, plots.overlap])
def test_a_plot_that_a_result_lacks_is_refused(X, plot):
    with pytest.raises(ShiftkitError):
        plot(shiftkit.weigh(X, FIGURES))


def test_the_users_style_does_not_change_the_page(tmp_path, X):
    found = shiftkit.weigh(X, Moments(means={"age": 42.5}))
    first = found.report(tmp_path / "a.html").read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "axes.facecolor": "black"}):
        assert found.report(tmp_path / "b.html").read_bytes() == first


def test_plotting_changes_no_setting_and_chooses_no_backend(tmp_path):
    script = """
import sys, matplotlib
before = dict(dict.items(matplotlib.rcParams))
import shiftkit, shiftkit.plots
found = shiftkit.weigh([20.0, 30.0, 40.0], shiftkit.Moments(means={"x0": 32}))
shiftkit.plots.balance(found).figure.savefig("plot.png")
found.report("report.html")
assert dict(dict.items(matplotlib.rcParams)) == before and "matplotlib.pyplot" not in sys.modules
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout == b""
    )


def test_a_loaded_model_explains_itself_and_leaves_an_earlier_report_whole(tmp_path, X, y):
    shiftkit.save(shiftkit.fit(X, y, FIGURES, learner="ols"), tmp_path / "model.shiftkit")
    (earlier := tmp_path / "report.html").write_text("earlier")
    with pytest.raises(ShiftkitError, match="when fitting"):
        shiftkit.load(tmp_path / "model.shiftkit").report(earlier)
    assert earlier.read_text() == "earlier"


@pytest.mark.parametrize("function", ["weigh", "fit", "compare", "estimate"])
def test_notebook_summaries_are_short_and_keep_text_as_text(tmp_path, X, y, function):
    X, figures = X.rename(columns={"age": ODD_NAMES[0]}), Moments(means={ODD_NAMES[0]: 44})
    options = {"fit": {"learner": "ols"}, "compare": {"learners": "ols"}}.get(function, {})
    result = getattr(shiftkit, function)(*((X, figures) if function == "weigh" else (X, y, figures)), **options)
    summary = result._repr_html_()
    (path := tmp_path / "summary.html").write_text(f'<section id="all">{summary}</section>', encoding="utf-8")
    page = Page(path)
    assert "script" not in page.tags
    assert all(text in page.sections["all"] for text in (result.verdict, ODD_NAMES[0], "Effective size"))
    assert len(summary) < 5000


class Tally(Result):
    """A kind of result that the renderers have never met."""

    has_weights = False
    verdict = "Two <b>kinds</b>."

    def facts(self):
        return {"Assumes": "No <i>more</i>", "Method": "By <u>hand</u>"}

    def doubts(self):
        return ["A <s>doubt</s>"]

    def sections(self):
        grid = Grid(["Kind", "Count"], [["[red]<script>", "12"]], numbers=[1])
        return [
            Section("<em>Counts</em>", [grid]),
            Section("Balance", ["For the page."], shown="page"),
            Section("Steps", ["In the workings."], shown="workings"),
        ]


def test_a_new_result_has_every_form_from_its_description_and_its_text_stays_text(report, tmp_path):
    result = Tally()
    short, long = repr(result), result.summary()
    assert all(text in short for text in (result.verdict, "[red]<script>", "No <i>more</i>", "A <s>doubt</s>"))
    assert [text in short for text in ("By <u>hand</u>", "In the workings.")] == [False, False]
    assert [text in long for text in ("By <u>hand</u>", "In the workings.", "For the page.")] == [True, True, False]

    (notebook := tmp_path / "notebook.html").write_text(f'<section id="all">{result._repr_html_()}</section>')
    for page in (report(result), Page(notebook)):
        text = " ".join(page.sections.values())
        assert not page.tags & {"script", "i", "u", "s", "em"}
        assert "details" in page.tags
        assert all(each in text for each in (result.verdict, "[red]<script> 12", "By <u>hand</u>", "In the workings."))
    assert list(report(result).sections) == ["verdict", "em-counts-em", "balance-2", "reproduce"]


@pytest.mark.parametrize(
    ("value", "standard_error", "text"),
    [
        (1376.2184, 11.3, "1,376"),
        (1376.2184, 0.113, "1,376.22"),
        (-0.0004, 0.2, "0.00"),
        (0.0000312, 0.0000041, "0.0000312"),
        (42.50000001, 1e-12, "42.5"),
        (0.25, float("nan"), "0.25"),
        (float("nan"), 1, ""),
    ],
)
def test_a_figure_has_the_digits_that_its_standard_error_supports(value, standard_error, text):
    assert rounded(value, standard_error) == text
