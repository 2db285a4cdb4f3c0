"""The HTML report: one page that says whether the correction worked, and whether it was worth it."""
