"""The command `run`."""

import contextlib
import io
import json
from pathlib import Path
from typing import Any

import click

from shiftkit.cli import options, printing
from shiftkit.cli.command import Command, option
from shiftkit.cli.running import guarded

_NOT_IN_A_JOB = ("run", "demo", "plugins")
"""They do no work on data, and `plugins` runs code."""


@click.command(cls=Command, example="shiftkit run poll.toml")
@click.argument("job", type=click.Path(dir_okay=False, path_type=Path))
@option("--check", is_flag=True, help="Check the job, and run none of it.")
@option("--verbose", is_flag=True, section="Output", help="Add the workings of every step.")
@option("--json", "as_json", is_flag=True, section="Output", help='Print the results as JSON, under "steps".')
@options.trust
@options.jobs
@options.scheduler
@guarded
def run(job: Path, check: bool, **given: Any) -> None:
    """Run the steps of a JOB file in TOML, whose keys are the options of the other commands."""
    from shiftkit.base.errors import counted
    from shiftkit.cli import job_checks, job_file
    from shiftkit.cli.step import Opened
    from shiftkit.files.inputs import own_inputs
    from shiftkit.weighing.sharing import sharing_fits

    context = click.get_current_context()
    context.obj = Opened()
    group: Any = context.find_root().command
    entries = job_file.read(job, {name: each for name, each in group.commands.items() if name not in _NOT_IN_A_JOB})
    overrides = {name: value for name, value in given.items() if value}
    overrides["debug"] = context.params["debug"]

    # In the job's folder every path is relative to it, that of a database too.
    with contextlib.chdir(job.parent), own_inputs(), sharing_fits():
        steps = {}
        for entry in entries:
            where = f"{job}, {entry.title}"
            with job_file.located(where):
                steps[where] = entry.context(context, overrides)
        job_checks.check(Path(job.name), steps)
        if check:
            names = [entry.command.name for entry in entries]
            if given["as_json"]:
                printing.show_json({"steps": [{"command": name} for name in names]})
            else:
                printing.show_line(
                    f"No fault was found in {counted(len(names), 'step')}: {', '.join(map(str, names))}."
                )
            return
        status = _run_all(steps, as_json=given["as_json"])
    context.exit(status)


def _run_all(steps: dict[str, click.Context], *, as_json: bool) -> int:
    """The exit status. A floor that is crossed does not stop the later steps, but a failure does."""
    from shiftkit.cli.job_file import located

    status = 0
    results = []
    for number, (where, context) in enumerate(steps.items(), 1):
        if not as_json:
            printing.show_line("\n" * (number > 1) + f"── {context.command.name}, step {number} of {len(steps)}")
        printed = io.StringIO()
        with located(where), context, contextlib.redirect_stdout(printed) if as_json else contextlib.nullcontext():
            try:
                context.command.invoke(context)
            except click.exceptions.Exit as ending:
                status = max(status, ending.exit_code)
        if as_json:
            results.append({"command": context.command.name, **json.loads(printed.getvalue())})
    if as_json:
        printing.show_json({"steps": results})
    return status
