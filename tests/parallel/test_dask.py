"""Work on a Dask cluster gives the results of one process, and a failing cluster gives a message."""

import logging
import os
import signal
import socket
import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import shiftkit
from shiftkit.files import parquet
from shiftkit.parallel.tasks import on_dask, one_thread, run
from shiftkit_builtin.weights.ulsif import ULSIF

distributed = pytest.importorskip("distributed")
cloudpickle = pytest.importorskip("cloudpickle")
dask = pytest.importorskip("dask")
FEATURES = ["age", "visits", "region", "member"]


def local_cluster(n_workers, **options):
    options = {"threads_per_worker": 1, "dashboard_address": None, "silence_logs": logging.CRITICAL, **options}
    return distributed.LocalCluster(n_workers=n_workers, processes=True, host="127.0.0.1", **options)


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def address(client):
    """The scheduler's address. The test fails unless the workers ran some of its tasks."""

    def tasks_done():
        return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    before = tasks_done()
    yield client.scheduler.address
    assert tasks_done() > before


@pytest.mark.parametrize(
    ("option", "value", "weights"),
    [
        ("--moments", "moments.csv", "moment-matching"),
        ("--target", "target", "ulsif:centers=30"),
        ("--selection", "chance", "known-selection"),
    ],
)
def test_weigh_on_a_cluster_gives_the_weights_in_memory(cli, tables, address, option, value, weights):
    folder = tables[0]
    line = f"weigh --label spend --sample-weight design --columns {','.join(FEATURES)} --weights {weights}"
    rest = str(folder / "parts"), option, value if option == "--selection" else str(folder / value)
    cli(f"{line} --no-stream -o here.parquet", *rest)
    cli(f"{line} --stream --scheduler {address} -o there.parquet", *rest)
    pd.testing.assert_frame_equal(pd.read_parquet("there.parquet"), pd.read_parquet("here.parquet"), rtol=0, atol=1e-6)


def test_workers_write_their_own_parts_and_the_client_reads_next_to_nothing(cli, tables, address, monkeypatch):
    folder, source, target = tables
    model = shiftkit.fit(source[::50][[*FEATURES, "spend"]], "spend", None, "uniform", "linear", "unweighted")
    shiftkit.save(model, "model.shiftkit")
    expected = shiftkit.weigh(source, shiftkit.Sample(target), weights="ulsif:centers=10", columns=FEATURES).values
    target.to_csv("target.csv", index=False)
    read, conformed = [], parquet._conformed
    monkeypatch.setattr(
        parquet, "_conformed", lambda cells, schema: read.append(len(cells)) or conformed(cells, schema)
    )
    options = f"--stream --scheduler {address}"
    line = f"weigh --target target.csv --weights ulsif:centers=10 --columns {','.join(FEATURES)} {options} -o weighed/"
    cli(line, str(folder / "parts"))
    cli(f"predict model.shiftkit {options} -o predicted/", str(folder / "parts"))
    assert sum(read) <= 1
    np.testing.assert_allclose(pd.read_parquet("weighed")["shift_weight"], expected, rtol=0, atol=1e-6)
    pd.testing.assert_frame_equal(pd.read_parquet("predicted"), source.assign(prediction=model.predict(source)))


@pytest.mark.parametrize("persisted", [False, True])
def test_a_dask_frame_is_weighed_on_the_cluster(X, client, address, persisted):
    frame = pytest.importorskip("dask.dataframe").from_pandas(X, npartitions=3)
    known = shiftkit.Moments(means={"age": 42})
    with client.as_current(), joblib.parallel_config(backend="dask", client=client):
        there = shiftkit.weigh(client.persist(frame) if persisted else frame, known).values
    np.testing.assert_allclose(there, shiftkit.weigh(X, known).values, rtol=0, atol=1e-6)


def test_a_worker_lost_while_writing_leaves_a_whole_folder(tables, address, tmp_path):
    parent, note = os.getpid(), tmp_path / "lost"

    def fatal(frame):
        if os.getpid() != parent and len(frame) == 19_999 and not note.exists():
            note.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return frame["age"]

    with on_dask(address):
        shiftkit.write(shiftkit.scan(tables[0] / "parts"), f"{tmp_path}/out/", {"again": fatal})
    assert note.exists()
    assert [file.name for file in sorted((tmp_path / "out").iterdir())] == [f"part-0000{n}.parquet" for n in range(4)]
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "out")["again"], tables[1]["age"])


def test_predict_on_a_cluster_gives_the_predictions_in_memory(cli, tables, address):
    folder, source, target = tables
    options = {"weights": "ulsif:centers=20", "learner": "linear", "combiner": "hybrid-threshold:threshold=1"}
    model = shiftkit.fit(source[::50][[*FEATURES, "spend"]], "spend", shiftkit.Sample(target), **options)
    shiftkit.save(model, "model.shiftkit")
    cli(f"predict model.shiftkit --stream --scheduler {address} -o there.parquet", str(folder / "parts"))
    np.testing.assert_allclose(pd.read_parquet("there.parquet")["prediction"], model.predict(source), rtol=0, atol=1e-6)


def test_compare_on_a_cluster_gives_the_table_of_one_process(X, y, target, client, address):
    choices = ["ulsif", "moment-matching"], ["linear"], ["weighted", "hybrid-threshold"]
    here = shiftkit.compare(X, y, shiftkit.Sample(target), *choices, evaluation="ulsif")
    with joblib.parallel_config(backend="dask", client=client):
        there = shiftkit.compare(X, y, shiftkit.Sample(target), *choices, evaluation="ulsif")
    assert not there["error"].any()
    pd.testing.assert_frame_equal(pd.DataFrame(there), pd.DataFrame(here), check_exact=True)


def test_workers_read_the_partitions_and_their_warnings_come_back(tables, address):
    def fault(frame):
        shiftkit.plugin.warn("Heard in the parent" if os.getpid() == parent else "Heard in a worker")
        return frame["chance"]

    parent = os.getpid()
    with on_dask(address):
        found = shiftkit.weigh(shiftkit.scan(tables[0] / "parts"), shiftkit.Selection(fault), columns="age")
    assert [warning for warning in found.warnings if "Heard" in warning] == ["Heard in a worker"]


def test_an_error_in_a_worker_reads_as_it_does_at_home(tables, address):
    with on_dask(address), pytest.raises(shiftkit.ShiftkitError, match="A probability of selection must be above 0"):
        shiftkit.weigh(shiftkit.scan(tables[0] / "parts"), shiftkit.Selection("age"), columns="visits")


def test_a_task_that_cannot_be_sent_is_an_error(client):
    with on_dask(client.scheduler.address), pytest.raises(shiftkit.ShiftkitError, match="Cannot send a task"):
        list(run([threading.Lock().locked] * 2, None))


def test_a_worker_lost_during_the_run_changes_nothing(tables, client, address, tmp_path):
    folder, source, target = tables
    parent, note = os.getpid(), str(tmp_path / "lost")

    @dataclass
    class Fatal(ULSIF):
        def importance(self, rows):
            if os.getpid() != parent and len(rows) == 19_999 and not Path(note).exists():
                Path(note).write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return ULSIF.importance(self, rows)

    known = shiftkit.Sample(target)
    with on_dask(address):
        there = shiftkit.weigh(shiftkit.scan(folder / "parts"), known, weights=Fatal(centers=30), columns=FEATURES)
    assert int(Path(note).read_text()) not in client.run(os.getpid).values()
    here = shiftkit.weigh(source, known, weights=ULSIF(centers=30), columns=FEATURES)
    np.testing.assert_allclose(there.values, here.values, rtol=0, atol=1e-6)


def test_a_task_that_kills_every_worker_is_an_error():
    with dask.config.set({"distributed.scheduler.allowed-failures": 0}), local_cluster(1) as cluster:  # noqa: SIM117
        with on_dask(cluster.scheduler_address), pytest.raises(shiftkit.ShiftkitError, match="killed several"):
            list(run([partial(os._exit, 1)] * 2, None))


def test_with_every_worker_gone_the_wait_is_named_and_ends(monkeypatch):
    monkeypatch.setattr("shiftkit.parallel.dask._WORKER_SECONDS", 0.2)
    monkeypatch.setattr("shiftkit.parallel.dask._LOOK_SECONDS", 0.1)
    with local_cluster(1) as cluster, on_dask(cluster.scheduler_address):
        results = run([int] * 9, None)
        next(results)
        cluster.sync(cluster.workers[0].close)
        waiting = pytest.warns(shiftkit.ShiftkitWarning, match="Waiting up to")
        with waiting, pytest.raises(shiftkit.ShiftkitError, match="Start some"):
            list(results)


def test_joblibs_multiprocessing_backend_runs_closures_in_other_processes():
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        assert os.getpid() not in list(run([lambda: os.getpid()] * 2, None))


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_scheduler_is_a_clear_error(cli, monkeypatch, listening):
    monkeypatch.setattr("shiftkit.parallel.dask._CONNECT_SECONDS", 0.5)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listening:
            held.listen()
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        result = cli(f"weigh source.csv --moments moments.csv -o out.csv --scheduler {address}", ok=False)
    assert f"Cannot reach a Dask scheduler at {address}" in result.stderr
    assert not Path("out.csv").exists()


def test_threads_that_overlap_keep_one_blas_thread_and_restore_the_setting():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = one_thread(), one_thread()
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before
