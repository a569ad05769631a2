"""The validation page's pictures."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from runs import Json

FOLDER = Path("docs/plots")
SIMULATED, PUBLISHED, MISS = "#0072b2", "black", "#d55e00"


def save(figure: Figure, name: str) -> None:
    FOLDER.mkdir(exist_ok=True)
    # The same figures then give the same file.
    with matplotlib.rc_context({"svg.hashsalt": name, "svg.fonttype": "none"}):
        figure.savefig(FOLDER / f"{name}.svg", metadata={"Date": None})


def errors(by_name: dict[str, float], target: float = 0.3) -> None:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    axes = figure.subplots()
    colours = [SIMULATED if abs(error) <= target else MISS for error in by_name.values()]
    axes.axvspan(-target, target, color="0.92")
    bars = axes.barh(list(by_name), list(by_name.values()), color=colours)
    axes.bar_label(bars, fmt="{:+.0%}", padding=3)
    axes.set(xlim=(-1.2, 0.5), xlabel=f"Simulated against published; the band is ±{target:.0%}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    save(figure, "errors")


def depths(key_order: Json, quotes: Json, published: dict[int, int]) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    sawtooth, ramp = figure.subplots(1, 2)
    for layout, colour in (("mode first", MISS), ("date first", SIMULATED)):
        own = key_order["layout"] == layout
        sawtooth.plot(key_order["time"][own], key_order["depth"][own], colour, lw=1, label=layout)
    sawtooth.set(title="B1: simulated", ylabel="Average depth")
    ramp.plot(quotes["partitions"], quotes["depth"], SIMULATED, label="simulated")
    ramp.plot(list(published), list(published.values()), "o", color=PUBLISHED, label="published")
    ramp.set(title="B4", xlabel="Partitions")
    sawtooth.legend()
    ramp.legend()
    save(figure, "depths")
