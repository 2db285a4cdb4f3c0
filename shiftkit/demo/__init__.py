"""The sample files that the manual's examples use. All are simulated, so the truth is known."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from shiftkit.base.errors import ShiftkitError, listing
from shiftkit.demo import loans, poll, shoppers
from shiftkit.files.atomic import replacing

FILES = {
    "source.csv": "Shoppers who answered a survey, with their spend. The young were likelier to answer",
    "selected.csv": "The same rows, with each one's probability of selection in `chance`",
    "target.csv": "Shoppers from the whole population, without their spend",
    "audited.csv": "The same rows, with the spend of a random 100",
    "census.csv": "Published figures of the shoppers",
    "truth.csv": "Labelled shoppers from the whole population, which a user would lack",
    "poll.sav": "Two waves of a poll, with value labels and the wording of its questions",
    "adults.csv": "The census's counts of adults by sex, age, education and region",
    "poll.toml": "A job file that weighs the poll to them, and writes its tables",
    "cells.csv": "Its counts by district, sex, age and education, with each district's last result",
    "results.csv": "Each district's true share for Blue, which a user would lack",
    "tested.csv": "A credit model's test set, with its scores and who defaulted",
    "log.csv": "Its scores in the six months since. The labels of the last two have not arrived",
    "applications.csv": "Applications for a loan. Only those that were approved have a label",
}
"""Each file's name and what it holds."""

_MAKERS: list[Callable[[np.random.Generator], dict[str, pd.DataFrame]]] = [shoppers.tables, poll.tables, loans.tables]


def write_files(folder: Path, *, overwrite: bool = False) -> None:
    """Write `FILES` into a folder, which is made if need be."""
    existing = [name for name in FILES if (folder / name).exists()]
    if existing and not overwrite:
        raise ShiftkitError(f"{folder} already has {listing(existing, 3)}. Choose another folder, or add --overwrite.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ShiftkitError(f"Cannot make the folder {folder}: {error.strerror}.") from error

    with replacing(folder / "poll.toml") as stream:
        stream.write(Path(__file__).with_name("poll.toml").read_bytes())
    for make in _MAKERS:
        for name, table in make(np.random.default_rng(0)).items():
            with replacing(folder / name) as stream:
                if name.endswith(".sav"):
                    stream.write(poll.as_spss(table))
                else:
                    table.to_csv(stream, index=False, lineterminator="\n")
