"""`regress`."""
