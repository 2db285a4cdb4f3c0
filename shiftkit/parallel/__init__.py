"""Tasks and folds, on this machine or on Dask."""
