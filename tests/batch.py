"""What the tests of checkpoints, sweeps and Slurm share."""

import json
import os
import subprocess
import time
from pathlib import Path

BINARY = Path(__file__).parent.parent / "target/debug/clustersim"
STOPPED = 75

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


def start(folder, *arguments, **settings):
    if not (folder / "s.toml").exists():
        (folder / "s.toml").write_text(SCENARIO)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([BINARY, *arguments], cwd=folder, **pipes, **settings)


def finish(process, code=0):
    """Gives all that it printed."""
    printed = "".join(process.communicate(timeout=300))
    assert process.returncode == code, printed
    return printed


def call(folder, *arguments, code=0, **settings):
    return finish(start(folder, *arguments, **settings), code)


def mock_cards(folder, count=2):
    """An environment in which Vulkan has so many NVIDIA cards, and nothing else."""
    drivers = [folder / f"card{number}.json" for number in range(1, count + 1)]
    for number, driver in enumerate(drivers, 1):
        library, source = driver.with_suffix(".so"), Path(__file__).with_name("mock_card.c")
        build = ["cc", "-shared", "-fPIC", f"-DCARD={number}", source, "-o", library, "-ldl"]
        subprocess.run(build, check=True)
        about = {"api_version": "1.1.0", "library_path": str(library)}
        driver.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": about}))
    own = ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID", "VK_DRIVER_FILES")
    kept = {name: value for name, value in os.environ.items() if name not in own}
    return kept | {"VK_ICD_FILENAMES": ":".join(map(str, drivers))}


def wait_for(condition, pause=0.002):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return found


def manifest(result):
    return json.loads((result / "manifest.json").read_text())


def contents(folder):
    """Every file in it, but for those that say how it was run."""
    files = (path for path in folder.iterdir() if path.is_file())
    skipped = ("manifest.json", "report.html", "sweep.json")
    return {path.name: path.read_bytes() for path in files if path.name not in skipped}
