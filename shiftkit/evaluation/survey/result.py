"""What the results of `tabulate` and `regress` have in common."""

from abc import abstractmethod
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from shiftkit.base.as_text import WIDTH
from shiftkit.evaluation.analysis import analysis_facts
from shiftkit.weighing.result import Weights
from shiftkit.weighing.summary import Result


class Tabular(Result):
    """A result with one row of `frame` for each figure."""

    frame: pd.DataFrame
    level: float
    method: str
    """How the standard errors were found."""
    weights: Weights
    recipe: dict[str, Any]
    warnings: list[str]

    @abstractmethod
    def text(self, width: int = WIDTH) -> str:
        """The figures, laid out for a terminal of this width."""

    @abstractmethod
    def html(self) -> str:
        """The figures, laid out for a notebook."""

    def facts(self) -> dict[str, str]:
        return analysis_facts(self.weights, self.method)

    def doubts(self) -> list[str]:
        return self.warnings

    def weighing(self) -> Weights:
        return self.weights

    def write(self, path: str | PathLike[str], *, verbatim: bool = False) -> Path:
        """Write the figures to a file.

        Parameters
        ----------
        path : str or path
            A name that ends in .xlsx gives a formatted workbook. Any other gives `frame` in the format that it says.
        verbatim : bool, default False
            Whether to leave, in a text file, cells that a spreadsheet would take for formulas as they are.

        Returns
        -------
        pathlib.Path
            The file that was written.
        """
        from shiftkit.reporting.workbook import write_figures

        return write_figures(self, Path(path), verbatim=verbatim)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values. The figures are under "rows"."""
        rows = self.frame.to_dict("records")
        return self._json(rows=rows, level=self.level, method=self.method, weights=self.weights.to_dict())
