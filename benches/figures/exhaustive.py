"""Random small scenarios, each with every layout of a grid to hold the advice against."""

import itertools
import json
import random

FORMS = {
    "ts": ["ts", "to_date(ts)", "date_trunc('month', ts)"],
    "id": ["id", "trunc(id, -3)"],
    "kind": ["kind"],
}
FILTERS = [
    "id = :id",
    "id between :id and :id + 500",
    "kind = :kind",
    "ts::date = :ts::date",
    "ts >= current_date - 30",
    "kind = :kind and ts between :ts and dateadd(day, 7, :ts)",
    "id = :id and ts >= current_date - 90",
]
CHANGES = [
    "",
    "",
    'update = [{ every = "1 day", rows = 100 }]',
    'update = [{ every = "1 day", where = "ts >= current_date - 3", fraction = 0.3 }]',
]
REBUILDS = ["", 'at = "start"', 'every = "1 week"', 'every = "1 day"']


def scenario(seed: int, partitions: int) -> str:
    """Its one layout is today's, and it allows every layout of the grid."""
    draw = random.Random(seed)
    rows, key = 200 * partitions, draw.choice(["", "", "id", "to_date(ts)"])
    row_bytes = draw.choice([1_000_000, 10_000_000])
    today = f', sorted_by = "{key}", clustered = true' if key else ""
    # Every third table is hardly read, so that keeping it as it is may be right.
    most = -2 if seed % 3 == 2 else 3
    queries = ", ".join(
        f'{{ where = "{where}", per_day = {10 ** draw.uniform(most - 4, most):.6f}, draws = 200 }}'
        for where in draw.sample(FILTERS, draw.randint(1, 3))
    )
    return f"""
        seed = {seed}
        start = 2027-01-01
        end = "14 days"
        table.row_bytes = {row_bytes}
        table.partition_size = {200 * row_bytes}
        table.service = "{draw.choice(["classic", "optima"])}"
        columns.ts = "dateadd(second, -exponential({draw.choice([60, 3e5, 3e6])}), event_time)"
        columns.id = "{draw.choice(["uniform(1, 100000)", "zipf(0.8, 100000)"])}"
        columns.kind = "uniform(1, {draw.choice([4, 50])})"
        existing = {{ rows = {rows}, covers = "1 year"{today} }}
        load = [{{ every = "1 day", rows = {rows // draw.choice([30, 365])}, via = "insert" }}]
        query = [{queries}]
        {draw.choice(CHANGES)}
        advice = {{ overwrite = true, sort_loads = true, edition = "enterprise", min_saving = 0 }}
        [[layout]]
        name = "today"
        cluster_by = "{key}"
    """


def keys(most_terms: int) -> list[str]:
    return [
        ", ".join(terms)
        for count in range(1, most_terms + 1)
        for columns in itertools.permutations(FORMS, count)
        for terms in itertools.product(*(FORMS[column] for column in columns))
    ]


def layouts(most_terms: int) -> list[str]:
    """Each key, kept in every mix of ways, with and without search optimization."""
    kept = [""]
    for key in map(json.dumps, keys(most_terms)):
        mixes = itertools.product(
            ["", f"cluster_by = {key}"],
            ["", f"sort_on_load = {key}"],
            [
                when and f"rebuild = {{ {when}, order_by = {key}, clone = true }}"
                for when in REBUILDS
            ],
        )
        kept += ["\n".join(mix) for mix in mixes if any(mix)]
    mixes_with_search = itertools.product(kept, ["", 'search_optimization = ["id"]'])
    return [
        f'\n[[layout]]\nname = "layout {number}"\n{fields}\n{search}'
        for number, (fields, search) in enumerate(mixes_with_search)
    ]
