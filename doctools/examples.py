"""Run the examples of a page, in order, and compare what they print with what the page shows."""

import contextlib
import io
import multiprocessing
import os
import re
import shlex
import subprocess
import sys
import types
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner
from joblib.externals.loky import get_reusable_executor

from shiftkit.cli import main
from shiftkit.cli.estimating import BELOW_FLOOR

_BLOCK = re.compile(
    r"(?ms)^(?P<skip><!-- not run[^\n]*-->\n+)?```(?P<language>\w*)(?P<info>[^\n]*)\n(?P<code>.*?)^```$"
)
_NUMBER = re.compile(r"(-?\d+(?:,\d{3})*(?:\.\d+)?)")
_WIDTH = 100  # Characters that the site shows without scrolling.
_SLOW_IMPORTS = ["shiftkit.cli.step", "shiftkit.evaluation.estimation.estimate", "shiftkit.plots", "sklearn.ensemble"]
_INSTALLS_A_PACKAGE = "plugin-tutorial.md"  # .ci/plugins runs its commands, in an environment of their own.


@dataclass(frozen=True)
class Block:
    """A fenced block, and where its content stands in the page."""

    language: str
    settings: dict[str, str]
    code: str
    start: int
    end: int
    is_skipped: bool

    @property
    def runs(self) -> bool:
        return self.language in ("sh", "python") and "title" not in self.settings and not self.is_skipped


def blocks(page: Path) -> list[Block]:
    return [
        Block(
            language=match["language"],
            settings=dict(word.partition("=")[::2] for word in shlex.split(match["info"])),
            code=match["code"],
            start=match.start("code"),
            end=match.end("code"),
            is_skipped=bool(match["skip"]) or (page.name, match["language"]) == (_INSTALLS_A_PACKAGE, "sh"),
        )
        for match in _BLOCK.finditer(page.read_text(encoding="utf-8"))
    ]


def blocks_to_run(page: Path) -> list[Block]:
    return [block for block in blocks(page) if block.runs]


def run(page: Path, folder: Path) -> list[tuple[Block, str]]:
    """Each output block of the page, with what it should hold. The folder has the demo's files.

    A page has a process to itself, since it may register plugins. That is forked from one that has done the imports,
    which take longer than most examples.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_SLOW_IMPORTS)
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_run_and_stop, page, folder).result()


def _run_and_stop(page: Path, folder: Path) -> list[tuple[Block, str]]:
    try:
        return _run_here(page, folder)
    finally:
        if multiprocessing.active_children():  # The workers of --jobs, for which this process would wait.
            get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _run_here(page: Path, folder: Path) -> list[tuple[Block, str]]:
    os.chdir(folder)
    os.environ["COLUMNS"] = str(_WIDTH)
    os.environ["MPLBACKEND"] = "agg"
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    outputs = []
    printed = None
    for block in blocks(page):
        if block.language == "output":
            if printed is not None:
                outputs.append((block, _as_shown(printed, block)))
        elif block.runs and block.language == "sh":
            lines = block.code.replace("\\\n", " ").splitlines()
            printed = "\n".join(filter(None, map(_run_command, lines)))
        elif block.runs:
            printed = _run_python(block.code, script, page)
        else:
            printed = None
            if "title" in block.settings and not block.is_skipped:
                file = Path(block.settings["title"])
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(block.code, encoding="utf-8")
    return outputs


def _run_command(line: str) -> str:
    program, *words = shlex.split(line, comments=True) or [""]
    if program == "cd":
        os.chdir(words[0])
        return ""
    if program == "shiftkit" and not {"|", ">", "<", "&&", "||"} & set(words):
        sys.argv = [program, *words]  # A report shows it.
        result = CliRunner().invoke(main, words, prog_name=program, catch_exceptions=False)
        status, printed = result.exit_code, result.output
    else:
        done = subprocess.run(line, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        status, printed = done.returncode, done.stdout
    has_failed = status not in (0, BELOW_FLOOR)
    if has_failed != line.rstrip().endswith("# fails"):
        raise RuntimeError(f"{line}\nended with status {status}:\n{printed}")
    return printed


def _run_python(code: str, script: types.ModuleType, page: Path) -> str:
    """Warnings are left out. A result that is printed lists its own."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings(action="ignore"):
        exec(compile(code, f"<an example of {page.name}>", "exec"), vars(script))
    return printed.getvalue()


def _as_shown(printed: str, output: Block) -> str:
    lines = [line.rstrip() for line in printed.strip("\n").splitlines()]
    most = int(output.settings.get("lines", len(lines)))
    if len(lines) > most:
        lines = [*lines[:most], "..."]
    return "".join(f"{line}\n" for line in lines)


def agree(shown: str, printed: str) -> bool:
    """Whether two outputs differ only in their spacing and in the last digits of their numbers."""
    ours, theirs = (_NUMBER.split(text) for text in (shown, printed))
    same_words = [_without_spacing(text) for text in ours[::2]] == [_without_spacing(text) for text in theirs[::2]]
    return same_words and all(map(_is_near, ours[1::2], theirs[1::2]))


def _without_spacing(text: str) -> str:
    return re.sub(r"[\s─]", "", text)


def _is_near(shown: str, printed: str) -> bool:
    """One unit in the last place is a rounding that fell the other way. Solvers stop within a millionth or so."""
    first, second = (float(text.replace(",", "")) for text in (shown, printed))
    last_place = 10.0 ** -max(len(text.partition(".")[2]) for text in (shown, printed))
    return abs(first - second) <= max(1.5 * last_place, 1e-5 * abs(first))
