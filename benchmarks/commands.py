"""Whole runs of the command line beside the least that any program must do with the same files. For Linux."""

import asyncio
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import problems
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

ONE_THREAD = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
GOALS = pd.Series(np.linspace(-0.2, 0.2, 10), [f"x{n}" for n in range(10)], name="value").rename_axis("variable")
COPY_TEXT = "import pyarrow.csv as c; c.write_csv(c.read_csv('rows.csv'), 'out.csv')"
COPY_PARQUET = """
import pyarrow.parquet as pq
rows = pq.ParquetFile("rows.parquet")
with pq.ParquetWriter("out.parquet", rows.schema_arrow, use_dictionary={}) as writer:
    for block in rows.iter_batches():
        writer.write_batch(block)
"""


class Cost(NamedTuple):
    seconds: float
    processor: float
    """Seconds of processor time, which other work on the machine hardly changes."""
    megabytes: float


def process(folder: str | Path, *arguments: str) -> Cost:
    """Of a Python process, start-up included."""
    # A child starts with its parent's peak, so a small process stands between.
    code = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
    code += "u = r.getrusage(r.RUSAGE_CHILDREN); print(u.ru_utime + u.ru_stime, u.ru_maxrss)"
    start, line = time.perf_counter(), [sys.executable, "-c", code, sys.executable, *arguments]
    processor, peak = map(float, subprocess.check_output(line, cwd=folder, env=ONE_THREAD).split())
    return Cost(time.perf_counter() - start, processor, peak * 1024 / 1e6)


def command(line: str, folder: str | Path) -> Cost:
    return process(folder, "-m", "shiftkit", *line.split())


@contextmanager
def scratch(gigabytes: float) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        if shutil.disk_usage(folder).free < gigabytes * 1e9:
            sys.exit(f"This needs {gigabytes:g} GB in {tempfile.gettempdir()}.")
        GOALS.to_csv(Path(folder, "moments.csv"))
        yield Path(folder)


def beside(ours: Cost, floors: dict[str, Cost]) -> None:
    print(f"  {'shiftkit':<34}{ours.processor:7.2f} s{ours.megabytes:7.0f} MB")
    for name, floor in floors.items():
        ratio = f"we take {ours.processor / floor.processor:.2f} times its processor time"
        print(f"  {name:<34}{floor.processor:7.2f} s{floor.megabytes:7.0f} MB   {ratio}", flush=True)


def beside_imports(line: str, folder: Path) -> None:
    """The best of 5 turns, against what any program on pandas and scikit-learn must load."""
    imports = "import pandas, sklearn.base"
    turns = [(command(line, folder), process(folder, "-c", imports)) for _ in range(5)]
    ours, floor = (min(costs, key=lambda cost: cost.processor) for costs in zip(*turns, strict=True))
    beside(ours, {imports: floor})


def startup() -> None:
    print("\nshiftkit weigh, 3,000 × 10 from CSV to CSV, the best of 5 turns")
    with scratch(0) as folder:
        problems.normal(3000, 10, 0).to_csv(folder / "rows.csv", index=False)
        beside_imports("weigh rows.csv --moments moments.csv -o out.csv", folder)


def text() -> None:
    print("\nshiftkit weigh, 2,000,000 × 10 from CSV to CSV")
    with scratch(2) as folder:
        pyarrow.csv.write_csv(pa.Table.from_pandas(problems.normal(2 * 10**6, 10, 0)), folder / "rows.csv")
        floor = process(folder, "-c", COPY_TEXT)
        beside(command("weigh rows.csv --moments moments.csv -o out.csv", folder), {"a copy with pyarrow.csv": floor})


def parquet() -> None:
    print("\nshiftkit weigh, 30,000,000 × 10 from Parquet to Parquet")
    with scratch(9) as folder:
        problems.write_large(folder / "rows.parquet", 30)
        ways = {"a copy in blocks": True, "the same without dictionaries": False}
        floors = {name: process(folder, "-c", COPY_PARQUET.format(tried)) for name, tried in ways.items()}
        beside(command("weigh rows.parquet --moments moments.csv -o out.parquet", folder), floors)
        blocks: Any = (block.to_pandas() for block in pq.ParquetFile(folder / "out.parquet").iter_batches())
        reached = sum(block.pop("shift_weight") @ block for block in blocks) / 30e6
    print(f"  The largest miss of a mean is {(reached - GOALS).abs().max():.1g}.", flush=True)


def wide() -> None:
    print("\nshiftkit fit, 200,000 rows a side with 1,500 postcodes, beside the same without them")
    line = "fit source.parquet --target target.parquet --label y -o model.shiftkit"
    with scratch(0) as folder:
        problems.postcodes(200_000, 1, 0).to_parquet(folder / "source.parquet")
        problems.postcodes(200_000, 2, 0.5).drop(columns="y").to_parquet(folder / "target.parquet")
        beside(command(line, folder), {"without the postcodes": command(f"{line} --ignore postcode", folder)})


def memory() -> None:
    print("\nPeak memory of shiftkit weigh from Parquet to Parquet, 10 columns")
    peaks = []
    for millions in (6, 60):
        with scratch(millions / 5) as folder:
            problems.write_large(folder / "rows.parquet", millions)
            peaks.append(command("weigh rows.parquet --moments moments.csv -o out.parquet", folder).megabytes)
    small, large = peaks
    print(f"  {small:.0f} MB at 6,000,000 rows, {large:.0f} MB at 60,000,000: {large / small:.2f} times", flush=True)


def streamed(millions: int = 100) -> None:
    print(f"\nOther commands on {millions},000,000 × 10 from Parquet")
    logged = "--label event --predictions score --metric auc"
    lines = {
        "tabulate, figures": "tabulate rows.parquet --moments moments.csv --column score --by month",
        "estimate, figures": "estimate rows.parquet --moments moments.csv --column score",
        "estimate of AUC, figures": f"estimate rows.parquet --moments moments.csv {logged}",
        "estimate, as many target rows": "estimate rows.parquet --target rows.parquet --column event",
        "monitor, 12 months": f"monitor few.parquet rows.parquet --by month {logged}",
    }
    with scratch(millions / 10) as folder:
        GOALS[:7].to_csv(folder / "moments.csv")
        problems.write_large(folder / "rows.parquet", millions, problems.logged)
        problems.logged(10_000, millions).to_parquet(folder / "few.parquet")
        for name, line in lines.items():
            cost = command(line, folder)
            print(f"  {name:<34}{cost.processor:7.0f} s{cost.megabytes:7.0f} MB", flush=True)


async def _relayed(line: str, folder: Path, port: int) -> tuple[Cost, int]:
    """Runs a command whose scheduler is behind a relay, and counts the bytes that the relay hands to it."""
    received = 0

    async def pass_on(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, counts: bool) -> None:
        nonlocal received
        while data := await reader.read(2**20):
            received += len(data) * counts
            writer.write(data)
        writer.close()

    async def serve(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_scheduler, to_scheduler = await asyncio.open_connection("127.0.0.1", port)
        ways = pass_on(from_client, to_scheduler, False), pass_on(from_scheduler, to_client, True)
        await asyncio.gather(*ways, return_exceptions=True)

    async with await asyncio.start_server(serve, "127.0.0.1") as relay:
        address = f"tcp://127.0.0.1:{relay.sockets[0].getsockname()[1]}"
        return await asyncio.to_thread(command, f"{line} --scheduler {address}", folder), received


def dask(millions: int = 12) -> None:
    from distributed import Client, LocalCluster

    print(f"\nshiftkit weigh on Dask, {millions:,},000,000 × 10 from Parquet to a folder")
    line, seconds = "weigh rows.parquet --moments moments.csv --stream -o out/", []
    with scratch(millions / 3) as folder:
        problems.write_large(folder / "rows.parquet", millions)
        options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
        for n_workers in (1, 2):
            with (
                LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as cluster,
                Client(cluster) as client,
            ):
                client.run(
                    exec, "import shiftkit.weighing.weigh, shiftkit.files.writing, shiftkit_builtin.weights.auto"
                )
                before = client.run(time.process_time)
                cost, received = asyncio.run(_relayed(line, folder, cluster.scheduler.port))
                spent = [now - before[worker] for worker, now in client.run(time.process_time).items()]
            seconds.append(cost.seconds)
            workers, size = " + ".join(f"{each:.1f}" for each in spent), (folder / "rows.parquet").stat().st_size
            print(f"  With {n_workers}: {cost.seconds:.1f} s. Processor time on the workers: {workers} s")
            print(f"    The client: {cost.processor:.1f} s, {cost.megabytes:.0f} MB at most,", end=" ")
            print(f"{received / 1e6:.1f} MB received of a table of {size / 1e6:.0f} MB", flush=True)
    print(f"  2 workers are {seconds[0] / seconds[1]:.2f} times as fast as 1")
