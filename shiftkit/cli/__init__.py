"""The command line. It parses, calls the facade and prints; heavy imports wait until a command runs."""

import click

from shiftkit import __version__
from shiftkit.cli import (
    benchmark,
    demo,
    estimating,
    explaining,
    jobs,
    models,
    monitoring,
    plugins,
    tables,
    thresholds,
    upgrading,
    weighing,
)
from shiftkit.cli.running import Group


@click.group(
    cls=Group,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="New here? `shiftkit demo samples` writes files to try, and `shiftkit COMMAND --help` has an example.",
)
@click.version_option(__version__)
@click.option("--debug", is_flag=True, help="Show the traceback of a failure.")
def main(debug: bool) -> None:
    """Learn from biased data: weigh the rows, train for the right population, and see whether it helped."""


main.add_section("Weights and figures", weighing.weigh, estimating.estimate, tables.tabulate, tables.regress)
main.add_section("Training a model", models.compare, models.fit, models.predict, models.inspect, upgrading.upgrade)
main.add_section("A deployed model", monitoring.monitor, explaining.explain, thresholds.thresholds)
main.add_section("More", jobs.run, demo.demo, benchmark.benchmark, plugins.plugins)
