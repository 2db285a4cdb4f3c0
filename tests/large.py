"""A table of several blocks, in each form that can be streamed."""

import numpy as np
import pandas as pd

ROWS = 70_000
MOMENTS = """variable,level,value,statistic,where
age,,42.5,,
age,,42,median,region=North
spend,,125,,
region,North,40%,,
region,South,35%,,
region,West,24.9%,,
region,Isles,0.1%,,
"""
SHARES = "variable,level,value\nage,<40,45%\nage,40+,55%\nmember,yes,50%\nmember,no,50%\n"


def customers(n, mean_age, seed):
    """In order of region, so that no block has every level, and with gaps that only late blocks show."""
    rng = np.random.default_rng(seed)
    age = rng.normal(mean_age, 10, n).round(2)
    region = np.repeat(["North", "South", "West", "Isles"], [n // 2, n // 4, n // 4 - n // 500, n // 500])
    visits = rng.poisson(3, n).astype(float)
    visits[-n // 50 :: 3] = np.nan
    return pd.DataFrame({
        "age": age,
        "visits": visits,
        "region": region,
        "member": rng.choice(["yes", "no"], n, p=[0.3, 0.7]),
        "design": rng.uniform(0.5, 2, n).round(3),
        "chance": (1 / (1 + np.exp((age - 45) / 10))).round(4).clip(0.01),
        "spend": (3 * age + rng.normal(0, 10, n)).round(2),
    })  # fmt: skip


def write_tables(folder):
    source = customers(ROWS, 38, seed=1)
    source.to_csv(folder / "source.csv", index=False)
    source.to_parquet(folder / "source.parquet", row_group_size=30_000)
    (folder / "parts").mkdir()
    for number, (start, stop) in enumerate([(0, 1), (1, 20_000), (20_000, 20_000), (20_000, 45_000), (45_000, ROWS)]):
        source[start:stop].to_parquet(folder / "parts" / f"part-{number}.parquet")
    target = customers(3000, 43, seed=2)[["age", "visits", "region", "member"]]
    (folder / "target").mkdir()
    target[:1000].to_parquet(folder / "target" / "a.parquet")
    target[1000:].to_parquet(folder / "target" / "b.parquet")
    (folder / "moments.csv").write_text(MOMENTS)
    (folder / "shares.csv").write_text(SHARES)
    return source, target
