"""A batch as a picture."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from torch import Tensor

from motewatch_edge.detection.geometry import turned
from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.datasets.sheets import outlined, save_grid

_SHEET_PX, _LEAST_PX, _MOST_PICTURES = 2000, 192, 32


def save_preview(path: Path, planes: Tensor, labels: Tensor, spec: StackSpec) -> None:
    """Three of a stack's frames are shown as red, green and blue, so whatever moves has coloured fringes."""
    if spec.colour == "rgb" and len(spec.offsets_s) == 1:
        shown = [0, 1, 2]
    else:
        times_s = np.array([-0.5, 0, 0.5]) + spec.lookahead_s - 0.5
        apart_s = np.subtract.outer(times_s, spec.offsets_s)
        frames = np.abs(apart_s).argmin(axis=1)
        shown = (frames * spec.planes_per_frame + spec.planes_per_frame // 2).tolist()
    zoom, tiles = -(-_LEAST_PX // planes.shape[-1]), []
    for stack, table in zip(planes[:_MOST_PICTURES].cpu().numpy(), labels.cpu().numpy(), strict=False):
        rows = table[table[:, 4] > 0]
        x, y, width, height, kind = rows[:, :5].T
        boxes = np.column_stack([x - width / 2, y - height / 2, x + width / 2, y + height / 2]) * zoom
        picture = cv2.resize(np.dstack(stack[shown[::-1]]), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
        corners = turned(boxes, np.degrees(rows[:, 6:].sum(axis=1)))  # Upright rows have no such column.
        tiles.append(
            outlined(picture, replace(Labels.from_rows(np.column_stack([boxes, kind, kind])), corners=corners))
        )
    save_grid(path, tiles, max(min(_SHEET_PX // tiles[0].shape[1], 8), 1))
