"""Holds `advise` against the best layout known, and times it."""

import json
import resource
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import exhaustive
from runs import PUBLISHED, Json, clustersim, table
from shipped import SCENARIOS

# To keep the benchmark short. The known layouts then run in the same way.
LESSER = {
    "churn": "--set existing.rows=400k --set load.0.rows=23 --set update.1.rows=40 "
    "--set table.row_bytes=3MB --set table.partition_size=3GB",
    "hundred-terabytes": "--set existing.rows=6.25B --set load.0.rows=140k --sample 500",
    "many-loads": "--set end=150000minutes",
    "ten-billion": "--sample 400",
}
ALLOW_ALL = [
    "--set=advice={overwrite=true, sort_loads=true, max_delay='1 day', edition='enterprise'}",
]
RANDOM_SCENARIOS = 12
RANDOM_PARTITIONS = 200
LAYOUTS_A_RUN = 200
# Under this saving, the right advice is to keep today's layout.
NEGLIGIBLE = 0.01


def summary(verb: str, scenario: Path, device: str, *options: str) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        return clustersim(verb, str(scenario), "--device", device, "--out", folder, *options)


def costs(found: Json) -> dict[str, float]:
    """Twelve months, today's first."""
    layouts = (layout for layout in found["layouts"] if layout["can_be_bought"])
    return {layout["name"]: layout["dollars"]["twelve_months"]["mid"] for layout in layouts}


@dataclass(frozen=True)
class Trial:
    advised: Json
    known: dict[str, float]

    @property
    def choice(self) -> str:
        return str(self.advised["advice"]["layout"])

    @property
    def excess(self) -> float:
        """Of the cheapest layout that the search found, over the cheapest known."""
        return min(costs(self.advised).values()) / min(self.known.values()) - 1

    @property
    def price_of_simplicity(self) -> float:
        """Of the advice, over the cheapest layout that the search found."""
        found = costs(self.advised)
        return found[self.choice] / min(found.values()) - 1

    def described(self) -> list[str]:
        name = "keep what you have" if self.keeps else f"`{self.choice}`"
        return [name, f"${costs(self.advised)[self.choice]:,.0f}"]

    @property
    def keeps(self) -> bool:
        return self.choice == next(iter(self.known))

    @property
    def should_keep(self) -> bool:
        best = min(*self.known.values(), *costs(self.advised).values())
        return best >= (1 - NEGLIGIBLE) * next(iter(self.known.values()))


def as_inserts(path: Path) -> list[str]:
    """`run` takes a load as an INSERT, so `advise` must too, for the two to be compared."""
    loads = tomllib.loads(path.read_text()).get("load", [])
    return [f"--set=load.{index}.via=insert" for index in range(len(loads))]


def advice(device: str) -> str:
    """`advise` is shown only today's layout. The file's others are the ones to beat."""
    rows = []
    for path in (path for path in SCENARIOS if "query" in tomllib.loads(path.read_text())):
        options, published = LESSER.get(path.stem, "").split(), PUBLISHED / device / path.stem
        if options or not published.exists():
            known = costs(summary("run", path, device, *options))
        else:
            known = costs(json.loads((published / "summary.json").read_text()))
        today = next(iter(known))
        shown = ["--only", today, *options]
        default = Trial(summary("advise", path, device, *shown), known)
        free = Trial(summary("advise", path, device, *shown, *ALLOW_ALL, *as_inserts(path)), known)
        name = path.stem + (" †" if options else "")
        advised = [*default.described(), *free.described()]
        rows.append([name, f"${known[today]:,.0f}", *advised, f"{free.excess:+.1%}"])
        print(*rows[-1], flush=True)
    advised = ["By default", "Cost", "With all allowed", "Cost"]
    return table(["Scenario", "Today", *advised, "Search, against the file's best"], rows)


def random_trial(seed: int, device: str, partitions: int, most_terms: int) -> Trial:
    text, layouts = exhaustive.scenario(seed, partitions), exhaustive.layouts(most_terms)
    with tempfile.TemporaryDirectory() as folder:
        path, known = Path(folder, "random.toml"), dict[str, float]()
        for first in range(0, len(layouts), LAYOUTS_A_RUN):
            path.write_text(text + "".join(layouts[first : first + LAYOUTS_A_RUN]))
            known |= costs(summary("run", path, device))
        path.write_text(text)
        return Trial(summary("advise", path, device), known)


def regret(device: str) -> str:
    trials = []
    for seed in range(RANDOM_SCENARIOS):
        trials.append(random_trial(seed, device, RANDOM_PARTITIONS, most_terms=2))
        print(seed, f"{trials[-1].excess:+.2%}", trials[-1].choice, flush=True)
    kept = [trial.keeps for trial in trials if trial.should_keep]
    figures = {
        "Scenarios": str(len(trials)),
        "Layouts run in each": f"{len(trials[0].known):,}",
        "Search within 2% of the best": str(sum(trial.excess <= 0.02 for trial in trials)),
        "Worst": f"{max(trial.excess for trial in trials):+.2%}",
        "Most paid for a simpler layout": f"{max(t.price_of_simplicity for t in trials):.1%}",
        "Said to keep, when that was right": f"{sum(kept)} of {len(kept)}",
    }
    return table(list(figures), [list(figures.values())])


def timed(verb: str, device: str, *options: str) -> tuple[Json, float, float]:
    """With its wall and CPU seconds."""

    def clocks() -> tuple[float, float]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), used.ru_utime + used.ru_stime

    wall, cpu = clocks()
    found = summary(verb, Path("scenarios/late-orders.toml"), device, *options)
    return found, clocks()[0] - wall, clocks()[1] - cpu


def searching(device: str) -> str:
    _, *once = timed("run", device, "--only", "region, time")
    found, *whole = timed("advise", device)
    assert found["exact"]
    rows = [
        ['`run --only "region, time"`', *(f"{own:.1f}" for own in once)],
        [f"`advise`: {found['advice']['candidates']} candidates", *(f"{own:.1f}" for own in whole)],
        ["Ratio", *(f"{a / b:.1f}x" for a, b in zip(whole, once, strict=True))],
    ]
    return table(["late-orders.toml", "Seconds", "CPU seconds"], rows)
