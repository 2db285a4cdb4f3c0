"""One run of a command: its files opened, its outputs checked first, and its result shown."""

import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

import click

import shiftkit
from shiftkit.base.errors import collecting
from shiftkit.cli import printing
from shiftkit.cli.running import progress_bars
from shiftkit.data.decoding import naming_encodings
from shiftkit.data.tables import Table
from shiftkit.files.atomic import STANDARD_STREAM, Folder, check_output
from shiftkit.files.formats import is_labelled
from shiftkit.files.reading import open_table
from shiftkit.files.records import Dialect
from shiftkit.parallel.tasks import on_dask
from shiftkit.problem.settings import Settings
from shiftkit.targets.target import Target
from shiftkit.weighing.summary import Result

_INPUTS = ("source", "rows", "model", "target")
_FOR_FACADE = ("sample_weight", "random_state", "n_jobs", *Settings.__annotations__)
_FOR_SAMPLE = {
    "target_weight": "weights",
    "target_strata": "strata",
    "target_cluster": "clusters",
    "target_fpc": "fpc",
    "target_count": "counts",
    "target_label": "labels",
}


class Job:
    def __init__(self, options: dict[str, Any], warnings: list[str]) -> None:
        self.options, self.warnings = options, warnings
        self._encodings = _encodings(options)

    def dialect(self, path: Path) -> Dialect:
        """An encoding for all files leaves out those of the statistics packages, which state their own."""
        general = None if is_labelled(path) else self._encodings.get(None)
        others = (self.options[name] for name in ("delimiter", "decimal", "sheet"))
        return Dialect(self._encodings.get(path.resolve(), general), *others)

    @property
    def shared(self) -> dict[str, Any]:
        """The options that every function of the facade takes."""
        return {name: self.options[name] for name in _FOR_FACADE}

    def table(self, name: str) -> Table:
        stream = self.options.get("stream", False)
        if stream is None and name != "target" and isinstance(self.options.get("output"), Folder):
            stream = True  # So that each part is read by the task that writes it.
        return open_table(self.options[name], self.dialect(self.options[name]), stream)

    def target(self) -> Target | None:
        options = self.options
        figures = [shiftkit.Moments.read(path, **vars(self.dialect(path))) for path in options["moments"]]
        moments = sum(figures[1:], figures[0]) if figures else None
        if options["target"]:
            drawn = {key: options[name] for name, key in _FOR_SAMPLE.items()}
            return shiftkit.Sample(self.table("target"), partial=options["partial"], moments=moments, **drawn)
        return shiftkit.Selection(options["selection"]) if options["selection"] else moments

    def finish(
        self,
        content: dict[str, Any],
        *results: Result,
        notes: Sequence[str] = (),
        show: Callable[[Any, TextIO], None] = printing.show_result,
    ) -> None:
        """Write the report of each result, if one is wanted, and print them. Warnings from files belong to them too."""
        written = [self.options.get("output")]
        if first := self.options.get("report"):
            command = shlex.join(["shiftkit", *sys.argv[1:]])
            if str(first) == STANDARD_STREAM and len(results) > 1:
                raise click.UsageError("Each estimate has a report of its own: give --report the name of a file.")
            for number, result in enumerate(results, 1):
                path = first if number == 1 else first.with_stem(f"{first.stem}-{number}")
                check_output(path, _inputs(self.options))
                written.append(result.report(path, command, self.warnings))
        # What is written to standard output must not be mixed with the summary.
        stream = sys.stderr if STANDARD_STREAM in map(str, written) else sys.stdout
        if self.options["as_json"]:
            printing.show_json(content | {"warnings": self.warnings}, stream)
            return
        for result in results:
            show(result, stream)
        for note in notes:
            printing.show_line(note, stream)
        for path in written:
            if path and str(path) != STANDARD_STREAM:
                printing.show_line(f"Wrote {path}", stream)


def _inputs(options: dict[str, Any]) -> list[Path]:
    return [*(options[name] for name in _INPUTS if options.get(name)), *options.get("moments", ())]


def _encodings(options: dict[str, Any]) -> dict[Path | None, str]:
    """For each file that was given its own, by its path or its bare name, and under None for all others."""
    encodings: dict[Path | None, str] = {}
    for given in options["encoding"]:
        file, _, name = given.rpartition("=")
        paths = [path for path in _inputs(options) if path.resolve() == Path(file).resolve() or path.name == file]
        if file and not paths:
            raise click.UsageError(f"--encoding {given}: {file} is not among the files that are read.")
        encodings |= dict.fromkeys([path.resolve() for path in paths] if file else [None], name)
    return encodings


def _check_target(options: dict[str, Any], needed: bool) -> None:
    given = [name for name in ("moments", "target", "selection") if options[name]]
    if (options["selection"] and len(given) > 1) or (
        needed and not given and options["weights"] in ("auto", ("auto",))
    ):
        raise click.UsageError("Give the target as --moments FILE, --target FILE or both, or else as --selection COL.")
    for name in _FOR_SAMPLE:
        if options[name] and not options["target"]:
            raise click.UsageError(f"--{name.replace('_', '-')} goes with --target.")


@contextmanager
def started(*, needs_target: bool = True) -> Iterator[Job]:
    """The current command's job."""
    options = click.get_current_context().params
    if "moments" in options:
        _check_target(options, needs_target)
    taken = _inputs(options)
    if sum(str(path) == STANDARD_STREAM for path in taken) > 1:
        raise click.UsageError("Only one file can come from standard input.")
    if str(options.get("output")) == str(options.get("report")) == STANDARD_STREAM:
        raise click.UsageError("Only one of -o and --report can go to standard output.")
    for name in ("output", "report", "plot"):
        if options.get(name):
            check_output(options[name], taken)
            taken.append(options[name])
    with ExitStack() as stack:
        stack.enter_context(progress_bars())
        if options["scheduler"]:
            stack.enter_context(on_dask(options["scheduler"]))
        stack.enter_context(naming_encodings())
        yield Job(options, stack.enter_context(collecting()))
