"""Runs tasks through joblib so that neither results nor warnings depend on where they ran."""

import os
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from shiftkit.base.errors import ShiftkitError, collecting, warn
from shiftkit.strategies.registry import Entry, registry

T = TypeVar("T")
Watcher = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
"""Given a description and a number of steps, yields a function to call with the steps just done."""

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_in_pool: ContextVar[bool] = ContextVar("in_pool", default=False)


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


class _SharedLimit:
    """BLAS has one setting a process, so it must not be restored until the last thread is done with it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._limits = ExitStack()
        self._users = 0
        self._pools: Any = None

    @contextmanager
    def on(self, pools: Any) -> Iterator[None]:
        with self._lock:
            if pools is not self._pools:
                self._limits.enter_context(pools.select(user_api="blas").limit(limits=1))
            self._pools = pools
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._pools = None
                    self._limits.close()


_blas_limit = _SharedLimit()


@contextmanager
def one_thread() -> Iterator[None]:
    """The last bits of BLAS results vary with the number of threads, so every task gets exactly one."""
    pools = _thread_pools(len(sys.modules))
    # OpenMP's setting belongs to the thread.
    with _blas_limit.on(pools), pools.select(user_api="openmp").limit(limits=1):
        yield


def _process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


Outcome = tuple[T, list[str], list[Warning | str]]
"""A task's result, with its ShiftkitWarnings and its other warnings."""


@dataclass
class _Task(Generic[T]):
    """One piece of work for a pool. Work that it starts in turn runs in its own thread."""

    work: Callable[[], T]
    parent: tuple[str, int]
    registered: list[Entry]
    """Plugins registered at run time, which a worker cannot find for itself."""

    def __call__(self) -> Outcome[T]:
        away = _process() != self.parent
        if away and self.registered:
            registry().adopt(self.registered)
        catcher: Any = warnings.catch_warnings(record=True) if away else nullcontext([])
        token = _in_pool.set(True)
        try:
            with one_thread(), watching(None), collecting(quiet=True) as ours, catcher as others:
                return self.work(), ours, [caught.message for caught in others or ()]
        finally:
            _in_pool.reset(token)


def run(tasks: Sequence[Callable[[], T]], n_jobs: int | None, doing: str = "", *, threads: bool = False) -> Iterator[T]:
    """The result of each task, in order. `threads` keeps tasks in this process, next to their data."""
    with progress(doing, len(tasks)) as advance:
        for result, ours, others in _outcomes(tasks, n_jobs, threads):
            for message in ours:
                warn(message)
            for other in others:
                warnings.warn(other, stacklevel=2)
            advance(1)
            yield result


def _outcomes(tasks: Sequence[Callable[[], T]], n_jobs: int | None, threads: bool) -> Iterator[Outcome[T]]:
    if len(tasks) > 1 and not _in_pool.get():
        backend = get_active_backend(require="sharedmem" if threads else None)[0]
        pooled = [_Task(task, _process(), registry().registered()) for task in tasks]
        if type(backend).__name__ == "DaskDistributedBackend":
            from shiftkit.parallel.dask import run_on_dask

            return run_on_dask(pooled, backend.client)
        if (n_jobs or 1) != 1 or (n_jobs is None and not threads and effective_n_jobs(None) > 1):
            return _in_workers(pooled, n_jobs, threads)
    return map(_here, tasks)


def _here(task: Callable[[], T]) -> Outcome[T]:
    with one_thread(), watching(None), collecting(quiet=True) as ours:
        return task(), ours, []


def _in_workers(tasks: Sequence[Callable[[], T]], n_jobs: int | None, threads: bool) -> Iterator[T]:
    options: dict[str, Any] = {"return_as": "generator", "require": "sharedmem" if threads else None}
    backend = get_active_backend(require=options["require"])[0]
    if type(backend).__name__ == "MultiprocessingBackend":  # It cannot send closures. loky's processes can.
        n_jobs = effective_n_jobs(n_jobs)
        options["backend"] = "loky"
    elif not backend.supports_return_generator:
        options["return_as"] = "list"
    # Tasks differ too much in length for batches: after some quick ones, one worker would get all the slow.
    pool = Parallel(n_jobs, batch_size=1, **options)
    try:
        yield from pool(delayed(task)() for task in tasks)
    except BrokenExecutor as error:
        raise ShiftkitError("A worker process was killed, most likely for lack of memory. Try fewer jobs.") from error


def on_dask(address: str) -> AbstractContextManager[None]:
    """Send parallel work in this context to the Dask scheduler at `address`."""
    try:
        from shiftkit.parallel.dask import connected
    except ImportError as error:
        raise ShiftkitError('A scheduler needs the dask extra: pip install ".[dask]".') from error
    return connected(address)
