"""Options that several commands share. Each is declared once, so that it means the same in all of them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from shiftkit.cli import values
from shiftkit.cli.command import Decorator as Decorator
from shiftkit.cli.command import Heading, option, together
from shiftkit.cli.running import File, Input
from shiftkit.strategies.hooks import NOUNS, Kind
from shiftkit.strategies.registry import registry

PATH = Input(path_type=Path, allow_dash=True)
"""The type of a file that is read."""
POSITIVE = click.FloatRange(0, min_open=True)

OF_TARGET_ROWS = {
    "target_weight": "weights",
    "target_strata": "strata",
    "target_cluster": "clusters",
    "target_fpc": "fpc",
    "target_count": "counts",
    "target_label": "labels",
}
"""The options that describe the rows of --target, each with its name in `Sample`."""


class Spec(click.types.StringParamType):
    """The type of an option that names a plugin, or else is one of `words`."""

    def __init__(self, kind: Kind, words: Sequence[str] = ()) -> None:
        self.kind = kind
        self.words = words


def completer(kind: Kind | None) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Shell completion of plugin names."""

    def complete(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
        names = {entry.plugin.name for entry in registry().entries if kind in (None, entry.kind)}
        return sorted(name for name in names if name.startswith(start))

    return complete


def spec(flag: str, kind: Kind, words: Sequence[str] = (), **settings: Any) -> Decorator:
    """An option that takes a plugin's name, with any options of that plugin."""
    return option(flag, metavar="SPEC", type=Spec(kind, words), shell_complete=completer(kind), **settings)


def component(kind: Kind, *defaults: str, many: bool = False) -> Decorator:
    """--weights, --learner or --combiner."""
    return spec(
        f"--{kind}",
        kind,
        multiple=many,
        default=defaults if many else defaults[0],
        show_default=True,
        section="Weighting" if kind == "weights" and not many else "What to ask",
        help=f"The {NOUNS[kind]}, as name or name:option=value,..." + (" May be repeated." if many else ""),
    )


def keyed(
    *names: str,
    parse: Callable[[str], values.Keyed],
    check: Callable[[values.Keyed], values.Keyed] = dict,
    **settings: Any,
) -> Decorator:
    """An option that may be repeated, and that a job file may give as a table. Its value is one dict, or None."""

    def merge(_context: click.Context, _parameter: click.Parameter, given: tuple[values.Keyed, ...]) -> Any:
        return values.merged(given) or None

    return option(*names, type=values.Table(parse, check), multiple=True, callback=merge, **settings)


def column(*names: str, **settings: Any) -> Decorator:
    """An option that names one column."""
    return option(*names, metavar="COL", names_columns=True, **settings)


def columns(*names: str, **settings: Any) -> Decorator:
    """An option that names several columns, with commas or repeated. `Step.names` reads it."""
    return option(*names, metavar="A,B", multiple=True, names_columns=True, **settings)


features: Decorator = together(
    columns("--features", "--columns", "columns", section="Columns", help="Use only these columns as features."),
    columns("--ignore", section="Columns", help="Never use these columns as features."),
    columns("--categorical", section="Columns", help="These hold categories, though they look like numbers or ids."),
    keyed("--dates", parse=values.dates, metavar="A,B[=FORMAT]", section="Columns", help="Use these dates or times."),
    columns("--text", section="Columns", help="Use the words in these columns of free text."),
    keyed(
        "--missing",
        parse=values.missing_codes,
        metavar="[COL=]CODE",
        section="Columns",
        help="A code for a missing value, such as 999. May be repeated.",
    ),
    keyed(
        "--recode",
        parse=values.recode,
        check=values.recode,
        metavar="RULE",
        section="Columns",
        help="Merge or rename levels, or cut numbers into bands, in the rows and the figures alike: "
        "'region: Elsewhere=South|West' or 'age: 18-34; 35-64; 65+'. May be repeated.",
    ),
)
seed: Decorator = option(
    "--seed", "random_state", type=int, default=0, show_default=True, section="Running", help="For all random choices."
)
verbose: Decorator = option("--verbose", is_flag=True, section="Output", help="Add the workings.")
report: Decorator = option("--report", type=File(), metavar="FILE", section="Output", help="Write an HTML report.")

_DESIGN: Heading = "How the rows were drawn"
source: Decorator = together(
    click.argument("source", type=PATH),
    option(
        "--append",
        type=PATH,
        metavar="[NAME=]FILE",
        multiple=True,
        section="Reading files",
        help="Add this file's rows to the source, as for a later wave. May be repeated.",
    ),
    option(
        "--file-column",
        metavar="COL",
        section="Reading files",
        help="Add a column that says which file each source row is from: its NAME, or else the file's own name.",
    ),
    features,
    column("--sample-weight", section=_DESIGN, help="The source's design weights."),
    column("--strata", section=_DESIGN, help="The strata in which the source's rows were drawn."),
    column("--cluster", "clusters", section=_DESIGN, help="Rows that were sampled together."),
    column("--fpc", section=_DESIGN, help="How many clusters, or rows, each stratum of the population has."),
    column("--within", section="Weighting", help="Weigh each level of this column, such as a wave, on its own."),
    option("--trim", type=float, metavar="N", section="Weighting", help="Cap importance at N times its mean."),
    option(
        "--max-weight",
        type=float,
        metavar="N",
        section="Weighting",
        help="Cap the final weight, with the design weight in it, at N times the mean.",
    ),
    seed,
    report,
    verbose,
)


def problem(*, partial: bool) -> Decorator:
    """The source, the target and what plays which part."""
    section: Heading = "The target"
    return together(
        source,
        option(
            "--moments",
            type=PATH,
            metavar="[VARIABLE=]FILE",
            multiple=True,
            section=section,
            help="Published figures. VARIABLE names the column of a table that does not. May be repeated.",
        ),
        option(
            "--place",
            metavar="NAME",
            section=section,
            needs=["--moments"],
            help="The place to take from a published table that has several.",
        ),
        keyed(
            "--topic",
            parse=values.topic,
            metavar="[VARIABLE=]TEXT",
            section=section,
            needs=["--moments"],
            help="The topic to take from a published table that has several: its number or words. May be repeated.",
        ),
        option(
            "--universe",
            metavar="CONDITION",
            section=section,
            needs=["--moments"],
            help="The part of a published table that is the target, as in 'age>=18'.",
        ),
        option("--target", type=PATH, metavar="FILE", section=section, help="Its rows. They may go with --moments."),
        column("--selection", section=section, help="Each source row's probability of selection."),
        option(
            "--all-rows",
            is_flag=True,
            section=section,
            help="The target is every row of SOURCE, of which some have a label. It may go with --selection.",
        ),
        column("--target-count", section=section, help="The target's rows are cells, with these counts."),
        column("--target-label", section=section, help="The label of some target rows, blank for the rest."),
        option(
            "--partial/--no-partial",
            default=partial,
            show_default=True,
            section=section,
            needs=["--target"],
            help="If the target's rows lack columns of the source, warn and weigh on the others.",
        ),
        column("--target-weight", section=_DESIGN, help="The design weights of the target's rows."),
        column("--target-strata", section=_DESIGN, help="The strata in which the target's rows were drawn."),
        column("--target-cluster", section=_DESIGN, help="The target's rows that were sampled together."),
        column("--target-fpc", section=_DESIGN, help="As --fpc, for the target's rows."),
    )


def check_target(given: dict[str, Any]) -> None:
    """The options of `problem` describe at most one target."""
    if given["selection"] and (given["moments"] or given["target"]):
        raise _no_target()
    if given["all_rows"] and (given["moments"] or given["target"]):
        raise click.UsageError("--all-rows makes SOURCE its own target, and so does not go with --moments or --target.")
    variables = [values.named_file(file).name for file in given["moments"]]
    for variable in given["topic"] or ():
        if variable and variable not in variables:
            raise click.UsageError(f"--topic {variable}=... goes with --moments {variable}=FILE.")
    for name in OF_TARGET_ROWS:
        if given[name] and not given["target"]:
            raise click.UsageError(f"--{name.replace('_', '-')} goes with --target.")


def require_target(given: dict[str, Any]) -> None:
    """They describe exactly one, unless a weight estimator was named, which may need none."""
    check_target(given)
    has_target = given["moments"] or given["target"] or given["selection"] or given["all_rows"]
    if not has_target and given["weights"] in ("auto", ("auto",)):
        raise _no_target()


def _no_target() -> click.UsageError:
    return click.UsageError(
        "Give the target as --moments FILE, --target FILE or both, or else as --selection COL or --all-rows."
    )


task: Decorator = option(
    "--task", type=click.Choice(["regression", "classification"]), help="Left out, it is inferred."
)
learning: Decorator = together(
    column("--label", required=True, help="The column to predict."),
    task,
    keyed("--tune", parse=values.tuning, metavar="OPTION=A,B", help="Values to try in the learner. May be repeated."),
    option("--resample", is_flag=True, help="Draw rows by weight, for a learner that takes no weights."),
)
level: Decorator = option(
    "--level", type=float, default=0.95, show_default=True, section="Standard errors", help="Of the intervals."
)
replicate_count: Decorator = option(
    "--replicate-count",
    type=int,
    metavar="N",
    section="Standard errors",
    help="The most replicates.  [default: 250, or 50 with target rows or a large table]",
)
standard_errors: Decorator = together(
    level,
    option(
        "--variance",
        type=click.Choice(["linearised", "linearized", "jackknife", "bootstrap"]),
        metavar="METHOD",
        default="linearised",
        show_default=True,
        section="Standard errors",
        help="Or jackknife or bootstrap, which fit the weights anew in each replicate.",
    ),
    replicate_count,
    option(
        "--replicate-weights",
        metavar="PATTERN",
        multiple=True,
        section="Standard errors",
        help="Columns of replicate weights, as in 'shift_weight_*'. May be repeated.",
    ),
    option(
        "--replicate-scale",
        type=float,
        metavar="X",
        section="Standard errors",
        help="What their squared deviations are multiplied by. The default suits what weigh writes.",
    ),
    option(
        "--replicate-centre",
        "--replicate-center",
        "replicate_centre",
        type=click.Choice(["mean", "full"]),
        section="Standard errors",
        help="Take deviations from the replicates' mean, or from the full sample's figure.  [default: mean]",
    ),
)
"""`Step.standard_errors` reads them."""


def outcome_model(default: str) -> Decorator:
    """--outcome-model, whose value is None for the word "none"."""

    def none_as_none(_context: click.Context, _parameter: click.Parameter, given: str) -> str | None:
        return None if given.lower() == "none" else given

    return spec(
        "--outcome-model",
        "learner",
        words=["auto"],
        default=default,
        show_default=True,
        callback=none_as_none,
        section="Weighting",
        help="A learner that predicts the outcome for the target's rows, beside the weights: its name, auto or none.",
    )


stream: Decorator = option(
    "--stream/--no-stream", default=None, section="Reading files", help="Read in blocks. Left out, large files are."
)
verbatim: Decorator = option(
    "--verbatim",
    is_flag=True,
    section="Output",
    needs=["--output"],
    help="Do not guard cells that a spreadsheet would run as formulas.",
)
rows_out: Decorator = together(verbatim, stream)


def output(kind: click.Path, text: str, **settings: Any) -> Decorator:
    """-o, of the type `File`, `TableFile` or `Output`."""
    return option("-o", "--output", type=kind, metavar="FILE", section="Output", help=text, **settings)


as_json: Decorator = option("--json", "as_json", is_flag=True, section="Output", help="Print the result as JSON.")
trust: Decorator = option(
    "--trust",
    metavar="TYPE",
    multiple=True,
    section="Reading files",
    needs=["--model"],
    help="A type of your own that the model file holds.",
)
jobs: Decorator = option(
    "--jobs",
    "n_jobs",
    type=int,
    metavar="N",
    section="Running",
    help="Tasks to run at once; -1 uses every core.  [default: 1]",
)
scheduler: Decorator = option(
    "--scheduler", metavar="ADDRESS", section="Running", help="Run tasks on this Dask scheduler."
)
common: Decorator = together(
    option(
        "--encoding",
        metavar="[FILE=]NAME",
        multiple=True,
        section="Reading files",
        help="Of one file, or of all text files, if not UTF-8, UTF-16 or Windows-1252. May be repeated.",
    ),
    option("--delimiter", metavar="CHAR", section="Reading files", help="What separates cells, if that is ambiguous."),
    option("--decimal", metavar="[.|,]", section="Reading files", help="The decimal mark, if that is ambiguous."),
    option(
        "--sheet",
        metavar="NAME",
        section="Reading files",
        help="The sheet of a workbook, or the object of an R file. FILE#NAME chooses for one file.",
    ),
    option(
        "--database",
        metavar="URL",
        section="Reading files",
        help="The database that answers a .sql file, as a SQLAlchemy URL.  [default: $SHIFTKIT_DATABASE]",
    ),
    jobs,
    scheduler,
    as_json,
)
