"""Tests sweeps on one machine, against single runs."""

import csv
import json
import re
import signal
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import pyarrow.parquet
import pytest
from batch import FAILED, REFUSED, STOPPED, call, contents, finish, names_in, start, wait_for

# The queries a day that the grid tries.
RATES = [1, 100, 100000]
GRID = ["--vary=query.0.per_day=1,100,100000", "--vary=load.0.writers=1,3", "--seeds=2"]
SWEEP = ["sweep", "s.toml", "--out=out"]
# The scenario has this many layouts, and the sweep's table has a row for each at every point.
LAYOUTS = 3


def read_rows(folder):
    """Reads the table of the sweep in `folder`."""
    return pyarrow.parquet.read_table(folder / "out/sweep.parquet").to_pylist()


def statuses(folder):
    return [row["status"] for row in read_rows(folder)]


def finish_times(folder):
    """Returns when each of the sweep's simulations was finished, by the name of its folder."""
    manifests = (folder / "out/runs").glob("*/manifest.json")
    return {path.parent.name: path.stat().st_mtime_ns for path in manifests}


def plot_texts(path):
    """Returns the set of texts that an SVG file shows."""
    return {text.strip() for text in ElementTree.parse(path).getroot().itertext()}


@dataclass(frozen=True)
class FinishedSweep:
    # The folder that the command ran in.
    folder: Path
    # What the command printed, parsed.
    report: dict


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Gives the sweep of the whole grid, run in one go."""
    folder = tmp_path_factory.mktemp("swept")
    return FinishedSweep(folder, json.loads(call(folder, *SWEEP, *GRID, "--json")))


def assert_equals_a_single_run(folder, point_rows):
    """Runs the scenario with one point's settings, and holds that point's rows against it."""
    paths = ["query.0.per_day", "load.0.writers", "seed"]
    settings = [f"--set={path}={point_rows[0][path]}" for path in paths]
    summary = json.loads(call(folder, "run", "s.toml", "--json", *settings))

    for row, layout in zip(point_rows, summary["layouts"], strict=True):
        assert row["layout"] == layout["name"]
        assert row["digest"] == layout["digest"]
        assert row["best"] == (layout["name"] == summary["verdict"]["best"])
        dollars = layout["dollars"]["twelve_months"]["mid"]
        assert row["twelve_months_dollars"] == pytest.approx(dollars, abs=0.005)


def test_every_point_equals_a_run_of_its_own_and_prices_are_not_simulated(swept):
    assert swept.report["points"] == 12
    assert swept.report["simulations"] == 4
    assert len(finish_times(swept.folder)) == 4

    rows = read_rows(swept.folder)
    assert [row["point"] for row in rows] == sorted(list(range(12)) * LAYOUTS)
    for first in range(0, len(rows), LAYOUTS):
        assert_equals_a_single_run(swept.folder, rows[first : first + LAYOUTS])

    with open(swept.folder / "out/sweep.csv", newline="") as file:
        for csv_row, row in zip(csv.DictReader(file), rows, strict=True):
            assert list(csv_row) == list(row)
            assert csv_row["digest"] == row["digest"]
            assert float(csv_row["queries_credits"]) == row["queries_credits"]


@dataclass(frozen=True)
class Flip:
    """A change of the cheapest layout between two neighbouring rates of queries."""

    # The two rates, as text, and the cheapest layout at each.
    rates: tuple[str, str]
    layouts: tuple[str, str]
    writers: int


def cheapest_layout(rows, rate, writers):
    """Returns the layout that costs least with these settings, summed over the seeds."""
    totals = defaultdict(float)
    for row in rows:
        if row["query.0.per_day"] == rate and row["load.0.writers"] == writers:
            totals[row["layout"]] += row["twelve_months_dollars"]
    return min(totals, key=totals.get)


def test_flips_are_where_the_table_has_them(swept):
    rows = read_rows(swept.folder)
    expected = set()
    for writers in (1, 3):
        for low, high in pairwise(RATES):
            before = cheapest_layout(rows, low, writers)
            after = cheapest_layout(rows, high, writers)
            if before != after:
                expected.add(Flip((str(low), str(high)), (before, after), writers))

    reported = set()
    for flip in swept.report["flips"]:
        if flip["setting"] == "query.0.per_day":
            for other_settings in flip["with"]:
                writers = int(other_settings[0].removeprefix("load.0.writers="))
                reported.add(Flip(tuple(flip["between"]), tuple(flip["layouts"]), writers))

    assert expected
    assert reported == expected

    shown = plot_texts(swept.folder / "out/by-query.0.per_day.svg")
    assert {"no key", "by customer", "load.0.writers=3", "100000"} <= shown


def test_shards_merge_to_the_same_files(swept, tmp_path):
    # Two of the three shards run at once. Each says how many simulations it ran.
    shards = [start(tmp_path, *SWEEP, *GRID, f"--shard={number}/3") for number in (1, 3)]
    runs = [re.search(r"(\d+) run on", finish(shard)).group(1) for shard in shards]
    assert runs == ["2", "1"]
    assert "no result for 3 of 12" in call(tmp_path, "sweep", "out", "--merge", code=FAILED)
    assert statuses(tmp_path).count("missing") == 3

    (tmp_path / "s.toml").write_text("edited while the last shard was queued")
    call(tmp_path, "sweep", "out", "--shard=2/3")
    call(tmp_path, "sweep", "out", "--merge")
    assert contents(tmp_path / "out") == contents(swept.folder / "out")


def test_a_stopped_sweep_goes_on_and_a_wider_one_reruns_nothing(swept, tmp_path):
    # The sweep is stopped when one simulation is finished and another is under way.
    running = start(tmp_path, *SWEEP, *GRID, "--checkpoint-every=0")
    wait_for(lambda: finish_times(tmp_path) and list(tmp_path.glob("out/runs/*.checkpoint")))
    running.send_signal(signal.SIGINT)
    assert "simulations left" in finish(running, STOPPED)
    finished_early = finish_times(tmp_path)

    call(tmp_path, *SWEEP, *GRID)
    assert contents(tmp_path / "out") == contents(swept.folder / "out")

    wider = ["--vary=prices.credit=2,3", "--vary=load.0.writers=2,3,1", "--seeds=2"]
    assert "2 run on cpu, 4 finished earlier" in call(tmp_path, *SWEEP, *wider, "--device=cpu")
    assert finished_early.items() < finish_times(tmp_path).items()

    plots = {path.name for path in tmp_path.glob("out/*.svg")}
    assert plots == {"by-prices.credit.svg", "by-load.0.writers.svg"}


def test_a_failed_point_sinks_no_other_and_is_tried_again(tmp_path):
    # The second is no size at all, and the third does not fit in this much memory.
    sweep = [*SWEEP, "--vary=table.partition_size=100MB,big,400kB", "--only=no key"]
    printed = call(tmp_path, *sweep, "--memory=32MB", "--device=cpu", code=FAILED)
    assert "no result for 2 of 3" in printed
    assert statuses(tmp_path) == ["done", "failed", "failed"]

    _, invalid, too_large = read_rows(tmp_path)
    assert "big" in invalid["error"]
    assert "of memory" in too_large["error"]

    # Without the limit on memory, the third succeeds.
    assert "1 finished earlier" in call(tmp_path, *sweep, code=FAILED)
    assert statuses(tmp_path) == ["done", "failed", "done"]


def test_names_stay_text_in_the_table_and_the_plot(tmp_path):
    name = "=1+1 <script>&"
    call(tmp_path, *SWEEP, f"--set=layout.0.name={name}", "--vary=table.name=@a,</text>")

    row = read_rows(tmp_path)[0]
    assert row["layout"] == name
    assert row["table.name"] == "@a"

    # An apostrophe keeps a spreadsheet from reading a cell as a formula.
    with open(tmp_path / "out/sweep.csv", newline="") as file:
        csv_row = next(csv.DictReader(file))
    assert csv_row["layout"] == f"'{name}"
    assert csv_row["table.name"] == "'@a"

    assert {name, "</text>"} <= plot_texts(tmp_path / "out/by-table.name.svg")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "nothing varies"),
        ("--vary=prices.credt=1,2", "did you mean `credit`"),
        ("--vary=seed=1,2 --seeds=2", "varied twice"),
        ("--vary=prices.credit=1,2 --seeds=5001", "limited to 10,000 points"),
        ("--seeds=2 --shard=0/2", "from 1 to N"),
        ("--seeds=2 --device=gpu:99", "no usable gpu:99"),
        ("--seeds=2 --out=.", "holds other files"),
        ("--seeds=2 --slurm -- --array=1-5", "makes its own --array"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(tmp_path, options, cause):
    assert cause in call(tmp_path, "sweep", "s.toml", *options.split(), code=REFUSED)
    assert names_in(tmp_path) == ["s.toml"]


def test_a_file_that_only_has_the_plans_name_is_kept(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/sweep.json").write_text("{}")
    assert "holds other files" in call(tmp_path, *SWEEP, "--seeds=2", code=REFUSED)
    assert (tmp_path / "out/sweep.json").read_text() == "{}"
