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
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def core(device: str) -> str:
    return output(sys.executable, "benches/peers/compare.py", "--device", device)


def writes(device: str) -> str:
    return output("cargo", "bench", "--locked", "--bench", "writes", "--", device)


SECTIONS: dict[str, Callable[[str], str]] = {
    section.__name__: section
    for section in (
        *(core, writes, shipped.scenarios, shipped.sampling, synthetic.scaling),
        *(synthetic.orchestrator, synthetic.small, synthetic.traffic, synthetic.kernels),
        *(own_table.lineitem, own_table.calibration, own_table.importing),
        *(validation.cases, validation.pruning, validation.trickle),
        *(advice.advice, advice.regret, advice.searching, picture.picture),
    )
}


def hardware(device: str) -> str:
    used = run(synthetic.KEY_ORDER, device, *synthetic.MILLION).device
    if used["software_adapter"]:
        sys.exit(f"{used['name']} emulates a GPU, so its times would say nothing of one")
    cpu = dict(re.findall(r"^([^\t]+)\t+: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    vectors = next(name for name in ("avx512f", "avx2", "") if name in cpu["flags"]).upper()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    host = f"{cpu['model name']} (family {cpu['cpu family']}, {vectors}), {memory:.0f} GiB"
    return f"{used['name']}{', ' + used['driver'] if used['driver'] else ''}; {host}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--keep", action="store_true", help="reuse the published scenario results")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is named {', '.join(unknown)}")
    machine = hardware(options.device)
    for name in options.sections or SECTIONS:
        if name == "scenarios" and not options.keep:
            shutil.rmtree(PUBLISHED / options.device, ignore_errors=True)
        # The pages say which sections each device has.
        marks = re.compile(f"(<!-- {name} {options.device} -->\n).*?(<!-- end -->)", re.DOTALL)
        for page in (page for page in PAGES if marks.search(page.read_text())):
            print(f"== {name}", flush=True)
            figures = SECTIONS[name](options.device)
            command = f"`benches/publish --device {options.device} {name}`, on {machine}."
            before, start, end, after = marks.split(page.read_text())
            page.write_text(f"{before}{start}{figures}\n\n{command}\n{end}{after}")


if __name__ == "__main__":
    main()
