"""Noticing that a file of Stata or SAS was cut short, where pyreadstat reads what is left without a word."""

import mmap
import re
from pathlib import Path
from typing import Any

from shiftkit.base.errors import ShiftkitError, listing, warn

_RECORD = 80
"""Bytes. A transport file is padded with blanks to a whole number of such records (SAS's paper TS-140)."""
_ROWS_HEADER = re.compile(rb"HEADER RECORD\*{7}OBS(?:V8)? +HEADER RECORD!{7}(.{32})", re.DOTALL)


def check_ending(path: Path, meta: Any, n_rows: int) -> None:
    """`meta` is what pyreadstat says of the file."""
    suffix = path.suffix.lower()
    if suffix not in (".dta", ".xpt"):
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if suffix == ".xpt":
            is_whole = _transport_is_whole(data, sum(meta.variable_storage_width.values()), n_rows)
        elif data[:11] == b"<stata_dta>":
            is_whole = data.rfind(b"</stata_dta>") >= 0
        else:
            _warn_of_lost_labels(path, meta)
            is_whole = True
    if not is_whole:
        raise ShiftkitError(f"{path} is cut short. Copy or download it again.")


def _transport_is_whole(data: mmap.mmap, row_bytes: int, n_rows: int) -> bool:
    header = _ROWS_HEADER.search(data)
    if header is None or len(data) % _RECORD:
        return False
    after_rows = data[header.end() + n_rows * row_bytes :]
    if after_rows.strip(b" \0") and b"HEADER RECORD" not in after_rows:  # That would start a second table.
        return False
    stated = header[1][:15].strip()  # Version 8 states the number of rows, and version 5 has zeros.
    return not stated.isdigit() or int(stated) * row_bytes <= len(data) - header.end()


def _warn_of_lost_labels(path: Path, meta: Any) -> None:
    """Before Stata 13, a file ends with its value labels and has no closing mark."""
    lost = [name for name, labels in meta.variable_to_label.items() if labels not in meta.value_labels]
    if lost:
        warn(f"{path} names value labels for {listing(lost)}, but does not hold them. Check that it was not cut short.")
