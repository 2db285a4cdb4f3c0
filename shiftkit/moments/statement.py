"""Everything that is published about one target, checked as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shiftkit.base.errors import ShiftkitError, flag, listing
from shiftkit.data.missing import Codes, codes_for, is_code
from shiftkit.data.places import folded
from shiftkit.moments.figures import Figure, ShareTable
from shiftkit.moments.reconciling import common_size, reconciled

Entries = Sequence[Figure | ShareTable]


@dataclass(frozen=True)
class Statement:
    """Figures that can be bound to a source."""

    figures: list[Figure]
    """Shares are fractions, totals are means, and the levels that count as missing come last."""
    population: float | None
    warnings: list[str]
    """Where the tables disagree."""

    @classmethod
    def of(cls, entries: Entries) -> "Statement":
        tables = [entry for entry in entries if isinstance(entry, ShareTable)]
        counted, of_sizes = common_size(tables)
        agreed, of_margins = reconciled(tables)
        stated = [entry.value for entry in entries if isinstance(entry, Figure) and entry.statistic == "population"]
        population = stated[0] if stated else counted

        figures: list[Figure] = []
        blanks = []
        remaining = iter(agreed)
        for entry in entries:
            if isinstance(entry, ShareTable):
                figures += next(remaining).figures
            elif entry.statistic == "missing":
                blanks.append(entry)
            elif entry.statistic != "population":
                figures.append(_per_head(entry, population, of_sizes))
        if not (figures or blanks):
            raise ShiftkitError("The moments hold no figures. Give at least one mean or one set of shares.")
        _refuse_blanks_with_shares(blanks, figures)
        return cls(figures=figures + blanks, population=population, warnings=of_sizes + of_margins)


def _per_head(figure: Figure, population: float | None, reasons: list[str]) -> Figure:
    if figure.statistic != "total":
        return figure
    if population is None:
        request = (
            f'The total of "{figure.subject}" needs the size of the population: add a row with statistic '
            "population, or population= in Python."
        )
        raise ShiftkitError(" ".join([request, *reasons]))
    return replace(figure, value=figure.value / population)


def _refuse_blanks_with_shares(blanks: list[Figure], figures: list[Figure]) -> None:
    with_shares = {(folded(figure.variable), folded(figure.level)) for figure in figures}
    for blank in blanks:
        if (folded(blank.variable), folded(blank.level)) in with_shares:
            raise ShiftkitError(f'"{blank.level}" of "{blank.variable}" has a share and is missing too. {blank.check}')


def without_codes(entries: Entries, codes: Codes) -> list[Figure | ShareTable]:
    """A share that is published for a code is left out, and the others are shares of the rest."""
    result: list[Figure | ShareTable] = []
    emptied = []
    for entry in entries:
        if isinstance(entry, ShareTable):
            kept = [figure for figure in entry.figures if not _is_of_code(figure, codes)]
            if not any(figure.value for figure in kept):
                emptied.append(entry.subject)
            elif len(kept) < len(entry.figures):
                result.append(entry.with_figures(kept))
                continue
        result.append(entry)
    if emptied:
        raise ShiftkitError(f"All the shares of {listing(emptied)} are of codes in {flag('missing')}. Check them.")
    return result


def _is_of_code(figure: Figure, codes: Codes) -> bool:
    return any(is_code(level, codes_for(name, codes)) for name, level in figure.cell.items())
