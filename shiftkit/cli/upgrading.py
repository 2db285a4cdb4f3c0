"""The command `upgrade`."""

from pathlib import Path

import click

import shiftkit
from shiftkit.cli import options, printing
from shiftkit.cli.command import Command
from shiftkit.cli.running import File, guarded


@click.command(cls=Command, example="shiftkit upgrade model.shiftkit -o upgraded.shiftkit")
@click.argument("model", type=click.Path(path_type=Path))
@options.output(File(), "The model file to write.", required=True)
@options.trust
@options.as_json
@guarded
def upgrade(model: Path, output: Path, trust: tuple[str, ...], as_json: bool) -> None:
    """Write MODEL again in the newest format. Its predictions stay the same."""
    from shiftkit.files.atomic import check_output

    if str(output) == "-":
        raise click.UsageError("Give the name of a file to write.")
    check_output(output, [model])
    shiftkit.save(shiftkit.load(model, trust), output)
    old, new = shiftkit.read_manifest(model), shiftkit.read_manifest(output)
    if as_json:
        kept = {key: new[key] for key in ("format", "tied_to_versions")}
        printing.show_json({"from_format": old["format"], **kept, "output": str(output)})
        return
    printing.show_line(f"Wrote {output} in format {new['format']}, from format {old['format']}.")
    for part in new["tied_to_versions"]:
        if "scikit-learn" in part["libraries"]:
            minor = ".".join(new["versions"]["scikit-learn"].split(".")[:2])
            printing.show_line(f"It still needs scikit-learn {minor}, for its {part['type']}.")
            break
