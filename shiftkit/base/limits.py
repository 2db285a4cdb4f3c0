"""Sizes beyond which shiftkit refuses, before memory is spent."""

LEVELS = 2_000
"""Levels in one column."""

ENCODED_COLUMNS = 10_000
"""Columns after categories are spelt out."""

ENCODED_CELLS = 2_000_000_000
"""Rows times encoded columns held at once: 16 GB."""

MOMENTS = 3_000
"""Figures in one target."""

UNPACKED_BYTES = 4 * 2**30
"""Unpacked size of a model file or a workbook."""
