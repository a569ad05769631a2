"""Checks the command's Parquet files against DuckDB, where its dialect and Snowflake's agree."""

import json
import subprocess

import duckdb
import pytest
from batch import BINARY

# The text ends inside [columns], so that a test can append a column.
TABLE = """
start = 2024-02-27
end = "3 days"
table = { row_bytes = 100, partition_size = "10 kB" }
existing = { rows = 6000, covers = "70 years", arrival = "shuffled" }
[columns]
n = "iff(chance(0.1), null, uniform(-5000000, 5000000))"
k = "zipf(1.1, 300)"
x = "normal(0, 50)"
ts = "event_time"
d = "dateadd(day, uniform(-400, 400), event_time::date)"
s = "choice('Air', 'rail road', 'Été', '', null)"
u = "iff(chance(0.1), null, uuid_string())"
p = "'CUSTOMER-' || lpad(uniform(0, 99999999), 9, '0')"
v = "'user' || zipf(0.8, 9000000) || '@example.com'"
"""

# Each is one expression for both dialects, or a pair of ours and then DuckDB's.
EXPRESSIONS = [
    "n + k * 3 - 7",
    "n % 1000",
    "mod(n, k)",
    "abs(x) * 1.5",
    "round(x, 2)",
    "round(n, -3)",
    ("trunc(n, -4)", "n // 10000 * 10000"),
    ("floor(n / 1000)", "floor(n / 1000)::bigint"),
    "ceil(x)",
    "x::int",
    "cast(x as decimal(9, 1))",
    ("n / k", "sign(n)::bigint * ((abs(n) * 2000000 + k) // (2 * k)) * 0.000001"),
    "least(k, 5, x)",
    "coalesce(n, k)",
    "nullif(k, 1)",
    "case when n < 0 then 'neg' when k > 9 then s else 'other' end",
    "n between -1000000 and 1000000 or not k in (1, 2, 3)",
    "n > 0 and x > 0",
    "ts::date",
    "date_trunc('hour', ts)",
    "date_trunc('week', ts)",
    "date_trunc('quarter', d)",
    ("time_slice(ts, 5, 'DAY')", "time_bucket(interval 5 day, ts, '1970-01-01'::timestamp)"),
    "year(d) * 10000 + month(d) * 100 + day(d)",
    "quarter(ts) * 1000 + hour(ts) * 10 + dayofweek(ts)",
    "d + 45",
    "d - ts::date",
    "ts - interval '7 day'",
    ("dateadd(month, k - 9, ts)", "ts + to_months((k - 9)::int)"),
    "datediff('month', ts, d)",
    "datediff('day', ts, d)",
    "upper(s) || '/' || k",
    "lpad(k::varchar, 5, '0')",
    "left(u, 11)",
    "substr(u, 7, 12)",
    "upper(u)",
    "coalesce(u, 'x')",
    "left(coalesce(u, 'none'), 3)",
    "substring(p from 5 for 9)",
    "left(v, 7)",
    "substring(v, 5, 5)",
    "s like '%r%' or s ilike 'a%'",
    "u like '2%'",
    "v < 'user12@'",
    "greatest(p, 'CUSTOMER-05')",
]

# These macros order rows with equal keys as seed 0 does: see `permute32` in src/expr/program/op.rs.
TIE_BREAKER = """
create macro fold(x, bits) as xor(x, x >> bits);
create macro low_half(x) as x::hugeint % 4294967296;
create macro state(id) as
    low_half(fold(low_half(xor(id, 3616811089) * 2654435761::hugeint), 16) + 1669091775);
create macro tie_breaker(id) as
    fold(low_half(fold(low_half(state(id) * 2146121005), 15) * 2221713035), 16);
"""


def run(folder, text):
    """Runs a scenario, and returns a database with the result's rows, partitions and queries."""
    (folder / "scenario.toml").write_text(text)
    command = [BINARY, "run", "scenario.toml", "--device", "cpu", "--dump-rows", "--out", "out"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    database = duckdb.connect()
    for name in ("rows", "partitions", "queries"):
        database.execute(f"create table \"{name}\" as from '{folder}/out/{name}.parquet'")
    return database


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=str)
def test_an_expression_has_duckdbs_values(tmp_path, expression):
    if isinstance(expression, str):
        ours = theirs = expression
    else:
        ours, theirs = expression
    database = run(tmp_path, f'{TABLE}result = "{ours}"')

    differences = f"select result, {theirs} from rows where result is distinct from ({theirs})"
    assert database.execute(differences).fetchmany(3) == []
    # An expression that had one value for all rows would prove little.
    assert database.execute("select count(distinct result) from rows").fetchone()[0] > 1


@pytest.mark.parametrize(
    "key", ["k, ts", "k", "s", "n", "s, d", "v", "u", "coalesce(u, '8')", "p, x"]
)
def test_order_bounds_and_depth_are_duckdbs(tmp_path, key):
    layout = f'[[layout]]\nrebuild = {{ at = "1 day", order_by = "{key}", writers = 1 }}\n'
    database = run(tmp_path, f'{TABLE}{layout}measure = "k, d"')

    # Each row is in the partition that its rank puts it in, at 100 rows a partition.
    database.execute(TIE_BREAKER)
    rank = f"row_number() over (order by {key} nulls last, tie_breaker(row_id)) - 1"
    assert database.execute(f"from rows qualify ({rank}) // 100 <> partition").fetchall() == []

    bounds = "select partition, count(*), min(k), max(k), min(d), max(d) from rows group by all"
    stored = "select partition, rows, k_min, k_max, d_min, d_max from partitions"
    assert database.execute(f"{bounds} except {stored}").fetchall() == []

    depth, overlaps = database.execute("""
        with p as (select min((k, d)) lo, max((k, d)) hi from rows group by partition),
        points as (select lo, (select count(*) from p q where p.lo between q.lo and q.hi) n from p)
        select avg((select max(n) from points where points.lo between p.lo and p.hi)),
               avg((select count(*) - 1 from p q where q.lo <= p.hi and p.lo <= q.hi))
        from p""").fetchone()
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    information = summary["layouts"][0]["clustering_information"]
    assert information["average_depth"] == pytest.approx(depth, abs=1e-4)
    assert information["average_overlaps"] == pytest.approx(overlaps, abs=1e-4)


def test_statements_leave_the_table_that_duckdb_does(tmp_path):
    statements = """
    [[update]]
    every = "1 day"
    where = "k <= 4 and n is not null"
    set = { k = "k + 1", n = "n - k", s = "'changed'", ts = "current_timestamp", u = "'gone'" }
    [[delete]]
    every = "1 day"
    where = "k = 4 or x > 90"
    [[layout]]
    cluster_by = "k, ts"
    """
    (tmp_path / "before").mkdir()
    run(tmp_path / "before", TABLE)
    database = run(tmp_path, TABLE + statements)

    # DuckDB runs the same statements on the table as it was before any.
    database.execute(f"create table expected as from '{tmp_path}/before/out/rows.parquet'")
    for day in ("2024-02-28", "2024-02-29", "2024-03-01"):
        database.execute(f"""
            delete from expected where k = 4 or x > 90;
            update expected set k = k + 1, n = n - k, s = 'changed', ts = '{day}', u = 'gone'
            where k <= 4 and n is not null""")

    every_row = "select * exclude (layout, partition) from {} order by 1"
    simulated = database.execute(every_row.format("rows")).fetchall()
    expected = database.execute(every_row.format("expected")).fetchall()
    assert simulated == expected
    assert 0 < len(simulated) < 6000


def test_a_draw_scans_the_partitions_whose_bounds_allow_it(tmp_path):
    query = """
    [[query]]
    where = "d between :d and :d + 400 and u >= :u"
    per_day = 1
    from = "2 days"
    draws = 20
    [[layout]]
    cluster_by = "year(d) - year(d) % 10, u"
    """
    database = run(tmp_path, TABLE + query)
    draws = database.execute("select sql, partitions_scanned from queries").fetchall()

    for sql, scanned in draws:
        # A draw's SQL is the filter, with a literal for each parameter.
        words = sql.split()
        day = words[2]
        uuid = words[-1]

        allowed = f"d_max >= {day} and d_min <= {day} + 400 and u_max >= {uuid}"
        needed, expected = database.execute(f"""
            select (select count(distinct partition) from rows where {sql}),
                   (select count(*) from partitions where {allowed})""").fetchone()
        assert 0 < needed <= scanned == expected
