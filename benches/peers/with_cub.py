"""CUB through PyTorch, whose stable sort of a CUDA tensor is CUB's radix sort of pairs.

Partitions are equally long, so their min/max is one reduction along an axis.
"""

import job
import torch

Table = dict[str, torch.Tensor]


def generate(shape: str, rows: int, device: str) -> Table:
    ids = torch.arange(rows, device=device)
    values = job.columns(
        shape,
        ids,
        lambda stream: job.hash32(stream, ids, wrap=lambda x: x & job.MASK),
        lambda high, low: high << 32 | low,
    )
    wide = {"key"} if shape == "wide" else set()
    table = {name: column if name in wide else column.int() for name, column in values.items()}
    table["b"][-1].item()  # Waits for the device, so that generating is not timed as sorting.
    return table


def sort(table: Table) -> job.Bounds:
    key, order = torch.sort(table["key"], stable=True)
    parts = (
        column.view(-1, job.PARTITION_ROWS)
        for column in (key, table["a"][order], table["b"][order])
    )
    ends = [end.long() for part in parts for end in torch.aminmax(part, dim=1)]
    return [tuple(row) for row in torch.stack(ends, dim=1).tolist()]


def run(shape: str, rows: int, device: str = "cuda") -> job.Timing:
    return job.timed(
        lambda: generate(shape, rows, device), lambda table: job.spelled(shape, sort(table))
    )
