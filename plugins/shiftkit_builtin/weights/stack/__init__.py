"""The default importance for target rows: several models of the odds of target against source, stacked."""
