"""The right answers to the core job, under each way of breaking ties. Nothing here is timed."""

from dataclasses import dataclass
from functools import cache

import job
import numpy as np
import with_numpy
from numpy.typing import NDArray


@dataclass(frozen=True)
class Answers:
    ties_by_id: job.Bounds
    ties_by_hash: job.Bounds


@cache
def shuffled_ids(rows: int) -> NDArray[np.intp]:
    return np.argsort(job.tie_breaker(np.arange(rows, dtype=np.uint32)))


def answers(shape: str, rows: int) -> Answers:
    """The same stable sort gives both, so the peers that confirm the first vouch for the second."""
    table = with_numpy.generate(shape, rows)
    shuffled = {name: column[shuffled_ids(rows)] for name, column in table.items()}
    return Answers(
        ties_by_id=job.spelled(shape, with_numpy.sort(table)),
        ties_by_hash=job.spelled(shape, with_numpy.sort(shuffled)),
    )
