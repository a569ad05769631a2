"""What others measured on Snowflake, and how to read the same figure from a run.

docs/validation.md has the sources.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy
from runs import Json, Run, depths

# The largest relative error that is a hit: for a sorted table, and for what the service does.
SORTED = 0.02
SERVICE = 0.3


class Role(StrEnum):
    """What a hit proves. Only an independent figure could have shown the model to be wrong."""

    INDEPENDENT = "independent"
    # A setting or a rule was chosen to match it.
    FITTED = "fitted"
    # The scenario was given it.
    INPUT = "input"


@dataclass(frozen=True)
class Figure:
    name: str
    published: float
    read: Callable[[Run], float]
    # Whether the eager and the lazy service's runs hold it too.
    bracketed: bool = False
    role: Role = Role.FITTED


@dataclass(frozen=True)
class Case:
    """`sample` is 1 where the real size runs in a minute, and `quick` is the sample for tests."""

    label: str
    scenario: str
    sample: int
    quick: int
    tolerance: float
    figures: list[Figure]


def information(field: str, layout: int = 0) -> Callable[[Run], float]:
    return lambda run: float(run.found[layout]["clustering_information"][field])


def sorted_table(
    published: tuple[float, float, float, float], layout: int = 0, is_fitted: bool = True
) -> list[Figure]:
    """A table's clustering information. One that is not fitted is given its count of partitions."""
    fields = {
        "Partitions": ("total_partition_count", Role.INPUT),
        "Constant partitions": ("total_constant_partition_count", Role.INDEPENDENT),
        "Overlaps": ("average_overlaps", Role.INDEPENDENT),
        "Depth": ("average_depth", Role.INDEPENDENT),
    }
    return [
        Figure(name, value, information(field, layout), role=Role.FITTED if is_fitted else role)
        for (name, (field, role)), value in zip(fields.items(), published, strict=True)
    ]


def rewrites(found: Json) -> float:
    return float((found["rows_rewritten"] + found["rows_owed"]) / found["rows"])


def spent(run: Run, layout: int = 0, line: str = "clustering") -> float:
    return float(run.summary["layouts"][layout]["credits"][line])


def owed(run: Run, layout: int = 0) -> float:
    return float(run.summary["layouts"][layout]["owed"]["credits"])


def deepest(run: Run) -> float:
    histogram = run.found[0]["clustering_information"]["partition_depth_histogram"]
    return max(int(depth) for depth, count in histogram.items() if count)


def depth_at(partitions: int) -> Callable[[Run], float]:
    return lambda run: float(
        numpy.interp(partitions, run.timeline["partitions"], run.timeline["depth"])
    )


def written(run: Run, statement: int) -> float:
    return float(run.summary["layouts"][0]["statements"][statement]["partitions_written"])


def overlap_factor(run: Run) -> float:
    return (spent(run) + owed(run)) / float(run.summary["layouts"][0]["optima_ceiling_credits"])


RAMP = {1408: 278, 13_631: 901, 27_211: 1579, 41_515: 2139}
# Seconds on a Large, under each layout of c1-key-choice.
KEY_CHOICE = [[60.6, 8.3, 50.5, 8.6, 6.6], [9.3, 13.1, 1.8, 17.2, 4.8], [27.1, 1.6, 31.2, 1.6, 1.5]]

# fmt: off
CASES = [
    Case("A1", "a1-lineitem", 1, 100, SORTED, [
        *sorted_table((512, 0, 1.0, 2.0)),
        Figure("Rewrites a row", 0, lambda run: rewrites(run.found[0]), bracketed=True),
    ]),
    Case("A2", "a2-orders", 1, 10, SORTED, sorted_table((3180, 1030, 1.195, 1.678))),
    Case("A3", "a3-small", 1, 1, SORTED, sorted_table((8, 0, 0, 1))),
    Case("A4", "a4-a5-store-sales", 1000, 8000, SORTED,
         sorted_table((721_507, 719_687, 0.0132, 1.0076), is_fitted=False)),
    Case("A5", "a4-a5-store-sales", 1000, 8000, SORTED,
         sorted_table((721_507, 0, 721_506, 721_507), layout=1, is_fitted=False)),
    Case("B1", "b1-key-order", 1, 100, SERVICE, [
        Figure("Cost of mode first over date first", 2,
               lambda run: rewrites(run.found[1]) / rewrites(run.found[2]), bracketed=True),
    ]),
    Case("B2", "b2-plain-copy", 1, 1, SERVICE, [
        Figure("Depth at the start", 161, lambda run: depths(run.found[0])[0]),
        Figure("Depth at rest", 4.37, information("average_depth"), bracketed=True),
        Figure("Deepest partition", 9, deepest, bracketed=True),
        Figure("Partitions", 913, information("total_partition_count")),
    ]),
    Case("B3", "b3-quotes", 1000, 10_000, SERVICE, [
        Figure("Rewrites a row while loading", 0.99,
               lambda run: run.found[0]["rows_rewritten"] / run.found[0]["rows"]),
        Figure("Credits an hour while loading", 0.69, lambda run: spent(run) / 29.6),
        Figure("Credits a TB while loading", 22.6,
               lambda run: 1e12 * spent(run) / run.found[0]["usage"]["rewritten"]),
        Figure("Credits after loading", 34.0, owed),
        Figure("Credits in all", 54.1, lambda run: spent(run) + owed(run)),
        Figure("Rewrites a row in all", 2.41, lambda run: rewrites(run.found[0]), bracketed=True),
    ]),
    Case("B4", "b4-quotes-again", 1000, 10_000, SERVICE, [
        Figure("Credits in all", 50.3, lambda run: spent(run) + owed(run)),
        *(Figure(f"Depth at {size:,} partitions", depth, depth_at(size))
          for size, depth in RAMP.items()),
    ]),
    Case("B5", "b5-catalog-sales", 200, 2000, SERVICE, [
        Figure("Credits, against Snowflake's upper estimate", 36.6,
               lambda run: spent(run) + owed(run)),
        Figure("Credits for a manual sort", 6.16, lambda run: spent(run, 1, "rebuilds")),
        Figure("The service's credits after that sort", 8.1,
               lambda run: spent(run, 1) + owed(run, 1)),
    ]),
    Case("C2", "c2-merges", 1, 100, SERVICE, [
        Figure("Partitions written by a spread merge", 1992, lambda run: written(run, 1),
               role=Role.INPUT),
        Figure("Bytes written, spread over concentrated", 140,
               lambda run: written(run, 1) / written(run, 0), role=Role.INDEPENDENT),
    ]),
    Case("C3", "c3-optima-appends", 1, 100, SERVICE,
         [Figure("Overlap factor of appends", 0, overlap_factor)]),
    Case("C3", "c3-optima-updates", 1, 100, SERVICE,
         [Figure("Overlap factor of key updates", 1, overlap_factor)]),
]
# fmt: on
