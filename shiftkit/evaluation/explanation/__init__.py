"""`explain`: why a figure changed from old rows to new. docs/methods/explaining.md has the formulas."""
