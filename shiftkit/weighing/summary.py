"""What all results have in common: one description, from which their text, notebook HTML and page are made."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from shiftkit.base.as_text import WIDTH, Text
from shiftkit.base.display import Description, Section
from shiftkit.base.errors import ShiftkitError, counted
from shiftkit.base.text import to_json

if TYPE_CHECKING:
    import pandas as pd

    from shiftkit.weighing.result import Weights


class Result(ABC):
    """An answer, with what it assumes, what needs attention, and its workings.

    Printed, a result gives a few lines. `summary()` adds the workings, `report(path)` writes a page with plots,
    `frame` has the figures as a plain DataFrame, and `to_dict()` has everything as plain values.
    """

    key_fact_names: ClassVar[tuple[str, ...]] = ("Assumes",)
    """How the names start of those `facts` that every reader needs. The other facts are workings."""
    has_weights: ClassVar[bool] = True
    """Whether `weighing` has an answer, whose balance and spread the page then shows."""

    if TYPE_CHECKING:  # A subclass may give it as a field or as a property.

        @property
        def frame(self) -> pd.DataFrame:
            """The figures, one a row."""

    @property
    @abstractmethod
    def verdict(self) -> str:
        """The outcome in plain words."""

    @abstractmethod
    def facts(self) -> dict[str, str]:
        """The lines of the summary, workings included."""

    @abstractmethod
    def doubts(self) -> list[str]:
        """The warnings that were issued while this result was made."""

    def weighing(self) -> "Weights":
        """The weights behind this result."""
        raise ShiftkitError(f"A {type(self).__name__} does not rest on one set of weights.")

    def sections(self) -> list[Section]:
        """The result's own tables and plots."""
        return []

    def scope(self) -> str:
        """What was compared with what, for the top of the page."""
        if not self.has_weights:
            return ""
        weights = self.weighing()
        source = Path(weights.recipe["source"]).name
        return f"{counted(len(weights.shift.source), 'row')} of {source} {weights.target.description}"

    def description(self) -> Description:
        """All that the result shows, for a renderer."""
        facts = self.facts()
        key_facts = {name: text for name, text in facts.items() if name.startswith(self.key_fact_names)}
        return Description(
            verdict=self.verdict,
            sections=self.sections(),
            key_facts=key_facts,
            workings={name: text for name, text in facts.items() if name not in key_facts},
            warnings=self.doubts(),
        )

    def summary(self, *, verbose: bool = True, width: int | None = None) -> str:
        """The result as text.

        Parameters
        ----------
        verbose : bool, default True
            Whether to add the workings. Without them, this is what printing the result gives.
        width : int, optional
            The most characters on a line. Left out, sentences are not wrapped.

        Returns
        -------
        str
        """
        return Text(width or WIDTH, wraps=width is not None).whole(self.description(), verbose=verbose)

    def report(self, path: str | PathLike[str], command: str | None = None, warnings: Sequence[str] = ()) -> Path:
        """Write one self-contained HTML page.

        Parameters
        ----------
        path : str or path
            The file to write.
        command : str, optional
            What the page shows as the way to reproduce it, in place of the Python call.
        warnings : sequence of str
            Added to the result's own.

        Returns
        -------
        pathlib.Path
            The file that was written.
        """
        from shiftkit.reporting.page import write_report

        return write_report(self, Path(path), command, warnings)

    def _json(self, **own: Any) -> dict[str, Any]:
        """For `to_dict`: the keys that every result has, around its own."""
        content: dict[str, Any] = to_json(
            {"verdict": self.verdict, **own, "facts": self.facts(), "warnings": self.doubts()}
        )
        return content

    def _repr_html_(self) -> str:
        from shiftkit.base.as_html import as_html

        return as_html(self.description())

    def __repr__(self) -> str:
        return self.summary(verbose=False)
