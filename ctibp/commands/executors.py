"""Where independent tasks run: on this machine's threads or processes, or on a dask cluster."""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache, partial
from operator import methodcaller
from typing import Any
from uuid import UUID, uuid4

import scipy.linalg  # noqa: F401  (threadpoolctl sees only loaded libraries, and scipy has its own BLAS)
from threadpoolctl import threadpool_limits

from ctibp.errors import CtibpError, InputError
from ctibp.memory import reuse_freed_memory
from ctibp.store.build import source_digest
from ctibp.work import NOTICE, SERIAL, Executor, Result, Task

CONNECT_SECONDS = 10
ROLL_CALL_SECONDS = 2  # between counts of a cluster's workers, while a result is awaited
MOST_PROCESSES_ON_WINDOWS = 61  # it can wait on 63 handles, and the pool keeps two

log = logging.getLogger(__name__)

_received: dict[UUID, Callable[[Any], Any]] = {}  # the functions that a worker process has been sent


@contextmanager
def open_executor(
    jobs: int | None = None, scheduler: str | None = None, *, processes: bool = False
) -> Iterator[Executor]:
    """Run tasks on `jobs` cores (default: all), or on the cluster at the address `scheduler`.

    Threads suit compiled tasks, which share their data. Tasks that are mostly Python need `processes`; each
    worker then keeps their function, and the data that it holds.
    """
    jobs, local = jobs or _cores(), _processes if processes else _threads
    executor = _cluster(scheduler, processes) if scheduler else local(jobs) if jobs > 1 else nullcontext(SERIAL)
    # BLAS sums in an order that depends on its threads, and the results' bytes must not.
    with threadpool_limits(1), executor as opened:
        yield opened


@dataclass(frozen=True)
class Pool:
    submit: Callable[[Any, Any], Any]  # from a function and a task to a future
    ahead: int  # tasks under way at once, which bounds the memory that they and their results hold
    result: Callable[[Any], Any] = methodcaller("result")  # waits for a future
    send: Callable[[Any], Any] = lambda function: function  # ahead of the tasks; returns what `submit` takes for it

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        futures: deque = deque()
        sent = self.send(function)
        for task in tasks:
            futures.append(self.submit(sent, task))
            if len(futures) >= self.ahead:
                yield self.result(futures.popleft())
        while futures:
            yield self.result(futures.popleft())


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _threads(jobs: int) -> Iterator[Executor]:
    threads = ThreadPoolExecutor(jobs)
    try:
        yield Pool(threads.submit, ahead=4 * jobs)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for a chain to end


@contextmanager
def _processes(jobs: int) -> Iterator[Executor]:
    if sys.platform == "win32":
        jobs = min(jobs, MOST_PROCESSES_ON_WINDOWS)
    workers = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_child)
    try:
        yield _Children(workers, jobs)
    except BrokenExecutor:
        raise CtibpError("A worker process was killed, perhaps for lack of memory. Use fewer --jobs.") from None
    finally:
        workers.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class _Children:
    workers: ProcessPoolExecutor
    jobs: int

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """A task cannot choose its worker, so the function goes with each until every worker has answered."""
        name, pickled, holders = uuid4(), pickle.dumps(function, pickle.HIGHEST_PROTOCOL), set[int]()
        parcels = ((pickled if len(holders) < self.jobs else b"", task) for task in tasks)
        for holder, result in Pool(self.workers.submit, 4 * self.jobs).map(partial(_in_child, name), parcels):
            holders.add(holder)
            yield result


def _in_child(name: UUID, parcel: tuple[bytes, Any]) -> tuple[int, Any]:
    pickled, task = parcel
    if name not in _received:
        _received[name] = pickle.loads(pickled)
    return os.getpid(), _received[name](task)


def _start_child() -> None:
    def leave_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report
    threading.Thread(target=leave_with_parent, daemon=True).start()
    _prepare_worker()


@contextmanager
def _cluster(address: str, sends_once: bool) -> Iterator[Executor]:
    with _connect(address) as client, warnings.catch_warnings():
        from distributed import CancelledError, KilledWorker
        from distributed.client import ClosedClientError

        def send(function: Callable[[Any], Any]) -> Any:
            """Data travels inside a task, so that the scheduler can redo that if its worker dies."""
            checked = partial(_on_worker, function, source_digest())
            return client.submit(partial(partial, checked), pure=False) if sends_once else checked

        warnings.filterwarnings("ignore", "Sending large graph")
        workers = _Workers(client, address)
        try:
            yield Pool(
                lambda sent, task: client.submit(partial(_apply, task), sent, pure=False),
                ahead=max(64, 4 * workers.count_threads()),
                result=workers.wait_for,
                send=send,
            )
        except (CancelledError, ClosedClientError, KilledWorker) as error:
            raise CtibpError(f"The cluster at {address} failed: {error}") from None


@dataclass
class _Workers:
    """Tells when a cluster has no workers, at the start or later, since the command then seems to hang."""

    client: Any
    address: str
    were_absent: bool = False

    def count_threads(self) -> int:
        threads = sum(self.client.nthreads().values())
        if self.were_absent != (threads == 0):
            self.were_absent = threads == 0
            news = "has no workers; waiting for one" if self.were_absent else "has a worker now"
            log.log(NOTICE, "The cluster at %s %s.", self.address, news)
        return threads

    def wait_for(self, future: Any) -> Any:
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=ROLL_CALL_SECONDS)
            if self.were_absent or not future.done():
                with suppress(OSError):  # a lost scheduler is reported by the future
                    self.count_threads()
        return future.result()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs dask: pip install "dask[distributed]>=2025.4"') from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No dask scheduler answers at {address} ({error}). Check the address, or drop --scheduler."
        ) from None


def _apply(task: Task, function: Callable[[Task], Result]) -> Result:
    return function(task)


def _on_worker(function: Callable[[Task], Result], client_source: str, task: Task) -> Result:
    if source_digest() != client_source:
        raise CtibpError("A worker runs another version of ctibp. Install this one there, and restart it.")
    _prepare_worker()
    return function(task)


@cache
def _prepare_worker() -> None:
    """For good: a worker's tasks overlap, so one that restored BLAS's limit would lift it for another."""
    threadpool_limits(1)
    reuse_freed_memory()
