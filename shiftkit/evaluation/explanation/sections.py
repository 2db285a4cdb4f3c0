"""An explanation's plot and tables."""

from typing import TYPE_CHECKING

from shiftkit.base.display import Grid, Plot, Section
from shiftkit.evaluation.explanation.wording import interval, shown, signed

if TYPE_CHECKING:
    from shiftkit.evaluation.explanation.result import Explanation

_MOST_COLUMNS = 6  # With the other tables, they fill a terminal.
_WATERFALL = (
    "From the old figure to the new, step by step. Blue steps make up the mix, and orange ones behaviour. "
    "The thin line through each subtotal is the interval of the step that led to it."
)


def of(result: "Explanation") -> list[Section]:
    plot = Plot("waterfalls.waterfall", "The change, as steps of mix and of behaviour", _WATERFALL, of=result)
    sections = [Section("The change", [plot, _parts(result)])]
    is_told = result.mix.is_clear or result.columns["clear"].any()
    if not result.weights.uncovered_notice:
        title = "Columns that carry the mix"
        sections.append(Section(title, [_columns(result)], shown="always" if is_told else "workings"))
    if len(result.segments):
        sections.append(Section("Segments whose behaviour changed", [_segments(result)]))
    return sections


def _parts(result: "Explanation") -> Grid:
    def line(name: str) -> list[str]:
        part = result.parts[name]
        return [name.capitalize(), signed(result, part.value), interval(result, part.low, part.high)]

    lines = [["Old rows", shown(result, result.old), ""], line("mix")]
    if result.new is None:
        lines.append(["Expected in the new rows", shown(result, result.expected), ""])
    else:
        lines += [line("behaviour"), ["New rows", shown(result, result.new), ""], line("total")]
    note = ""
    if result.weights.uncovered_notice:
        note = "Mix and behaviour extrapolate beyond the old rows, which their intervals do not allow for."
    elif result.without_labels:
        note = "Where the new rows have no labels, behaviour is taken as unchanged."
    return Grid(["", "Value", f"{result.level * 100:g}% interval"], lines, numbers=(1, 2), note=note)


def _columns(result: "Explanation") -> Grid:
    largest = result.columns.head(_MOST_COLUMNS)
    others = result.columns.iloc[_MOST_COLUMNS:]
    lines = [
        [line["column"], signed(result, line["value"]), "yes" if line["clear"] else "no"]
        for line in largest.to_dict("records")
    ]
    if len(others):
        lines.append([f"and {len(others)} more", signed(result, others["value"].sum()), ""])
    return Grid(["Column", "Part of the mix", "Beyond sampling error"], lines, numbers=(1,))


def _segments(result: "Explanation") -> Grid:
    has_within = result.segments["within"].notna().all()
    lines = []
    for line in result.segments.to_dict("records"):
        cells = [line["segment"], f"{line['rows']:,}", signed(result, line["value"])]
        cells.append(interval(result, line["low"], line["high"]))
        if has_within:
            cells.append(signed(result, line["within"]))
        lines.append(cells)
    header = ["Segment", "New rows", "Part of behaviour", "Interval", "Change within"][: len(lines[0])]
    return Grid(header, lines, numbers=range(1, len(header)), note="The intervals allow for the search.")
