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

# The exit code of a run that a signal stopped, and that can be resumed.
STOPPED = 75


def read_json(path: Path) -> Any:
    return json.loads(path.read_text())


def stop_after(command: list[str], seconds: float) -> float:
    """Starts a run and signals it after so many seconds. Returns the seconds it took to stop."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as running:
        time.sleep(seconds)
        running.terminate()
        signalled = time.perf_counter()
    # Leaving the block has waited for the process to end.
    seconds_to_stop = time.perf_counter() - signalled

    assert running.returncode == STOPPED, "it ended before it could be stopped"
    return seconds_to_stop


def measure(command: list[str], folder: Path) -> str:
    """Runs a command whole, and again with a stop halfway. Returns the row of figures."""
    whole = folder / "whole"
    subprocess.run([*command, f"--out={whole}"], stdout=subprocess.DEVNULL, check=True)
    manifest = read_json(whole / "manifest.json")
    seconds = manifest["wall_seconds"]

    broken = folder / "broken"
    resumable = [*command, f"--out={broken}", "--resume"]
    seconds_to_stop = stop_after(resumable, seconds / 2)
    checkpoint_bytes = broken.with_suffix(".checkpoint").stat().st_size

    subprocess.run(resumable, stdout=subprocess.DEVNULL, check=True)
    assert read_json(broken / "summary.json") == read_json(whole / "summary.json")

    cells = [
        f"{seconds:.0f}",
        str(manifest["checkpoints"]),
        f"{manifest['checkpoint_seconds'] / seconds:.1%}",
        f"{seconds_to_stop:.1f}",
        f"{checkpoint_bytes / 1e9:.2f}",
    ]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--binary", default="target/release/clustersim")
    options, run_arguments = parser.parse_known_args()

    # The scratch folder is made here because /tmp is often RAM itself.
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        print("Seconds | Checkpoints | Their share | Seconds to stop | GB saved")
        print(measure([options.binary, "run", *run_arguments], Path(scratch)))


if __name__ == "__main__":
    main()
