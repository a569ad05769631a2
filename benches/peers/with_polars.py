"""Polars: a stable sort, then min and max of each slice."""

import job
import polars as pl


def generate(shape: str, rows: int) -> pl.DataFrame:
    values = job.columns(
        shape,
        pl.col("id"),
        lambda stream: job.hash32(stream, pl.col("id")).cast(pl.UInt64),
        lambda high, low: (high * 2**32 + low).reinterpret(signed=True),
    )
    narrow = [name for name in job.COLUMNS if (name, shape) != ("key", "wide")]
    ids = pl.select(id=pl.int_range(rows, dtype=pl.UInt32)).lazy()
    table = ids.select(**values).with_columns(pl.col(narrow).cast(pl.Int32))
    if shape == "string":
        table = table.with_columns(key="C" + pl.col("key").cast(pl.String).str.zfill(7))
    return table.collect(engine="streaming")


def sort(table: pl.DataFrame) -> job.Bounds:
    parts = table.sort("key", maintain_order=True).iter_slices(job.PARTITION_ROWS)
    ends = (zip(part.min().row(0), part.max().row(0), strict=True) for part in parts)
    return [tuple(end for pair in pairs for end in pair) for pairs in ends]


def run(shape: str, rows: int) -> job.Timing:
    return job.timed(lambda: generate(shape, rows), sort)
