"""The command `demo`."""

from pathlib import Path

import click

from shiftkit.cli import printing
from shiftkit.cli.command import Command, option
from shiftkit.cli.running import guarded


@click.command(cls=Command, example="shiftkit demo samples")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@option("--overwrite", is_flag=True, section="Output", help="Replace files of the same names.")
@guarded
def demo(folder: Path, overwrite: bool) -> None:
    """Write the sample files that the manual uses into FOLDER."""
    from shiftkit.demo import FILES, write_files

    write_files(folder, overwrite=overwrite)
    printing.show_table(("", ""), FILES.items())
    printing.show_line(f"Wrote {len(FILES)} files of simulated data to {folder}. There, try:")
    printing.show_line("shiftkit estimate source.csv --target target.csv --column spend")
