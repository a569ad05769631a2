"""Measures on made-up tables how time grows, what a small run takes, and what the GPU moves."""

from dataclasses import dataclass, replace
from pathlib import Path

from runs import orchestrator_share, run, run_text, table

KEY_ORDER = Path("scenarios/key-order.toml")
# These options give key-order.toml the same partitions in a million rows.
MILLION_ROWS = ["--set", "load.0.total_rows=1M", "--set", "table.row_bytes=16620"]
# The generator of a key of each shape.
KEYS = {
    "narrow": "uniform(1, 1000000)",
    "wide": "random()",
    "skewed": "zipf(1.3, 100000)",
    "tied": "uniform(1, 7)",
    "string": "uuid_string()",
    "nearly sorted": "seq8() + uniform(1, 100000)",
}
# The rows that are sorted to measure the GPU's traffic.
TRAFFIC_ROWS = 8_192_000
# Those rows are fresh. A stored one is also read twice by the first level, in this many bytes.
READING_BYTES = 8


@dataclass(frozen=True)
class TableSize:
    """The size of a table and of its workload.

    A quarter of its rows are loaded during the run, and it is clustered on a random column.
    """

    rows: int = 40_000_000
    partitions: int = 10_000
    loads: int = 1_000
    queries: int = 2

    def scenario(self) -> str:
        """Returns the scenario of this size, as TOML."""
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


def best_seconds(size: TableSize, device: str) -> float:
    """Returns the shortest time of three runs of a table."""
    return min(run_text(size.scenario(), device).seconds for _ in range(3))


def scaling(device: str) -> str:
    """Tabulates how a run's time grows when one of its sizes is ten times as great."""
    base = TableSize()
    base_seconds = best_seconds(base, device)

    rows = []
    for field in ("rows", "loads", "partitions", "queries"):
        count = getattr(base, field)
        larger = replace(base, **{field: 10 * count})
        seconds = best_seconds(larger, device)

        counts = f"{count:,} to {10 * count:,}"
        times = f"{base_seconds:.2f} to {seconds:.2f}"
        rows.append([field.capitalize(), counts, times, f"{seconds / base_seconds:.1f}x"])
    return table(["Ten times the", "Count", "Seconds", "Time"], rows)


def orchestrator(device: str) -> str:
    """Tabulates the share of time outside the engine, in runs with very many partitions."""
    many_loads = Path("scenarios/many-loads.toml")
    wider = ["--set", "table.row_bytes=4000", "--set", "load.0.rows=20000", "--only", "by sender"]
    many_partitions = """
        start = 2027-01-01
        end = '1 day'
        table = { row_bytes = 1, partition_size = 4000 }
        columns.key = 'seq8() + uniform(1, 100000)'
        existing.rows = '20B'
        layout = [{ measure = 'key' }]"""

    cases = {
        "100,000 loads into 500,000 partitions, reclustered": run(many_loads, device, *wider),
        "Depth over 5 million partitions": run_text(many_partitions, device),
    }
    rows = [
        [name, f"{result.seconds:.1f}", f"{orchestrator_share(result.manifest):.0%}"]
        for name, result in cases.items()
    ]
    return table(["With 4,000 rows a partition", "Seconds", "Orchestrator"], rows)


def small(device: str) -> str:
    """Says how long a run of a million rows takes, the first time and at best."""
    times = [run(KEY_ORDER, device, *MILLION_ROWS).seconds for _ in range(5)]
    return f"The first of five runs took {times[0]:.2f} s, and the best {min(times):.2f} s."


def bytes_moved_a_row(key: str, partitions: int) -> float:
    """Sorts a table by a generated key on the GPU, and returns the bytes moved for each row."""
    scenario = f"""
        start = 2027-01-01
        end = 2027-01-01
        table = {{ row_bytes = 1, partition_size = {TRAFFIC_ROWS // partitions} }}
        columns.key = '{key}'
        existing = {{ rows = {TRAFFIC_ROWS}, sorted_by = 'key' }}"""
    used = run_text(scenario, "gpu").device
    return float(used["bytes_moved"] / used["rows_sorted"] + READING_BYTES)


def traffic(_device: str) -> str:
    """Tabulates the bytes that the GPU moves to sort a row, for each shape of key.

    The counts are the same on any adapter, even a software one.
    """
    rows = []
    for shape, key in KEYS.items():
        cells = [f"{bytes_moved_a_row(key, partitions):.1f}" for partitions in (16, 512)]
        rows.append([shape, *cells])
    return table(["Key", "Bytes a row, 16 partitions", "512 partitions"], rows)


def kernels(device: str) -> str:
    """Tabulates the time of each kernel in a run of key-order.toml."""
    profile = run(KEY_ORDER, device, "--profile").device["profile"]
    rows = [[name, f"{1e3 * seconds:.1f}"] for name, seconds in profile["kernel_seconds"].items()]

    share = profile["share_of_copy_rate"]
    gigabytes_a_second = profile["copy_rate"] / 1e9
    total = f"Sorting moved rows at {share:.0%} of a plain copy's {gigabytes_a_second:,.0f} GB/s."
    return f"{table(['Kernel', 'Milliseconds'], rows)}\n\n{total}"
