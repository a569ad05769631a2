"""Draws the validation page's pictures."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from runs import Json

FOLDER = Path("docs/plots")
BLUE = "#0072b2"
ORANGE = "#d55e00"


def save(figure: Figure, name: str) -> None:
    """Writes a figure among the docs' plots, as SVG."""
    FOLDER.mkdir(exist_ok=True)
    # With a fixed salt and no date, the same figure always gives the same file.
    with matplotlib.rc_context({"svg.hashsalt": name, "svg.fonttype": "none"}):
        figure.savefig(FOLDER / f"{name}.svg", metadata={"Date": None})


def errors(by_name: dict[str, float], target: float = 0.3) -> None:
    """Draws each figure's relative error as a bar, which is orange if it misses the target."""
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    axes = figure.subplots()

    colours = [BLUE if abs(error) <= target else ORANGE for error in by_name.values()]
    axes.axvspan(-target, target, color="0.92")
    bars = axes.barh(list(by_name), list(by_name.values()), color=colours)
    axes.bar_label(bars, fmt="{:+.0%}", padding=3)

    axes.set(xlim=(-1.2, 0.5), xlabel=f"Simulated against published; the band is ±{target:.0%}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    save(figure, "errors")


def depths(key_order: Json, quotes: Json, published: dict[int, int]) -> None:
    """Draws depth over time in case B1, and against the table's size in case B4.

    `key_order` and `quotes` are the timelines of those two runs. `published` is B4's real depth,
    by the table's count of partitions.
    """
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    sawtooth, ramp = figure.subplots(1, 2)

    for layout, colour in (("mode first", ORANGE), ("date first", BLUE)):
        in_layout = key_order["layout"] == layout
        times = key_order["time"][in_layout]
        sawtooth.plot(times, key_order["depth"][in_layout], colour, lw=1, label=layout)
    sawtooth.set(title="B1: simulated", ylabel="Average depth")
    sawtooth.legend()

    ramp.plot(quotes["partitions"], quotes["depth"], BLUE, label="simulated")
    ramp.plot(list(published), list(published.values()), "o", color="black", label="published")
    ramp.set(title="B4", xlabel="Partitions")
    ramp.legend()

    save(figure, "depths")
