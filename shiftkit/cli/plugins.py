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
from shiftkit.cli.command import Command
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
        "roles": _roles(entry),
        "summary": entry.plugin.summary,
    }


def _roles(entry: Entry) -> list[str]:
    """Those that it claims and has not lost to another package."""
    return [role for role in entry.plugin.roles if entry.is_usable and registry().filling(role) == entry]


def _heading(entry: Entry) -> str:
    return f"{entry.plugin.name} ({NOUNS[entry.kind]}, {f'{entry.package} {entry.version}'.strip()})"


@plugins.command("list", cls=Command, example="shiftkit plugins list --kind learner")
@_of_kind
@options.as_json
@guarded
def list_plugins(kind: Kind | None, as_json: bool) -> None:
    """List the installed weight estimators, learners, combiners and metrics."""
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
        keys = ("kind", "name", "package", "version", "targets", "summary")
        if rows:
            printing.show_table([key.capitalize() for key in keys], ([_word(row[key]) for key in keys] for row in rows))
        if kind == "metric":
            _show_own_metrics()


def _show_own_metrics() -> None:
    """Apart from the list of all kinds, which loads no NumPy."""
    from shiftkit.evaluation.metrics import METRICS

    printing.show_line(textwrap.fill(f"shiftkit's own metrics need no plugin: {', '.join(METRICS)}.", 110))


def _capabilities(entry: Entry) -> dict[str, Any]:
    from shiftkit.strategies.specs import CONTRACTS, from_spec

    described = entry.load()
    if entry.kind != "metric":
        names = [name for name in inspect.get_annotations(CONTRACTS[entry.kind]) if name != "kind"]
    elif any(option.required for option in options_of(described).values()):
        names = []
    else:
        described = from_spec("metric", entry.full_name)
        names = ["needs", "greater_is_better", "ideal", "limits"]
    return {name: getattr(described, name, None) for name in names}


def _docstring(described: Any) -> str:
    """A metric's is that of its function. A dataclass without one is given its signature, which is left out."""
    if not callable(described):
        described = getattr(described, "function", described)
    text = described.__doc__ or ""
    return "" if text.startswith(f"{getattr(described, '__name__', '')}(") else inspect.cleandoc(text)


def _details(entry: Entry) -> dict[str, Any]:
    from shiftkit.base.text import to_json

    cls = entry.load()
    description, _, reference = _docstring(cls).partition("Reference:")
    return _facts(entry) | {
        "description": description.strip(),
        "reference": " ".join(reference.split()),
        "capabilities": to_json(_capabilities(entry)),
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


@plugins.command(cls=Command, example="shiftkit plugins show ulsif")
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
        if details["roles"]:
            printing.show_line(f"It is the default for: {_word(details['roles'])}.\n")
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


@plugins.command(cls=Command, example="shiftkit plugins check ulsif:centers=50")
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
    results = []
    failed = bool(broken)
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


@plugins.command(cls=Command, example="shiftkit plugins new my-idea --kind weights")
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
