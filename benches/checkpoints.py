"""Measures what checkpoints cost a run, and what it takes to stop it halfway and resume it.

python benches/checkpoints.py scenarios/late-orders.toml [options of `clustersim run`]
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

STOPPED = 75


def read(result: Path, name: str) -> Any:
    return json.loads((result / f"{name}.json").read_text())


def measure(command: list[str], folder: Path) -> str:
    whole, broken = folder / "whole", folder / "broken"
    subprocess.run([*command, f"--out={whole}"], stdout=subprocess.DEVNULL, check=True)
    manifest = read(whole, "manifest")
    seconds = manifest["wall_seconds"]

    command = [*command, f"--out={broken}", "--resume"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as running:
        time.sleep(seconds / 2)
        running.terminate()
        signalled = time.perf_counter()
    stopping = time.perf_counter() - signalled
    assert running.returncode == STOPPED, "it ended before it could be stopped"
    size = broken.with_suffix(".checkpoint").stat().st_size
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    assert read(broken, "summary") == read(whole, "summary")

    share = manifest["checkpoint_seconds"] / seconds
    cells = [f"{seconds:.0f}", manifest["checkpoints"], f"{share:.1%}"]
    return " | ".join(map(str, [*cells, f"{stopping:.1f}", f"{size / 1e9:.2f}"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--binary", default="target/release/clustersim")
    own, run = parser.parse_known_args()
    # /tmp is often RAM itself.
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        print("Seconds | Checkpoints | Their share | Seconds to stop | GB saved")
        print(measure([own.binary, "run", *run], Path(scratch)))
