"""Multilevel regression. docs/methods/small-areas.md has the formulas."""
