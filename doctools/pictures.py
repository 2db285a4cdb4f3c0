"""The pictures of a page: plots that its examples save, and the tops of the reports that they write."""

import html
import re
import shutil
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from doctools.examples import agree

_THUMBNAIL = (48, 24)  # Pixels. At this size, a shift of text by a pixel or two is gone, and one of a mark is not.
_TOLERANCE = 12  # Of 255 shades, in any pixel of the thumbnail.
_SCREEN = {"width": 1000, "height": 900}


def of_page(page: Path, folder: Path) -> list[tuple[Path, Path]]:
    """Each picture of the page in pictures/, with the file of the same stem that its examples made in the folder."""
    pairs = []
    for link in re.findall(r"!\[[^]]*]\(([^)]*pictures/[^)]+\.png)\)", page.read_text(encoding="utf-8")):
        picture = (page.parent / link).resolve()
        made = [*folder.rglob(picture.name), *folder.rglob(f"{picture.stem}.html")]
        if not made:
            raise RuntimeError(f"No example of {page.name} writes {picture.name} or {picture.stem}.html.")
        pairs.append((picture, made[0]))
    return pairs


def is_current(picture: Path, made: Path) -> bool:
    """Browsers and fonts differ, so the picture of a report goes by the words that it was taken of."""
    if not picture.exists():
        return False
    with Image.open(picture) as old:
        if made.suffix == ".html":
            return agree(old.info.get("Description", ""), _top_words(made))
        with Image.open(made) as new:
            return bool(np.abs(_thumbnail(old) - _thumbnail(new)).max() <= _TOLERANCE)


def renew(picture: Path, made: Path) -> None:
    picture.parent.mkdir(exist_ok=True)
    notes = PngImagePlugin.PngInfo()
    if made.suffix == ".html":
        notes.add_text("Description", _top_words(made))
        made = _screenshot(made)
    with Image.open(made) as image:
        image.convert("RGB").quantize(256).save(picture, optimize=True, pnginfo=notes)  # A third of the size.


def _thumbnail(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("L").resize(_THUMBNAIL, Image.Resampling.BOX), float)


def _top_words(report: Path) -> str:
    top = re.search(r'(?s)<section id="verdict">(.*?)(<details|</section>)', report.read_text(encoding="utf-8"))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", top[1])).split())


def _screenshot(report: Path) -> Path:
    from playwright.sync_api import sync_playwright

    taken = report.with_suffix(".screenshot.png")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport=_SCREEN)
        page.goto(report.as_uri())
        page.screenshot(path=taken)
    return taken
