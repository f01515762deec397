"""Spread work on tables over threads, or over processes when there is enough of it in Python to repay them."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import loky
import pyarrow as pa

from datahub_joins.errors import JoinsError, MissingExtra
from datahub_joins.records.tables import DATABASE
from datahub_joins.startup import tune_process
from datahub_joins.storage.downloads import sharing_downloads

if TYPE_CHECKING:
    from distributed import Client

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

_GROUP_BYTES = 16 << 20
_TABLE_OVERHEAD = 48 << 10
"""Opening a table costs about as much as reading this many bytes."""
_POOL_BYTES = 24 << 20
_TYPED = ("parquet", "orc", "delta", "iceberg")
_TYPED_BYTES = 1 << 20
"""Past this, the work on a typed table is in libraries that let other threads run."""
_LARGE_BYTES = 64 << 20
_MOST_WORKERS = 8
_WORKER_WAIT_SECONDS = 300


def map_tables(
    work: Callable[[list[Item]], Result],
    items: Sequence[Item],
    loads: Sequence[tuple[int, str]],
    scheduler: str | None = None,
) -> Iterator[tuple[list[Item], Result]]:
    """Run `work` on groups of tables, and yield each group with its result as it ends.

    `loads` has the bytes to read of each, and their format. Without a Dask scheduler, large tables run here, one
    at a time and on every core, so that memory stays bounded. Those of databases always run here, so that a
    database has one connection and its password stays in this process.
    """
    sized = list(zip(items, loads, strict=True))
    groups, large = _grouped([(item, size) for item, (size, format) in sized if format != DATABASE])
    here, large_here = _grouped([(item, size) for item, (size, format) in sized if format == DATABASE])
    pooled = sum(
        _TABLE_OVERHEAD + (min(size, _TYPED_BYTES) if format in _TYPED else size)
        for size, format in loads
        if size < _LARGE_BYTES and format != DATABASE
    )
    workers = min(loky.cpu_count(), _MOST_WORKERS)
    if scheduler and (groups or large):
        with _cluster(scheduler) as client:
            cluster = client.get_executor(pure=False)
            yield from _gather(cluster, sharing_downloads(work), large + groups, here + large_here)
        return
    large += here + large_here
    if workers > 1 and pooled >= _POOL_BYTES:
        pool = _process_pool()
        yield from _gather(pool, sharing_downloads(work), groups)
        groups = []
        if large:
            pool.shutdown()  # Its idle workers hold memory.
    if workers > 1 and groups and len(groups + large) > 1:
        with ThreadPoolExecutor(workers - bool(large)) as threads:
            yield from _gather(threads, work, groups, large)
    else:
        yield from ((group, work(group)) for group in groups + large)


def _grouped(sized: Sequence[tuple[Item, int]]) -> tuple[list[list[Item]], list[list[Item]]]:
    """Groups of small tables, and a group for each large one."""
    groups: list[list[Item]] = []
    room = 0
    for item, size in sized:
        if size < _LARGE_BYTES:
            if not groups or size > room:
                groups.append([])
                room = _GROUP_BYTES
            groups[-1].append(item)
            room -= size + _TABLE_OVERHEAD
    return groups, [[item] for item, size in sized if size >= _LARGE_BYTES]


def map_processes(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """For items that each take seconds of Python. The results come in order."""
    if len(items) < 2 or loky.cpu_count() < 2:
        return map(work, items)
    return _process_pool().map(work, items)


class Spread(Generic[Shared]):
    """Runs `work(shared, item)` for many items: here, or on a Dask cluster whose workers get `shared` once."""

    def __init__(self, shared: Shared, scheduler: str | None, cleanup: ExitStack) -> None:
        self._shared, self._scheduler, self._cleanup = shared, scheduler, cleanup
        self._sent: tuple[Client, Any] | None = None

    def __call__(self, work: Callable[[Shared, Item], Result], items: Sequence[Item]) -> list[Result]:
        if not self._scheduler or len(items) < 2:
            return [work(self._shared, item) for item in items]
        if not self._sent:
            client = self._cleanup.enter_context(_cluster(self._scheduler))
            self._sent = client, _sent(client, self._shared)
        client, shared = self._sent
        sent_work = _sent(client, work)
        futures = [
            client.submit(_apply, sent_work, shared, _sent(client, item), pure=False) for item in items
        ]
        results = []
        for item, future in zip(items, futures, strict=True):
            try:
                results.append(future.result())
            except CancelledError:  # A worker has died with the only copy of what was sent.
                results.append(work(self._shared, item))
        return results


def _sent(client: "Client", value: object) -> Any:
    """Workers fetch it from each other as they need it."""
    return client.scatter([value], hash=False)[0]


def _apply(work: Callable[[Shared, Item], Result], shared: Shared, item: Item) -> Result:
    return work(shared, item)


def _process_pool() -> Executor:
    workers = min(loky.cpu_count(), _MOST_WORKERS)
    # A worker's caches of names outgrow what loky takes for a leak, at which it warns and restarts the worker.
    allowance = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e9"}
    return loky.get_reusable_executor(
        workers, timeout=30, initializer=_start_worker, initargs=(os.getpid(),), env=allowance
    )


@contextmanager
def _cluster(scheduler: str) -> Iterator["Client"]:
    """Dask runs a task again elsewhere when its worker dies."""
    try:
        import distributed
    except ImportError as error:
        raise MissingExtra("A Dask scheduler", "dask") from error
    try:
        with distributed.Client(scheduler, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
            yield client
    except (distributed.KilledWorker, distributed.exceptions.WorkerStartTimeoutError) as error:
        raise JoinsError(
            f"The cluster at {scheduler} has no worker that stays alive. Finished tables are kept."
        ) from error


def _gather(
    executor: Executor,
    work: Callable[[list[Item]], Result],
    groups: list[list[Item]],
    own: Sequence[list[Item]] = (),
) -> Iterator[tuple[list[Item], Result]]:
    """This thread works on `own` meanwhile."""
    futures = {executor.submit(work, group): group for group in groups}
    try:
        for group in own:
            yield group, work(group)
            for future in [future for future in futures if future.done()]:
                yield futures.pop(future), future.result()
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    except loky.BrokenProcessPool as error:
        raise JoinsError(
            "A worker process was killed, perhaps for lack of memory. Run again: finished tables are kept."
        ) from error
    finally:
        for future in futures:
            future.cancel()


def _start_worker(parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    pa.set_cpu_count(1)
    tune_process()
    threading.Thread(target=end_with_parent, daemon=True).start()
