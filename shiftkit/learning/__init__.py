"""Training predictors on weighted rows."""
