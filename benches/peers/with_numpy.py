"""Runs the core job in NumPy, on every core, sorting packed keys with SIMD."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import job
import numpy as np
from numpy.typing import NDArray

# Rows are generated in chunks that fit in the cache.
CHUNK_ROWS = 1 << 16

Table = dict[str, NDArray[Any]]


def generate(shape: str, rows: int) -> Table:
    """Generates the job's columns, with a key of the given shape."""
    # Only a wide key needs 64 bits.
    wide = {"key"} if shape == "wide" else set()
    table = {name: np.empty(rows, np.int64 if name in wide else np.int32) for name in job.COLUMNS}

    def fill(start: int) -> None:
        ids = np.arange(start, min(start + CHUNK_ROWS, rows), dtype=np.uint32)
        values = job.columns(
            shape,
            ids,
            draw=lambda stream: job.hash32(stream, ids).astype(np.uint64),
            join=lambda high, low: (high << 32 | low).view(np.int64),
        )
        for name, column in table.items():
            column[start : start + CHUNK_ROWS] = values[name]

    with ThreadPoolExecutor() as pool:
        # Taking the results raises any error that a thread met.
        list(pool.map(fill, range(0, rows, CHUNK_ROWS)))
    return table


def sort(table: Table) -> job.Bounds:
    """Sorts the rows by key, cuts them into partitions, and returns the bounds of each."""
    key = table["key"]
    if key.itemsize == 8:
        order = np.argsort(key)
    else:
        # Packing each key above its row's id makes a plain sort stable, and gives the order.
        order = key.astype(np.int64)
        order <<= 32
        order |= np.arange(len(key), dtype=np.uint32)
        order.sort()
        order &= job.MASK

    def bounds(ids: NDArray[np.int64]) -> tuple[int | str, ...]:
        """Returns the min and the max of each column, over the rows of one partition."""
        columns = [column.take(ids) for column in table.values()]
        return tuple(int(end) for column in columns for end in (column.min(), column.max()))

    with ThreadPoolExecutor() as pool:
        return list(pool.map(bounds, order.reshape(-1, job.PARTITION_ROWS)))


def run(shape: str, rows: int) -> job.Timing:
    """Times the core job once."""
    return job.timed(lambda: generate(shape, rows), lambda table: job.spelled(shape, sort(table)))
