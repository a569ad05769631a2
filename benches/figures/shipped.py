"""Measures what a run of each shipped scenario takes, and how far a sample of it is off."""

from pathlib import Path

from runs import (
    PUBLISHED,
    Json,
    RefusedError,
    clustersim,
    orchestrator_share,
    read_json,
    run,
    table,
)

SCENARIOS = sorted(Path("scenarios").glob("*.toml"))
# These scenarios are too large to run whole, so they always run with these options.
SAMPLED = {"hundred-terabytes": ["--sample", "1000"]}
# A sample leaves about this many rows in a partition.
SAMPLE_ROWS = 200
# A sampled layout is off if any of its figures has a greater relative error than this.
TOLERANCE = 0.05
GIB = 2**30


def scenario_row(path: Path, device: str) -> list[str]:
    """Describes a scenario's published run. If it has none, it is run and published first."""
    options = SAMPLED.get(path.stem, [])
    folder = PUBLISHED / device / path.stem
    if not folder.exists():
        run(path, device, *options, keep=folder)

    manifest = read_json(folder / "manifest.json")
    seconds = manifest["wall_seconds"]
    rows_rewritten = manifest["device"]["rows_sorted"]
    peak_bytes = manifest["peak_memory_bytes"]
    disk_bytes = manifest["device"]["disk_bytes"]
    predicted_bytes = clustersim("check", str(path), *options)["memory_bytes"]

    space = f"{peak_bytes / GIB:.2f}"
    if disk_bytes:
        space += f", and {disk_bytes / GIB:.0f} on disk"

    return [
        " ".join([path.stem, *options]),
        f"{seconds:.1f}",
        f"{rows_rewritten / 1e9:.2f}",
        f"{rows_rewritten / 1e6 / seconds:.0f}",
        f"{orchestrator_share(manifest):.0%}",
        space,
        f"{predicted_bytes / peak_bytes - 1:+.0%}" if device == "cpu" else "",
    ]


def scenarios(device: str) -> str:
    """Tabulates the time and the memory that each shipped scenario takes."""
    rows = []
    for path in SCENARIOS:
        row = scenario_row(path, device)
        print(*row, flush=True)
        rows.append(row)

    header = ["Scenario", "Seconds", "Billion rows rewritten", "Million a second", "Orchestrator"]
    return table([*header, "Peak GiB", "`check` is off by"], rows)


def figures(layout: Json) -> dict[str, list[float]]:
    """Returns the figures of a layout's summary that a sample should get right, by their kind."""
    information = layout["clustering_information"]
    credits = dict(layout["credits"])
    credits["clustering"] += layout["owed"]["credits"]

    return {
        "depth": [information["average_depth"]] if information else [],
        "scans": [query["partitions_scanned"] for query in layout["queries"]],
        "credits": list(credits.values()),
    }


def relative_error(truth: float, estimate: float) -> float:
    """Returns the size of the relative error. Any positive estimate of zero is wholly wrong."""
    if truth == 0:
        return float(estimate > 0)
    return abs(estimate / truth - 1)


def worst_errors(exact: Json, sampled: Json) -> dict[str, float]:
    """Returns a sampled layout's worst error among the figures of each kind."""
    estimates = figures(sampled)
    return {
        kind: max(map(relative_error, truths, estimates[kind]), default=0)
        for kind, truths in figures(exact).items()
    }


def is_doubted(layout: Json, warnings: list[str]) -> bool:
    """Says whether a run warned that its sample may mislead, about this layout or its key."""
    information = layout["clustering_information"] or {}
    # A layout without a key gets one that no warning names.
    key = information.get("cluster_by_keys", "?").removeprefix("LINEAR")

    phrases = [f"layout `{layout['name']}`: the sample", f"the key {key} repeat"]
    return any(phrase in warning for phrase in phrases for warning in warnings)


def accuracy_cells(exact: Json, sampled: Json) -> list[str]:
    """Formats a sampled summary's worst errors, and how well its warnings foretold them."""
    errors = list(map(worst_errors, exact["layouts"], sampled["layouts"]))
    worst = [max(layout[kind] for layout in errors) for kind in ("depth", "scans", "credits")]

    # These are sets of the layouts' indexes.
    off = {index for index, layout in enumerate(errors) if max(layout.values()) > TOLERANCE}
    warned = {
        index
        for index, layout in enumerate(sampled["layouts"])
        if is_doubted(layout, sampled["warnings"])
    }

    return [
        *(f"{error:.1%}" for error in worst),
        f"{len(off)} of {len(errors)}",
        str(len(warned & off)),
        str(len(warned - off)),
    ]


def sampling(device: str) -> str:
    """Tabulates how far a sample of each scenario is from its published exact run."""
    rows = []
    for path in SCENARIOS:
        if path.stem in SAMPLED:
            continue

        exact = read_json(PUBLISHED / device / path.stem / "summary.json")
        one_in = clustersim("check", str(path))["rows_per_partition"] // SAMPLE_ROWS
        row = [path.stem, str(one_in)]
        try:
            sampled = run(path, device, "--sample", str(one_in))
        except RefusedError:
            row += ["refused", "", "", "", "", "", ""]
        else:
            row += [f"{sampled.seconds:.1f}", *accuracy_cells(exact, sampled.summary)]
            print(*row, flush=True)
        rows.append(row)

    header = ["Scenario", "N", "Seconds", "Depth", "Scans", "Credits"]
    header += [f"Layouts over {TOLERANCE:.0%}", "Of those, warned", "Warned needlessly"]
    return table(header, rows)
