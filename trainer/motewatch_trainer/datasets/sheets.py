"""Pictures of labels, for people to check by eye."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image
from motewatch_trainer.datasets.clips import Dataset
from motewatch_trainer.datasets.labels import Kind, Labels

_COLOURS = {Kind.IGNORED: (0, 200, 255), Kind.REGION: (255, 80, 255)}
_COUNTED = (80, 255, 80)
_TILE_PX, _COLUMNS, _TILES = 192, 8, 48
_GAP_PX, _PAPER = 4, 28


def outlined(picture: Image, labels: Labels, colour: tuple[int, int, int] | None = None) -> Image:
    """In place: green for what counts, amber for what is ignored, and magenta for regions."""
    for corners, kind in zip(labels.outline, labels.kind.tolist(), strict=True):
        points = np.rint((corners - 0.5).clip(-1e5, 1e5) * 16).astype(np.int32)
        cv2.polylines(picture, [points], True, colour or _COLOURS.get(kind, _COUNTED), 1, cv2.LINE_AA, shift=4)
    return picture


def enlarged(picture: Image, centre_xy: Floats, span_px: float, side_px: int) -> tuple[Image, Floats, float]:
    """The square round a point, with the shift and scale that take boxes into it. Past an edge it is black."""
    scale = side_px / span_px
    shift_xy = side_px / 2 - centre_xy * scale
    matrix = np.column_stack([np.eye(2) * scale, shift_xy + (scale - 1) / 2])
    return cv2.warpAffine(picture, matrix, (side_px, side_px), flags=cv2.INTER_CUBIC), shift_xy, scale


def span_px(size_wh: Floats) -> float:
    return max(40.0, 2.5 * float(size_wh.max()))


def save_grid(path: Path, tiles: Sequence[Image], columns: int) -> None:
    height, width = (max(tile.shape[axis] for tile in tiles) + _GAP_PX for axis in range(2))
    columns = min(columns, len(tiles))
    sheet = np.full((-(-len(tiles) // columns) * height + _GAP_PX, columns * width + _GAP_PX, 3), _PAPER, np.uint8)
    for at, tile in enumerate(tiles):
        top, left = at // columns * height + _GAP_PX, at % columns * width + _GAP_PX
        sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    path.write_bytes(cv2.imencode(".png" if path.suffix.lower() == ".png" else ".jpg", sheet)[1].tobytes())


def contact_sheet(dataset: Dataset, path: Path) -> bool:
    """Enlarged boxes from all through the dataset, smallest first. False if no box has a picture."""
    clips = [clip for clip in dataset.clips if clip.media and len(clip.timeline.frames)]
    rng, tiles = np.random.default_rng(0), []
    for clip in (clips[at] for at in np.unique(np.linspace(0, len(clips) - 1, _TILES * bool(clips)).astype(int))):
        frames, boxes = clip.timeline.frames, clip.timeline.labels
        rows = rng.choice(len(frames), min(max(_TILES // len(clips), 1), len(frames)), replace=False)
        with dataset.problems.catching(clip.media or clip.source):
            for index, frame in clip.frames(np.unique(frames[rows])):
                picture, labels = frame.bgr(), clip.timeline.at(index)
                for row in rows[frames[rows] == index]:
                    box = boxes[row : row + 1]
                    tile, shift_xy, scale = enlarged(picture, box.centre_xy[0], span_px(box.size_wh), _TILE_PX)
                    tile = np.pad(outlined(tile, labels.moved(shift_xy, scale)), ((0, 30), (0, 0), (0, 0)))
                    size = "{:.3g}x{:.3g}".format(*box.size_wh[0])
                    _write(tile, clip.name[-24:] + ("" if clip.still else f" #{index + 1}"), _TILE_PX + 12)
                    _write(tile, f"{dataset.classes[box.class_id[0]][:18]} {size}", _TILE_PX + 26)
                    tiles.append((box.size_wh.prod(), tile))
    if tiles:
        save_grid(path, [tile for _, tile in sorted(tiles, key=lambda pair: pair[0])], _COLUMNS)
    return bool(tiles)


def _write(tile: Image, text: str, baseline: int) -> None:
    cv2.putText(tile, text, (2, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.38, (235, 235, 235), 1, cv2.LINE_AA)
