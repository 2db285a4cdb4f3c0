"""`thresholds`."""
