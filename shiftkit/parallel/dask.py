"""joblib's Dask backend, with every failure of the cluster turned into a message."""

import asyncio
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

import cloudpickle
import dask.config
from distributed import Client, KilledWorker
from distributed.comm import connect
from joblib import parallel_config

from shiftkit.base.errors import ShiftkitError, warn

T = TypeVar("T")
_CONNECT_SECONDS = 4  # A scheduler answers at once.
_WORKER_SECONDS = 30  # Workers must start first.
_LOOK_SECONDS = 2  # Between looks at whether a task that is not done still has a worker.
_LOST = "The connection to the Dask scheduler was lost. Run again when it is back."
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
        _count_threads(client)
        with parallel_config(backend="dask", client=client):
            yield


def _count_threads(client: Client) -> int:
    """Those of all workers. Where there are none, say so and wait a while for one."""
    try:
        address = client.scheduler.address
        if not client.nthreads():
            warn(f"The Dask scheduler at {address} has no workers. Waiting up to {_WORKER_SECONDS} seconds for one.")
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        return max(1, sum(client.nthreads().values()))
    except TimeoutError as error:
        raise ShiftkitError(f"The Dask scheduler at {address} has no workers. Start some, and run again.") from error
    except Warning:
        raise
    except Exception as error:
        raise ShiftkitError(f"{_LOST} ({error})") from error


def _result(future: Any, client: Client) -> Any:
    """Dask itself would wait for ever, and in silence, once every worker is gone."""
    while not future.done():
        try:
            future.exception(timeout=_LOOK_SECONDS)
        except TimeoutError:
            _count_threads(client)
    return future.result()


def _packed(task: Callable[[], T]) -> bytes:
    """A task with its data inside. Dask would scatter arguments, and what is scattered dies with its worker."""
    try:
        return bytes(cloudpickle.dumps(task))
    except (pickle.PicklingError, TypeError) as error:
        raise ShiftkitError(f"Cannot send a task to the Dask cluster: {error}.") from error


def _unpack_and_run(packed: bytes) -> Any:
    try:
        task = pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise ShiftkitError(f"A Dask worker cannot load its task: {error}. {_SAME_SOFTWARE}") from error
    return task()


def run_on_dask(tasks: Sequence[Callable[[], T]], client: Client) -> Iterator[T]:
    """The result of each task, in order. joblib's own backend would wait for ever for one that Dask gave up on."""
    ahead = 2 * _count_threads(client)
    futures = (client.submit(_unpack_and_run, _packed(task), pure=False) for task in tasks)
    waiting = deque(islice(futures, ahead))
    try:
        while waiting:
            yield _result(waiting.popleft(), client)
            waiting.extend(islice(futures, 1))
    except KilledWorker as error:
        raise ShiftkitError(
            "One task killed several Dask workers, most likely for lack of memory. Give them more."
        ) from error
    except (CancelledError, asyncio.CancelledError) as error:
        raise ShiftkitError(_LOST) from error
