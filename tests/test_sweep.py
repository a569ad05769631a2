"""Sweeps on one machine, against single runs."""

import csv
import json
import signal
from xml.etree import ElementTree

import pyarrow.parquet
import pytest
from batch import STOPPED, call, contents, finish, start, wait_for

RATES = [1, 100, 100000]
GRID = ["--vary=query.0.per_day=1,100,100000", "--vary=load.0.writers=1,3", "--seeds=2"]
SWEEP = ["sweep", "s.toml", "--out=out"]


def rows(folder):
    return pyarrow.parquet.read_table(folder / "out/sweep.parquet").to_pylist()


def runs(folder):
    """When each was finished."""
    found = (folder / "out/runs").glob("*/manifest.json")
    return {path.parent.name: path.stat().st_mtime_ns for path in found}


def texts(plot):
    return [text.strip() for text in ElementTree.parse(plot).getroot().itertext()]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    return folder, json.loads(call(folder, *SWEEP, *GRID, "--json"))


def test_every_point_equals_a_run_of_its_own_and_prices_are_not_simulated(swept):
    folder, merged = swept
    assert (merged["points"], merged["simulations"], len(runs(folder))) == (12, 4, 4)
    table = rows(folder)
    assert [row["point"] for row in table] == sorted(list(range(12)) * 3)
    for own in (table[at : at + 3] for at in range(0, len(table), 3)):
        paths = ["query.0.per_day", "load.0.writers", "seed"]
        settings = [f"--set={path}={own[0][path]}" for path in paths]
        summary = json.loads(call(folder, "run", "s.toml", "--json", *settings))
        for row, layout in zip(own, summary["layouts"], strict=True):
            assert (row["layout"], row["digest"]) == (layout["name"], layout["digest"])
            assert row["best"] == (layout["name"] == summary["verdict"]["best"])
            dollars = layout["dollars"]["twelve_months"]["mid"]
            assert row["twelve_months_dollars"] == pytest.approx(dollars, abs=0.005)

    with open(folder / "out/sweep.csv", newline="") as file:
        for spelled, row in zip(csv.DictReader(file), table, strict=True):
            assert list(spelled) == list(row) and spelled["digest"] == row["digest"]
            assert float(spelled["queries_credits"]) == row["queries_credits"]


def test_flips_are_where_the_table_has_them(swept):
    folder, merged = swept

    def winner(rate, writers):
        totals = {}
        for row in rows(folder):
            if (row["query.0.per_day"], row["load.0.writers"]) == (rate, writers):
                totals[row["layout"]] = totals.get(row["layout"], 0) + row["twelve_months_dollars"]
        return min(totals, key=totals.get)

    expected = {
        (str(low), str(high), winner(low, writers), winner(high, writers), writers)
        for writers in (1, 3)
        for low, high in zip(RATES, RATES[1:], strict=False)
        if winner(low, writers) != winner(high, writers)
    }
    found = {
        (*flip["between"], *flip["layouts"], int(others[0].removeprefix("load.0.writers=")))
        for flip in merged["flips"]
        for others in flip["with"]
        if flip["setting"] == "query.0.per_day"
    }
    assert found == expected and expected
    shown = texts(folder / "out/by-query.0.per_day.svg")
    assert {"no key", "by customer", "load.0.writers=3", "100000"} <= set(shown)


def test_shards_merge_to_the_same_files(swept, tmp_path):
    shards = [start(tmp_path, *SWEEP, *GRID, f"--shard={number}/3") for number in (1, 3)]
    assert [finish(shard)[13:21] for shard in shards] == ["2 run on", "1 run on"]
    assert "no result for 3 of 12" in call(tmp_path, "sweep", "out", "--merge", code=1)
    assert sum(row["status"] == "missing" for row in rows(tmp_path)) == 3
    (tmp_path / "s.toml").write_text("edited while the last shard was queued")
    call(tmp_path, "sweep", "out", "--shard=2/3")
    call(tmp_path, "sweep", "out", "--merge")
    assert contents(tmp_path / "out") == contents(swept[0] / "out")


def test_a_stopped_sweep_goes_on_and_a_wider_one_reruns_nothing(swept, tmp_path):
    running = start(tmp_path, *SWEEP, *GRID, "--checkpoint-every=0")
    wait_for(lambda: runs(tmp_path) and list(tmp_path.glob("out/runs/*.checkpoint")))
    running.send_signal(signal.SIGINT)
    assert "simulations left" in finish(running, STOPPED)
    early = runs(tmp_path)
    call(tmp_path, *SWEEP, *GRID)
    assert contents(tmp_path / "out") == contents(swept[0] / "out")

    wider = ["--vary=prices.credit=2,3", "--vary=load.0.writers=2,3,1", "--seeds=2"]
    assert "2 run on cpu, 4 finished earlier" in call(tmp_path, *SWEEP, *wider, "--device=cpu")
    assert early.items() < runs(tmp_path).items()
    plots = {path.name for path in tmp_path.glob("out/*.svg")}
    assert plots == {"by-prices.credit.svg", "by-load.0.writers.svg"}


def test_a_failed_point_sinks_no_other_and_is_tried_again(tmp_path):
    # The second is no size at all, and the third does not fit in this much memory.
    sweep = [*SWEEP, "--vary=table.partition_size=100MB,big,400kB", "--only=no key"]
    assert "no result for 2 of 3" in call(tmp_path, *sweep, "--memory=32MB", "--device=cpu", code=1)
    done, invalid, refused = rows(tmp_path)
    assert [row["status"] for row in (done, invalid, refused)] == ["done", "failed", "failed"]
    assert "big" in invalid["error"] and "of memory" in refused["error"]
    assert "1 finished earlier" in call(tmp_path, *sweep, code=1)
    assert [row["status"] for row in rows(tmp_path)] == ["done", "failed", "done"]


def test_names_stay_text_in_the_table_and_the_plot(tmp_path):
    name = "=1+1 <script>&"
    call(tmp_path, *SWEEP, f"--set=layout.0.name={name}", "--vary=table.name=@a,</text>")
    assert (rows(tmp_path)[0]["layout"], rows(tmp_path)[0]["table.name"]) == (name, "@a")
    with open(tmp_path / "out/sweep.csv", newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["layout"], first["table.name"]) == (f"'{name}", "'@a")
    assert {name, "</text>"} <= set(texts(tmp_path / "out/by-table.name.svg"))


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
    assert cause in call(tmp_path, "sweep", "s.toml", *options.split(), code=2)
    assert [path.name for path in tmp_path.iterdir()] == ["s.toml"]


def test_a_file_that_only_has_the_plans_name_is_kept(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/sweep.json").write_text("{}")
    assert "holds other files" in call(tmp_path, *SWEEP, "--seeds=2", code=2)
    assert (tmp_path / "out/sweep.json").read_text() == "{}"
