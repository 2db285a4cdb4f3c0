"""Questions with several answers, in the codings that survey programs export."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shiftkit.base.arrays import Array
from shiftkit.base.errors import ShiftkitError, flag, listing, suggestion, warn
from shiftkit.data.levels import factorize, level_key, level_text
from shiftkit.data.numbers import MISSING_WORDS
from shiftkit.data.ordering import in_natural_order
from shiftkit.data.places import match_column
from shiftkit.data.rows import Rows
from shiftkit.data.suspects import looks_like_code
from shiftkit.data.tables import Table
from shiftkit.evaluation.survey.questions import Question, Questionnaire, level_positions
from shiftkit.evaluation.tabulation.levels import Net, as_texts

# Both are matched against a level's key, in which yes and true are 1, and no and false are 0.
_CHOSEN = re.compile(r"1|selected|checked|chosen|mentioned|quoted|marked|ticked")
_NOT_CHOSEN = re.compile(
    r"0|n|off|no to\b.*|(?:not |un|non-)(?:selected|checked|chosen|mentioned|quoted|marked|ticked)"
)
_SETTINGS = ("columns", "separator", "chosen", "base")
BASES = {"chose": "who chose any answer", "answered": "who answered", "all": "who were asked"}


class Multiple(NamedTuple):
    """What the user said of such a question."""

    name: str
    columns: tuple[str, ...]
    separator: str | None
    chosen: tuple[str, ...]
    """The values that mark an answer as chosen. Empty if they are to be found."""
    base: str

    @classmethod
    def of(cls, name: str, given: Any, table: Table) -> "Multiple":
        """From a list of columns, a pattern such as "q5_*", a separator, or a mapping of `_SETTINGS`."""
        own_column = match_column(name, table.columns)
        if not isinstance(given, Mapping):
            is_separator = isinstance(given, str) and not any(map(str.isalnum, given))
            given = {"separator" if is_separator else "columns": given}
        for setting in given:
            if setting not in _SETTINGS:
                raise ShiftkitError(f'"{name}" has no setting "{setting}". {suggestion(str(setting), _SETTINGS)}')
        base = given.get("base", "chose")
        if base not in BASES:
            raise ShiftkitError(f'The base of "{name}" is "chose", "answered" or "all", not "{base}".')
        columns = _columns_like(given.get("columns", name), table, own_column)
        separator = given.get("separator")
        if not columns or separator == "" or (separator is None and "columns" not in given):
            raise ShiftkitError(f'Give the columns of "{name}", or the separator between the answers in its cells.')
        return cls(own_column or name, columns, separator, tuple(as_texts(given.get("chosen", ()))), base)


def _columns_like(patterns: Any, table: Table, own_column: str | None) -> tuple[str, ...]:
    columns = []
    for pattern in patterns if pd.api.types.is_list_like(patterns) else [patterns]:
        if "*" not in str(pattern) or match_column(pattern, table.columns):
            columns.append(table.find(pattern))
            continue
        literal = pattern.lower().replace("[", "[[]")
        matches = [name for name in table.columns if fnmatchcase(name.lower(), literal) and name != own_column]
        if not matches:
            raise ShiftkitError(f'No column of {table.name} matches "{pattern}". It has {listing(table.columns)}.')
        columns += matches
    return tuple(dict.fromkeys(columns))


Meanings = dict[str, dict[str, tuple[str, ...]]]
"""For each column, the answers that each of its levels stands for: none for a level such as "Not selected"."""


@dataclass(frozen=True, eq=False)
class Choices(Question):
    """Read as rows × (answers, then nets): 1 if chosen and 0 if not, or `no_answer` throughout outside the base."""

    meanings: Meanings | None = None
    base: str = "chose"
    nets: tuple[Net, ...] = ()

    @property
    def key(self) -> str:
        return f"choices of {self.name}"

    @property
    def no_answer(self) -> float:
        return -1

    def answer_named(self, name: str) -> str:
        """An answer may go by the name of the column that holds it."""
        meanings = self.meanings or {}
        column = match_column(name, meanings)
        if column is None or name in (self.levels or ()):
            return name
        answers = {answer for meaning in meanings[column].values() for answer in meaning}
        return answers.pop() if len(answers) == 1 else name

    def _answers(self, block: Rows) -> Array:
        answers = self.levels or ()
        chosen = np.zeros((len(block), len(answers)), bool)
        answered = np.zeros(len(block), bool)
        for column, meanings in (self.meanings or {}).items():
            positions = level_positions(block.column(column), list(meanings))
            marks = [[answer in meaning for answer in answers] for meaning in [*meanings.values(), ()]]
            chosen |= np.array(marks, bool)[positions]
            answered |= positions < len(meanings)
        nets = [chosen[:, members].any(axis=1) for _, members in self.nets]
        result = np.column_stack([chosen, *nets]).astype(np.int8)
        if self.base != "all":
            in_base = answered if self.base == "answered" else chosen.any(axis=1)
            result[~in_base] = self.no_answer
        return result


def choices_of(multiple: Multiple, form: Questionnaire, wording: Mapping[str, str]) -> tuple[Choices, str]:
    """The question, and the wording that its columns share."""
    seen = form.levels_seen(multiple.columns)
    seen = {column: [level for level in levels if _is_filled(level)] for column, levels in seen.items()}
    question = Choices(multiple.name, base=multiple.base)
    if multiple.separator is not None:
        meanings = {column: _split(levels, multiple.separator) for column, levels in seen.items()}
        return _listed(question, meanings, []), ""
    marks = _marks(multiple, seen, form)
    if marks is None:
        meanings = {column: {level: _mention(level) for level in levels} for column, levels in seen.items()}
        return _listed(question, meanings, form.declared_levels(multiple.columns[0])), ""
    shared, answers = _answer_names(marks, wording)
    meanings = {
        column: {level: (answer,) if level in marks[column] else () for level in seen[column]}
        for column, answer in zip(seen, answers, strict=True)
    }
    return replace(question, levels=tuple(answers), meanings=meanings), shared


def _is_filled(level: str) -> bool:
    """ "None" is a usual answer to such a question."""
    return level.lower() == "none" or level.lower() not in MISSING_WORDS


def _split(cells: Sequence[str], separator: str) -> dict[str, tuple[str, ...]]:
    separator = separator.strip() or " "  # A level's spaces and line breaks have become single spaces.
    return {cell: tuple(filter(None, map(level_text, cell.split(separator)))) for cell in cells}


def _mention(level: str) -> tuple[str, ...]:
    return () if _NOT_CHOSEN.fullmatch(level_key(level)) else (level,)


def _listed(question: Choices, meanings: Meanings, declared: Sequence[str]) -> Choices:
    """For cells that name the answers."""
    answers = {answer for levels in meanings.values() for meaning in levels.values() for answer in meaning}
    ordered = [*(level for level in declared if level in answers), *in_natural_order(answers)]
    return replace(question, levels=tuple(dict.fromkeys(ordered)), meanings=meanings)


def _marks(multiple: Multiple, seen: Mapping[str, list[str]], form: Questionnaire) -> dict[str, list[str]] | None:
    """With a column for each answer, the levels that mark it as chosen. None if they hold mentions instead."""

    def those(keys: set[str]) -> dict[str, list[str]]:
        return {column: [level for level in levels if level_key(level) in keys] for column, levels in seen.items()}

    levels = list(dict.fromkeys(level for own in seen.values() for level in own))
    if multiple.chosen:
        marks = those(set(map(level_key, multiple.chosen)))
        if not any(marks.values()):
            hint = suggestion(multiple.chosen[0], levels)
            raise ShiftkitError(f'No column of "{multiple.name}" has {listing(multiple.chosen)}. {hint}')
        return marks

    marks = {column: [level for level in own if _mention(level)] for column, own in seen.items()}
    marking = {level for own in marks.values() for level in own}
    signs = {level for level in marking if _CHOSEN.fullmatch(level_key(level))}
    others = marking - signs
    if signs and all(_may_stand_beside_a_sign(level, signs) for level in others):
        if others:
            warn(f'In "{multiple.name}", {listing(in_natural_order(others))} counted as not chosen.')
        return those(set(map(level_key, signs)))
    if all(len(own) <= 1 for own in marks.values()):
        return marks
    if not _are_repeated_in_rows(form.sample, multiple.columns, marking):
        return None
    are_one_and_two = {level for level in marking if not _is_code(level)} == {"1", "2"}
    guess = ["1"] if are_one_and_two else _coded_as_one(multiple.columns, form)
    if guess:
        warn(f'In "{multiple.name}", {listing(guess)} was taken to mean that an answer was chosen.')
        return those(set(map(level_key, guess)))
    raise ShiftkitError(
        f'Cannot tell which of {listing(levels)} means that an answer to "{multiple.name}" was chosen. '
        f'Say so in {flag("multiple")}: {{"columns": [...], "chosen": "{in_natural_order(marking)[0]}"}}.'
    )


def _may_stand_beside_a_sign(level: str, signs: set[str]) -> bool:
    """Beside a word such as Yes stands "Don't know". Beside 1 stand codes such as 99; 2 and 3 may be answers."""
    if any(not sign.isdigit() for sign in signs):
        return True
    return not level.isdigit() or _is_code(level)


def _is_code(level: str) -> bool:
    return bool(re.fullmatch("-?[0-9]+", level)) and looks_like_code(float(level))


def _are_repeated_in_rows(sample: pd.DataFrame, columns: Sequence[str], levels: set[str]) -> bool:
    """Nobody mentions an answer twice. Only a filler such as "No further answer" may be repeated."""
    known = sorted(levels)
    counts = np.zeros((len(sample), len(known) + 1), np.int16)
    for column in columns:
        counts[np.arange(len(sample)), level_positions(sample[column], known)] += 1
    n_repeated = np.count_nonzero((counts[:, :-1] > 1).any(axis=0))
    return bool(2 * n_repeated >= len(known))


def _coded_as_one(columns: Sequence[str], form: Questionnaire) -> list[str]:
    """The value labels of the code 1, where the other answers' codes are 0 or 2."""
    codes = form.table.origin.codes or {}
    labels: list[str] = []
    for column in columns:
        own = {label: codes.get(column, {}).get(label) for label in factorize(form.sample[column])[1]}
        if not all(code in (0, 1, 2) for code in own.values()):
            return []
        labels += [label for label, code in own.items() if code == 1]
    return list(dict.fromkeys(labels))


def _answer_names(marks: Mapping[str, list[str]], wording: Mapping[str, str]) -> tuple[str, list[str]]:
    """The start that the columns' wordings share, and each column's answer: its own mark, wording or name."""
    texts = [wording.get(column) or "" for column in marks]
    alike = takewhile(lambda characters: len(set(characters)) == 1, zip(*texts, strict=False))
    start = "".join(characters[0] for characters in alike) if len(texts) > 1 else ""
    stem = re.match(r"(?s).*(?:[?:]\)?\s| [-–—] |\[)", start)
    shared = stem[0] if stem else ""
    own_marks = [levels[0] for levels in marks.values() if len(levels) == 1]
    are_named = len(set(own_marks)) == len(own_marks) > 1
    names = []
    for (column, levels), text in zip(marks.items(), texts, strict=True):
        if are_named and len(levels) == 1 and _names_an_answer(levels[0]):
            names.append(levels[0])
        else:
            own_text = text.removeprefix(shared).removesuffix("]" if shared.endswith("[") else "")
            names.append(level_text(own_text) or column)
    if len(set(names)) < len(names):
        names = list(marks)
    return shared.rstrip(" -–—:["), names


def _names_an_answer(level: str) -> bool:
    return any(map(str.isalpha, level)) and not _CHOSEN.fullmatch(level_key(level))
