"""Every shipped scenario: what a run takes, and how far a sample of it is off."""

import json
from pathlib import Path

from runs import PUBLISHED, Json, RefusedError, clustersim, orchestrator_share, run, table

SCENARIOS = sorted(Path("scenarios").glob("*.toml"))
# Too large to run whole.
SAMPLED = {"hundred-terabytes": ["--sample", "1000"]}
SAMPLE_ROWS = 200
TOLERANCE = 0.05
GIB = 2**30


def scenarios(device: str) -> str:
    """Runs those that have no published result."""
    rows = []
    for path in SCENARIOS:
        options, folder = SAMPLED.get(path.stem, []), PUBLISHED / device / path.stem
        if not folder.exists():
            run(path, device, *options, keep=folder)
        manifest = json.loads((folder / "manifest.json").read_text())
        peak, seconds = manifest["peak_memory_bytes"], manifest["wall_seconds"]
        predicted = clustersim("check", str(path), *options)["memory_bytes"]
        rewritten, disk = manifest["device"]["rows_sorted"], manifest["device"]["disk_bytes"]
        rows.append(
            [
                " ".join([path.stem, *options]),
                f"{seconds:.1f}",
                f"{rewritten / 1e9:.2f}",
                f"{rewritten / 1e6 / seconds:.0f}",
                f"{orchestrator_share(manifest):.0%}",
                f"{peak / GIB:.2f}" + (f", and {disk / GIB:.0f} on disk" if disk else ""),
                f"{predicted / peak - 1:+.0%}" if device == "cpu" else "",
            ]
        )
        print(*rows[-1], flush=True)
    header = ["Scenario", "Seconds", "Billion rows rewritten", "Million a second", "Orchestrator"]
    return table([*header, "Peak GiB", "`check` is off by"], rows)


def figures(layout: Json) -> dict[str, list[float]]:
    information, credits = layout["clustering_information"], dict(layout["credits"])
    credits["clustering"] += layout["owed"]["credits"]
    return {
        "depth": [information["average_depth"]] if information else [],
        "scans": [query["partitions_scanned"] for query in layout["queries"]],
        "credits": list(credits.values()),
    }


def errors(exact: Json, sampled: Json) -> dict[str, float]:
    """The worst of each kind in one layout."""

    def error(truth: float, estimate: float) -> float:
        return abs(estimate / truth - 1) if truth else float(estimate > 0)

    estimates = figures(sampled)
    return {
        kind: max(map(error, truths, estimates[kind]), default=0)
        for kind, truths in figures(exact).items()
    }


def is_doubted(layout: Json, warnings: list[str]) -> bool:
    key = (layout["clustering_information"] or {}).get("cluster_by_keys", "LINEAR?")
    marks = [
        f"layout `{layout['name']}`: the sample",
        f"the key {key.removeprefix('LINEAR')} repeat",
    ]
    return any(mark in warning for mark in marks for warning in warnings)


def sampling(device: str) -> str:
    """Holds each against its published exact run."""
    rows = []
    for path in (path for path in SCENARIOS if path.stem not in SAMPLED):
        exact = json.loads((PUBLISHED / device / path.stem / "summary.json").read_text())
        one_in = clustersim("check", str(path))["rows_per_partition"] // SAMPLE_ROWS
        rows.append([path.stem, str(one_in)])
        try:
            done = run(path, device, "--sample", str(one_in))
        except RefusedError:
            rows[-1] += ["refused", *[""] * 6]
            continue
        layouts = done.summary["layouts"]
        each = list(map(errors, exact["layouts"], layouts))
        off = [max(own.values()) > TOLERANCE for own in each]
        said = [is_doubted(layout, done.summary["warnings"]) for layout in layouts]
        rows[-1] += [
            f"{done.seconds:.1f}",
            *(f"{max(own[kind] for own in each):.1%}" for kind in ("depth", "scans", "credits")),
            f"{sum(off)} of {len(off)}",
            str(sum(map(min, off, said))),
            str(sum(said) - sum(map(min, off, said))),
        ]
        print(*rows[-1], flush=True)
    header = ["Scenario", "N", "Seconds", "Depth", "Scans", "Credits", "Layouts over 5%"]
    return table([*header, "Of those, warned", "Warned needlessly"], rows)
