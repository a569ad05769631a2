"""Tests `init`, `inspect` and replaying, on TPC-H lineitem and against DuckDB."""

import json
import subprocess
import tomllib

import duckdb
import jsonschema
import lineitem
import pytest
from batch import BINARY, REFUSED, ROOT

# The fields of `inspect`'s output that DuckDB computes too, in the order of its columns.
INFORMATION_FIELDS = (
    "total_partition_count",
    "total_constant_partition_count",
    "average_depth",
    "average_overlaps",
)


def command(*arguments):
    """Runs a `clustersim` command that must succeed, and returns what it printed."""
    return lineitem.command(BINARY, *arguments)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Gives a folder with TPC-H lineitem at a tenth of scale 1, in each order of arrival."""
    folder = tmp_path_factory.mktemp("lineitem")
    subprocess.run([ROOT / "target/debug/examples/lineitem", folder, "0.1"], check=True)
    return folder


@pytest.mark.parametrize("order", lineitem.ORDERS)
def test_a_sample_predicts_the_real_rows(files, tmp_path, order):
    figures = lineitem.compare(BINARY, files / order, tmp_path, partitions=1000)
    assert len(figures) > 50
    assert [figure for figure in figures if abs(figure.error) > 0.15] == []


def duckdb_information(database, terms):
    """Computes the clustering information of the rows in `parts`, on a key of these terms.

    Its column `part` says which partition a row is in. In the query, `open` leaves out the
    constant partitions, unless they are under a tenth of the largest, and `cover` has the depth
    at the start of each range.
    """
    return database.execute(f"""
        with ranked as (select part, dense_rank() over (order by {terms}) as key from parts),
        ranges as (select part, min(key) as low, max(key) as high, count(*) as size
                   from ranked group by part),
        open as (from ranges where low < high or 10 * size < (select max(size) from ranges)),
        cover as (select a.low, count(*) as depth from (select distinct low from open) a
                  join open b on a.low between b.low and b.high group by a.low)
        select count(*), count(*) filter (low = high),
            avg(coalesce((select max(depth) from cover c, open o
                          where o.part = r.part and c.low between r.low and r.high), 1)),
            avg((select count(*) from open a, open b
                 where a.part = r.part and b.part <> r.part
                 and b.low <= r.high and r.low <= b.high))
        from ranges r""").fetchall()[0]


def assert_inspect_gives(expected, *arguments):
    """Asserts that `inspect` prints this clustering information, to its four decimal places."""
    printed = json.loads(command("inspect", *arguments, "--json"))
    information = tuple(printed[field] for field in INFORMATION_FIELDS)
    assert information == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("order", lineitem.ORDERS)
@pytest.mark.parametrize(
    ("key", "from_footers"),
    [
        ("l_orderkey", True),
        ("date_trunc('month', l_receiptdate)", True),
        ("-l_extendedprice", True),
        ("l_linestatus", True),
        ("month(l_shipdate)", False),
        ("l_returnflag, l_commitdate", False),
        ("nullif(l_linestatus, 'F'), left(l_comment, 3)", False),
    ],
)
def test_inspect_agrees_with_duckdb(files, order, key, from_footers):
    folder = files / order
    pattern = folder / "*.parquet"
    rows = f"read_parquet('{pattern}', filename = true, file_row_number = true)"
    size = f"select file_name, max(row_group_num_rows) as size from parquet_metadata('{pattern}')"
    partition_by_grain = {"file": "filename", "row-group": "(filename, file_row_number // size)"}

    database = duckdb.connect()
    for grain, part in partition_by_grain.items():
        database.execute(f"""create or replace view parts as select *, {part} as part
            from {rows} join ({size} group by all) on file_name = filename""")
        assert_inspect_gives(duckdb_information(database, key), folder, "--key", key, "--by", grain)

    reads_no_rows = "and 0 read" in command("inspect", folder, "--key", key)
    assert reads_no_rows == from_footers


def test_footers_with_nulls_and_long_strings_give_what_the_rows_do(tmp_path):
    database = duckdb.connect()
    database.execute("""create table parts as select i // 50 as part, i // 400 as batch,
        case when i // 50 % 5 <> 2 and hash(i) % 90 > 0 then i + hash(i, 1) % 99 end::int as n,
        repeat('x', 300) || lpad(i::text, 5, '0') as word from range(1000) t(i)""")
    for part in range(20):
        rows = database.sql(f"from parts where part = {part}")
        compression = "gzip" if part % 2 else "zstd"
        rows.write_parquet(str(tmp_path / f"{part}.parquet"), compression=compression)

    for key in ["n", "-n", "word", "batch, n", "coalesce(n, 0)"]:
        assert_inspect_gives(duckdb_information(database, key), tmp_path, "--key", key)

    # A CSV file of ranges gives the same, for the rows that are not null.
    ranges = "select min(n) as min, max(n) as max, count(*) as rows from parts where n is not null"
    database.sql(f"{ranges} group by part").write_csv(str(tmp_path / "ranges.csv"))
    database.execute("delete from parts where n is null")
    assert_inspect_gives(duckdb_information(database, "n"), tmp_path / "ranges.csv")


ORDERS_DDL = """create table orders (id number(38,0), customer number(38,0), "Region" varchar,
        status varchar, email varchar, amount number(12,2), paid boolean, ordered_at timestamp,
        due date, loaded_at timestamp)"""
ORDERS_ROWS = """insert into orders select 3 * i + hash(i, 7) % 900, hash(i) % 500,
        ['EU', 'US', 'US', '=A''PAC'][(hash(i, 1) % 4)::int + 1],
        if(i >= 18000 and hash(i, 2) % 2 = 0, 'open', 'done'), 'person-' || i || '@example.com',
        hash(i, 3) % 10000 / 100, hash(i, 4) % 10 > 0, t - to_seconds(hash(i, 5) % 86400),
        if(hash(i, 6) % 5 > 0, t::date + 30, null), t
        from (select i, timestamp '2025-01-01' + to_minutes(18 * i) as t from range(20000) r(i))"""


def draft(*options):
    """Returns the scenario that `init` drafts with these options, parsed."""
    return tomllib.loads(command("init", *options, "--out", "-"))


def test_the_profiling_query_says_what_the_rows_do(tmp_path):
    (tmp_path / "ddl.sql").write_text(ORDERS_DDL)
    database = duckdb.connect()
    database.execute(ORDERS_DDL.replace("number", "decimal"))
    database.execute(ORDERS_ROWS)

    # DuckDB stands in for the user's account, which exports both the profile and the rows.
    query = command("init", "--ddl", tmp_path / "ddl.sql", "--profile-query")
    database.sql(query.rstrip(";\n")).write_csv(str(tmp_path / "profile.csv"))
    database.sql("from orders").write_csv(str(tmp_path / "orders.csv"))
    assert "example.com" not in (tmp_path / "profile.csv").read_text()

    # The profile gives the same draft as the rows, and that draft has none of their strings.
    profile = ("--profile", tmp_path / "profile.csv")
    defined = ("--ddl", tmp_path / "ddl.sql")
    sampled = draft(*defined, "--sample", tmp_path / "orders.csv", "--rows", 20000)
    assert draft(*defined, *profile) == sampled
    assert not any(real in str(sampled) for real in ("person-", "'done'", "PAC"))

    profiled = draft(*profile, "--keep-strings")
    assert "'EU'" in profiled["columns"]['"Region"']
    assert profiled["existing"] == {"rows": 20000, "covers": "250 days"}

    columns = profiled["columns"]
    assert columns["loaded_at"] == "event_time"
    assert columns["customer"] == "uniform(0, 499)"
    assert columns["due"].endswith("null, dateadd(day, 30, loaded_at::date))")
    assert columns["status"].endswith("then 'done' else choice('done', 'open') end")


def test_init_replaces_a_file_only_when_asked(tmp_path):
    out = tmp_path / "mine.toml"
    out.write_text("mine")

    refused = subprocess.run([BINARY, "init", "--out", out], capture_output=True, check=False)
    assert refused.returncode == REFUSED
    assert out.read_text() == "mine"

    command("init", "--example", "key-order", "--out", out, "--force")
    assert out.read_text() == (ROOT / "scenarios/key-order.toml").read_text()


def test_the_schema_takes_every_scenario_and_no_unknown_field():
    schema = json.loads(command("init", "--schema"))
    validator = jsonschema.Draft7Validator(schema)

    for path in (ROOT / "scenarios").rglob("*.toml"):
        # Passing through JSON turns TOML's dates into strings.
        as_json = json.dumps(tomllib.loads(path.read_text()), default=str)
        scenario = json.loads(as_json)
        validator.validate(scenario)

    misspelled = {**scenario, "table": {"row_byts": 1}}
    assert not validator.is_valid(misspelled)
