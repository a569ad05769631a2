"""Measures what a GPU adds: to the engine alone, and to whole runs."""

import subprocess
import sys
from pathlib import Path

from runs import BINARY, Run, run, set_options, table

DEVICES = ("cpu", "gpu", "auto")
# The shipped scenarios that the host's work would keep running for minutes are cut short.
SETTINGS = {
    "late-orders": ["end=14 days"],
    "many-loads": ["end=100000 minutes"],
}
# This one runs only as a sample, in which nearly all the work is the host's.
LEFT_OUT = {"hundred-terabytes"}


def engines(device: str) -> str:
    """Gives the table that `clustersim bench` prints."""
    command = [BINARY, "bench", "--device", device]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def digests(result: Run) -> list[str]:
    return [layout["digest"] for layout in result.summary["layouts"]]


def scenario_row(path: Path) -> list[str]:
    """Times a scenario on each device. Results that differ end the program."""
    settings = SETTINGS.get(path.stem, [])
    cpu, gpu, auto = (run(path, device, *set_options(settings)) for device in DEVICES)
    if not digests(cpu) == digests(gpu) == digests(auto):
        sys.exit(f"the devices disagree on {path}")

    used_card = auto.device["engine"] == "gpu"
    share_on_card = 1 - auto.device["share_left_to_cpu"] if used_card else 0
    host_seconds = gpu.manifest["wall_seconds"] - gpu.device["seconds"]
    return [
        ", ".join([path.stem, *settings]),
        *(f"{result.seconds:.2f}" for result in (cpu, gpu, auto)),
        f"{share_on_card:.0%}",
        f"{host_seconds:.1f}",
        f"{gpu.device['read_backs']:,}",
    ]


def devices(_device: str) -> str:
    """Tabulates the time of the shipped scenarios on each device."""
    rows = []
    for path in sorted(Path("scenarios").glob("*.toml")):
        if path.stem not in LEFT_OUT:
            rows.append(scenario_row(path))
            print(*rows[-1], flush=True)

    header = ["Scenario", *(f"`{device}`" for device in DEVICES), "Rows on the card, `auto`"]
    return table([*header, "Outside the engine, `gpu`", "Trips, `gpu`"], rows)
