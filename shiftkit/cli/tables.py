"""The commands `tabulate` and `regress`."""

from typing import TYPE_CHECKING, Any

import click

import shiftkit
from shiftkit.cli import options, questions, values
from shiftkit.cli.command import Command, option, together
from shiftkit.cli.running import TableFile, guarded

if TYPE_CHECKING:
    from shiftkit.cli.step import Step
    from shiftkit.evaluation.survey.result import Tabular

_errors_and_output: options.Decorator = together(
    options.standard_errors,
    options.component("weights", "auto"),
    options.output(TableFile(), "Write a formatted .xlsx, or one long table such as .csv."),
    options.rows_out,
    options.common,
)
_questions: options.Decorator = together(
    options.keyed(
        "--net", "nets", parse=questions.nets, metavar="'COL: NET=A|B; ...'", help="Show these levels as one, too."
    ),
    options.keyed(
        "--multiple",
        parse=questions.multiple,
        metavar="'NAME: COL|COL'",
        help="A question with several answers: its columns, a pattern such as q5_*, or the separator in its cells.",
    ),
    options.keyed(
        "--order", parse=questions.order, metavar="'COL: A|B|C'", help="The order of the levels. Empty ones are kept."
    ),
    options.keyed(
        "--scores",
        parse=questions.scores,
        metavar="'COL: A=1; B=2'",
        help="Add the mean of these numbers under the shares.",
    ),
    options.keyed(
        "--lead", "leads", parse=questions.pair, metavar="'COL: A|B'", help="Add one level's share less another's."
    ),
    options.keyed(
        "--difference",
        "differences",
        parse=questions.pair,
        metavar="'BY: A|B'",
        help="Add one group's figures less another's, as for two waves.",
    ),
    options.keyed("--wording", parse=questions.wording, metavar="'COL: TEXT'", help="The question as it was asked."),
)
_PASSED_ON = (
    "over", "where", "base", "nets", "multiple", "order", "scores", "leads", "differences", "wording", "title",
    "population", "min_rows", "outcome_model", "small_areas", "weights",
)  # fmt: skip


@click.command(
    cls=Command,
    example="shiftkit tabulate source.csv --moments census.csv --column member,spend --by region -o tables.xlsx",
    checks=[options.check_target],
)
@options.problem(partial=True)
@options.columns("--column", required=True, help="What to tabulate. May be repeated.")
@options.columns("--by", help="Columns whose levels are the groups; a*b crosses two. May be repeated.")
@option(
    "--where",
    metavar="COND",
    multiple=True,
    help="A filter, applied after weighting: likely=yes, 'party=Dem|Rep' or 'age>=65'. May be repeated.",
)
@option("--base", metavar="TEXT", help="What the tables call those who pass it, such as 'likely voters'.")
@option(
    "--statistic",
    metavar="A,B",
    multiple=True,
    default=["mean"],
    help="mean (a category's shares), share, total, ratio, sd, median or a percentile such as p25. May be repeated.",
)
@options.column("--over", help="The denominator of a ratio.")
@option("--population", type=options.POSITIVE, metavar="N", help="Its size, for totals.")
@option(
    "--min-rows", type=float, metavar="N", default=30, show_default=True, help="Mark figures on fewer effective rows."
)
@option(
    "--small-areas",
    is_flag=True,
    help="Estimate every group of --by that the target has, however few its rows, by a multilevel model.",
)
@_questions
@options.outcome_model("none")
@options.column("--label", section="Columns", help="The label, for weights that need it.")
@option(
    "--title", metavar="TEXT", section="Output", needs=["--output", "--report"], help="For the workbook and the page."
)
@_errors_and_output
@guarded
def tabulate(**given: Any) -> None:
    """Give means, shares and other figures of SOURCE for everybody and by groups, with standard errors."""
    from shiftkit.cli.step import started

    statistics = values.names(given["statistic"])
    with started() as step:
        result = shiftkit.tabulate(
            step.table("source"),
            step.names("column"),
            step.target(),
            step.names("by"),
            statistics[0] if len(statistics) == 1 else statistics,
            y=given["label"],
            **{name: given[name] for name in _PASSED_ON},
            **step.standard_errors,
            **step.shared,
        )
        _deliver(step, result)


@click.command(
    cls=Command,
    example="shiftkit regress source.csv --target target.csv --label spend --column age,member",
    checks=[options.check_target],
)
@options.problem(partial=True)
@options.column("--label", required=True, help="The outcome. With two values, the model is logistic.")
@options.columns("--column", required=True, help="The variables. May be repeated.")
@_errors_and_output
@guarded
def regress(label: str, weights: str, **_: Any) -> None:
    """Give the coefficients of a linear or logistic regression in the target, with standard errors."""
    from shiftkit.cli.step import started

    with started() as step:
        result = shiftkit.regress(
            step.table("source"),
            label,
            step.names("column"),
            step.target(),
            weights=weights,
            **step.standard_errors,
            **step.shared,
        )
        _deliver(step, result)


def _deliver(step: "Step", result: "Tabular") -> None:
    if step.options["output"]:
        result.warnings = step.warnings  # Those from reading the files belong in the workbook too.
        result.write(step.options["output"], verbatim=step.options["verbatim"])
    step.finish(result.to_dict(), result)
