"""Two waves of a poll that graduates and the old were likelier to answer, and the census of its country."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

_LEVELS = {
    "wave": ["March", "June"],
    "sex": ["Female", "Male"],
    "educ": ["No diploma", "High school", "Some college", "Bachelor's", "Postgraduate"],
    "region": ["North", "South", "East", "West"],
    "likely": ["yes", "no"],
    "vote": ["Blue", "Gold", "Undecided"],
    "approve": ["Strongly approve", "Somewhat approve", "Somewhat disapprove", "Strongly disapprove"],
    "tv": ["Selected"],
    "web": ["Selected"],
    "radio": ["Selected"],
    "arm": ["Control", "Message"],
    "tram": ["Support", "Oppose"],
}
"""SPSS holds each answer as its position here, from 1."""
_WORDING = {
    "wave": "Wave",
    "sex": "Sex",
    "age": "Age",
    "educ": "Education",
    "region": "Region",
    "district": "District",
    "base": "Design weight",
    "likely": "Will you vote in the next election?",
    "vote": "If the election were today, which party would you vote for?",
    "approve": "Do you approve or disapprove of the job the governor is doing?",
    "tv": "Where did you get news last week? Television",
    "web": "Where did you get news last week? Websites",
    "radio": "Where did you get news last week? Radio",
    "arm": "Was the respondent read the message about the tram?",
    "tram": "Do you support or oppose the new tram line?",
}
_DISTRICTS = 40
_UNDECIDED = 0.08
_SWING = 0.35  # To Blue between the waves, in log odds.
_ADULTS = 60_000
_PEOPLE_PER_ADULT = 50  # The census counts a country of three million.


def tables(rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    adults = _adults(rng)
    waves = [_wave(adults, "March", 0.0, rng), _wave(adults, "June", _SWING, rng)]
    counted = adults.assign(
        age=pd.cut(adults["age"], [17, 34, 49, 64, 200], labels=["18-34", "35-49", "50-64", "65+"]),
        educ=adults["educ"].replace({"Bachelor's": "Degree", "Postgraduate": "Degree"}),
    )
    margins = [
        (name, level, count * _PEOPLE_PER_ADULT)
        for name in ("sex", "age", "educ", "region")
        for level, count in counted[name].value_counts().sort_index().items()
    ]

    # The truth is that of both waves together.
    blue = (_blue(adults, 0.0) + _blue(adults, _SWING)) / 2 * (1 - _UNDECIDED)
    results = blue.groupby(adults["district"]).mean()
    last_result = (results + rng.normal(0, 0.025, _DISTRICTS)).round(3)
    cells = counted.groupby(["district", "region", "sex", "age", "educ"], observed=True).size() * _PEOPLE_PER_ADULT
    cells = cells.reset_index(name="n")
    return {
        "poll.sav": pd.concat(waves, ignore_index=True),
        "adults.csv": pd.DataFrame(margins, columns=["variable", "level", "value"]),
        "cells.csv": cells.assign(last_blue=cells["district"].map(last_result)),
        "results.csv": results.round(3).reset_index(name="blue"),
    }


def _adults(rng: np.random.Generator) -> pd.DataFrame:
    district = rng.integers(_DISTRICTS, size=_ADULTS)
    schooling = rng.normal(size=_ADULTS) + rng.normal(0, 0.3, _DISTRICTS)[district]
    years_of_school = np.digitize(schooling, [-1.3, -0.25, 0.45, 1.25])
    age = rng.triangular(18, 38, 92, _ADULTS).round()
    is_female = rng.random(_ADULTS) < 0.51
    lean = 0.35 * (years_of_school - 2) - 0.02 * (age - 48) + 0.3 * is_female - 0.3
    return pd.DataFrame(
        {
            "sex": np.where(is_female, "Female", "Male"),
            "age": age,
            "educ": np.array(_LEVELS["educ"])[years_of_school],
            "region": np.array(_LEVELS["region"])[district * 4 // _DISTRICTS],
            "district": [f"D{number + 1:02}" for number in district],
            "lean": lean + rng.normal(0, 0.4, _DISTRICTS)[district],
            "willing": expit(0.45 * (years_of_school - 2) + 0.025 * (age - 48) - 1),
        }
    )


def _blue(people: pd.DataFrame, swing: float) -> pd.Series:
    """The probability that someone who has decided is for Blue."""
    return expit(people["lean"] + swing)


def _wave(adults: pd.DataFrame, name: str, swing: float, rng: np.random.Generator) -> pd.DataFrame:
    """The West was sampled at twice the rate of the other regions, which the design weight undoes."""
    size = 800
    rate = np.where(adults["region"] == "West", 2.0, 1.0)
    drawn = rng.choice(len(adults), size, replace=False, p=rate * adults["willing"] / (rate @ adults["willing"]))
    people = adults.iloc[drawn].reset_index(drop=True)
    older = (people["age"] - 48) / 15

    def happens(probability: "float | pd.Series") -> np.ndarray:
        return np.asarray(rng.random(size) < probability)

    is_blue = happens(_blue(people, swing))
    coldness = rng.logistic(size=size) - 2.0 * is_blue + 1.0
    has_message = happens(0.5)
    return people.drop(columns=["lean", "willing"]).assign(
        wave=name,
        base=1 / rate[drawn],
        likely=np.where(happens(expit(0.8 + 0.7 * older)), "yes", "no"),
        vote=np.where(happens(_UNDECIDED), "Undecided", np.where(is_blue, "Blue", "Gold")),
        approve=np.array(_LEVELS["approve"])[np.digitize(coldness, [-1.5, 0, 1.5])],
        tv=np.where(happens(expit(0.3 + 0.9 * older)), "Selected", ""),
        web=np.where(happens(expit(0.8 - 0.9 * older)), "Selected", ""),
        radio=np.where(happens(0.3), "Selected", ""),
        arm=np.where(has_message, "Message", "Control"),
        tram=np.where(happens(expit(people["lean"] / 2 + has_message * (0.4 - 0.3 * older))), "Support", "Oppose"),
    )


def as_spss(rows: pd.DataFrame) -> bytes:
    """As a fieldwork agency delivers it: codes, with their labels and the questions' wording."""
    import pyreadstat

    coded = rows[list(_WORDING)].copy()
    wording: dict[str, Any] = _WORDING
    labels: dict[str, Any] = {name: dict(enumerate(levels, 1)) for name, levels in _LEVELS.items()}
    for name, levels in labels.items():
        coded[name] = coded[name].map({level: float(code) for code, level in levels.items()})
    formats = dict.fromkeys([*_LEVELS, "age"], "F2.0")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "poll.sav")
        pyreadstat.write_sav(coded, path, column_labels=wording, variable_value_labels=labels, variable_format=formats)
        return path.read_bytes()
