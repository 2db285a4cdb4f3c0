"""Runs tasks through joblib so that neither results nor warnings depend on where they ran."""

import os
import socket
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

from shiftkit.errors import ShiftkitError, collecting, warn

T = TypeVar("T")
Watcher = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
"""Given a description and a number of steps, yields a function to call with the steps just done."""

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    """Report the progress of work in this context to `watcher`."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def progress(doing: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    """Announce `total` steps of work; call the result with each number of steps done."""
    watcher = _watcher.get()
    return watcher(doing, total) if watcher and doing else nullcontext(lambda steps: None)


@lru_cache(maxsize=1)
def _thread_pools(_imported_modules: int) -> Any:
    """Looking for thread pools takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """The last bits of BLAS results vary with the number of threads, so every task gets exactly one."""
    with _thread_pools(len(sys.modules)).limit(limits=1):
        yield


def _process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


@dataclass
class _Task(Generic[T]):
    """Carries its own data: Dask would scatter arguments, and what is scattered dies with its worker."""

    work: Callable[[], T]
    parent: tuple[str, int]

    def __call__(self) -> tuple[T, list[str], list[Warning | str]]:
        away = _process() != self.parent
        catcher: Any = warnings.catch_warnings(record=True) if away else nullcontext([])
        with one_thread(), watching(None), collecting(quiet=True) as ours, catcher as others:
            return self.work(), ours, [caught.message for caught in others or ()]


def run(tasks: Sequence[Callable[[], T]], n_jobs: int | None, doing: str = "", *, threads: bool = False) -> Iterator[T]:
    """The result of each task, in order. `threads` keeps tasks in this process, next to their data."""
    pool = Parallel(
        n_jobs=1 if len(tasks) < 2 else n_jobs,
        return_as="generator",
        require="sharedmem" if threads else None,
    )
    with one_thread(), progress(doing, len(tasks)) as advance:
        try:
            for result, ours, others in pool(delayed(_Task(task, _process()))() for task in tasks):
                for message in ours:
                    warn(message)
                for other in others:
                    warnings.warn(other, stacklevel=2)
                advance(1)
                yield result
        except BrokenExecutor as error:
            raise ShiftkitError(
                "A worker process was killed, most likely for lack of memory. Try fewer jobs."
            ) from error


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Send parallel work in this context to the Dask scheduler at `address`."""
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError as error:
        raise ShiftkitError('A scheduler needs the dask extra: pip install ".[dask]".') from error
    try:
        client = Client(address, timeout=5)
    except (OSError, ValueError) as error:
        raise ShiftkitError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=30)
        except TimeoutError as error:
            raise ShiftkitError(f"The Dask scheduler at {address} has no workers.") from error
        with parallel_config(backend="dask"):
            yield
