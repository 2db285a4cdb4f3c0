"""The benchmark's candidates, side by side."""

from typing import Any

from matplotlib.axes import Axes

from shiftkit.base.errors import ShiftkitError
from shiftkit.plots import canvas

_LABELS = {"weight_error": "Weight error", "loss_ratio": "Loss over unweighted", "seconds": "Seconds"}
_NAMES = ["weights", "learner", "combiner"]


def ranking(result: Any, ax: Axes | None = None, *, measure: str | None = None) -> Axes:
    """A benchmark's candidates, the best on top, with two standard errors each way.

    `measure` is weight_error, loss_ratio or seconds. Without it or `ax`, the figure has a panel for each.
    """
    table = getattr(result, "frame", None)
    if table is None or "loss_ratio" not in table or measure not in (None, *_LABELS):
        raise ShiftkitError("Only a benchmark has a ranking to plot, by weight_error, loss_ratio or seconds.")
    table = table.dropna(subset="seconds").reset_index(drop=True)
    measures = [measure] if measure else [name for name in _LABELS if table[name].notna().any()] or ["seconds"]
    if ax is None:
        figure: Any = canvas.axes(None, canvas.WIDE, 0.9 + 0.3 * max(len(table), 2)).figure
        figure.clear()
        panels: list[Axes] = list(figure.subplots(1, len(measures), sharey=True, squeeze=False)[0])
    else:
        panels = [ax]
    for panel, name in zip(map(canvas.axes, panels), measures, strict=False):
        if name == "seconds":
            panel.barh(table.index, table[name], 0.5, color=canvas.GUIDE)
        else:
            panel.axvline(1, color=canvas.SOURCE, linewidth=1.2, linestyle=":")
            panel.errorbar(table[name], table.index, xerr=2 * table[f"{name}_se"], fmt="o", color=canvas.WEIGHTED, ms=5)
        panel.set_xlabel(_LABELS[name])
        panel.tick_params(axis="y", length=0)
        canvas.number_ticks(panel.xaxis)
    parts = table[[name for name in _NAMES if table[name].nunique() > 1] or _NAMES[:1]].to_numpy()
    canvas.name_lines(panels[0], [" · ".join(canvas.shortened(part, 24) for part in row) for row in parts], 60)
    return panels[0]
