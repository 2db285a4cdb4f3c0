"""The `plugins` commands."""

from typing import Any

import click

from shiftkit.cli import options, printing
from shiftkit.cli.running import guarded
from shiftkit.errors import warn
from shiftkit.registry import Entry, registry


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


@plugins.command("list")
@options.as_json
@guarded
def list_plugins(as_json: bool) -> None:
    """List the installed weight estimators, learners and combiners."""
    for package, fault in registry().faults.items():
        warn(f"The package {package} could not be loaded: {fault}")
    rows = [_facts(entry) for entry in registry().entries]
    if as_json:
        printing.show_json(rows)
    else:
        cells = [(row | {"targets": ", ".join(row["targets"])}).values() for row in rows]
        printing.show_table(("Kind", "Name", "Package", "Version", "Targets", "Summary"), map(list, cells))
