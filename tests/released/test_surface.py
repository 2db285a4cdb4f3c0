"""Every program written against a release keeps working."""

from pathlib import Path

import pytest
import surface

RECORDS = sorted(Path(__file__).parent.glob("*.txt"))


def recorded(title):
    lines = [line for path in RECORDS for line in path.read_text().splitlines() if line.startswith(f"{title} ")]
    assert lines
    pairs = (line.removeprefix(f"{title} ").split(": ", 1) for line in lines)
    return [(subject, words.split()) for subject, words in pairs]


def lost(title, now):
    gone = {subject: sorted(set(words) - set(now.get(subject, ()))) for subject, words in recorded(title)}
    return {subject: words for subject, words in gone.items() if words}


def still_binds(old, new):
    """Positions stay, defaults stay, and whatever is new is optional."""
    old_defaults, new_defaults = (dict(word.partition("=")[::2] for word in words) for words in (old, new))
    positional = list(old_defaults)[: old.index("*")]
    return (
        list(new_defaults)[: len(positional)] == positional
        and all(name in new_defaults and value in ("", new_defaults[name]) for name, value in old_defaults.items())
        and all(value for name, value in new_defaults.items() if name not in old_defaults)
    )


def broken(title, now):
    return [(name, old, now.get(name)) for name, old in recorded(title) if not still_binds(old, now.get(name, []))]


@pytest.mark.parametrize(
    ("new", "binds"),
    [
        ("a b=1 * c=2 d=3", True),
        ("a=0 b=1 c=2 *", True),
        ("b=1 a * c=2", False),
        ("a * b=1 c=2", False),
        ("a b=2 * c=2", False),
        ("a b=1 *", False),
        ("a b=1 * c=2 d", False),
    ],
)
def test_what_counts_as_breaking_a_call(new, binds):
    assert still_binds(["a", "b=1", "*", "c=2"], new.split()) == binds


def test_names_members_and_calls():
    names, calls = surface.names_and_calls()
    assert not lost("names", names)
    assert not broken("calls", calls)


def test_commands_and_flags():
    assert not broken("commands", surface.commands())


def test_json_keys():
    assert not lost("json", surface.json_keys())
