"""Strategies ranked against the truth, on biased samples of the user's own table."""
