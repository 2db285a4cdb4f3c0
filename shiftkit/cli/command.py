"""click's commands and options, with help in sections, an example, and checks that need no data."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, get_args

import click

from shiftkit.files.passwords import without_password

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]
Check = Callable[[dict[str, Any]], None]
Heading = Literal[
    "What to ask",
    "The target",
    "Weighting",
    "How the rows were drawn",
    "Standard errors",
    "Columns",
    "Output",
    "Reading files",
    "Running",
]
"""The sections of a command's help, in their order."""


class Option(click.Option):
    """An option that has a section of the help.

    `needs` lists flags, without any of which this one does nothing and says so. `names_columns` has a job file check
    its value against the tables before any work.
    """

    def __init__(
        self,
        *args: Any,
        section: Heading = "What to ask",
        needs: Sequence[str] = (),
        names_columns: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(*args, **settings)
        self.section = section
        self.needs = needs
        self.names_columns = names_columns


def option(*names: str, **settings: Any) -> Decorator:
    """As `click.option`, with the further settings of `Option`."""
    return click.option(*names, cls=Option, **settings)


def together(*decorators: Decorator) -> Callable[[F], F]:
    """Several options as one decorator."""

    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def flag_of(parameter: click.Parameter) -> str:
    """An option's first long name."""
    return next((name for name in parameter.opts if name.startswith("--")), parameter.opts[0])


def is_given(context: click.Context, parameter: click.Parameter) -> bool:
    """Whether the user gave it, on the command line or in a job file."""
    source = context.get_parameter_source(parameter.name or "")
    return source in (click.core.ParameterSource.COMMANDLINE, click.core.ParameterSource.DEFAULT_MAP)


def idle_options(context: click.Context) -> list[str]:
    """Sentences that name the options which were given without what they need."""
    by_flag = {flag: parameter for parameter in context.command.params for flag in parameter.opts}
    idle: dict[str, list[str]] = {}
    for parameter in context.command.params:
        if not (isinstance(parameter, Option) and is_given(context, parameter)):
            continue
        needed = [flag for flag in parameter.needs if flag in by_flag]
        if needed and not any(context.params[by_flag[flag].name or ""] for flag in needed):
            idle.setdefault(" or ".join(needed), []).append(flag_of(parameter))
    return [
        f"These options go with {needed}, and do nothing without it: {', '.join(flags)}."
        for needed, flags in idle.items()
    ]


class Command(click.Command):
    """`checks` are given the parsed options, and raise a UsageError if they do not go together.

    They run as part of parsing, so a job file passes those of all its steps before its first step starts.
    """

    def __init__(self, *args: Any, example: str = "", checks: Sequence[Check] = (), **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.example = example
        self.checks = checks

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # The shell is completing a word.
            return super().parse_args(ctx, args)
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for parameter in dict.fromkeys(given):
            if given.count(parameter) > 1 and not parameter.multiple:
                click.echo(f"Warning: {flag_of(parameter)} was given more than once; only the last counts.", err=True)
        words = list(args)
        try:
            rest = super().parse_args(ctx, args)
        except click.UsageError as error:
            message = error.format_message()
            for word in words:
                message = message.replace(word, without_password(word))
            if message != error.format_message():
                raise click.UsageError(message, ctx) from None
            raise
        with ctx.scope(cleanup=False):
            for check in self.checks:
                check(ctx.params)
        return rest

    def sections(self, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
        """Each section of the help, with the names and the description of each of its options."""
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in get_args(Heading)}
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx)
            if record is None or not isinstance(parameter, click.Option):
                continue
            if isinstance(parameter, Option):
                sections[parameter.section].append(record)
            elif flag_of(parameter) in ("--debug", "--help"):
                sections["Running"].append(record)
            else:
                sections["What to ask"].append(record)
        return {heading: records for heading, records in sections.items() if records}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.example:
            with formatter.section("Example"):
                for line in self.example.splitlines():
                    formatter.write(f"{'':{formatter.current_indent}}{line}\n")
        for heading, records in self.sections(ctx).items():
            with formatter.section(heading):
                formatter.write_dl(records)
