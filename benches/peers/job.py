"""The core job: generate three columns, sort by the key, cut, and take each partition's min/max.

Every peer draws the values that clustersim does, so that the answers can be compared. A peer leaves
ties in id order, which is cheaper than the hash of the id that clustersim breaks them by.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

PARTITION_ROWS = 100_000
MASK = 0xFFFF_FFFF
COLUMNS = ("key", "a", "b")
KEYS = {
    "narrow": "uniform(1, 1000000)",
    "wide": "random()",
    "skewed": "floor(1000000 / uniform(1, 1000000))",
    "tied": "uniform(1, 7)",
    "string": "'C' || lpad(uniform(1, 1000000), 7, '0')",
    "nearly-sorted": "uniform(1, 1000000) + seq8()",
}

# For each partition in order: the min and the max of each column.
Bounds = list[tuple[int | str, ...]]
# An integer, an array or a column expression: anything with unsigned arithmetic operators.
Lanes = Any


@dataclass(frozen=True)
class Timing:
    generate: float
    sort: float
    bounds: Bounds


def timed(generate: Callable[[], Any], sort: Callable[[Any], Bounds]) -> Timing:
    start = time.perf_counter()
    table = generate()
    generated = time.perf_counter()
    bounds = sort(table)
    return Timing(generated - start, time.perf_counter() - generated, bounds)


def hash_parts(
    stream: int, low: Lanes, high: int = 0, wrap: Callable[[Lanes], Lanes] = lambda x: x
) -> tuple[Lanes, Lanes]:
    """A hash's state, and that state mixed, as in src/program/op.rs.

    `wrap` keeps 32 bits, where the type does not do so itself.
    """
    upper = (high * 0x85EB_CA6B + (stream >> 32)) & MASK
    spread = wrap((low ^ (stream & MASK)) * 0x9E37_79B1)
    state = wrap((spread ^ (spread // 2**16)) + upper)
    mixed = wrap(state * 0x7FEB_352D)
    mixed = wrap((mixed ^ (mixed // 2**15)) * 0x846C_A68B)
    return state, mixed ^ (mixed // 2**16)


def hash32(
    stream: int, low: Lanes, high: int = 0, wrap: Callable[[Lanes], Lanes] = lambda x: x
) -> Lanes:
    state, mixed = hash_parts(stream, low, high, wrap)
    return wrap(mixed + state)


def tie_breaker(ids: Lanes) -> Lanes:
    """What clustersim orders rows by when their keys are equal. The ids are in 32-bit lanes."""
    _, mixed = hash_parts(stream_from("ties"), ids)
    return mixed


def low_stream(stream: int) -> int:
    """The stream that gives the low half of a 64-bit draw."""
    return ~(stream << 32 | stream >> 32) % 2**64


@cache
def stream_from(*labels: str) -> int:
    """The stream that these labels derive from seed 0."""
    state = 0
    for label in labels:
        for byte in (*label.encode(), -1):
            high, low = (
                hash32(half, byte & MASK, byte >> 32 & MASK, lambda x: x & MASK)
                for half in (state, low_stream(state))
            )
            state = high << 32 | low
    return state


def stream_of(column: str) -> int:
    """The stream of a column's first generator."""
    return stream_from("column", column, "next")


def columns(
    shape: str, ids: Lanes, draw: Callable[[int], Lanes], join: Callable[[Lanes, Lanes], Lanes]
) -> dict[str, Lanes]:
    """`draw` gives a stream's 32 bits in 64-bit lanes; `join` makes a signed number of two.

    A string key is given as the number in it.
    """

    def uniform(column: str, count: int) -> Lanes:
        return draw(stream_of(column)) * count // 2**32 + 1

    if shape == "wide":
        key = join(draw(stream_of("key")), draw(low_stream(stream_of("key"))))
    elif shape == "skewed":
        key = 1_000_000 // uniform("key", 1_000_000)
    elif shape == "nearly-sorted":
        key = uniform("key", 1_000_000) + ids
    else:
        key = uniform("key", 7 if shape == "tied" else 1_000_000)
    return {"key": key, "a": uniform("a", 1_000_000), "b": uniform("b", 10_000)}


def spelled(shape: str, bounds: Bounds) -> Bounds:
    """A peer with no strings sorts the numbers in them, which can only flatter it."""
    if shape != "string":
        return bounds
    return [(f"C{least:07}", f"C{greatest:07}", *rest) for least, greatest, *rest in bounds]


def scenario(shape: str, rows: int) -> str:
    return f"""
start = 2027-01-01
end = 2027-01-01
table = {{ row_bytes = 100, partition_size = {100 * PARTITION_ROWS} }}
columns = {{ key = "{KEYS[shape]}", a = "uniform(1, 1000000)", b = "uniform(1, 10000)" }}
existing = {{ rows = {rows}, sorted_by = "key" }}
query = [{{ where = "a = 1 and b = 1", per_day = 1, draws = 1 }}]
"""
