"""What the command line says of a question or a banner: `COLUMN: ...`, as the dicts that `tabulate` takes."""

import re

from shiftkit.cli.values import Keyed


def nets(text: str) -> Keyed:
    """COLUMN: NET=LEVEL|LEVEL; NET=LEVEL|LEVEL."""
    usage = "'approve: Yes=Strongly|Somewhat'"
    column, rest = _about(text, usage)
    return {column: {net: _levels(levels) for net, levels in _assignments(rest, usage).items()}}


def multiple(text: str) -> Keyed:
    """NAME: COLUMN|COLUMN, NAME: SEPARATOR, or NAME: columns=COLUMN|COLUMN; chosen=VALUE; base=answered."""
    usage = "'media: tv|web', 'media: q5_*' or 'media: ;'"
    name, rest = _about(text, usage)
    if not any(map(str.isalnum, rest)):
        return {name: rest}
    if not re.match(r"(columns|separator|chosen|base) *=", rest):
        return {name: _levels(rest)}
    settings = re.findall(r"(\w+) *= *(.+?) *(?:; *(?=\w+ *=)|$)", rest)
    return {name: {key: _levels(value) if key in ("columns", "chosen") else value for key, value in settings}}


def order(text: str) -> Keyed:
    """COLUMN: LEVEL|LEVEL|LEVEL."""
    column, rest = _about(text, "'size: Small|Medium|Large'")
    return {column: _levels(rest)}


def scores(text: str) -> Keyed:
    """COLUMN: LEVEL=NUMBER; LEVEL=NUMBER."""
    usage = "'rating: Good=3; Fair=2; Bad=1'"
    column, rest = _about(text, usage)
    pairs = [part.rpartition("=") for part in rest.split(";") if part.strip()]
    try:
        return {column: {level.strip(): float(number) for level, _, number in pairs}}
    except ValueError:
        raise ValueError(f"write it as in {usage}") from None


def pair(text: str) -> Keyed:
    """COLUMN: FIRST|SECOND."""
    usage = "'vote: Dem|Rep' or 'wave: October|September'"
    column, rest = _about(text, usage)
    levels = _levels(rest)
    if len(levels) != 2:
        raise ValueError(f"name two levels, as in {usage}")
    return {column: [levels]}


def wording(text: str) -> Keyed:
    """COLUMN: TEXT."""
    column, rest = _about(text, "'q7: Is the ferry on time?'")
    return {column: rest}


def _about(text: str, usage: str) -> tuple[str, str]:
    """The column, which stands in double quotes if its name has a colon, and what is said of it."""
    match = re.fullmatch(r'(?s)\s*(?:"(.+?)"|([^:]+?))\s*:\s*(\S.*?)\s*', text)
    if not match:
        raise ValueError(f"write it as in {usage}")
    return match[1] or match[2], match[3]


def _assignments(text: str, usage: str) -> dict[str, str]:
    parts = [part.partition("=") for part in text.split(";") if part.strip()]
    if not all(name.strip() and value.strip() for name, _, value in parts):
        raise ValueError(f"write it as in {usage}")
    return {name.strip(): value for name, _, value in parts}


def _levels(text: str) -> list[str]:
    return [level.strip() for level in text.split("|") if level.strip()]
