"""A deployed credit model. Online applicants grow from a fifth to a half, and from April they default more often."""

import numpy as np
import pandas as pd
from scipy.special import expit

_MONTHS = pd.period_range("2025-01", "2025-06", freq="M")
_LABELLED_MONTHS = 4
_FIRST_CHANGED_MONTH = 3  # Counted from 0: April.


def tables(rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    tested = _applicants(2000, 0.2, rng)
    months = []
    for position, month in enumerate(_MONTHS):
        rows = _applicants(600, 0.2 + 0.06 * position, rng, has_changed=position >= _FIRST_CHANGED_MONTH)
        days = np.sort(rng.integers(1, month.days_in_month + 1, len(rows)))
        rows.insert(0, "date", [f"{month}-{day:02}" for day in days])
        if position >= _LABELLED_MONTHS:
            rows["default"] = None
        months.append(rows)

    # A few risky applicants are approved too, so that every kind of applicant has some labels.
    applications = _applicants(3000, 0.2, rng)
    approval = (0.1 + 0.85 * expit((0.25 - applications["score"]) * 12)).round(3)
    is_approved = rng.random(len(applications)) < approval
    applications = applications.assign(approval=approval, default=applications["default"].where(is_approved))
    return {"tested.csv": tested, "log.csv": pd.concat(months), "applications.csv": applications}


def _applicants(size: int, online: float, rng: np.random.Generator, *, has_changed: bool = False) -> pd.DataFrame:
    is_online = rng.random(size) < online
    age = (rng.triangular(21, 45, 75, size) - 8 * is_online).clip(18).round()
    income = rng.lognormal(10.6, 0.4, size).round(-2)
    debt = rng.beta(2 + 1.5 * is_online, 5).round(3)
    log_odds = -1.7 + 6 * (debt - 0.3) - 1.2 * (np.log(income) - 10.6) - 0.02 * (age - 45)
    true_log_odds = log_odds.copy()
    if has_changed:  # The score then says little about those who apply online.
        true_log_odds[is_online] = 0.2 * log_odds[is_online] + 0.2
    return pd.DataFrame(
        {
            "age": age.astype(int),
            "income": income.astype(int),
            "debt": debt,
            "channel": np.where(is_online, "online", "branch"),
            "score": expit(log_odds).round(4),
            "default": pd.array(rng.random(size) < expit(true_log_odds), dtype="boolean").astype("Int64"),
        }
    )
