"""The `plugins` commands."""

import inspect
import textwrap
import traceback
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shiftkit.base.errors import warn
from shiftkit.cli import options, printing
from shiftkit.cli.running import guarded
from shiftkit.strategies.hooks import HOOKS, NOUNS, Kind
from shiftkit.strategies.options import options_of
from shiftkit.strategies.registry import Entry, registry

if TYPE_CHECKING:
    from shiftkit.testing import Outcome

_KINDS = click.Choice(list(HOOKS))
_of_kind = click.option("--kind", type=_KINDS, help="Only plugins of this kind.")


@click.group()
def plugins() -> None:
    """List, describe, check and start plugins."""


def _facts(entry: Entry) -> dict[str, Any]:
    return {
        "kind": entry.kind,
        "name": entry.plugin.name,
        "package": entry.package,
        "version": entry.version,
        "targets": list(entry.plugin.targets),
        "summary": entry.plugin.summary,
    }


def _heading(entry: Entry) -> str:
    return f"{entry.plugin.name} ({NOUNS[entry.kind]}, {f'{entry.package} {entry.version}'.strip()})"


@plugins.command("list")
@_of_kind
@options.as_json
@guarded
def list_plugins(kind: Kind | None, as_json: bool) -> None:
    """List the installed weight estimators, learners and combiners."""
    for package, fault in registry().faults.items():
        warn(f"The package {package} could not be loaded: {fault}")
    entries = [entry for each in HOOKS if kind in (None, each) for entry in registry().entries if entry.kind == each]
    for entry in entries:
        if len(registry().meant(entry.kind, entry.plugin.name)) > 1:
            warn(f'Several packages offer a {NOUNS[entry.kind]} "{entry.plugin.name}". Write it as package/name.')
    rows = [_facts(entry) for entry in entries]
    if as_json:
        printing.show_json(rows)
    else:
        cells = [(row | {"targets": ", ".join(row["targets"])}).values() for row in rows]
        printing.show_table(("Kind", "Name", "Package", "Version", "Targets", "Summary"), map(list, cells))


def _details(entry: Entry) -> dict[str, Any]:
    from shiftkit.base.text import to_json
    from shiftkit.strategies.specs import CONTRACTS

    cls = entry.load()
    # A dataclass without a docstring is given its signature as one.
    text = "" if (cls.__doc__ or "").startswith(f"{cls.__name__}(") else inspect.cleandoc(cls.__doc__ or "")
    description, _, reference = text.partition("Reference:")
    capabilities = [name for name in inspect.get_annotations(CONTRACTS[entry.kind]) if name != "kind"]
    return _facts(entry) | {
        "description": description.strip(),
        "reference": " ".join(reference.split()),
        "capabilities": {name: to_json(getattr(cls, name, None)) for name in capabilities},
        "options": [
            {
                "name": name,
                "takes": each.expects,
                "required": each.required,
                "default": None if each.required else to_json(each.default),
            }
            for name, each in options_of(cls).items()
        ],
    }


def _word(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


@plugins.command()
@click.argument("name", shell_complete=options.completer(None))
@_of_kind
@options.as_json
@guarded
def show(name: str, kind: Kind | None, as_json: bool) -> None:
    """Describe each plugin called NAME: what it does, its reference, its capabilities and its options."""
    entries = registry().named(name, kind)
    if as_json:
        printing.show_json([_details(entry) for entry in entries])
        return
    for entry in entries:
        details = _details(entry)
        printing.show_line(f"{_heading(entry)}\n\n{details['description'] or details['summary']}\n")
        if details["reference"]:
            printing.show_line(textwrap.fill(f"Reference: {details['reference']}", 110) + "\n")
        printing.show_table(("", ""), ((key, _word(value)) for key, value in details["capabilities"].items()))
        rows = [
            (each["name"], each["takes"], "(required)" if each["required"] else _word(each["default"]))
            for each in details["options"]
        ]
        if rows:
            printing.show_table(("Option", "Takes", "Default"), rows)
        else:
            printing.show_line("It has no options.\n")


def _show_outcomes(entry: Entry, outcomes: list["Outcome"]) -> None:
    counts = Counter(outcome.status for outcome in outcomes)
    printing.show_line(f"{_heading(entry)}: " + ", ".join(f"{count} {status}" for status, count in counts.items()))
    context = click.get_current_context()
    for outcome in outcomes:
        if outcome.error:
            printing.show_line(textwrap.indent(str(outcome), "  "))
            if context.params["debug"] or context.find_root().params["debug"]:
                traceback.print_exception(outcome.error)


@plugins.command()
@click.argument("name", required=False, shell_complete=options.completer(None))
@_of_kind
@options.as_json
@guarded
def check(name: str | None, kind: Kind | None, as_json: bool) -> None:
    """Test that the plugins called NAME, or else all, keep their contracts.

    NAME may have options, as in name:option=value. The exit status is 1 if anything fails.
    """
    from shiftkit.testing import run_checks

    bare, colon, settings = (name or "").partition(":")
    usable = [entry for entry in registry().entries if kind in (None, entry.kind) and entry.is_usable]
    entries = registry().named(bare, kind) if name else usable
    broken = {} if name else registry().faults
    results, failed = [], bool(broken)
    for entry in entries:
        outcomes = run_checks(entry.full_name + colon + settings, entry.kind)
        failed = failed or any(outcome.error for outcome in outcomes)
        fields = ("check", "status", "fault", "mend")
        results.append(_facts(entry) | {"checks": [{key: getattr(each, key) for key in fields} for each in outcomes]})
        if not as_json:
            _show_outcomes(entry, outcomes)
    if as_json:
        printing.show_json({"passed": not failed, "plugins": results, "broken_packages": broken})
    else:
        for package, fault in broken.items():
            printing.show_line(f"The package {package} could not be loaded: {fault}")
    if failed:
        raise click.exceptions.Exit(1)


@plugins.command()
@click.argument("name")
@click.option("--kind", type=_KINDS, required=True, help="What the plugin is.")
@guarded
def new(name: str, kind: Kind) -> None:
    """Write the folder NAME: an installable package with a small working plugin called NAME."""
    from shiftkit.scaffold import write_package

    strategy = write_package(name, kind, Path())
    printing.show_line(
        f"Wrote {name}, whose {NOUNS[kind]} is in {strategy}. Next:\n\n"
        f"    pip install -e ./{name}\n    shiftkit plugins check {name}"
    )
