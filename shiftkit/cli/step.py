"""One run of a command, alone or in a job file: its outputs checked first, its files opened, and its result shown."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

import shiftkit
from shiftkit.base.errors import collecting, warn
from shiftkit.cli import paths, printing, values
from shiftkit.cli.command import idle_options
from shiftkit.cli.options import OF_TARGET_ROWS
from shiftkit.cli.running import progress_bars
from shiftkit.data.decoding import naming_encodings
from shiftkit.data.tables import Table
from shiftkit.files.atomic import Folder, check_output
from shiftkit.files.formats import format_of, is_labelled
from shiftkit.files.reading import open_table
from shiftkit.files.records import Dialect
from shiftkit.parallel.tasks import on_dask
from shiftkit.problem.settings import Settings
from shiftkit.targets.target import Target
from shiftkit.weighing.summary import Result

_SHARED = ("sample_weight", "random_state", "n_jobs", "recode", "within", "max_weight", *Settings.__annotations__)
_LISTS_OF_COLUMNS = ("columns", "ignore", "categorical", "text")


class Step:
    """A command's options, turned into what the Python functions take."""

    def __init__(self, context: click.Context, warnings: list[str]) -> None:
        self.context = context
        self.options = context.params
        self.warnings = warnings
        self._encodings = _encodings(context)
        self._tables: dict[str, Table] = {}

    def dialect(self, path: Path) -> Dialect:
        """An encoding for all files leaves out those of the statistics packages, which state their own."""
        general = None if is_labelled(path) else self._encodings.get(None)
        return Dialect(
            encoding=self._encodings.get(path.resolve(), general),
            delimiter=self.options["delimiter"],
            decimal=self.options["decimal"],
            sheet=self.options["sheet"],
        )

    def table(self, name: str) -> Table:
        """The table of this argument or option."""
        if name not in self._tables:
            path = self.options[name]
            stream = self.options.get("stream", False)
            if stream is None and name != "target" and isinstance(self.options.get("output"), Folder):
                stream = True  # So that each part is read by the task that writes it.
            self._tables[name] = open_table(path, self.dialect(path), stream)
        return self._tables[name]

    def names(self, option: str) -> list[str]:
        """The source's columns that an option lists."""
        return values.names(self.options[option], whole=self.table("source").columns)

    @property
    def shared(self) -> dict[str, Any]:
        """The keyword arguments that every function takes."""
        given = {name: self.options.get(name) for name in _SHARED}
        for name in _LISTS_OF_COLUMNS:
            given[name] = self.names(name) or None
        if given["recode"]:
            given["recode"] = given["recode"].get(values.SPELT, given["recode"])
        return {name: value for name, value in given.items() if value is not None}

    @property
    def standard_errors(self) -> dict[str, Any]:
        """The keyword arguments that say how standard errors are found."""
        given = {name: self.options[name] for name in ("level", "variance", "replicate_count", "replicate_scale")}
        return given | {"replicate_weights": self.names("replicate_weights") or None}

    def target(self) -> Target | None:
        options = self.options
        figures = [self._figures(values.published(given)) for given in options["moments"]]
        moments = sum(figures[1:], figures[0]) if figures else None
        if options["target"]:
            drawn = {key: options[name] for name, key in OF_TARGET_ROWS.items()}
            return shiftkit.Sample(self.table("target"), partial=options["partial"], moments=moments, **drawn)
        if options["selection"]:
            return shiftkit.Selection(options["selection"])
        return moments

    def _figures(self, file: values.Published) -> "shiftkit.Moments":
        named = {"variable": file.variable} if file.variable else {}
        return shiftkit.Moments.read(file.path, **named, **vars(self.dialect(file.path)))

    def finish(self, content: dict[str, Any], *results: Result, notes: Sequence[str] = ()) -> None:
        """Write the report of each result, if one is wanted, and print them. Warnings from files belong to them too."""
        written = [path for path in paths.outputs(self.context) if path != self.options.get("report")]
        written += self._write_reports(results)
        # What is written to standard output must not be mixed with the summary.
        stream = sys.stderr if any(map(paths.is_standard, written)) else sys.stdout
        if self.options["as_json"]:
            printing.show_json(content | {"warnings": self.warnings}, stream)
            return
        texts = [printing.result_text(result, verbose=self.options["verbose"]) for result in results]
        closing = [*notes, *(f"Wrote {path}" for path in written if not paths.is_standard(path))]
        if texts or closing:
            printing.show_line("\n\n".join(filter(None, [*texts, "\n".join(closing)])), stream)

    def _write_reports(self, results: Sequence[Result]) -> list[Path]:
        first = self.options.get("report")
        if not first:
            return []
        if paths.is_standard(first) and len(results) > 1:
            raise click.UsageError("Each estimate has a report of its own: give --report the name of a file.")
        command = shlex.join(["shiftkit", *sys.argv[1:]])
        written = []
        for number, result in enumerate(results, 1):
            path = first if number == 1 else first.with_stem(f"{first.stem}-{number}")
            check_output(path, paths.inputs(self.context))
            written.append(result.report(path, command, self.warnings))
        return written


def _encodings(context: click.Context) -> dict[Path | None, str]:
    """For each file that was given its own, by its path or its bare name, and under None for all others."""
    encodings: dict[Path | None, str] = {}
    for given in context.params["encoding"]:
        file, _, name = given.rpartition("=")
        if not file:
            encodings[None] = name
            continue
        meant = [path for path in paths.inputs(context) if path.resolve() == Path(file).resolve() or path.name == file]
        if not meant:
            raise click.UsageError(f"--encoding {given}: {file} is not among the files that are read.")
        encodings |= {path.resolve(): name for path in meant}
    return encodings


def _idle_for_these_files(context: click.Context) -> list[str]:
    """A sentence for each option that is for a kind of file which the command does not read."""
    tables = [path for path in paths.inputs(context) if path != context.params.get("model")]
    formats = {format_of(path) for path in tables}
    kinds = {"delimiter": ({"text"}, "text file"), "sheet": ({"xlsx"}, "workbook")}
    return [
        f"--{name} does nothing, since no {noun} is read."
        for name, (suited, noun) in kinds.items()
        if context.params[name] and not formats & suited
    ]


@contextmanager
def started() -> Iterator[Step]:
    """The current command's step."""
    context = click.get_current_context()
    paths.check(context)
    with ExitStack() as stack:
        stack.enter_context(progress_bars())
        if context.params["scheduler"]:
            stack.enter_context(on_dask(context.params["scheduler"]))
        stack.enter_context(naming_encodings())
        step = Step(context, stack.enter_context(collecting()))
        for sentence in idle_options(context) + _idle_for_these_files(context):
            warn(sentence)
        yield step
