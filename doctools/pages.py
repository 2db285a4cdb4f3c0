"""Rewrite what the manual shows of shiftkit: the output and pictures of its examples, and the command reference.

Usage: python -m doctools.pages [PAGE...]

docs/writing-docs.md says how a page asks for each. tests/test_docs.py fails where a page is out of date.
"""

import sys
import tempfile
from pathlib import Path

from doctools import commands, examples, pictures
from shiftkit.demo import write_files

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
COMMANDS = ROOT / "docs/commands.md"


def rewrite(page: Path, folder: Path) -> None:
    """Leaves alone what is still true, so that another machine's last digits make no change."""
    text = page.read_text(encoding="utf-8")
    outputs = examples.run(page, folder)
    for output, printed in reversed(outputs):
        if not examples.agree(output.code, printed):
            text = text[: output.start] + printed + text[output.end :]
    page.write_text(text, encoding="utf-8")
    for picture, made in pictures.of_page(page, folder):
        if not pictures.is_current(picture, made):
            pictures.renew(picture, made)


def main(names: list[str]) -> None:
    pages = [Path(name).resolve() for name in names] or PAGES
    if COMMANDS in pages or not names:
        COMMANDS.write_text(commands.reference(), encoding="utf-8")
    for page in pages:
        if examples.blocks_to_run(page):
            print(page.relative_to(ROOT), flush=True)
            with tempfile.TemporaryDirectory() as folder:
                write_files(Path(folder))
                rewrite(page, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
