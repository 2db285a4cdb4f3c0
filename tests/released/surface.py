"""What a program can rely on, as lines of `subject: word word ...`. Run it to print the record of a release."""

import inspect
import json
import pkgutil
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import click
import numpy as np
import pandas as pd
from click.testing import CliRunner

import shiftkit
from shiftkit.cli import main

MODULES = "shiftkit shiftkit.plugin shiftkit.testing shiftkit.plots shiftkit.bias shiftkit_builtin.weights"
GIVEN_TO_THE_USER = {"Comparison", "Design", "Designs", "Estimate", "MomentFunctions", "Rows", "Shift", "Weights"}
"""Classes whose objects shiftkit makes, so that their constructors are its own affair."""
JOB = "source.csv --moments moments.csv"
COMMANDS = {
    "weigh": f"weigh {JOB}",
    "estimate": f"estimate {JOB} --column y",
    "fit": f"fit {JOB} --label y --learner ols --combiner hybrid-threshold -o model",
    "predict": "predict model source.csv -o out.csv",
    "compare": f"compare {JOB} --label y --learner ols --combiner weighted",
    "inspect": "inspect model",
    "plugins list": "plugins list",
    "plugins show": "plugins show ulsif",
    "plugins check": "plugins check ols",
}


def _is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith("shiftkit")


def _arguments(function):
    """Positional arguments in order, a star, and keywords."""
    words = {False: [], True: []}
    for each in inspect.signature(function).parameters.values():
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name != "self":
            default = "" if each.default is each.empty else "=" + repr(each.default).replace(" ", "")
            words[each.kind is each.KEYWORD_ONLY].append(each.name + default)
    return [*words[False], "*", *words[True]]


def names_and_calls():
    names, calls = {}, {}
    for home in MODULES.split():
        module = pkgutil.resolve_name(home)
        defined = [name for name, thing in vars(module).items() if getattr(thing, "__module__", "") == home]
        names[home] = sorted(name for name in getattr(module, "__all__", defined) if name[0] != "_")
        for name in names[home]:
            thing, subject = getattr(module, name), f"{home}.{name}"
            if not _is_ours(thing):
                continue
            if name not in GIVEN_TO_THE_USER and not (inspect.isclass(thing) and issubclass(thing, Exception)):
                calls[subject] = _arguments(thing)
            if inspect.isclass(thing):
                bases = filter(_is_ours, thing.__mro__)
                members = {member for base in bases for member in (*vars(base), *inspect.get_annotations(base))}
                names[subject] = sorted(m for m in members if m[0] != "_" and not m.endswith("_request"))
                for member in names[subject]:
                    if inspect.isroutine(method := getattr(thing, member, None)) and hasattr(method, "__name__"):
                        calls[f"{subject}.{member}"] = _arguments(method)
    return {subject: words for subject, words in names.items() if words}, calls


def commands(command=main, line="shiftkit"):
    """Each command's arguments in order, a star, and its flags with their defaults."""
    words = {False: [], True: []}
    for each in command.params:
        default = each.to_info_dict()["default"]
        default = None if default is False or default == () else default  # Versions of click differ on these.
        default = "" if each.required else "=" + json.dumps(default, default=str).replace(" ", "")
        words[isinstance(each, click.Option)] += [word + default for word in (*each.opts, *each.secondary_opts)]
    found = {line: [*words[False], "*", *words[True]]}
    for name, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{line} {name}")
    return found


def _paths(content, prefix=""):
    if isinstance(content, list):
        return {path for each in content for path in _paths(each, prefix)}
    if isinstance(content, dict):
        inner = {path for key, each in content.items() if key != "details" for path in _paths(each, f"{prefix}{key}.")}
        return {prefix + key for key in content} | inner
    return set()


def json_keys():
    """The keys, nested ones too, that each command prints. What a strategy puts under `details` is its own."""
    rng, found = np.random.default_rng(0), {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
        x = rng.normal(size=80)
        pd.DataFrame({"x": x, "y": x + rng.normal(size=80)}).to_csv("source.csv", index=False)
        Path("moments.csv").write_text("variable,value\nx,0.4\n")
        for name, line in COMMANDS.items():
            result = CliRunner().invoke(main, line.split() + ["--json"] * (name != "inspect"), catch_exceptions=False)
            found[name] = sorted(_paths(json.loads(result.stdout)))
    return found


if __name__ == "__main__":
    print(f"# The public surface of shiftkit {shiftkit.__version__}, as surface.py printed it. Never edited.")
    sections = (*names_and_calls(), commands(), json_keys())
    for title, section in zip(("names", "calls", "commands", "json"), sections, strict=True):
        for subject, words in section.items():
            print(f"{title} {subject}: {' '.join(words)}")
