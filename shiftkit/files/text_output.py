"""Writing delimited text. PyArrow's own writer quotes every text cell or none, so lines are joined here."""

from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from shiftkit.base.errors import counted, warn
from shiftkit.data.numbers import looks_numeric
from shiftkit.data.text import TEXT, as_text, end_to_end, holds_any, plain_numbers
from shiftkit.files.plain import as_words, is_text
from shiftkit.files.styles import BARE_IN_R

_FORMULA = r"^\s*[=+@-]\s*\S"


def write_text(
    batches: Iterable[pa.Table], stream: BinaryIO, delimiter: str, *, verbatim: bool, missing_word: str | None = None
) -> None:
    """UTF-8, with quotes only round the cells that need them.

    With a `missing_word`, that stands for a missing value and all words get quotes, as in R's files.
    """
    guarded = 0

    def lines(columns: list[pa.Array]) -> bytes:
        nonlocal guarded
        cells = []
        for column in columns:
            text = _spelt(column)
            if not (verbatim or pa.types.is_primitive(column.type)):
                text, count = _guarded(text)
                guarded += count
            if missing_word:
                cells.append(pc.if_else(column.is_null(), missing_word, _words_quoted(text, delimiter)))
            else:
                cells.append(_quoted(text, delimiter))
        cells[-1] = _joined("", cells[-1], "\n")
        return end_to_end(_joined(delimiter, *cells))

    for number, batch in enumerate(batches):
        if number == 0:
            stream.write(lines([pa.array([name]) for name in batch.column_names]))
        stream.write(lines([column.combine_chunks() for column in batch.columns]))
    if guarded:
        warn(
            f"Put ' before {counted(guarded, 'cell')} that a spreadsheet would run as a formula. "
            "--verbatim writes them unchanged."
        )


def _joined(between: str, *pieces: pa.Array | str) -> pa.Array:
    typed = (pa.scalar(piece, pa.large_string()) if isinstance(piece, str) else piece for piece in (*pieces, between))
    return pc.binary_join_element_wise(*typed)


def _spelt(column: pa.Array) -> pa.Array:
    """Cells of any type as text, as pandas writes them."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _spelt(column.dictionary_decode())
    if kind in (pa.float32(), pa.float64()):
        text = pc.if_else(pc.is_nan(column), None, column).cast(pa.large_string())
        if pc.any(pc.equal(pc.floor(column), column)).as_py():  # With ".0", a reader gets floats back.
            text = pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), _joined("", text, ".0"), text)
    elif pa.types.is_integer(kind) or is_text(kind):
        text = column.cast(pa.large_string())
    else:
        text = as_words(column)
    return text.fill_null("") if text.null_count else text


def _guarded(text: pa.Array) -> tuple[pa.Array, int]:
    """Text that a spreadsheet would run gets the apostrophe that spreadsheets take to mean text."""
    if not holds_any(text, "=+@-") or plain_numbers(text) is not None:
        return text, 0
    risky = pc.match_substring_regex(text, _FORMULA).to_numpy(zero_copy_only=False)
    if risky.any():
        risky[risky] = ~looks_numeric(as_text(text.filter(risky).to_pandas(types_mapper=lambda _: TEXT)))
    return pc.if_else(risky, _joined("", "'", text), text) if risky.any() else text, int(risky.sum())


def _in_quotes(text: pa.Array) -> pa.Array:
    return _joined("", '"', pc.replace_substring(text, '"', '""'), '"')


def _quoted(text: pa.Array, delimiter: str) -> pa.Array:
    special = f'"\r\n{delimiter}'
    if not holds_any(text, special):
        return text
    return pc.if_else(pc.match_substring_regex(text, f"[{special}]"), _in_quotes(text), text)


def _words_quoted(text: pa.Array, delimiter: str) -> pa.Array:
    bare = pc.and_(pc.match_substring_regex(text, f"^(?:{BARE_IN_R}|)$"), pc.not_equal(text, "NA"))
    return pc.if_else(bare, _quoted(text, delimiter), _in_quotes(text))
