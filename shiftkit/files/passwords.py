"""Keeping the password of a database's URL out of everything that is shown or stored."""

import re
from urllib.parse import unquote, unquote_plus

_HIDDEN = "***"
_AFTER_USER = re.compile(r"(://[^:/]*:)(.*)(?=@)", re.DOTALL)
"""Up to the last @, since people forget to escape one inside a password."""
_AS_OPTION = re.compile(r"(?i)([?&;][\w.-]*(?:pass|pwd|secret|token|key|credential|odbc_connect)[\w.-]*=)([^&]*)")


def without_password(argument: str) -> str:
    """A URL, or an argument such as `--database=URL`, with stars for its password. Other text stays as it is."""
    if "://" not in argument:
        return argument
    # Either pattern may end inside the other's secret, so both look at the text as it came.
    hidden: set[int] = set()
    for pattern in (_AFTER_USER, _AS_OPTION):
        for found in pattern.finditer(argument):
            hidden.update(range(*found.span(2)))
    shown = []
    for at, character in enumerate(argument):
        if at not in hidden:
            shown.append(character)
        elif at - 1 not in hidden:
            shown.append(_HIDDEN)
    return "".join(shown)


def has_unescaped_password(url: str) -> bool:
    """Whether a part of the password would be taken for the host, and be sent out in a search for that name."""
    found = _AFTER_USER.search(url)
    return found is not None and "@" in found[2]


def scrubbed(message: str, url: str) -> str:
    """A driver's message without the secrets of this URL, escaped or not."""
    secrets = {found[2] for pattern in (_AFTER_USER, _AS_OPTION) for found in pattern.finditer(url)}
    secrets |= {decode(secret) for secret in secrets for decode in (unquote, unquote_plus)}
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(secret, _HIDDEN)
    return message
