"""The right answers to the core job, under each way of breaking ties. Nothing here is timed."""

from dataclasses import dataclass
from functools import cache

import job
import numpy as np
import with_numpy
from numpy.typing import NDArray


@dataclass(frozen=True)
class Answers:
    """The bounds that the core job should give, for each order of rows with equal keys."""

    # The peers leave ties in the order of their ids.
    ties_by_id: job.Bounds
    # clustersim orders ties by a hash of their ids.
    ties_by_hash: job.Bounds


@cache
def shuffled_ids(rows: int) -> NDArray[np.intp]:
    """Returns the row ids in the order in which clustersim breaks ties."""
    return np.argsort(job.tie_breaker(np.arange(rows, dtype=np.uint32)))


def answers(shape: str, rows: int) -> Answers:
    """Computes both answers with NumPy.

    The same stable sort gives both, so the peers that confirm the first vouch for the second.
    """
    table = with_numpy.generate(shape, rows)
    shuffled = {name: column[shuffled_ids(rows)] for name, column in table.items()}
    return Answers(
        ties_by_id=job.spelled(shape, with_numpy.sort(table)),
        ties_by_hash=job.spelled(shape, with_numpy.sort(shuffled)),
    )
