"""The core job: generate three columns, sort by the key, cut, and take each partition's min/max.

Every peer draws the values that clustersim does, so that the answers can be compared. A peer leaves
ties in id order, which is cheaper than the hash of the id that clustersim breaks them by.

A stream is a 64-bit number that selects one sequence of random draws. A row's draw is a hash of the
stream and of the row's id.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

PARTITION_ROWS = 100_000
# This keeps the low 32 bits of a number.
MASK = 0xFFFF_FFFF
COLUMNS = ("key", "a", "b")
# The generator of a key of each shape.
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
    """The times and the answer of one run of the core job in a peer."""

    generate_seconds: float
    sort_seconds: float
    bounds: Bounds


def timed(generate: Callable[[], Any], sort: Callable[[Any], Bounds]) -> Timing:
    """Times a peer's two steps: generating a table, and sorting it to find the bounds."""
    start = time.perf_counter()
    table = generate()
    generated = time.perf_counter()
    bounds = sort(table)
    return Timing(generated - start, time.perf_counter() - generated, bounds)


def hash_parts(
    stream: int, low: Lanes, high: int = 0, wrap: Callable[[Lanes], Lanes] = lambda x: x
) -> tuple[Lanes, Lanes]:
    """Returns a hash's state, and that state mixed, as clustersim's `op.rs` computes them.

    `low` and `high` are the halves of the 64-bit number that is hashed. `wrap` keeps 32 bits,
    where the type does not do so itself.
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
    """Returns the 32 random bits that a stream gives for a number. See `hash_parts`."""
    state, mixed = hash_parts(stream, low, high, wrap)
    return wrap(mixed + state)


def tie_breaker(ids: Lanes) -> Lanes:
    """Returns what clustersim orders rows with equal keys by. The ids are in 32-bit lanes."""
    _, mixed = hash_parts(stream_from("ties"), ids)
    return mixed


def low_stream(stream: int) -> int:
    """Returns the stream that gives the low half of a 64-bit draw."""
    return ~(stream << 32 | stream >> 32) % 2**64


def hash64(stream: int, number: int) -> int:
    """Returns the 64 random bits that a stream gives for one number."""
    low = number & MASK
    high = number >> 32 & MASK
    upper_half: int = hash32(stream, low, high, wrap=lambda x: x & MASK)
    lower_half: int = hash32(low_stream(stream), low, high, wrap=lambda x: x & MASK)
    return upper_half << 32 | lower_half


@cache
def stream_from(*labels: str) -> int:
    """Returns the stream that these labels derive from seed 0."""
    stream = 0
    for label in labels:
        # The -1 marks the end of a label.
        for byte in (*label.encode(), -1):
            stream = hash64(stream, byte)
    return stream


def stream_of(column: str) -> int:
    """Returns the stream of a column's first generator."""
    return stream_from("column", column, "next")


def columns(
    shape: str, ids: Lanes, draw: Callable[[int], Lanes], join: Callable[[Lanes, Lanes], Lanes]
) -> dict[str, Lanes]:
    """Builds the three columns for the rows `ids`, in any peer's type of array or expression.

    `draw` gives a stream's 32 bits in 64-bit lanes, and `join` makes a signed number of two such
    draws. A string key is given as the number in it.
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
    """Turns the bounds of a string key from numbers into the strings that hold them.

    A peer with no strings sorts the numbers in them, which can only flatter it.
    """
    if shape != "string":
        return bounds
    return [(f"C{least:07}", f"C{greatest:07}", *rest) for least, greatest, *rest in bounds]


def scenario(shape: str, rows: int) -> str:
    """Returns the core job as a scenario. Its query makes clustersim keep bounds on `a` and `b`."""
    return f"""
start = 2027-01-01
end = 2027-01-01
table = {{ row_bytes = 100, partition_size = {100 * PARTITION_ROWS} }}
columns = {{ key = "{KEYS[shape]}", a = "uniform(1, 1000000)", b = "uniform(1, 10000)" }}
existing = {{ rows = {rows}, sorted_by = "key" }}
query = [{{ where = "a = 1 and b = 1", per_day = 1, draws = 1 }}]
"""
