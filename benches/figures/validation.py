"""Runs the published cases, and sets what they give beside what was published."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import fmean

import plots
from cases import CASES, KEY_CHOICE, RAMP, Case, Figure, Role, rewrites
from runs import Run, depths, run, table

FOLDER = Path("scenarios/validation")
# Layouts whose shares scanned are this close cannot be told apart by pruning.
TIE = 0.02


@cache
def run_case(scenario: str, device: str, sample: int, *options: str) -> Run:
    return run(FOLDER / f"{scenario}.toml", device, "--sample", str(sample), *options)


@dataclass(frozen=True)
class Result:
    case: Case
    figure: Figure
    run: Run

    @property
    def simulated(self) -> float:
        return self.figure.read(self.run)

    @property
    def error(self) -> float:
        """Relative, unless the published figure is zero."""
        return (self.simulated - self.figure.published) / (self.figure.published or 1)

    @property
    def is_hit(self) -> bool:
        return abs(self.error) <= self.case.tolerance

    @property
    def bracket(self) -> list[float]:
        """Under the eager and the lazy service."""

        def varied(layouts: list[dict[str, object]]) -> Run:
            by_name = {found["name"]: found for found in layouts}
            return replace(
                self.run, found=[by_name.get(own["name"], own) for own in self.run.found]
            )

        variants = self.run.variants if self.figure.bracketed else []
        return [self.figure.read(varied(layouts)) for layouts in variants]


def results(device: str, quick: bool = False) -> list[Result]:
    def done(case: Case) -> Run:
        bracket = ["--bracket"] * any(figure.bracketed for figure in case.figures)
        return run_case(case.scenario, device, case.quick if quick else case.sample, *bracket)

    return [Result(case, figure, done(case)) for case in CASES for figure in case.figures]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}" if value < 2 else f"{value:.3g}"


def link(case: Case) -> str:
    path = (FOLDER / f"{case.scenario}.toml").resolve().relative_to(Path.cwd())
    return f"[{case.label}](../{path})"


def cases(device: str) -> str:
    found = results(device)
    rows = [
        [
            link(own.case),
            own.figure.name,
            str(own.figure.role),
            number(own.figure.published),
            number(own.simulated),
            f"{own.error:+.1%}" if own.figure.published else "",
            "hit" if own.is_hit else "**miss**",
            ", ".join(map(number, own.bracket)),
            f"1 in {own.case.sample:,}" if own.case.sample > 1 else "all",
        ]
        for own in found
    ]
    service = [own for own in found if own.case.label.startswith("B")]
    plots.errors({f"{own.case.label}: {own.figure.name}": own.error for own in service})
    timelines = {own.case.label: own.run.timeline for own in service}
    plots.depths(timelines["B1"], timelines["B4"], RAMP)
    header = ["Case", "Figure", "Role", "Published", "Simulated", "Error", "", "Eager, lazy"]
    return f"{table([*header, 'Rows run'], rows)}\n\n{tally(found)}"


def tally(found: list[Result]) -> str:
    """The hits of each role apart, since a total would count inputs as evidence."""
    counts = []
    for role in Role:
        hits = [result.is_hit for result in found if result.figure.role == role]
        counts.append(f"{sum(hits)} of {len(hits)} {role} figures")
    return f"Within their target are {', '.join(counts[:-1])} and {counts[-1]}."


@dataclass(frozen=True)
class Race:
    """One query of C1, or their mean, under each layout."""

    name: str
    seconds: list[float]
    shares: list[float]

    @property
    def winner(self) -> int:
        return self.seconds.index(min(self.seconds))

    @property
    def leaders(self) -> list[int]:
        return [at for at, share in enumerate(self.shares) if share <= min(self.shares) + TIE]


def races(done: Run) -> list[Race]:
    queries = zip(*(layout["queries"] for layout in done.summary["layouts"]), strict=True)
    each = [
        Race(own[0]["name"], seconds, [query["settled_share_scanned"] for query in own])
        for own, seconds in zip(queries, KEY_CHOICE, strict=True)
    ]
    seconds, shares = (
        [fmean(column) for column in zip(*rows, strict=True)]
        for rows in ([race.seconds for race in each], [race.shares for race in each])
    )
    return [*each, Race("mean of the three", seconds, shares)]


def pruning(device: str) -> str:
    done = run_case("c1-key-choice", device, 200)
    names = [layout["name"] for layout in done.summary["layouts"]]
    rows = [
        [
            race.name,
            *(
                f"{time:.1f} s, {share:.1%}"
                for time, share in zip(race.seconds, race.shares, strict=True)
            ),
            names[race.winner],
            "; ".join(names[at] for at in race.leaders),
            "hit" if race.winner in race.leaders else "**miss**",
        ]
        for race in races(done)
    ]
    return table(["Query", *names, "Fastest", "Scans least", ""], rows)


def at_rest(device: str, loads: int) -> dict[str, tuple[float, float]]:
    """For each key: the mean depth between the later loads, and the rewrites a row."""
    done = run_case("trickle", device, 1, "--set", f"end={loads} hours")
    rested = [depths(found)[2:-1:2] for found in done.found]
    return {
        found["name"]: (fmean(own[len(own) // 2 :]), rewrites(found))
        for found, own in zip(done.found, rested, strict=True)
    }


def trickle(device: str) -> str:
    runs = {loads: at_rest(device, loads) for loads in (100, 1000, 10_000, 100_000)}
    rows = [
        [key, *("{:.1f}, {:.1f}".format(*own[key]) for own in runs.values())] for key in runs[100]
    ]
    return table(["Key: depth, rewrites a row", *(f"{loads:,} loads" for loads in runs)], rows)
