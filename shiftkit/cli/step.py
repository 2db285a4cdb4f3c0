"""One run of a command, alone or in a job file: its outputs checked first, its files opened, and its result shown."""

import shlex
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import click

import shiftkit
from shiftkit.base.errors import collecting, listing, warn
from shiftkit.cli import paths, printing, values
from shiftkit.cli.command import idle_options
from shiftkit.cli.options import OF_TARGET_ROWS
from shiftkit.cli.running import progress_bars
from shiftkit.data.decoding import naming_encodings
from shiftkit.data.tables import MemoryTable, Table
from shiftkit.files.atomic import Folder, check_output
from shiftkit.files.formats import format_of, is_labelled, split_name
from shiftkit.files.inputs import own_inputs
from shiftkit.files.passwords import without_password
from shiftkit.files.reading import open_table
from shiftkit.files.records import Dialect
from shiftkit.files.stacking import named_paths, stacked
from shiftkit.parallel.tasks import on_dask
from shiftkit.problem.settings import Settings
from shiftkit.targets.target import Target
from shiftkit.weighing.summary import Result

T = TypeVar("T")
_SHARED = ("sample_weight", "random_state", "n_jobs", *Settings.__annotations__)
_OF_THE_TARGET = (
    *("moments", "place", "topic", "universe", "target", "partial", "selection", "all_rows", *OF_TARGET_ROWS),
    *("stream", "encoding", "delimiter", "decimal", "sheet", "database"),
)
_LISTS_OF_COLUMNS = ("columns", "ignore", "categorical", "text")


class Opened:
    """The tables and targets that have been read. The steps of a job share them, and so can share a fit."""

    def __init__(self) -> None:
        self._found: dict[Hashable, tuple[Any, list[str]]] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gave the first time. Its warnings are issued each time, since each step reports its own."""
        if key not in self._found:
            with collecting(quiet=True) as warnings:
                self._found[key] = make(), warnings
        thing, warnings = self._found[key]
        for message in warnings:
            warn(message)
        return cast(T, thing)


class Step:
    """A command's options, turned into what the Python functions take."""

    def __init__(self, context: click.Context, warnings: list[str]) -> None:
        self.context = context
        self.options = context.params
        self.warnings = warnings
        self._encodings = _encodings(context)
        self._opened = context.find_object(Opened) or Opened()

    def dialect(self, path: Path) -> Dialect:
        """An encoding for all files leaves out those of the statistics packages, which state their own."""
        general = None if is_labelled(path) else self._encodings.get(None)
        return Dialect(
            encoding=self._encodings.get(split_name(path)[0].resolve(), general),
            delimiter=self.options["delimiter"],
            decimal=self.options["decimal"],
            sheet=self.options["sheet"],
            database=self.options["database"],
        )

    def table(self, name: str) -> Table:
        """The table of this argument or option."""
        if name == "source" and paths.is_stacked(self.options):
            return self._stacked_source()
        stream = self.options.get("stream", False)
        if stream is None and name != "target" and isinstance(self.options.get("output"), Folder):
            stream = True  # So that each part is read by the task that writes it.
        table = self._open(self.options[name], stream)
        if self.options.get("stream") and isinstance(table, MemoryTable):
            warn(f"--stream does not apply to a file such as {table.name}, which is held in memory. Parquet streams.")
        return table

    def _open(self, path: Path, stream: bool | None) -> Table:
        dialect = self.dialect(path)
        return self._opened.get((path.resolve(), astuple(dialect), stream), partial(open_table, path, dialect, stream))

    def _stacked_source(self) -> Table:
        if self.options.get("stream"):
            raise click.UsageError("Several files are put together in memory, so --stream cannot go with them.")
        files = [values.named_file(given) for given in (self.options["source"], *self.options["append"])]
        own_names = named_paths([file.path for file in files])
        names = [file.name or own_name for file, own_name in zip(files, own_names, strict=True)]
        if len(set(names)) < len(names):
            raise click.UsageError(f"Each file of the source needs a name of its own, but they are {listing(names)}.")
        tables = {name: self._open(file.path, False) for name, file in zip(names, files, strict=True)}
        file_column = self.options["file_column"]
        key = ("stacked", *names, *map(id, tables.values()), file_column)
        return self._opened.get(key, partial(stacked, tables, file_column))

    def names(self, option: str) -> list[str]:
        """The source's columns that an option lists."""
        return values.names(self.options[option], whole=self.table("source").columns)

    @property
    def shared(self) -> dict[str, Any]:
        """The keyword arguments that every function takes."""
        given = {name: self.options.get(name) for name in _SHARED}
        for name in _LISTS_OF_COLUMNS:
            given[name] = self.names(name) or None
        return {name: value for name, value in given.items() if value is not None}

    @property
    def standard_errors(self) -> dict[str, Any]:
        """The keyword arguments that say how standard errors are found."""
        given = {name: self.options[name] for name in ("level", "variance", "replicate_count", "replicate_scale")}
        if self.options["replicate_centre"]:
            given["replicate_centre"] = self.options["replicate_centre"]
        return given | {"replicate_weights": self.names("replicate_weights") or None}

    def target(self) -> Target | None:
        """The target that the options describe."""
        described = [repr(self.options.get(name)) for name in _OF_THE_TARGET]
        return self._opened.get(("target", *described), self._target)

    def _target(self) -> Target | None:
        options = self.options
        figures = [self._figures(values.named_file(given)) for given in options["moments"]]
        moments = sum(figures[1:], figures[0]) if figures else None
        if options["target"]:
            drawn = {key: options[name] for name, key in OF_TARGET_ROWS.items()}
            return shiftkit.Sample(self.table("target"), partial=options["partial"], moments=moments, **drawn)
        if options["all_rows"]:
            return shiftkit.AllRows(selection=options["selection"])
        if options["selection"]:
            return shiftkit.Selection(options["selection"])
        return moments

    def _figures(self, file: values.NamedFile) -> "shiftkit.Moments":
        topics = self.options["topic"] or {}
        return shiftkit.Moments.read(
            file.path,
            variable=file.name,
            place=self.options["place"],
            topic=topics.get(file.name, topics.get("")),
            universe=self.options["universe"],
            **vars(self.dialect(file.path)),
        )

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
        command = shlex.join(["shiftkit", *map(without_password, sys.argv[1:])])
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
    formats = {format_of(path) for path in tables if path.suffix.lower() not in (".json", ".toml")}
    kinds = {
        "delimiter": ({"text"}, "text file"),
        "sheet": ({"xlsx", "r"}, "workbook or R file"),
        "database": ({"sql"}, ".sql file"),
    }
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
        if context.find_object(Opened) is None:  # A job keeps one list for all its steps.
            stack.enter_context(own_inputs())
        stack.enter_context(progress_bars())
        if context.params["scheduler"]:
            stack.enter_context(on_dask(context.params["scheduler"]))
        stack.enter_context(naming_encodings())
        step = Step(context, stack.enter_context(collecting()))
        for sentence in idle_options(context) + _idle_for_these_files(context):
            warn(sentence)
        yield step
