"""A survey of shoppers that the young were likelier to answer."""

import numpy as np
import pandas as pd
from scipy.special import expit

_REGIONS = {"North": 0.3, "South": 0.3, "East": 0.25, "West": 0.15}


def tables(rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    invited = _population(3000, rng)
    by_age = 0.08 + 0.8 * expit((42 - invited["age"]) / 7)
    probability = (by_age * np.where(invited["region"] == "West", 0.5, 1)).round(4)
    selected = invited.assign(chance=probability)[rng.random(len(invited)) < probability]
    target = _population(1500, rng)
    truth = _population(10_000, rng)
    return {
        "source.csv": selected.drop(columns="chance"),
        "selected.csv": selected,
        "target.csv": target.drop(columns="spend"),
        "audited.csv": target.assign(spend=target["spend"].sample(100, random_state=rng)),
        "census.csv": _published(truth),
        "truth.csv": truth,
    }


def _population(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """Spending rises with income and peaks in middle age, which a linear model cannot follow everywhere."""
    age = rng.triangular(18, 45, 88, size).round()
    income = (rng.lognormal(10.1, 0.35, size) * (1 + (age - 18) / 120)).round(-2)
    region = rng.choice(list(_REGIONS), size, p=list(_REGIONS.values()))
    is_member = rng.random(size) < expit((age - 55) / 20)
    spend = 900 + income / 40 - 0.6 * (age - 55) ** 2 + 150 * is_member + 80 * (region == "South")
    return pd.DataFrame(
        {
            "age": age.astype(int),
            "income": income.astype(int),
            "region": region,
            "member": np.where(is_member, "yes", "no"),
            "spend": (spend + rng.normal(0, 120, size)).round(2),
        }
    )


def _published(people: pd.DataFrame) -> pd.DataFrame:
    """What a statistics office would print."""
    rows = [(name, "", f"{people[name].mean():.0f}") for name in ("income", "spend")]
    bands = pd.cut(people["age"], [17, 34, 49, 64, 200], labels=["18-34", "35-49", "50-64", "65+"])
    for column in (bands, people["region"]):
        shares = column.value_counts(normalize=True).sort_index()
        rows += [(str(column.name), str(level), f"{share:.1%}") for level, share in shares.items()]
    return pd.DataFrame(rows, columns=["variable", "level", "value"])
