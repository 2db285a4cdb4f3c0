"""The command line. It parses, calls the facade and prints; heavy imports wait until a command runs."""

import click

from shiftkit import __version__
from shiftkit.cli import benchmark, demo, estimating, models, plugins, tables, upgrading, weighing
from shiftkit.cli.running import Group


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
@click.option("--debug", is_flag=True, help="Show the traceback of a failure.")
def main(debug: bool) -> None:
    """Learn from biased data: weigh the rows, train for the right population, and see whether it helped."""


for command in (
    weighing.weigh,
    estimating.estimate,
    estimating.monitor,
    tables.tabulate,
    tables.regress,
    models.fit,
    models.predict,
    models.compare,
    models.inspect,
    upgrading.upgrade,
    benchmark.benchmark,
    plugins.plugins,
    demo.demo,
):
    main.add_command(command)
