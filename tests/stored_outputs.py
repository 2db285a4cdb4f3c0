"""The number that is kept for each row of a stored model's table. The model's name says what it needs."""

import numpy as np
from scipy import sparse


def as_sparse(rows):
    """A wide matrix with one entry a row."""
    places = np.arange(len(rows)), (rows["age"] // 5).to_numpy(int)
    return sparse.csr_array((np.ones(len(rows)), places), shape=(len(rows), 1000))


def with_embedding(rows):
    return rows.assign(profile=[[age / 10, age % 7] for age in rows["age"]])


def outputs(name, model, rows):
    rows = as_sparse(rows) if name == "sparse" else rows
    rows = with_embedding(rows) if "embedding" in name else rows
    if "intervals" in name:
        return model.predict_interval(rows)[:, 0]
    return model.predict_proba(rows)[:, 0] if model.task == "classification" else model.predict(rows)
