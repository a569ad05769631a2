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
    """One published number, with a function that reads the same number from a run."""

    name: str
    published: float
    read: Callable[[Run], float]
    # Whether it is also read from runs of the eager and the lazy service, which should bracket it.
    bracketed: bool = False
    role: Role = Role.FITTED


@dataclass(frozen=True)
class Case:
    """One published experiment, with the scenario that repeats it."""

    label: str
    # The name of a file in scenarios/validation.
    scenario: str
    # The docs' run takes one row in this many. It is 1 where the real size runs in a minute.
    sample: int
    # The tests' run takes one row in this many.
    quick_sample: int
    # The largest relative error that is a hit.
    tolerance: float
    figures: list[Figure]


def information(field: str, layout: int = 0) -> Callable[[Run], float]:
    """Makes a reader of one field of a layout's clustering information at the end of a run."""
    return lambda run: float(run.quantities[layout]["clustering_information"][field])


def information_figures(
    *,
    partitions: int,
    constant: int,
    overlaps: float,
    depth: float,
    layout: int = 0,
    is_fitted: bool = True,
) -> list[Figure]:
    """Makes the four figures of a table's published clustering information.

    A table that is not fitted is given its count of partitions, and the rest are independent.
    """

    def figure(name: str, published: float, field: str, role: Role) -> Figure:
        read = information(field, layout)
        return Figure(name, published, read, role=Role.FITTED if is_fitted else role)

    return [
        figure("Partitions", partitions, "total_partition_count", Role.INPUT),
        figure("Constant partitions", constant, "total_constant_partition_count", Role.INDEPENDENT),
        figure("Overlaps", overlaps, "average_overlaps", Role.INDEPENDENT),
        figure("Depth", depth, "average_depth", Role.INDEPENDENT),
    ]


def rewrites(quantities: Json) -> float:
    """Returns how often a layout's mean row is rewritten, counting the work that is still owed."""
    return float((quantities["rows_rewritten"] + quantities["rows_owed"]) / quantities["rows"])


def credits_spent(run: Run, layout: int = 0, line: str = "clustering") -> float:
    """Returns the credits that a layout spent during the run, on one line of its bill."""
    return float(run.summary["layouts"][layout]["credits"][line])


def credits_owed(run: Run, layout: int = 0) -> float:
    """Returns the credits for the clustering that a layout still needs when the run ends."""
    return float(run.summary["layouts"][layout]["owed"]["credits"])


def credits_in_all(run: Run, layout: int = 0) -> float:
    """Returns a layout's credits for clustering, both spent and owed."""
    return credits_spent(run, layout) + credits_owed(run, layout)


def deepest(run: Run) -> float:
    """Returns the greatest depth in the first layout's histogram that any partition has."""
    histogram = run.quantities[0]["clustering_information"]["partition_depth_histogram"]
    return max(int(depth) for depth, count in histogram.items() if count)


def depth_at(partitions: int) -> Callable[[Run], float]:
    """Makes a reader of the depth that a growing table had when it reached so many partitions."""

    def read(run: Run) -> float:
        return float(numpy.interp(partitions, run.timeline["partitions"], run.timeline["depth"]))

    return read


def partitions_written(run: Run, statement: int) -> float:
    """Returns how many partitions one of the scenario's statements wrote in the first layout."""
    return float(run.summary["layouts"][0]["statements"][statement]["partitions_written"])


def overlap_factor(run: Run) -> float:
    """Returns the first layout's clustering credits, as a share of the most that Optima bills."""
    return credits_in_all(run) / float(run.summary["layouts"][0]["optima_ceiling_credits"])


# B4's published depth, by the partitions that the table had grown to.
RAMP = {1408: 278, 13_631: 901, 27_211: 1579, 41_515: 2139}
# C1's published seconds on a Large warehouse: a row for each query, and a column for each layout.
KEY_CHOICE = [
    [60.6, 8.3, 50.5, 8.6, 6.6],
    [9.3, 13.1, 1.8, 17.2, 4.8],
    [27.1, 1.6, 31.2, 1.6, 1.5],
]
# B3's table was loaded over this many hours.
LOADING_HOURS = 29.6

CASES = [
    Case(
        label="A1",
        scenario="a1-lineitem",
        sample=1,
        quick_sample=100,
        tolerance=SORTED,
        figures=[
            *information_figures(partitions=512, constant=0, overlaps=1.0, depth=2.0),
            Figure("Rewrites a row", 0, lambda run: rewrites(run.quantities[0]), bracketed=True),
        ],
    ),
    Case(
        label="A2",
        scenario="a2-orders",
        sample=1,
        quick_sample=10,
        tolerance=SORTED,
        figures=information_figures(partitions=3180, constant=1030, overlaps=1.195, depth=1.678),
    ),
    Case(
        label="A3",
        scenario="a3-small",
        sample=1,
        quick_sample=1,
        tolerance=SORTED,
        figures=information_figures(partitions=8, constant=0, overlaps=0, depth=1),
    ),
    Case(
        label="A4",
        scenario="a4-a5-store-sales",
        sample=1000,
        quick_sample=8000,
        tolerance=SORTED,
        figures=information_figures(
            partitions=721_507, constant=719_687, overlaps=0.0132, depth=1.0076, is_fitted=False
        ),
    ),
    Case(
        label="A5",
        scenario="a4-a5-store-sales",
        sample=1000,
        quick_sample=8000,
        tolerance=SORTED,
        figures=information_figures(
            partitions=721_507,
            constant=0,
            overlaps=721_506,
            depth=721_507,
            layout=1,
            is_fitted=False,
        ),
    ),
    Case(
        label="B1",
        scenario="b1-key-order",
        sample=1,
        quick_sample=100,
        tolerance=SERVICE,
        figures=[
            Figure(
                "Cost of mode first over date first",
                2,
                lambda run: rewrites(run.quantities[1]) / rewrites(run.quantities[2]),
                bracketed=True,
            ),
        ],
    ),
    Case(
        label="B2",
        scenario="b2-plain-copy",
        sample=1,
        quick_sample=1,
        tolerance=SERVICE,
        figures=[
            Figure("Depth at the start", 161, lambda run: depths(run.quantities[0])[0]),
            Figure("Depth at rest", 4.37, information("average_depth"), bracketed=True),
            Figure("Deepest partition", 9, deepest, bracketed=True),
            Figure("Partitions", 913, information("total_partition_count")),
        ],
    ),
    Case(
        label="B3",
        scenario="b3-quotes",
        sample=1000,
        quick_sample=10_000,
        tolerance=SERVICE,
        figures=[
            Figure(
                "Rewrites a row while loading",
                0.99,
                lambda run: run.quantities[0]["rows_rewritten"] / run.quantities[0]["rows"],
            ),
            Figure(
                "Credits an hour while loading",
                0.69,
                lambda run: credits_spent(run) / LOADING_HOURS,
            ),
            Figure(
                "Credits a TB while loading",
                22.6,
                lambda run: 1e12 * credits_spent(run) / run.quantities[0]["usage"]["rewritten"],
            ),
            Figure("Credits after loading", 34.0, credits_owed),
            Figure("Credits in all", 54.1, credits_in_all),
            Figure(
                "Rewrites a row in all",
                2.41,
                lambda run: rewrites(run.quantities[0]),
                bracketed=True,
            ),
        ],
    ),
    Case(
        label="B4",
        scenario="b4-quotes-again",
        sample=1000,
        quick_sample=10_000,
        tolerance=SERVICE,
        figures=[
            Figure("Credits in all", 50.3, credits_in_all),
            *(
                Figure(f"Depth at {size:,} partitions", depth, depth_at(size))
                for size, depth in RAMP.items()
            ),
        ],
    ),
    Case(
        label="B5",
        scenario="b5-catalog-sales",
        sample=200,
        quick_sample=2000,
        tolerance=SERVICE,
        figures=[
            Figure("Credits, against Snowflake's upper estimate", 36.6, credits_in_all),
            Figure(
                "Credits for a manual sort",
                6.16,
                lambda run: credits_spent(run, layout=1, line="rebuilds"),
            ),
            Figure(
                "The service's credits after that sort",
                8.1,
                lambda run: credits_in_all(run, layout=1),
            ),
        ],
    ),
    Case(
        label="C2",
        scenario="c2-merges",
        sample=1,
        quick_sample=100,
        tolerance=SERVICE,
        figures=[
            Figure(
                "Partitions written by a spread merge",
                1992,
                lambda run: partitions_written(run, statement=1),
                role=Role.INPUT,
            ),
            Figure(
                "Bytes written, spread over concentrated",
                140,
                lambda run: (
                    partitions_written(run, statement=1) / partitions_written(run, statement=0)
                ),
                role=Role.INDEPENDENT,
            ),
        ],
    ),
    Case(
        label="C3",
        scenario="c3-optima-appends",
        sample=1,
        quick_sample=100,
        tolerance=SERVICE,
        figures=[Figure("Overlap factor of appends", 0, overlap_factor)],
    ),
    Case(
        label="C3",
        scenario="c3-optima-updates",
        sample=1,
        quick_sample=100,
        tolerance=SERVICE,
        figures=[Figure("Overlap factor of key updates", 1, overlap_factor)],
    ),
]
