"""What `tabulate` was asked for, checked against the source's columns before any long work."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from shiftkit.base.errors import ShiftkitError, flag, listing, warn
from shiftkit.data.places import find_column, match_column
from shiftkit.data.tables import Table
from shiftkit.evaluation.analysis import columns_named
from shiftkit.evaluation.survey.filters import Filter, filter_of
from shiftkit.evaluation.tabulation.banners import CROSS, crossed_columns
from shiftkit.evaluation.tabulation.choices import Multiple
from shiftkit.evaluation.tabulation.options import TableOptions
from shiftkit.evaluation.tabulation.statistics import check_statistic

Pair = tuple[Any, Any]
"""Two levels or two groups. The second is taken from the first."""


@dataclass(frozen=True)
class Request:
    """Every name in it is spelt as the source spells it."""

    variables: list[str]
    banners: dict[str, tuple[str, ...]]
    """Each with the columns that it crosses."""
    statistics: list[str]
    over: str | None
    where: Filter | None
    multiple: dict[str, Multiple]
    nets: dict[str, Any]
    order: dict[str, Any]
    scores: dict[str, Any]
    wording: dict[str, str]
    leads: dict[str, list[Pair]]
    differences: dict[str, list[Pair]]
    base: str = ""
    """Who the tables are about, if not everybody."""

    @classmethod
    def of(cls, table: Table, variables: Any, by: Any, options: TableOptions) -> "Request":
        multiples = [Multiple.of(str(name), given, table) for name, given in (options.multiple or {}).items()]
        multiple = {each.name: each for each in multiples}
        names = [_variable(name, multiple, table) for name in _names(variables, "the variables", table)]
        crossed = [_banner(name, multiple, table) for name in _names(by, "by", table)]
        banners = {CROSS.join(columns): columns for columns in crossed}
        known = [*dict.fromkeys([*table.columns, *multiple, *banners])]

        def by_name(given: Mapping[str, Any] | None) -> dict[str, Any]:
            return {find_column(name, known, table.name): value for name, value in (given or {}).items()}

        where = filter_of(options.where, table)
        statistics = [options.statistic] if isinstance(options.statistic, str) else options.statistic
        wording = {name: str(text) for name, text in by_name(options.wording).items()}
        request = cls(
            variables=list(dict.fromkeys(names)),
            banners=banners,
            statistics=list(dict.fromkeys(statistics)),
            over=options.over and table.find(options.over),
            where=where,
            multiple=multiple,
            nets=by_name(options.nets),
            order=by_name(options.order),
            scores=by_name(options.scores),
            wording={**(table.origin.wording or {}), **wording},
            leads={name: _pairs(name, given) for name, given in by_name(options.leads).items()},
            differences={name: _pairs(name, given) for name, given in by_name(options.differences).items()},
            base=options.base or (f"those {where.description}" if where else ""),
        )
        request._check()
        return request

    @property
    def banner_columns(self) -> list[str]:
        return list(dict.fromkeys(column for columns in self.banners.values() for column in columns))

    @property
    def columns(self) -> list[str]:
        """All of the source's that the tables read."""
        columns: list[str] = []
        for name in self.variables:
            columns += self.multiple[name].columns if name in self.multiple else [name]
        columns += self.banner_columns
        if self.over:
            columns.append(self.over)
        if self.where:
            columns += self.where.columns
        return list(dict.fromkeys(columns))

    def recipe(self) -> dict[str, Any]:
        return {"by": list(self.banners) or None, "over": self.over, "where": self.where and self.where.option}

    def _check(self) -> None:
        if not self.variables:
            raise ShiftkitError("Name at least one variable to tabulate.")
        if not self.statistics:
            raise ShiftkitError("Name at least one statistic to tabulate.")
        for statistic in self.statistics:
            check_statistic(statistic)
        if ("ratio" in self.statistics) != (self.over is not None):
            raise ShiftkitError(f'The statistic "ratio" and its denominator, {flag("over")}, go together.')
        for name in self.scores.keys() & self.multiple.keys():
            raise ShiftkitError(f'"{name}" has several answers in a row, and so no one score.')

    def warn_of_unused(self) -> None:
        """What is said of a column that these tables do not have may be meant for others, as in a job file."""
        uses: dict[str, tuple[Iterable[str], Sequence[str]]] = {
            "nets": (self.nets, self.variables),
            "scores": (self.scores, self.variables),
            "leads": (self.leads, self.variables),
            "several answers": (self.multiple, self.variables),
            "order": (self.order, [*self.variables, *self.banner_columns]),
            "differences": (self.differences, list(self.banners)),
        }
        for what, (names, applies_to) in uses.items():
            unused = [name for name in names if name not in applies_to]
            if unused:
                role = "groups" if what == "differences" else "variables"
                warn(f"Left out the {what} of {listing(unused)}, which is not among the {role} of these tables.")


def _names(given: Any, what: str, table: Table) -> list[Any]:
    if not isinstance(given, Iterable | None) or isinstance(given, pd.Series | pd.DataFrame):
        raise ShiftkitError(f"Give {what} as the names of columns of {table.name}.")
    if isinstance(given, str):
        return [given]
    return [] if given is None else list(given)


def _variable(name: Any, multiple: Mapping[str, Multiple], table: Table) -> str:
    if name in multiple:
        return str(name)
    return match_column(str(name), multiple) or columns_named([name], table, "the variables")[0]


def _banner(name: Any, multiple: Mapping[str, Multiple], table: Table) -> tuple[str, ...]:
    if match_column(str(name), multiple):
        raise ShiftkitError(f'"{name}" has several answers in a row, and so cannot make groups: they would overlap.')
    if CROSS in str(name):
        return crossed_columns(name, table)
    return tuple(columns_named([name], table, "by"))


def _pairs(name: str, given: Any) -> list[Pair]:
    """From one pair or a list of them."""
    is_list = pd.api.types.is_list_like
    pairs = list(given) if is_list(given) and all(map(is_list, given)) else [given]
    if not all(is_list(pair) and len(pair) == 2 for pair in pairs):
        raise ShiftkitError(f'Give two levels of "{name}" to compare, or a list of such pairs, not {given!r}.')
    return [(first, second) for first, second in pairs]
