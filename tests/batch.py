"""Runs the command as a batch job would, for the tests of checkpoints, sweeps and Slurm."""

import json
import os
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
BINARY = ROOT / "target/debug/clustersim"

# The exit codes of a command that failed, that refused its input, and that a signal stopped.
FAILED = 1
REFUSED = 2
STOPPED = 75
# No test waits longer than this for anything.
TIMEOUT_SECONDS = 300

# Each layout keeps another kind of state. The key pays only when the table is queried often.
SCENARIO = """
start = 2027-01-01
end = "4 days"
table = { row_bytes = 200000, partition_size = "100 MB", service = "classic" }
columns = { day = "to_date(event_time)", customer = "uniform(1, 50000)", status = "0" }
existing = { rows = 40000, covers = "60 days", sorted_by = "day" }
load = [{ every = "6 hours", rows = 1500, writers = 3 }]
update = [{ every = "2 days", where = "day > current_date - 2", fraction = 0.1, set.status = "1" }]
query = [{ name = "one customer", where = "customer = :customer", per_day = 10, draws = 12 }]
layout = [
  { name = "no key" },
  { name = "by customer", cluster_by = "customer" },
  { name = "rebuilt", rebuild = { every = "1 day", order_by = "customer" } },
]
"""


def start(folder, *arguments, env=None):
    """Starts the command in `folder`, having written the scenario there as s.toml if none is."""
    scenario = folder / "s.toml"
    if not scenario.exists():
        scenario.write_text(SCENARIO)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([BINARY, *arguments], cwd=folder, env=env, **pipes)


def finish(process, code=0):
    """Waits for a process that must exit with `code`. Returns its output and then its errors."""
    printed = "".join(process.communicate(timeout=TIMEOUT_SECONDS))
    assert process.returncode == code, printed
    return printed


def call(folder, *arguments, code=0, env=None):
    """Runs a command that must exit with `code`, and returns all that it printed."""
    return finish(start(folder, *arguments, env=env), code)


def build_mock_driver(folder, number):
    """Compiles the Vulkan driver of one mock card, and returns the file that describes it."""
    source = Path(__file__).with_name("mock_card.c")
    library = folder / f"card{number}.so"
    build = ["cc", "-shared", "-fPIC", f"-DCARD={number}", source, "-o", library, "-ldl"]
    subprocess.run(build, check=True)

    description = folder / f"card{number}.json"
    driver = {"api_version": "1.1.0", "library_path": str(library)}
    description.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    return description


def mock_cards(folder, count=2):
    """Returns an environment in which Vulkan has `count` NVIDIA cards, and nothing else."""
    drivers = [build_mock_driver(folder, number) for number in range(1, count + 1)]

    # Any of these would hide the mock cards.
    dropped = ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID", "VK_DRIVER_FILES")
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    return environment | {"VK_ICD_FILENAMES": ":".join(map(str, drivers))}


def wait_for(condition, pause=0.002):
    """Calls `condition` every `pause` seconds until it is true, and fails if it never is."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)


def manifest(result):
    """Reads a result folder's manifest, which says how the run went."""
    return json.loads((result / "manifest.json").read_text())


def contents(folder):
    """Returns the bytes of a folder's files by name, but for those that say how it was run."""
    skipped = ("manifest.json", "report.html", "sweep.json")
    files = (path for path in folder.iterdir() if path.is_file())
    return {path.name: path.read_bytes() for path in files if path.name not in skipped}


def names_in(folder):
    """Returns the sorted names of everything in a folder."""
    return sorted(path.name for path in folder.iterdir())
