"""`tabulate`."""
