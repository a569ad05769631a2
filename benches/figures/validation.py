"""Runs the published cases, and sets what they give beside what was published."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import fmean

import plots
from cases import CASES, KEY_CHOICE, RAMP, Case, Figure, Role, rewrites
from runs import Json, Run, depths, run, table

FOLDER = Path("scenarios/validation")
# Layouts whose shares scanned are this close cannot be told apart by pruning.
TIE = 0.02
# C1 is run on one row in this many.
KEY_CHOICE_SAMPLE = 200
# The lengths of the trickle's runs, in hourly loads.
TRICKLE_LOADS = (100, 1000, 10_000, 100_000)


@cache
def run_case(scenario: str, device: str, sample: int, *options: str) -> Run:
    """Runs a validation scenario on one row in `sample`. Figures that share a run reuse it."""
    return run(FOLDER / f"{scenario}.toml", device, "--sample", str(sample), *options)


@dataclass(frozen=True)
class Result:
    """One published figure, with the run that should reproduce it."""

    case: Case
    figure: Figure
    run: Run

    @property
    def simulated(self) -> float:
        return self.figure.read(self.run)

    @property
    def error(self) -> float:
        """The relative error, or the absolute one if the published figure is zero."""
        return (self.simulated - self.figure.published) / (self.figure.published or 1)

    @property
    def is_hit(self) -> bool:
        return abs(self.error) <= self.case.tolerance

    @property
    def bracket(self) -> list[float]:
        """The figure under the eager and the lazy service, or nothing if it is not bracketed."""
        if not self.figure.bracketed:
            return []
        return [self.figure.read(as_variant(self.run, variant)) for variant in self.run.variants]


def as_variant(original: Run, variant: list[Json]) -> Run:
    """Returns a run with a variant's quantities, for those layouts that the variant has."""
    varied = {layout["name"]: layout for layout in variant}
    quantities = [varied.get(layout["name"], layout) for layout in original.quantities]
    return replace(original, quantities=quantities)


def results(device: str, quick: bool = False) -> list[Result]:
    """Runs every case, and returns a result for each figure. `quick` takes the tests' samples."""
    all_results = []
    for case in CASES:
        sample = case.quick_sample if quick else case.sample
        needs_bracket = any(figure.bracketed for figure in case.figures)
        options = ["--bracket"] if needs_bracket else []

        case_run = run_case(case.scenario, device, sample, *options)
        all_results += [Result(case, figure, case_run) for figure in case.figures]
    return all_results


def format_number(value: float) -> str:
    """Formats a large figure whole, and others to three digits, or four if they are under 2."""
    if value >= 1000:
        return f"{value:,.0f}"
    if value < 2:
        return f"{value:.4g}"
    return f"{value:.3g}"


def format_hit(is_hit: bool) -> str:
    return "hit" if is_hit else "**miss**"


def link(case: Case) -> str:
    """Returns a Markdown link from a page of the docs to the case's scenario."""
    path = (FOLDER / f"{case.scenario}.toml").resolve().relative_to(Path.cwd())
    return f"[{case.label}](../{path})"


def result_row(result: Result) -> list[str]:
    """Formats one figure's row of the table of cases."""
    return [
        link(result.case),
        result.figure.name,
        str(result.figure.role),
        format_number(result.figure.published),
        format_number(result.simulated),
        f"{result.error:+.1%}" if result.figure.published else "",
        format_hit(result.is_hit),
        ", ".join(map(format_number, result.bracket)),
        f"1 in {result.case.sample:,}" if result.case.sample > 1 else "all",
    ]


def plot_service_cases(all_results: list[Result]) -> None:
    """Draws the errors and the depths of the B cases, which measured the clustering service."""
    service = [result for result in all_results if result.case.label.startswith("B")]
    plots.errors({f"{result.case.label}: {result.figure.name}": result.error for result in service})

    timelines = {result.case.label: result.run.timeline for result in service}
    plots.depths(timelines["B1"], timelines["B4"], RAMP)


def tally(all_results: list[Result]) -> str:
    """Counts the hits of each role apart, since a total would count inputs as evidence."""
    counts = []
    for role in Role:
        hits = [result.is_hit for result in all_results if result.figure.role == role]
        counts.append(f"{sum(hits)} of {len(hits)} {role} figures")
    return f"Within their target are {', '.join(counts[:-1])} and {counts[-1]}."


def cases(device: str) -> str:
    """Tabulates every published figure beside the simulated one, and redraws the plots."""
    all_results = results(device)
    rows = [result_row(result) for result in all_results]
    plot_service_cases(all_results)

    header = ["Case", "Figure", "Role", "Published", "Simulated", "Error", "", "Eager, lazy"]
    return f"{table([*header, 'Rows run'], rows)}\n\n{tally(all_results)}"


@dataclass(frozen=True)
class Race:
    """One query of case C1, or the mean of its queries, compared across the layouts."""

    name: str
    # The published time under each layout.
    seconds: list[float]
    # The simulated share of the table that is scanned under each layout.
    shares: list[float]

    @property
    def winner(self) -> int:
        """The index of the layout that was fastest on Snowflake."""
        return self.seconds.index(min(self.seconds))

    @property
    def leaders(self) -> list[int]:
        """The indexes of the layouts that tie for the least scanned in the simulation."""
        least = min(self.shares)
        return [layout for layout, share in enumerate(self.shares) if share <= least + TIE]


def column_means(rows: list[list[float]]) -> list[float]:
    return [fmean(column) for column in zip(*rows, strict=True)]


def races(key_choice: Run) -> list[Race]:
    """Makes a race of each query in a run of C1, and a last one of their mean."""
    by_layout = [layout["queries"] for layout in key_choice.summary["layouts"]]
    by_query = zip(*by_layout, strict=True)

    query_races = []
    for under_each_layout, seconds in zip(by_query, KEY_CHOICE, strict=True):
        shares = [query["settled_share_scanned"] for query in under_each_layout]
        query_races.append(Race(under_each_layout[0]["name"], seconds, shares))

    mean_seconds = column_means([race.seconds for race in query_races])
    mean_shares = column_means([race.shares for race in query_races])
    return [*query_races, Race("mean of the three", mean_seconds, mean_shares)]


def pruning(device: str) -> str:
    """Tabulates whether the layout that was fastest in C1 is one of those that scan least."""
    key_choice = run_case("c1-key-choice", device, KEY_CHOICE_SAMPLE)
    names = [layout["name"] for layout in key_choice.summary["layouts"]]

    rows = []
    for race in races(key_choice):
        figures = [
            f"{seconds:.1f} s, {share:.1%}"
            for seconds, share in zip(race.seconds, race.shares, strict=True)
        ]
        leaders = "; ".join(names[layout] for layout in race.leaders)
        verdict = format_hit(race.winner in race.leaders)
        rows.append([race.name, *figures, names[race.winner], leaders, verdict])
    return table(["Query", *names, "Fastest", "Scans least", ""], rows)


@dataclass(frozen=True)
class RestingState:
    """Where the service keeps a table that gets a trickle of small loads, and at what cost."""

    # The mean depth between loads, over the second half of the run.
    depth: float
    # How often the mean row is rewritten.
    rewrites: float


def at_rest(device: str, loads: int) -> dict[str, RestingState]:
    """Runs a trickle of hourly loads, and returns the resting state of each key by its name."""
    trickle_run = run_case("trickle", device, 1, "--set", f"end={loads} hours")

    states = {}
    for layout in trickle_run.quantities:
        # Between the first snapshot and the last, every second one follows the service's work.
        resting_depths = depths(layout)[2:-1:2]
        later_half = resting_depths[len(resting_depths) // 2 :]
        states[layout["name"]] = RestingState(fmean(later_half), rewrites(layout))
    return states


def trickle(device: str) -> str:
    """Tabulates each key's resting state after ever longer trickles."""
    columns = [at_rest(device, loads) for loads in TRICKLE_LOADS]

    rows = []
    for key in columns[0]:
        states = [column[key] for column in columns]
        rows.append([key, *(f"{state.depth:.1f}, {state.rewrites:.1f}" for state in states)])

    lengths = [f"{loads:,} loads" for loads in TRICKLE_LOADS]
    return table(["Key: depth, rewrites a row", *lengths], rows)
