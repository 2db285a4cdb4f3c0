"""The format that a file's name says."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, Literal

from shiftkit.base.errors import ShiftkitError

Format = Literal["text", "parquet", "xlsx", "spss", "stata", "sas", "r", "feather", "jsonl", "sql"]

PACKERS: dict[str, Callable[[BinaryIO, Any], Any]] = {
    ".gz": lambda stream, mode: gzip.GzipFile("", mode, 6, stream, mtime=0),
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}
"""Each wraps a stream, in the mode "rb" or "wb"."""

_WRITTEN: dict[str, Format] = {
    ".parquet": "parquet", ".pq": "parquet", ".parq": "parquet",
    ".xlsx": "xlsx", ".sav": "spss", ".zsav": "spss", ".dta": "stata",
    ".feather": "feather", ".arrow": "feather", ".ipc": "feather", ".jsonl": "jsonl", ".ndjson": "jsonl",
}  # fmt: skip
_READ: dict[str, Format] = {
    **_WRITTEN, ".xlsm": "xlsx", ".por": "spss", ".sas7bdat": "sas", ".xpt": "sas",
    ".rds": "r", ".rda": "r", ".rdata": "r", ".sql": "sql",
}  # fmt: skip
_FOREIGN = (
    ".xls .xlsb .ods .numbers .json .geojson .xml .yaml .yml .toml .html .htm .md .tex .pdf .doc .docx "
    ".png .jpg .svg .orc .avro .h5 .hdf .hdf5 .nc .npy .npz .mat .pkl .pickle "
    ".arff .dbf .db .sqlite .sqlite3 .duckdb .mdb .accdb .sas7bcat .shiftkit .zip .7z .rar .tar .tgz .zst .lz4 .br"
)
"""Names that promise something else than delimited text. Any other name may be given to it."""
_CODECS = (".gzip", ".snappy", ".zstd", ".brotli", ".lz4")
"""What is packed inside a Parquet file, which is often named for it: `rows.parquet.gzip`."""
_DELIMITERS = {".tsv": "\t", ".tab": "\t", ".psv": "|"}


def format_of(path: Path, *, writing: bool = False) -> Format:
    """By the name alone. A format that shiftkit lacks is refused, never taken for text."""
    if path.is_dir() or (path.suffix.lower() in _CODECS and _READ.get(Path(path.stem).suffix.lower()) == "parquet"):
        return "parquet"
    suffix, packed = _suffixes(path)
    kind = (_WRITTEN if writing else _READ).get(suffix)
    if kind and (not packed or kind == "jsonl"):
        return kind
    if suffix in (".db", ".sqlite", ".sqlite3") and not writing:
        raise ShiftkitError(
            f"{path}: a database is not supported as a table. Put a query in a file that ends in .sql, and give "
            f"that with --database sqlite:///{path}."
        )
    if suffix in _READ or suffix in _FOREIGN.split():
        others = ".sav or .dta" if writing else ".sav, .dta, .sas7bdat, .xpt, .rds, .RData or .sql"
        raise ShiftkitError(
            f"{path}: {suffix}{packed} files are not supported as {'output' if writing else 'tables'}. "
            f"Use .csv, .tsv, .csv.gz, .xlsx, .parquet, .feather, .jsonl, {others}."
        )
    return "text"


def split_name(path: Path) -> tuple[Path, str | None]:
    """The file, and the sheet or object that is named after it, as in `polls.RData#march`."""
    file, _, part = path.name.rpartition("#")
    if _READ.get(Path(file).suffix.lower()) in ("xlsx", "r") and not path.exists():
        return path.with_name(file), part
    return path, None


def is_labelled(path: Path) -> bool:
    """Whether the name is that of a statistics package's file, which states its own encoding."""
    return _READ.get(split_name(path)[0].suffix.lower()) in ("spss", "stata", "sas", "r")


def delimiter_for(path: Path) -> str:
    """Of text that is written under this name."""
    return _DELIMITERS.get(_suffixes(path)[0], ",")


def _suffixes(path: Path) -> tuple[str, str]:
    """That of the content, and that of its packing if it has one."""
    last = path.suffix.lower()
    return (Path(path.stem).suffix.lower(), last) if last in PACKERS else (last, "")
