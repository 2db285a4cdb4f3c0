"""The command reference, from click's own description of each command."""

import re
from collections import defaultdict
from collections.abc import Iterator

import click

from shiftkit.cli import main
from shiftkit.cli.command import Command

_SHARED_FROM = 4  # Commands. An option that so many have is described once, under its section.
_INTRODUCTION = """<!-- Written by doctools/commands.py. Change the command's help, and run `make pages`. -->
# Commands

This page has what `shiftkit COMMAND --help` prints. The examples use the files that `shiftkit demo` writes.
[The command line](command-line.md) explains what all commands have in common.
"""

Record = tuple[str, str]


def commands(group: click.Group = main, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    """Every command that does something, with the words that lead to it."""
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def reference() -> str:
    sections = {name: _sections(command) for name, command in commands()}
    users: dict[tuple[str, Record], list[str]] = defaultdict(list)
    for name, own in sections.items():
        for heading, records in own.items():
            for record in records:
                users[heading, record].append(name)
    shared = {key: names for key, names in users.items() if len(names) >= _SHARED_FROM and key[0] != "What to ask"}

    parts = [_INTRODUCTION]
    for name, command in commands():
        own = [
            record for (heading, record), names in users.items() if name in names and (heading, record) not in shared
        ]
        borrowed: dict[str, list[str]] = defaultdict(list)
        for (heading, record), names in shared.items():
            if name in names:
                borrowed[heading].append(re.search(r"--[\w-]+", record[0])[0])
        parts.append(_command(name, command, own, borrowed))

    parts.append("## Shared options\n")
    for heading in dict.fromkeys(heading for heading, _ in shared):
        parts.append(f"### {heading}\n")
        parts.append(_table([record for section, record in shared if section == heading]))
    return "\n".join(parts)


def _sections(command: click.Command) -> dict[str, list[Record]]:
    context = click.Context(command, help_option_names=[])
    if isinstance(command, Command):
        return command.sections(context)
    records = (each.get_help_record(context) for each in command.params if isinstance(each, click.Option))
    return {"What to ask": [record for record in records if record]}


def _command(name: str, command: click.Command, own: list[Record], borrowed: dict[str, list[str]]) -> str:
    usage = " ".join(command.collect_usage_pieces(click.Context(command)))
    parts = [f"## {name}\n", f"`shiftkit {name} {usage}`\n", f"{' '.join((command.help or '').split())}\n"]
    if getattr(command, "example", ""):
        parts.append(f"<!-- not run here: tests/cli/test_help.py does -->\n```sh\n{command.example}\n```\n")
    if own:
        parts.append(_table(own))
    lines = [
        f"- [{heading}](#{heading.lower().replace(' ', '-')}): {', '.join(f'`{flag}`' for flag in flags)}\n"
        for heading, flags in borrowed.items()
    ]
    if lines:
        parts.append("It shares these options with other commands:\n\n" + "".join(lines))
    return "\n".join(parts)


def _table(records: list[Record]) -> str:
    lines = ["| Option | Meaning |", "|---|---|"]
    for names, text in records:
        meaning = re.sub(r"([*|<_])", r"\\\1", " ".join(text.split()))
        meaning = re.sub(r"(?<![\w-])--[a-z-]+", r"`\g<0>`", meaning)
        lines.append(f"| `{names.replace('|', ' or ')}` | {meaning} |")
    return "\n".join(lines) + "\n"
