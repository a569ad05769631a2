"""Measures each table of the docs again, and writes it there."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import advice
import cards
import own_table
import picture
import shipped
import synthetic
import validation
from runs import PUBLISHED, run

PAGES = [
    Path(f"docs/{name}.md")
    for name in ("performance", "validation", "advise", "report", "own-table")
]


def output(*command: str) -> str:
    """Runs a command that must succeed, and returns what it printed."""
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def core(device: str) -> str:
    """Tabulates the time of the core job beside that of its peers."""
    return output(sys.executable, "benches/peers/compare.py", "--device", device)


def writes(device: str) -> str:
    """Tabulates the time of each kind of write."""
    return output("cargo", "bench", "--locked", "--bench", "writes", "--", device)


# Each section of the docs that is measured, with the function that gives its Markdown for a device.
SECTIONS: dict[str, Callable[[str], str]] = {
    "core": core,
    "writes": writes,
    "scenarios": shipped.scenarios,
    "sampling": shipped.sampling,
    "scaling": synthetic.scaling,
    "orchestrator": synthetic.orchestrator,
    "small": synthetic.small,
    "traffic": synthetic.traffic,
    "kernels": synthetic.kernels,
    "engines": cards.engines,
    "devices": cards.devices,
    "lineitem": own_table.lineitem,
    "calibration": own_table.calibration,
    "importing": own_table.importing,
    "cases": validation.cases,
    "pruning": validation.pruning,
    "trickle": validation.trickle,
    "advice": advice.advice,
    "regret": advice.regret,
    "searching": advice.searching,
    "picture": picture.picture,
}


def describe_host() -> str:
    """Names this machine's processor, its widest vector instructions, and its memory."""
    cpuinfo = Path("/proc/cpuinfo").read_text()
    cpu = dict(re.findall(r"^([^\t]+)\t+: (.*)$", cpuinfo, re.MULTILINE))
    vectors = next((name for name in ("avx512f", "avx2") if name in cpu["flags"]), "").upper()
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{cpu['model name']} (family {cpu['cpu family']}, {vectors}), {memory_gib:.0f} GiB"


def describe_hardware(device: str) -> str:
    """Names the device that a small run uses, and its host. A software GPU ends the program."""
    used = run(synthetic.KEY_ORDER, device, *synthetic.MILLION_ROWS).device
    if used["software_adapter"]:
        sys.exit(f"{used['name']} emulates a GPU, so its times would say nothing of one")

    driver = f", {used['driver']}" if used["driver"] else ""
    return f"{used['name']}{driver}; {describe_host()}"


def publish_section(name: str, device: str, hardware: str) -> None:
    """Measures a section, and writes it between its marks in the docs.

    The marks name a device, so a section that no page has for this device is not measured.
    """
    marks = re.compile(f"(<!-- {name} {device} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in PAGES:
        if not marks.search(page.read_text()):
            continue

        print(f"== {name}", flush=True)
        figures = SECTIONS[name](device)
        caption = f"`benches/publish --device {device} {name}`, on {hardware}."

        # The page is read again, since it may have been edited during a long measurement.
        before, start_mark, end_mark, after = marks.split(page.read_text())
        page.write_text(f"{before}{start_mark}{figures}\n\n{caption}\n{end_mark}{after}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--keep", action="store_true", help="reuse the published scenario results")
    options = parser.parse_args()

    unknown = set(options.sections) - set(SECTIONS)
    if unknown:
        parser.error(f"no section is named {', '.join(unknown)}")
    return options


def main() -> None:
    options = parse_options()
    hardware = describe_hardware(options.device)

    for name in options.sections or SECTIONS:
        if name == "scenarios" and not options.keep:
            shutil.rmtree(PUBLISHED / options.device, ignore_errors=True)
        publish_section(name, options.device, hardware)


if __name__ == "__main__":
    main()
