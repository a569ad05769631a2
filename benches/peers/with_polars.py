"""Runs the core job in Polars, as a stable sort and then the min and max of each slice."""

import job
import polars as pl


def generate(shape: str, rows: int) -> pl.DataFrame:
    """Generates the job's columns, with a key of the given shape."""
    values = job.columns(
        shape,
        pl.col("id"),
        draw=lambda stream: job.hash32(stream, pl.col("id")).cast(pl.UInt64),
        join=lambda high, low: (high * 2**32 + low).reinterpret(signed=True),
    )

    # Only a wide key needs 64 bits.
    wide = {"key"} if shape == "wide" else set()
    narrow = [name for name in job.COLUMNS if name not in wide]

    ids = pl.select(id=pl.int_range(rows, dtype=pl.UInt32)).lazy()
    table = ids.select(**values).with_columns(pl.col(narrow).cast(pl.Int32))
    if shape == "string":
        table = table.with_columns(key="C" + pl.col("key").cast(pl.String).str.zfill(7))
    return table.collect(engine="streaming")


def sort(table: pl.DataFrame) -> job.Bounds:
    """Sorts the rows by key, cuts them into partitions, and returns the bounds of each."""
    sorted_table = table.sort("key", maintain_order=True)

    bounds = []
    for partition in sorted_table.iter_slices(job.PARTITION_ROWS):
        ranges = zip(partition.min().row(0), partition.max().row(0), strict=True)
        bounds.append(tuple(end for column_range in ranges for end in column_range))
    return bounds


def run(shape: str, rows: int) -> job.Timing:
    """Times the core job once."""
    return job.timed(lambda: generate(shape, rows), sort)
