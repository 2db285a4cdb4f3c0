"""Hooks that make a site of pages which are written to be read as Markdown in a clone."""

import inspect
import json
import posixpath
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
MODULES = ["shiftkit", "shiftkit.plots", "shiftkit.bias", "shiftkit.plugin", "shiftkit.testing"]
FROM_THE_ROOT = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
_WORKER_FROM_TEXT = """if (location.protocol === "file:") {
  window.Worker = class extends Worker { constructor() { super(URL.createObjectURL(new Blob([%s]))) } }
}"""
_LINK = re.compile(r"(?ms)^```.*?^```$|(?P<text>!?\[[^]]*])\((?P<path>[^):#]+)(?P<anchor>#[^)]*)?\)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, page in FROM_THE_ROOT.items():
        if (ROOT / name).exists():
            files.append(File.generated(config, page, abs_src_path=str(ROOT / name)))
    _list_new_pages(files, config)

    reference = _section(config, "Reference")
    for module in MODULES:
        pages = []
        for name, thing in _public(module).items():
            page = _page_of(module, name, thing)
            files.append(File.generated(config, page, content=_directive(module, name, thing)))
            pages.append({name: page})
        reference.append({module: pages})
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    uri = page.file.src_uri
    origin = next((name for name, made in FROM_THE_ROOT.items() if made == uri), f"docs/{uri}")
    markdown = _LINK.sub(lambda link: _relinked(link, origin, uri), markdown)
    markdown = re.sub(r"(?ms)^```output[^\n]*\n(.*?)^```", _output_block, markdown)
    if uri == "api.md":
        markdown += "".join(map(_contents, MODULES))
    return markdown


def on_post_build(config: MkDocsConfig) -> None:
    """A page that is opened from a folder may neither fetch the index of the search nor start its worker's file.

    So both are written as scripts. The theme's own remedy loads a script from the network.
    """
    site = Path(config.site_dir)
    index = (site / "search/search_index.json").read_text(encoding="utf-8")
    (site / "search/search_index.js").write_text(f"var __index = {index}", encoding="utf-8")
    worker = next(site.glob("assets/javascripts/workers/search.*.min.js")).read_text(encoding="utf-8")
    (site / "search/from-folder.js").write_text(_WORKER_FROM_TEXT % json.dumps(worker), encoding="utf-8")


def _section(config: MkDocsConfig, title: str) -> list[Any]:
    return next(entry[title] for entry in config.nav if title in entry)


def _list_new_pages(files: Files, config: MkDocsConfig) -> None:
    listed = set(re.findall(r"[\w/-]+\.md", str(config.nav)))
    for file in files.documentation_pages():
        if file.src_uri in listed:
            continue
        if file.src_uri.startswith("methods/"):
            title = "Methods"
        elif "tutorial" in file.src_uri:
            title = "Tutorials"
        else:
            title = "Guides"
        _section(config, title).append(file.src_uri)


def _relinked(link: re.Match[str], origin: str, uri: str) -> str:
    """A link from the file at `origin` in the repository, for the page at `uri` in the site."""
    if not link["path"]:  # A block of code.
        return link[0]
    path = posixpath.normpath(posixpath.join(posixpath.dirname(origin), link["path"]))
    if path in FROM_THE_ROOT:
        page = FROM_THE_ROOT[path]
    elif path.startswith("docs/") and not (ROOT / path).is_dir():
        page = path.removeprefix("docs/")
    else:
        return link["text"].strip("![]")
    return f"{link['text']}({posixpath.relpath(page, posixpath.dirname(uri) or '.')}{link['anchor'] or ''})"


def _public(path: str) -> dict[str, Any]:
    """A module's functions, and then its classes."""
    module = import_module(path)
    own = [name for name, thing in vars(module).items() if getattr(thing, "__module__", "") == path]
    things = {name: getattr(module, name) for name in getattr(module, "__all__", own) if not name.startswith("_")}
    ours = {name: thing for name, thing in things.items() if getattr(thing, "__module__", "").startswith("shiftkit")}
    functions = {name: thing for name, thing in ours.items() if inspect.isfunction(thing)}
    return functions | {name: thing for name, thing in ours.items() if inspect.isclass(thing)}


def _page_of(module: str, name: str, thing: Any) -> str:
    """`estimate` and `Estimate` must not share a file where letter case does not count."""
    return f"api/{module}.{name}{'-class' if inspect.isclass(thing) else ''}.md"


def _directive(module: str, name: str, thing: Any) -> str:
    """A result is made by shiftkit, so its constructor is not shown. A model is made by the user too."""
    is_made_for_the_user = hasattr(thing, "verdict") and not hasattr(thing, "get_params")
    options = "    options: {merge_init_into_class: false}\n" if is_made_for_the_user else ""
    return f"::: {module}.{name}\n{options}"


def _contents(module: str) -> str:
    lines = [f"\n\n## {module}\n", "| Name | Summary |", "|---|---|"]
    for name, thing in _public(module).items():
        summary = (inspect.getdoc(thing) or "").partition("\n")[0]
        lines.append(f"| [`{name}`]({_page_of(module, name, thing)}) | {summary} |")
    return "\n".join(lines)


def _output_block(block: re.Match[str]) -> str:
    """Sentences wrap on a narrow screen. A table, which has two gaps in a line, must scroll."""
    has_table = re.search(r"\S  +\S.*\S  +\S|\S  +\S  +\S", block[1])
    return f"```{{.text .output{'' if has_table else ' .wraps'}}}\n{block[1]}```"
