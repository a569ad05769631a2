"""Runs the core job in DuckDB, in memory, as a sorted table that is grouped by row number."""

import duckdb
import job

# The two operations that the hash is made of.
MACROS = f"""
create macro fold(x, bits) as xor(x, x >> bits);
create macro times(x, factor) as (x * factor::ubigint) & {job.MASK}::ubigint;
"""


def draw(name: str, stream: int) -> str:
    """Returns the SQL columns that compute `job.hash32` of each id. The last is `{name}_bits`.

    Each step is a column, so that none is computed twice.
    """
    return f"""
        times(xor(id, {stream & job.MASK}::ubigint), {0x9E37_79B1}) as {name}_spread,
        (fold({name}_spread, 16) + {stream >> 32}::ubigint) & {job.MASK}::ubigint as {name}_state,
        times({name}_state, {0x7FEB_352D}) as {name}_once,
        times(fold({name}_once, 15), {0x846C_A68B}) as {name}_twice,
        (fold({name}_twice, 16) + {name}_state) & {job.MASK}::ubigint as {name}_bits"""


def generate(shape: str, rows: int) -> duckdb.DuckDBPyConnection:
    """Generates the job's columns, with a key of the given shape."""

    def uniform(name: str, count: int) -> str:
        return f"((({name}_bits * {count}) >> 32) + 1)::int"

    streams = {name: job.stream_of(name) for name in job.COLUMNS}
    streams["low"] = job.low_stream(streams["key"])
    draws = ", ".join(draw(name, stream) for name, stream in streams.items())

    key_by_shape = {
        "narrow": uniform("key", 1_000_000),
        "wide": f"(xor(key_bits, {2**31})::bigint - {2**31}) * {2**32} + low_bits::bigint",
        "skewed": f"1000000 // {uniform('key', 1_000_000)}",
        "tied": uniform("key", 7),
        "string": f"'C' || lpad({uniform('key', 1_000_000)}::varchar, 7, '0')",
        "nearly-sorted": f"id::int + {uniform('key', 1_000_000)}",
    }
    key = key_by_shape[shape]

    database = duckdb.connect()
    database.execute(f"""{MACROS}
        create table ids as select range::ubigint as id from range({rows});
        create table generated as
        select id::int as id, {key} as key, {uniform("a", 10**6)} as a, {uniform("b", 10**4)} as b
        from (select id, {draws} from ids)""")
    return database


def sort(database: duckdb.DuckDBPyConnection) -> job.Bounds:
    """Sorts the rows by key, cuts them into partitions, and returns the bounds of each."""
    ends = ", ".join(f"min({name}), max({name})" for name in job.COLUMNS)
    return database.execute(f"""
        create table sorted as select key, a, b from generated order by key, id;
        select {ends} from sorted group by rowid // {job.PARTITION_ROWS} order by min(rowid)
    """).fetchall()


def run(shape: str, rows: int) -> job.Timing:
    """Times the core job once."""
    return job.timed(lambda: generate(shape, rows), sort)
