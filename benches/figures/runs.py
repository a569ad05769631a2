"""Runs the release build, and reads what it wrote."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet

BINARY = "target/release/clustersim"
# The results of the shipped scenarios are kept here, by device and then by scenario.
PUBLISHED = Path("results/published")
# The files of a result that are published.
KEPT_FILES = ("manifest.json", "summary.json")
# The exit code with which the command refuses its input.
REFUSED = 2

Json = dict[str, Any]


class RefusedError(Exception):
    """The command refused its input. The message is what it printed."""


@dataclass(frozen=True)
class Run:
    """A finished `clustersim run`, with the contents of its result folder."""

    # The wall time of the whole process.
    seconds: float
    manifest: Json
    summary: Json
    # What the simulation counted for each layout, before any pricing.
    quantities: list[Json]
    # The same for each variant of the run, such as the eager and the lazy service.
    variants: list[list[Json]]
    # The columns of timeline.parquet, by name.
    timeline: Json

    @property
    def device(self) -> Json:
        """The manifest's account of the device, and of the work that it did."""
        device: Json = self.manifest["device"]
        return device


def read_json(path: Path) -> Json:
    contents: Json = json.loads(path.read_text())
    return contents


def orchestrator_share(manifest: Json) -> float:
    """Returns the share of a run's time that was spent outside the engine."""
    return float(1 - manifest["device"]["seconds"] / manifest["wall_seconds"])


def depths(quantities: Json) -> list[float]:
    """Returns the average depth at each of a layout's snapshots."""
    return [snapshot["clustering"][0] for snapshot in quantities["timeline"]]


def clustersim(*arguments: str) -> Json:
    """Runs the command with `--json`, and parses what it printed.

    A refusal raises `RefusedError`. Any other failure ends the benchmark.
    """
    command = [BINARY, *arguments, "--json"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode == REFUSED:
        raise RefusedError(process.stderr)
    if process.returncode:
        sys.exit(process.stderr)

    answer: Json = json.loads(process.stdout)
    return answer


def run(scenario: Path, device: str, *options: str, keep: Path | None = None) -> Run:
    """Times a run of a scenario file. Its manifest and summary are copied to `keep`, if given."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "result")
        start = time.perf_counter()
        summary = clustersim("run", str(scenario), "--device", device, "--out", str(out), *options)
        seconds = time.perf_counter() - start

        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            for name in KEPT_FILES:
                shutil.copy(out / name, keep)

        quantities = read_json(out / "quantities.json")
        timeline = pyarrow.parquet.read_table(out / "timeline.parquet")
        return Run(
            seconds=seconds,
            manifest=read_json(out / "manifest.json"),
            summary=summary,
            quantities=quantities["layouts"],
            variants=[layouts for _, layouts in quantities["variants"]],
            timeline={name: timeline[name].to_numpy() for name in timeline.column_names},
        )


def run_text(text: str, device: str, *options: str) -> Run:
    """Times a run of a scenario that is given as TOML text."""
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "scenario.toml")
        scenario.write_text(text)
        return run(scenario, device, *options)


def set_options(settings: list[str]) -> list[str]:
    """Puts `--set` before each setting."""
    return [word for setting in settings for word in ("--set", setting)]


def table(header: list[str], rows: list[list[str]]) -> str:
    """Formats a Markdown table."""
    rule = ["---"] * len(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
