"""Sizes beyond which shiftkit refuses, before memory is spent.

They are choices, not measurements: far above what a real table needs, and below what would exhaust a large machine.
"""

LEVELS = 10_000
"""Levels in one column. The table of balance has a line for each."""

CLASSES = 2_000
"""Classes of a label."""

LINES = 20_000
"""Lines in the table of balance: the levels and numbers of all columns together."""

ENCODED_COLUMNS = 10_000
"""Columns of the dense matrix: one for a number, and about 100 at most for a category, a text or a sparse matrix."""

ENCODED_CELLS = 2_000_000_000
"""Rows times encoded columns, or times classes, in one array: 16 GB."""

MOMENTS = 3_000
"""Figures in one target."""

UNPACKED_BYTES = 4 * 2**30
"""Unpacked size of a model file or a workbook."""
