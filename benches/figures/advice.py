"""Holds `advise` against the best layout known, and times it."""

import resource
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import exhaustive
from runs import PUBLISHED, Json, clustersim, read_json, table
from shipped import SCENARIOS

# These options shrink the large scenarios, to keep the benchmark short. They apply to the search
# and to the known layouts alike.
SHRINKING_OPTIONS = {
    "churn": "--set existing.rows=400k --set load.0.rows=23 --set update.1.rows=40 "
    "--set table.row_bytes=3MB --set table.partition_size=3GB",
    "hundred-terabytes": "--set existing.rows=6.25B --set load.0.rows=140k --sample 500",
    "many-loads": "--set end=150000minutes",
    "ten-billion": "--sample 400",
}
# This lets `advise` recommend the remedies that it leaves out by default.
ALLOW_ALL = [
    "--set=advice={overwrite=true, sort_loads=true, max_delay='1 day', edition='enterprise'}",
]
RANDOM_SCENARIOS = 12
RANDOM_PARTITIONS = 200
# The grid's layouts are run in batches of this many.
LAYOUTS_A_RUN = 200
# Under this saving, the right advice is to keep today's layout.
NEGLIGIBLE = 0.01
# The search should find a layout that costs at most this much more than the best known.
TOLERANCE = 0.02


def summary_of(verb: str, scenario: Path, device: str, *options: str) -> Json:
    """Calls `run` or `advise`, and returns its summary. The result folder is thrown away."""
    with tempfile.TemporaryDirectory() as folder:
        return clustersim(verb, str(scenario), "--device", device, "--out", folder, *options)


def costs(summary: Json) -> dict[str, float]:
    """Returns the dollars for twelve months of each layout that can be bought, today's first."""
    return {
        layout["name"]: layout["dollars"]["twelve_months"]["mid"]
        for layout in summary["layouts"]
        if layout["can_be_bought"]
    }


@dataclass(frozen=True)
class Trial:
    """One search by `advise`, beside the layouts that it should match or beat."""

    # The summary that `advise` printed.
    advised: Json
    # The cost of each layout that was run apart from the search, by name. Today's is first.
    known_costs: dict[str, float]

    @property
    def choice(self) -> str:
        """The name of the layout that was advised."""
        return str(self.advised["advice"]["layout"])

    @property
    def today(self) -> str:
        """The name of the layout that the table has now."""
        return next(iter(self.known_costs))

    @property
    def searched_costs(self) -> dict[str, float]:
        """The cost of each layout that the search reported, by name."""
        return costs(self.advised)

    @property
    def excess(self) -> float:
        """The share by which the search's cheapest layout costs more than the cheapest known."""
        return min(self.searched_costs.values()) / min(self.known_costs.values()) - 1

    @property
    def price_of_simplicity(self) -> float:
        """The share by which the advised layout costs more than the search's cheapest."""
        return self.searched_costs[self.choice] / min(self.searched_costs.values()) - 1

    @property
    def keeps(self) -> bool:
        """Whether the advice is to keep today's layout."""
        return self.choice == self.today

    @property
    def should_keep(self) -> bool:
        """Whether no layout, known or searched, saves more than a negligible share."""
        cheapest = min(*self.known_costs.values(), *self.searched_costs.values())
        return cheapest >= (1 - NEGLIGIBLE) * self.known_costs[self.today]

    def cells(self) -> list[str]:
        """Returns the advice and its cost, as two cells of a table."""
        name = "keep what you have" if self.keeps else f"`{self.choice}`"
        return [name, f"${self.searched_costs[self.choice]:,.0f}"]


def as_inserts(path: Path) -> list[str]:
    """Returns the options that make each of a scenario's loads an INSERT.

    `run` takes a load as an INSERT, so `advise` must too, for the two to be compared.
    """
    loads = tomllib.loads(path.read_text()).get("load", [])
    return [f"--set=load.{index}.via=insert" for index in range(len(loads))]


def advice_row(path: Path, device: str) -> list[str]:
    """Advises on one shipped scenario, both by default and with every remedy allowed.

    `advise` is shown only today's layout. The file's others are the ones to beat.
    """
    shrinking = SHRINKING_OPTIONS.get(path.stem, "").split()
    published = PUBLISHED / device / path.stem
    if shrinking or not published.exists():
        known_costs = costs(summary_of("run", path, device, *shrinking))
    else:
        known_costs = costs(read_json(published / "summary.json"))

    today = next(iter(known_costs))
    options = ["--only", today, *shrinking]
    by_default = Trial(summary_of("advise", path, device, *options), known_costs)

    options += [*ALLOW_ALL, *as_inserts(path)]
    all_allowed = Trial(summary_of("advise", path, device, *options), known_costs)

    return [
        path.stem + (" †" if shrinking else ""),
        f"${known_costs[today]:,.0f}",
        *by_default.cells(),
        *all_allowed.cells(),
        f"{all_allowed.excess:+.1%}",
    ]


def advice(device: str) -> str:
    """Tabulates the advice for each shipped scenario that has queries."""
    rows = []
    for path in SCENARIOS:
        if "query" in tomllib.loads(path.read_text()):
            row = advice_row(path, device)
            print(*row, flush=True)
            rows.append(row)

    advised = ["By default", "Cost", "With all allowed", "Cost"]
    return table(["Scenario", "Today", *advised, "Search, against the file's best"], rows)


def random_trial(seed: int, device: str, partitions: int, most_terms: int) -> Trial:
    """Runs every layout of the grid on a random scenario, and then advises on that scenario."""
    text = exhaustive.scenario(seed, partitions)
    layouts = exhaustive.layouts(most_terms)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "random.toml")
        known_costs: dict[str, float] = {}
        for first in range(0, len(layouts), LAYOUTS_A_RUN):
            batch = layouts[first : first + LAYOUTS_A_RUN]
            path.write_text(text + "".join(batch))
            known_costs |= costs(summary_of("run", path, device))

        path.write_text(text)
        return Trial(summary_of("advise", path, device), known_costs)


def regret(device: str) -> str:
    """Tabulates how far the search falls short of an exhaustive one, on random scenarios."""
    trials = []
    for seed in range(RANDOM_SCENARIOS):
        trial = random_trial(seed, device, RANDOM_PARTITIONS, most_terms=2)
        print(seed, f"{trial.excess:+.2%}", trial.choice, flush=True)
        trials.append(trial)

    close_enough = sum(trial.excess <= TOLERANCE for trial in trials)
    worst_excess = max(trial.excess for trial in trials)
    most_paid = max(trial.price_of_simplicity for trial in trials)
    should_keep = [trial for trial in trials if trial.should_keep]
    kept = sum(trial.keeps for trial in should_keep)

    figures = {
        "Scenarios": str(len(trials)),
        "Layouts run in each": f"{len(trials[0].known_costs):,}",
        f"Search within {TOLERANCE:.0%} of the best": str(close_enough),
        "Worst": f"{worst_excess:+.2%}",
        "Most paid for a simpler layout": f"{most_paid:.1%}",
        "Said to keep, when that was right": f"{kept} of {len(should_keep)}",
    }
    return table(list(figures), [list(figures.values())])


@dataclass(frozen=True)
class TimedCall:
    """A command's summary, and the time that the command took."""

    summary: Json
    wall_seconds: float
    cpu_seconds: float

    def cells(self) -> list[str]:
        """Returns the two times, as cells of a table."""
        return [f"{self.wall_seconds:.1f}", f"{self.cpu_seconds:.1f}"]


def children_cpu_seconds() -> float:
    """Returns the CPU time of all the child processes that have ended so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_late_orders(verb: str, device: str, *options: str) -> TimedCall:
    """Times `run` or `advise` on late-orders.toml."""
    cpu_start = children_cpu_seconds()
    wall_start = time.perf_counter()
    summary = summary_of(verb, Path("scenarios/late-orders.toml"), device, *options)
    wall_seconds = time.perf_counter() - wall_start
    cpu_seconds = children_cpu_seconds() - cpu_start
    return TimedCall(summary, wall_seconds, cpu_seconds)


def searching(device: str) -> str:
    """Tabulates the time of a whole search against that of a run of one layout."""
    one_layout = time_late_orders("run", device, "--only", "region, time")
    search = time_late_orders("advise", device)
    assert search.summary["exact"]

    candidates = search.summary["advice"]["candidates"]
    wall_ratio = search.wall_seconds / one_layout.wall_seconds
    cpu_ratio = search.cpu_seconds / one_layout.cpu_seconds
    rows = [
        ['`run --only "region, time"`', *one_layout.cells()],
        [f"`advise`: {candidates} candidates", *search.cells()],
        ["Ratio", f"{wall_ratio:.1f}x", f"{cpu_ratio:.1f}x"],
    ]
    return table(["late-orders.toml", "Seconds", "CPU seconds"], rows)
