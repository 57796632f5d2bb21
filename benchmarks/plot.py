"""A bar for each subject's median, with a dot for each round."""

import statistics
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.rounds import Figures


def draw(figures: Figures, title: str, path: Path) -> None:
    medians = dict(
        sorted(((name, statistics.median(each)) for name, each in figures.items()), key=lambda pair: pair[1])
    )
    axes = (figure := Figure(figsize=(7, 2.6), layout="constrained")).subplots()
    axes.barh(
        list(medians), list(medians.values()), color=["#2563eb" if name == "Remit" else "#b6bcc6" for name in medians]
    )
    for name, rounds in figures.items():
        axes.plot(rounds, [name] * len(rounds), ".", color="#1f2937")
        axes.annotate(f"{medians[name]:,.0f}", (max(rounds), name), (8, 0), textcoords="offset points", va="center")
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0.1)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "remit"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
