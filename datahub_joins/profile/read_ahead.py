"""Work on a table's batches on other threads, while this one reads on."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

_THREADED_CELLS = 200_000
_AHEAD_BYTES = 96 << 20
"""Some batches take several times as long as the others, and reading should not stop for them."""


def is_worth_threads(batch: pa.RecordBatch) -> bool:
    return batch.num_rows * batch.num_columns >= _THREADED_CELLS and pa.cpu_count() > 1


def for_each_batch(
    batches: Iterable[pa.RecordBatch], work: Callable[[pa.RecordBatch], None], threads: int
) -> None:
    """With one thread, the batches are worked on in order. Reading stays here, as a database's driver may need."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[tuple[Future[None], int]] = deque()
        for batch in batches:
            if not (pending or is_worth_threads(batch)):
                work(batch)
                continue
            pending.append((pool.submit(work, batch), batch.get_total_buffer_size()))
            while len(pending) > 1 and sum(size for _, size in pending) > _AHEAD_BYTES:
                pending.popleft()[0].result()
        for future, _ in pending:
            future.result()
