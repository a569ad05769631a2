"""Makes small random scenarios, and a grid of layouts to hold the advice on them against."""

import itertools
import json
import random

# Each column, with the expressions of it that may be a term of a key.
FORMS = {
    "ts": ["ts", "to_date(ts)", "date_trunc('month', ts)"],
    "id": ["id", "trunc(id, -3)"],
    "kind": ["kind"],
}
# A scenario's queries are drawn from these.
FILTERS = [
    "id = :id",
    "id between :id and :id + 500",
    "kind = :kind",
    "ts::date = :ts::date",
    "ts >= current_date - 30",
    "kind = :kind and ts between :ts and dateadd(day, 7, :ts)",
    "id = :id and ts >= current_date - 90",
]
# A scenario has one of these statements. Half of them have none.
CHANGES = [
    "",
    "",
    'update = [{ every = "1 day", rows = 100 }]',
    'update = [{ every = "1 day", where = "ts >= current_date - 3", fraction = 0.3 }]',
]
# When a layout may be rebuilt, if it is at all.
REBUILD_TIMES = ['at = "start"', 'every = "1 week"', 'every = "1 day"']
PARTITION_ROWS = 200


def random_queries(draw: random.Random, is_hardly_read: bool) -> str:
    """Draws one to three queries, whose rates are spread over four powers of ten."""
    greatest_exponent = -2 if is_hardly_read else 3
    count = draw.randint(1, 3)

    queries = []
    for where in draw.sample(FILTERS, count):
        per_day = 10 ** draw.uniform(greatest_exponent - 4, greatest_exponent)
        queries.append(f'{{ where = "{where}", per_day = {per_day:.6f}, draws = 200 }}')
    return ", ".join(queries)


def scenario(seed: int, partitions: int) -> str:
    """Draws a scenario as TOML. Its one layout is today's, and it allows all those of the grid."""
    # The order of these draws decides which scenario a seed gives.
    draw = random.Random(seed)
    key = draw.choice(["", "", "id", "to_date(ts)"])
    row_bytes = draw.choice([1_000_000, 10_000_000])
    # Every third table is hardly read, so that keeping it as it is may be right.
    queries = random_queries(draw, is_hardly_read=seed % 3 == 2)
    service = draw.choice(["classic", "optima"])
    mean_seconds_late = draw.choice([60, 3e5, 3e6])
    id_generator = draw.choice(["uniform(1, 100000)", "zipf(0.8, 100000)"])
    kinds = draw.choice([4, 50])
    days_to_double = draw.choice([30, 365])
    change = draw.choice(CHANGES)

    rows = PARTITION_ROWS * partitions
    existing_order = f', sorted_by = "{key}", clustered = true' if key else ""
    return f"""
        seed = {seed}
        start = 2027-01-01
        end = "14 days"
        table.row_bytes = {row_bytes}
        table.partition_size = {PARTITION_ROWS * row_bytes}
        table.service = "{service}"
        columns.ts = "dateadd(second, -exponential({mean_seconds_late}), event_time)"
        columns.id = "{id_generator}"
        columns.kind = "uniform(1, {kinds})"
        existing = {{ rows = {rows}, covers = "1 year"{existing_order} }}
        load = [{{ every = "1 day", rows = {rows // days_to_double}, via = "insert" }}]
        query = [{queries}]
        {change}
        advice = {{ overwrite = true, sort_loads = true, edition = "enterprise", min_saving = 0 }}
        [[layout]]
        name = "today"
        cluster_by = "{key}"
    """


def keys(most_terms: int) -> list[str]:
    """Lists every key of up to `most_terms` terms, each of which is a form of another column."""
    all_keys = []
    for count in range(1, most_terms + 1):
        for columns in itertools.permutations(FORMS, count):
            for terms in itertools.product(*(FORMS[column] for column in columns)):
                all_keys.append(", ".join(terms))
    return all_keys


def ways_to_keep(key: str) -> list[str]:
    """Lists the layout fields of every mix of clustering, sorted loads and rebuilds on a key."""
    quoted = json.dumps(key)
    clusterings = ["", f"cluster_by = {quoted}"]
    load_orders = ["", f"sort_on_load = {quoted}"]
    rebuilds = [""]
    for when in REBUILD_TIMES:
        rebuilds.append(f"rebuild = {{ {when}, order_by = {quoted}, clone = true }}")

    mixes = itertools.product(clusterings, load_orders, rebuilds)
    return ["\n".join(mix) for mix in mixes if any(mix)]


def layouts(most_terms: int) -> list[str]:
    """Lists the grid as TOML: each key, kept in each way, with and without search optimization."""
    # The first has no key at all.
    key_fields = [""]
    for key in keys(most_terms):
        key_fields += ways_to_keep(key)

    grid = itertools.product(key_fields, ["", 'search_optimization = ["id"]'])
    return [
        f'\n[[layout]]\nname = "layout {number}"\n{fields}\n{search}'
        for number, (fields, search) in enumerate(grid)
    ]
