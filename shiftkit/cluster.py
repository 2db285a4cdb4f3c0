"""joblib's Dask backend, with every failure of the cluster turned into a message."""

import asyncio
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import cloudpickle
import dask.config
from distributed import Client, KilledWorker
from distributed.comm import connect
from joblib import Parallel, delayed, parallel_config
from joblib._dask import DaskDistributedBackend

from shiftkit.errors import ShiftkitError

T = TypeVar("T")
_CONNECT_SECONDS, _WORKER_SECONDS = 4, 30
_SAME_SOFTWARE = "The scheduler and every worker need the same versions of shiftkit and its plugins."


async def _greet(address: str) -> None:
    """A client waits for ever at a port that is open but silent, so the port must answer first."""
    await (await connect(address, timeout=_CONNECT_SECONDS)).close()


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Make the scheduler at `address` joblib's backend."""
    try:
        asyncio.run(asyncio.wait_for(_greet(address), _CONNECT_SECONDS))
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ShiftkitError(
            f"Cannot reach a Dask scheduler at {address}: {str(error) or 'no answer'}. "
            "Check the address, and that the scheduler runs."
        ) from error
    # Tasks carry their rows on purpose, so Dask's advice to scatter them does not apply.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError as error:
            raise ShiftkitError(f"The Dask scheduler at {address} has no workers. Start some.") from error
        with parallel_config(backend="dask", client=client):
            yield


class _Backend(DaskDistributedBackend):
    """joblib waits for ever for a task that Dask has given up on. This tells it."""

    def submit(self, func: Any, callback: Any = None) -> Any:
        def report(done: Future[Any]) -> None:
            if (error := done.exception()) is not None:
                callback(ShiftkitError(_why_given_up(error)))

        future = super().submit(func, callback)
        future.add_done_callback(report)
        return future

    def effective_n_jobs(self, n_jobs: int) -> int:
        # With 1, joblib would do the work in this process, and leave a cluster of one thread idle.
        try:
            return max(2, int(super().effective_n_jobs(n_jobs)))
        except Exception as error:
            raise ShiftkitError(f"The Dask scheduler is gone, or has no workers: {error}") from error


def _why_given_up(error: BaseException) -> str:
    if isinstance(error, KilledWorker):
        return "One task killed several Dask workers in turn, most likely for lack of memory. Give them more."
    return f"The Dask cluster could not run a task: {type(error).__name__}: {error} {_SAME_SOFTWARE}"


def _packed(task: Callable[[], T]) -> Callable[[], T]:
    """A task with its data inside. Dask would scatter arguments, and what is scattered dies with its worker."""
    try:
        return partial(_unpack_and_run, cloudpickle.dumps(task))
    except (pickle.PicklingError, TypeError) as error:
        raise ShiftkitError(f"Cannot send a task to the Dask cluster: {error}.") from error


def _unpack_and_run(packed: bytes) -> Any:
    try:
        task = pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise ShiftkitError(f"A Dask worker cannot load its task: {error}. {_SAME_SOFTWARE}") from error
    return task()


def run_on_cluster(tasks: Sequence[Callable[[], T]], active: DaskDistributedBackend) -> Iterator[T]:
    """The result of each task, in order, from the cluster of the active backend."""
    patience = active.wait_for_workers_timeout
    backend = _Backend(client=active.client, wait_for_workers_timeout=patience, **active.submit_kwargs)
    pool = Parallel(-1, backend, return_as="generator", batch_size=1)
    try:
        yield from pool(delayed(_packed(task))() for task in tasks)
    except (CancelledError, asyncio.CancelledError) as error:
        raise ShiftkitError("The connection to the Dask scheduler was lost. Run again when it is back.") from error
