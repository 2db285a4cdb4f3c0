"""A job file, read into click's own contexts. Its keys are the commands' options, so the two cannot drift apart."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from shiftkit.base.errors import ShiftkitError, listing, suggestion
from shiftkit.cli import values

FORMAT = 1
"""The newest layout of a job file. A file may state its own under the key `format`."""
_ONLY_ON_THE_COMMAND_LINE = {
    "trust": "lets a model file run code",
    "scheduler": "exchanges code with another machine",
}
_HEADER = re.compile(r"""(?m)^[ \t]*\[\[?[ \t]*["']?([\w-]+)["']?[ \t]*\]""")


@dataclass(frozen=True)
class Entry:
    """One step as the file has it."""

    title: str
    command: click.Command
    own: Mapping[str, Any]
    inherited: Mapping[str, Any]
    """The keys at the top of the file."""

    def context(self, parent: click.Context, overrides: Mapping[str, Any]) -> click.Context:
        """Its options, parsed and checked as on the command line. `overrides` go by the names of parameters."""
        keys = keys_of(self.command)
        for key in self.own:
            _check_key(key, keys, f"{self.command.name} has")
        inherited = _by_parameter({key: value for key, value in self.inherited.items() if key in keys}, keys)
        given = _combined(inherited, _by_parameter(self.own, keys))
        if "append" in keys:
            given = _with_one_source(given, keys["source"], keys["append"])
        defaults = {parameter.name: _as_typed(parameter, value) for parameter, value in given.items()}
        defaults = {name: value for name, value in defaults.items() if value is not None}
        for parameter in self.command.params:
            if parameter.name in overrides:
                defaults[parameter.name] = overrides[parameter.name]
            elif parameter.required and parameter.name not in defaults:
                raise ShiftkitError(f'It needs the key "{key_of(parameter)}".')
        return self.command.make_context(self.command.name, [], parent, default_map=defaults)


@contextmanager
def located(where: str) -> Iterator[None]:
    """Say where in the job a failure is. The command's usage would not help there, so it is left out."""
    try:
        yield
    except ShiftkitError as error:
        raise ShiftkitError(f"{where}: {error}") from error
    except click.ClickException as error:
        raise ShiftkitError(f"{where}: {error.format_message()}") from error


def key_of(parameter: click.Parameter) -> str:
    """An option's first long name, or an argument's name as the command's usage has it."""
    return _spellings(parameter)[0]


def keys_of(command: click.Command) -> dict[str, click.Parameter]:
    return {key: parameter for parameter in command.params for key in _spellings(parameter)}


def _spellings(parameter: click.Parameter) -> list[str]:
    if isinstance(parameter, click.Option):
        return [name.removeprefix("--") for name in parameter.opts if name.startswith("--")]
    return [name.lower().replace("_", "-") for name in (parameter.metavar, parameter.name) if name]


def read(path: Path, commands: Mapping[str, click.Command]) -> list[Entry]:
    """The steps, in the file's order."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        content = tomllib.loads(text)
    except OSError as error:
        raise ShiftkitError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ShiftkitError(f"{path} is not UTF-8 text, as TOML must be. Save it in that encoding.") from error
    except tomllib.TOMLDecodeError as error:
        hint = " Put a path with backslashes in single quotes." if re.search("hex|escape|scalar", str(error)) else ""
        raise ShiftkitError(f"{path} is not valid TOML: {error}.{hint}") from error

    with located(str(path)):
        _check_format(content.pop("format", FORMAT))
        steps = {name: _tables(name, value) for name, value in content.items() if name in commands}
        inherited = {key: value for key, value in content.items() if key not in commands}
        _check_top(inherited, [commands[name] for name in steps], commands)
        order = _order(text, steps)
        if not order:
            raise ShiftkitError(
                f"It has no step. Start each with a line such as [[weigh]], for: {', '.join(commands)}."
            )
    return [
        Entry(f"step {number} ({name})", commands[name], own=steps[name].pop(0), inherited=inherited)
        for number, name in enumerate(order, 1)
    ]


def _check_format(stated: Any) -> None:
    if type(stated) is not int or not 1 <= stated <= FORMAT:
        raise ShiftkitError(f"Its format is {stated!r}, and this version of shiftkit reads format {FORMAT}.")


def _tables(name: str, value: Any) -> list[dict[str, Any]]:
    tables = value if isinstance(value, list) else [value]
    if not all(isinstance(table, dict) for table in tables):
        raise ShiftkitError(f'"{name}" is a command. Start its step with the line [[{name}]].')
    return tables


def _order(text: str, steps: Mapping[str, list[dict[str, Any]]]) -> list[str]:
    """TOML gathers the tables of one name, so their order among the others is taken from their headers."""
    gathered = [name for name, tables in steps.items() for _ in tables]
    headers = [name for name in _HEADER.findall(text) if name in steps]
    return headers if Counter(headers) == Counter(gathered) else gathered


def _check_top(top: Mapping[str, Any], used: list[click.Command], commands: Mapping[str, click.Command]) -> None:
    taken = {key for command in used for key in keys_of(command)}
    known = {key for command in commands.values() for key in keys_of(command)}
    for key, value in top.items():
        is_step = isinstance(value, list) and value and isinstance(value[0], dict)
        if is_step and key not in known:
            raise ShiftkitError(f'A job has no command "{key}". {suggestion(key, commands)}')
        _check_key(key, dict.fromkeys([*sorted(known), *commands]), "A job has")
        if used and key not in taken:
            names = dict.fromkeys(command.name for command in used)
            raise ShiftkitError(f'"{key}" would do nothing: it is no option of {listing(names)}.')


def _check_key(key: str, known: Mapping[str, Any], whose: str) -> None:
    if key in _ONLY_ON_THE_COMMAND_LINE:
        raise ShiftkitError(
            f'"{key}" {_ONLY_ON_THE_COMMAND_LINE[key]}, which a job file may not ask for. Give it as '
            f"shiftkit run --{key}."
        )
    if key not in known:
        raise ShiftkitError(f'{whose} no option "{key}". {suggestion(key, known)}')


def _by_parameter(given: Mapping[str, Any], keys: Mapping[str, click.Parameter]) -> dict[click.Parameter, Any]:
    found: dict[click.Parameter, Any] = {}
    for key, value in given.items():
        if keys[key] in found:
            raise ShiftkitError(f"{listing(_spellings(keys[key]))} are names of one option. Give one of them.")
        found[keys[key]] = value
    return found


def _combined(top: dict[click.Parameter, Any], own: dict[click.Parameter, Any]) -> dict[click.Parameter, Any]:
    """A step's value takes the place of the one at the top. In a table, such as a recode, it does so key by key."""
    result = top | own
    for parameter in top.keys() & own.keys():
        if isinstance(parameter.type, values.Table) and type(top[parameter]) is type(own[parameter]) is dict:
            result[parameter] = top[parameter] | own[parameter]
    return result


def _with_one_source(
    given: dict[click.Parameter, Any], source: click.Parameter, append: click.Parameter
) -> dict[click.Parameter, Any]:
    """A list of sources, or a table of their names, stands for the first with the others appended."""
    files = given.get(source)
    if isinstance(files, dict):
        files = [f"{name}={file}" for name, file in files.items()]
    if not (files and isinstance(files, list)):
        return given
    if append in given:
        raise ShiftkitError('Give several files either as "source" or with "append", not in both ways.')
    return given | {source: files[0], append: files[1:]}


def _as_typed(parameter: click.Parameter, value: Any) -> Any:
    """A value as click would get it from the command line, or None if the option is left out."""
    key = key_of(parameter)
    if isinstance(parameter, click.Option) and parameter.is_flag:
        if not isinstance(value, bool):
            raise ShiftkitError(f'"{key}" is true or false, without quotes.')
        return value if value or parameter.secondary_opts else None
    if value is False or value == []:
        return None
    if isinstance(value, list) and not parameter.multiple:
        raise ShiftkitError(f'"{key}" takes one value, not a list.')

    items: list[Any] = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and isinstance(parameter.type, values.Table):
            items.append(item)
        elif isinstance(item, dict | list | bool):
            raise ShiftkitError(f'"{key}" takes {"a list of " * parameter.multiple}text or numbers.')
        else:
            items.append(str(item))
    return items if parameter.multiple else items[0]
