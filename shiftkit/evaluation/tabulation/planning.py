"""From a request to its panels: which statistics each variable has, its levels, and the groups."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from shiftkit.base.errors import ShiftkitError, flag, listing
from shiftkit.data.encoding import Encoder
from shiftkit.data.levels import level_text
from shiftkit.data.numbers import codes_of, is_numeric
from shiftkit.data.rows import Rows
from shiftkit.data.suspects import warn_of_codes
from shiftkit.evaluation.survey.questions import Question, Questionnaire
from shiftkit.evaluation.tabulation.banners import Banner, banner_of
from shiftkit.evaluation.tabulation.choices import BASES, choices_of
from shiftkit.evaluation.tabulation.crosstabs import Caption
from shiftkit.evaluation.tabulation.levels import Net, Scale, as_texts, in_order, nets_of, with_declared
from shiftkit.evaluation.tabulation.panels import OF_LEVELS, ChoicePanel, LevelPanel, Panel
from shiftkit.evaluation.tabulation.request import Request
from shiftkit.evaluation.tabulation.statistics import panel_for
from shiftkit.variance.blocks import carrying

_MOST_CELLS = 20_000
"""Levels × groups in one crosstab. Nobody reads more, and the work grows with their square."""


@dataclass(frozen=True)
class Plan:
    panels: list[Panel]
    banners: list[Banner]
    captions: dict[str, Caption]
    """Of the variables and the banners."""


def plan_of(request: Request, form: Questionnaire, n_jobs: int | None) -> Plan:
    rows = _rows_to_group(request, form, n_jobs)
    planner = _Planner(request, form)
    if request.where:
        request.where.check(rows)
    banners = [planner.banner(columns, rows) for columns in request.banners.values()]
    panels = []
    for name in request.variables:
        for panel in planner.panels(name):
            filtered = replace(panel, variable=replace(panel.variable, where=request.where))
            panels += [replace(filtered, by=banner) for banner in banners] or [filtered]
    for panel in panels:
        if panel.by and panel.n_figures > _MOST_CELLS:
            raise ShiftkitError(
                f'"{panel.variable.name}" by "{panel.by.name}" has {panel.n_figures:,} cells, and the '
                f"limit is {_MOST_CELLS:,}. Group their levels."
            )
    return Plan(panels, banners, planner.captions)


def _rows_to_group(request: Request, form: Questionnaire, n_jobs: int | None) -> Rows:
    """Without weights. A streamed table is read for the banners' and the filter's columns alone."""
    where = request.where
    rows = Rows(form.table, Encoder([]), n_jobs=n_jobs)
    if rows.in_memory:
        return carrying(rows, {where.key: where.inside(rows)}) if where else rows
    columns = list(dict.fromkeys([*request.banner_columns, *(where.columns if where else ())]))
    return Rows(form.table.only(columns), Encoder([]), n_jobs=n_jobs) if columns else rows


class _Planner:
    def __init__(self, request: Request, form: Questionnaire) -> None:
        self.request = request
        self.form = form
        self.captions: dict[str, Caption] = {}
        if request.over and not form.has_numbers(request.over):
            raise ShiftkitError(f'"{request.over}" holds categories, and so cannot be the denominator of a ratio.')

        # One pass over the rows finds the levels of all.
        single = [name for name in request.variables if name not in request.multiple and self._needs_levels(name)]
        several = [request.multiple[name] for name in request.variables if name in request.multiple]
        form.levels_seen([*request.banner_columns, *single, *(column for each in several for column in each.columns)])
        self.with_levels = form.as_levels(list(dict.fromkeys([*request.banner_columns, *single])))

    def banner(self, columns: tuple[str, ...], rows: Rows) -> Banner:
        """A group without rows is shown only if the order of every column was given."""
        parts = [self._in_order(self.with_levels[column]) for column in columns]
        keep_empty = all(column in self.request.order for column in columns)
        banner = banner_of(parts, rows, self.request.where, keep_empty=keep_empty)
        wordings = [self.request.wording.get(column) or column for column in columns]
        self.captions[banner.name] = Caption(self.request.wording.get(banner.name) or " by ".join(wordings))
        return banner

    def panels(self, name: str) -> list[Panel]:
        """One for each of the statistics that the variable has, without groups."""
        wording = self.request.wording.get(name) or ""
        self.captions[name] = Caption(wording, self._base())
        panels = self._of_choices(name) if name in self.request.multiple else self._of_column(name)
        if not panels:
            wanted = self.request.statistics[0]
            advice = "" if name in self.request.multiple else f" Give its levels numbers with {flag('scores')}."
            raise ShiftkitError(f'"{name}" holds categories, which have shares and totals but no {wanted}.{advice}')
        return panels

    def _base(self, who: str = "") -> str:
        if not who:
            return self.request.base
        return f"{self.request.base}, {who}" if self.request.base else f"those {who}"

    def _is_described(self, name: str) -> bool:
        """Whether anything is said of the column's levels, so that numbers are levels too."""
        request = self.request
        return any(name in option for option in (request.nets, request.order, request.scores, request.leads))

    def _needs_levels(self, name: str) -> bool:
        statistics = self.request.statistics
        if "share" in statistics or self._is_described(name):
            return True
        return self.form.holds_levels(name) and any(statistic in OF_LEVELS for statistic in statistics)

    def _of_choices(self, name: str) -> list[Panel]:
        multiple = self.request.multiple[name]
        question, shared_wording = choices_of(multiple, self.form, self.request.wording)
        if not question.levels:
            raise ShiftkitError(f'Nobody chose any answer to "{name}" in {listing(multiple.columns)}.')
        if name in self.request.order:
            order = [question.answer_named(answer) for answer in as_texts(self.request.order[name])]
            question = replace(question, levels=in_order(name, question.levels, order))
        nets = self.request.nets.get(name, {})
        if isinstance(nets, Mapping):
            nets = {net: list(map(question.answer_named, as_texts(members))) for net, members in nets.items()}
        question = replace(question, nets=nets_of(name, question.levels or (), nets))
        wording = self.captions[name].wording or shared_wording
        self.captions[name] = Caption(wording, self._base(BASES[multiple.base]), _names(question.nets))
        wanted = ("share" if each == "mean" else each for each in self.request.statistics if each in OF_LEVELS)
        return [ChoicePanel(statistic, question, nets=question.nets) for statistic in dict.fromkeys(wanted)]

    def _of_column(self, name: str) -> list[Panel]:
        levels = self._as_levels(name) if self._needs_levels(name) else None
        holds_levels = self.form.holds_levels(name)
        scale = self._scale(levels) if levels else None
        has_levels = bool(levels and levels.levels)
        panels: dict[str, Panel] = {}

        def add_levels(statistic: str) -> None:
            assert levels and levels.levels
            nets = nets_of(name, levels.levels, self.request.nets.get(name, {}))
            self.captions[name] = self.captions[name]._replace(nets=_names(nets))
            panels[statistic] = LevelPanel(statistic, levels, nets=nets)

        def add_numbers(statistic: str) -> None:
            over = Question(self.request.over) if self.request.over else None
            panels[statistic] = panel_for(statistic)(statistic, scale or self.form.as_numbers(name), over=over)

        for statistic in self.request.statistics:
            if statistic in ("share", "mean") and has_levels:
                if statistic == "share" or holds_levels or self._is_described(name):
                    add_levels("share")
                if scale or (statistic == "mean" and not holds_levels):
                    add_numbers("mean")
            elif statistic == "total" and has_levels and holds_levels:
                add_levels("total")
            elif statistic in OF_LEVELS or scale or self.form.has_numbers(name):
                add_numbers("mean" if statistic == "share" else statistic)
        return list(panels.values())

    def _as_levels(self, name: str) -> Question:
        question = self.with_levels[name]
        levels = with_declared(question.levels or (), self.form.declared_levels(name))
        return self._in_order(replace(question, levels=levels))

    def _in_order(self, question: Question) -> Question:
        if question.name not in self.request.order:
            return question
        order = self.request.order[question.name]
        return replace(question, levels=in_order(question.name, question.levels or (), order))

    def _scale(self, question: Question) -> Scale | None:
        """From the user's scores or, if both shares and a mean were asked for, from the codes of value labels."""
        name = question.name
        if name in self.request.scores:
            scores = self.request.scores[name]
        elif {"share", "mean"} <= set(self.request.statistics):
            scores = self._codes(question)
            if not scores:
                return None
        else:
            return None
        scale = Scale.of(name, question.levels or (), scores)
        pairs = (f"{label} = {level_text(number)}" for label, number in zip(scale.labels, scale.numbers, strict=True))
        self.captions[name] = self.captions[name]._replace(scores=f"Scores: {', '.join(pairs)}.")
        return scale

    def _codes(self, question: Question) -> dict[str, float]:
        column = self.form.sample[question.name]
        codes = codes_of(column)
        if codes is None or question.name in self.form.categorical or not is_numeric(codes.infer_objects()):
            return {}
        known = (self.form.table.origin.codes or {})[question.name]
        scores = {level: known[level] for level in question.levels or () if level in known}
        warn_of_codes(column, self.form.table.name)
        return scores


def _names(nets: tuple[Net, ...]) -> tuple[str, ...]:
    return tuple(name for name, _ in nets)
