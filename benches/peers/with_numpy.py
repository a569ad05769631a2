"""NumPy, generating in cache-sized chunks on every core, and sorting packed keys with SIMD."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import job
import numpy as np
from numpy.typing import NDArray

CHUNK = 1 << 16

Table = dict[str, NDArray[Any]]


def generate(shape: str, rows: int) -> Table:
    wide = {"key"} if shape == "wide" else set()
    table = {name: np.empty(rows, np.int64 if name in wide else np.int32) for name in job.COLUMNS}

    def fill(start: int) -> None:
        ids = np.arange(start, min(start + CHUNK, rows), dtype=np.uint32)
        values = job.columns(
            shape,
            ids,
            lambda stream: job.hash32(stream, ids).astype(np.uint64),
            lambda high, low: (high << 32 | low).view(np.int64),
        )
        for name, column in table.items():
            column[start : start + CHUNK] = values[name]

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(0, rows, CHUNK)))
    return table


def sort(table: Table) -> job.Bounds:
    key = table["key"]
    if key.itemsize == 8:
        order = np.argsort(key)
    else:
        order = key.astype(np.int64)
        order <<= 32
        order |= np.arange(len(key), dtype=np.uint32)
        order.sort()
        order &= job.MASK

    def bounds(ids: NDArray[np.int64]) -> tuple[int | str, ...]:
        parts = [column.take(ids) for column in table.values()]
        return tuple(int(end) for part in parts for end in (part.min(), part.max()))

    with ThreadPoolExecutor() as pool:
        return list(pool.map(bounds, order.reshape(-1, job.PARTITION_ROWS)))


def run(shape: str, rows: int) -> job.Timing:
    return job.timed(lambda: generate(shape, rows), lambda table: job.spelled(shape, sort(table)))
