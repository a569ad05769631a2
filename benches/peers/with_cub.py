"""Runs the core job in CUB, through PyTorch, whose stable sort on CUDA is CUB's radix sort.

Partitions are equally long, so their min/max is one reduction along an axis.
"""

import job
import torch

Table = dict[str, torch.Tensor]


def generate(shape: str, rows: int, device: str) -> Table:
    """Generates the job's columns, with a key of the given shape."""
    ids = torch.arange(rows, device=device)
    values = job.columns(
        shape,
        ids,
        draw=lambda stream: job.hash32(stream, ids, wrap=lambda x: x & job.MASK),
        join=lambda high, low: high << 32 | low,
    )

    # Only a wide key needs 64 bits.
    wide = {"key"} if shape == "wide" else set()
    table = {name: column if name in wide else column.int() for name, column in values.items()}

    # Reading a value waits for the device, so that generating is not timed as sorting.
    table["b"][-1].item()
    return table


def sort(table: Table) -> job.Bounds:
    """Sorts the rows by key, cuts them into partitions, and returns the bounds of each."""
    key, order = torch.sort(table["key"], stable=True)
    sorted_columns = (key, table["a"][order], table["b"][order])

    ends = []
    for column in sorted_columns:
        partitions = column.view(-1, job.PARTITION_ROWS)
        least, greatest = torch.aminmax(partitions, dim=1)
        ends += [least.long(), greatest.long()]
    return [tuple(row) for row in torch.stack(ends, dim=1).tolist()]


def run(shape: str, rows: int, device: str = "cuda") -> job.Timing:
    """Times the core job once."""
    return job.timed(
        lambda: generate(shape, rows, device), lambda table: job.spelled(shape, sort(table))
    )
