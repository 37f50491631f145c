"""One HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from motewatch_edge.arrays import Image
from motewatch_trainer.evaluation.mistakes import false_alarms, misses
from motewatch_trainer.metrics.curve import Curve
from motewatch_trainer.metrics.pool import Pool

_CURVE_POINTS = 300
_ILLUSTRATED_DOMAINS = 24


def write_report(path: Path, scores: Mapping[str, Any], pools: Mapping[str, Pool]) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters |= {"jpeg": _jpeg, "line": _line, "figure": figure}
    shown = list(pools.items())[:_ILLUSTRATED_DOMAINS]
    mistakes = {name: {"misses": misses(pool), "false alarms": false_alarms(pool)} for name, pool in shown}
    page = pages.get_template("report.html").render(**scores, pools=pools, mistakes=mistakes)
    path.write_text(page, encoding="utf-8", errors="replace")


def figure(value: float | None, decimals: int = 3) -> str:
    return "-" if value is None else f"{value:,.{decimals}f}"


def _jpeg(image: Image) -> str:
    return "data:image/jpeg;base64," + b64encode(cv2.imencode(".jpg", image)[1].tobytes()).decode()


def _line(curve: Curve) -> str:
    """The points of a polyline in a square of 100, with recall across and precision upwards."""
    _, precision, recall = curve.points
    if not len(recall):
        return ""
    kept = np.unique(np.linspace(0, len(recall) - 1, _CURVE_POINTS).astype(int))
    edges = np.append(0, recall[kept])
    xs, ys = np.append(np.repeat(edges, 2)[1:-1], edges[-1]), np.append(np.repeat(precision[kept], 2), 0)
    return " ".join(f"{100 * x:.2f},{100 - 100 * y:.2f}" for x, y in zip(xs, ys, strict=True))
