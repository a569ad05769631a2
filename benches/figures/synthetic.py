"""Tables made for measuring: how time grows, what a small run takes, and what the GPU moves."""

from dataclasses import dataclass, replace
from pathlib import Path

from runs import orchestrator_share, run, run_text, table

KEY_ORDER = Path("scenarios/key-order.toml")
MILLION = ["--set", "load.0.total_rows=1M", "--set", "table.row_bytes=16620"]
KEYS = {
    "narrow": "uniform(1, 1000000)",
    "wide": "random()",
    "skewed": "zipf(1.3, 100000)",
    "tied": "uniform(1, 7)",
    "string": "uuid_string()",
    "nearly sorted": "seq8() + uniform(1, 100000)",
}


@dataclass(frozen=True)
class Table:
    """A quarter of its rows are loaded during the run, and it is clustered on a random column."""

    rows: int = 40_000_000
    partitions: int = 10_000
    loads: int = 1_000
    queries: int = 2

    def __str__(self) -> str:
        query = "{ where = 'key = :key', per_day = 1 }"
        return f"""
            start = 2027-01-01
            end = '{10 * self.loads} minutes'
            table = {{ row_bytes = 1, partition_size = {self.rows // self.partitions} }}
            columns.key = 'uniform(1, 1000000)'
            existing.rows = {self.rows * 3 // 4}
            load = [{{ every = '10 minutes', total_rows = {self.rows // 4} }}]
            query = [{", ".join([query] * self.queries)}]
            layout = [{{ cluster_by = 'key' }}]"""


def scaling(device: str) -> str:
    def seconds(size: Table) -> float:
        return min(run_text(str(size), device).seconds for _ in range(3))

    base, rows = Table(), []
    before = seconds(base)
    for field in ("rows", "loads", "partitions", "queries"):
        count = getattr(base, field)
        after = seconds(replace(base, **{field: 10 * count}))
        sizes, times = f"{count:,} to {10 * count:,}", f"{before:.2f} to {after:.2f}"
        rows.append([field.capitalize(), sizes, times, f"{after / before:.1f}x"])
    return table(["Ten times the", "Count", "Seconds", "Time"], rows)


def orchestrator(device: str) -> str:
    loads = Path("scenarios/many-loads.toml")
    wider = ["--set", "table.row_bytes=4000", "--set", "load.0.rows=20000", "--only", "by sender"]
    deep = """
        start = 2027-01-01
        end = '1 day'
        table = { row_bytes = 1, partition_size = 4000 }
        columns.key = 'seq8() + uniform(1, 100000)'
        existing.rows = '20B'
        layout = [{ measure = 'key' }]"""
    cases = {
        "100,000 loads into 500,000 partitions, reclustered": run(loads, device, *wider),
        "Depth over 5 million partitions": run_text(deep, device),
    }
    rows = [
        [name, f"{done.seconds:.1f}", f"{orchestrator_share(done.manifest):.0%}"]
        for name, done in cases.items()
    ]
    return table(["With 4,000 rows a partition", "Seconds", "Orchestrator"], rows)


def small(device: str) -> str:
    times = [run(KEY_ORDER, device, *MILLION).seconds for _ in range(5)]
    return f"The first of five runs took {times[0]:.2f} s, and the best {min(times):.2f} s."


def traffic(_: str) -> str:
    """Counts are the same on any adapter, even a software one."""
    rows = []
    for shape, key in KEYS.items():
        rows.append([shape])
        for pieces in (16, 512):
            job = f"""
                start = 2027-01-01
                end = 2027-01-01
                table = {{ row_bytes = 1, partition_size = {8_192_000 // pieces} }}
                columns.key = '{key}'
                existing = {{ rows = 8_192_000, sorted_by = 'key' }}"""
            used = run_text(job, "gpu").device
            # These rows are fresh. A stored one is read once more, when it is gathered.
            rows[-1].append(f"{used['bytes_moved'] / used['rows_sorted'] + 4:.1f}")
    return table(["Key", "Bytes a row, 16 partitions", "512 partitions"], rows)


def kernels(device: str) -> str:
    profile = run(KEY_ORDER, device, "--profile").device["profile"]
    rows = [[name, f"{1e3 * seconds:.1f}"] for name, seconds in profile["kernel_seconds"].items()]
    share, rate = profile["share_of_copy_rate"], profile["copy_rate"] / 1e9
    total = f"Sorting moved rows at {share:.0%} of a plain copy's {rate:,.0f} GB/s."
    return f"{table(['Kernel', 'Milliseconds'], rows)}\n\n{total}"
