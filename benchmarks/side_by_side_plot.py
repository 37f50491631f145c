"""Accuracy against speed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter


def plot(rows: Mapping[str, Mapping[str, Any]], ours: str, path: Path) -> None:
    figure = Figure((8, 4.2), dpi=110, layout="constrained")
    axes = figure.subplots()
    for name, row in rows.items():
        fps, colour = 1000 / row["ms"], "#0b7a5b" if name == ours else "#555555"
        if "ap" not in row:
            axes.axvline(fps, color=colour, linestyle=":", linewidth=1)
            axes.annotate(f"{name}, timed only", (fps, 0.02), (4, 0), textcoords="offset points", color=colour)
            continue
        axes.plot([fps, fps], [row["ap_alone"], row["ap"]], color=colour, linewidth=1)
        axes.plot(fps, row["ap_alone"], "o", color=colour, markerfacecolor="white", markersize=6)
        axes.plot(fps, row["ap"], "o", color=colour, markersize=8)
        top = max(row["ap"], row["ap_alone"])
        axes.annotate(name, (fps, top), (0, 8), textcoords="offset points", ha="center", color=colour)
    axes.set(xscale="log", ylim=(0, 1.03), xlabel="1080p frames a second on one core", ylabel="mean AP on unseen sites")
    axes.set_title("Filled: with the tracker. Hollow: without.", fontsize=9, loc="right", color="#555555")
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.margins(x=0.1)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)
