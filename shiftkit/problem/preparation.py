"""What is done to cells before anything reads them: codes for a missing value are blanked, then levels are recoded."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import pandas as pd

from shiftkit.data.encoding import Encoder
from shiftkit.data.missing import EVERY_COLUMN, Codes, blanked_table, codes_for, read_codes
from shiftkit.data.places import find_column, match_column
from shiftkit.data.recodes import Recodes, read_recodes
from shiftkit.data.tables import MemoryTable, Table, per_row
from shiftkit.moments.naming import UNNAMED
from shiftkit.problem.columns import figures_in
from shiftkit.problem.recoding import for_figures, recoded_table, warn_of_unknown_levels
from shiftkit.targets.target import Target


@dataclass(frozen=True)
class Preparation:
    """The options `missing` and `recode`. Preparing rows that were prepared already changes nothing."""

    missing: Codes
    recode: Recodes

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Preparation":
        """From a user's options."""
        return cls(missing=read_codes(settings.get("missing")), recode=read_recodes(settings.get("recode")))

    @classmethod
    def kept_in(cls, encoder: Encoder) -> "Preparation":
        """What was done to the source, and so is due to new rows."""
        return cls(missing=encoder.missing or {}, recode=encoder.recode or {})

    def table(self, table: Table, spared: Collection[Any] = ()) -> Table:
        """Columns that are `spared`, such as the ids of clusters, have only the codes that name them."""
        return recoded_table(blanked_table(table, self.missing, spared), self.recode)

    def column(self, column: pd.Series) -> pd.Series:
        """One column, which goes by its name."""
        name = str(column.name)
        return self.table(MemoryTable(column.to_frame(name))).load()[name]

    def check(self, source: Table, target: Target, others: Sequence[Any]) -> None:
        """Each column that is named is the source's, the target's, or a Series among `others` for the source's rows."""
        series = {str(values.name): values for values in others if getattr(values, "name", None) is not None}
        columns = dict.fromkeys([*source.columns, *target.own_columns(), *series])
        for name in [*self.missing, *self.recode]:
            if name != EVERY_COLUMN or name in self.recode:
                find_column(name, columns, source.name)
        tables = [source, *filter(None, [getattr(target, "rows", None)])]
        for name, new_levels in self.recode.items():
            if match_column(name, source.columns):
                warn_of_unknown_levels(name, new_levels, tables, _published_levels(target, name))

    def target(self, target: Target, source: Table, label: str | None) -> Target:
        """A loaded target's rows, labels and figures. Its labels are treated as the source's, whatever their name."""
        labels = getattr(target, "labels", None)
        name = labels if isinstance(labels, str) else str(getattr(labels, "name", None) or "labels")
        is_of_label = labels is not None and label is not None and match_column(name, source.columns) is None
        own = self._also_for(name, str(label)) if is_of_label else self

        result: Any = target.blanked(own.missing)
        if not (own.recode and hasattr(result, "recoded")):
            return cast(Target, result)
        if not isinstance(labels, str | None):
            result = replace(result, labels=own.column(per_row(result.labels, result.rows, "labels")))
        recode_rows = partial(recoded_table, recodes=own.recode)
        return cast(Target, result.recoded(for_figures(own.recode, source), recode_rows))

    def _also_for(self, other: str, name: str) -> "Preparation":
        """The same, with the column `other` treated as `name` is."""
        missing = dict(self.missing)
        if codes := codes_for(name, self.missing, named_only=True):
            missing[other] = [*missing.get(other, ()), *codes]
        recode = dict(self.recode)
        key = match_column(name, self.recode)
        if key is not None and match_column(other, self.recode) is None:
            recode[other] = self.recode[key]
        return Preparation(missing=missing, recode=recode)


def _published_levels(target: Target, name: str) -> list[str]:
    cells = [figure.cell for figure in figures_in(target) if figure.level]
    return [
        level
        for cell in cells
        for variable, level in cell.items()
        if variable.startswith(UNNAMED) or match_column(variable, [name])
    ]
