"""Writes CVAT's XML 1.1: a file of tracks for each clip, and one file for all the stills."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Mask
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.reading import REGION_NAME, is_region
from motewatch_trainer.datasets.writing import Writing

_IGNORED = (
    "<attribute><name>ignored</name><mutable>True</mutable><input_type>checkbox</input_type>"
    "<default_value>false</default_value><values>false</values></attribute>"
)


def write(clips: list[Clip], folder: Path, writing: Writing) -> list[Clip]:
    for clip in clips:
        if not clip.still:
            write_tracks(folder / f"{clip.name}.xml", clip, writing.classes, writing.media(clip, folder))
    stills = list(writing.stills([clip for clip in clips if clip.still], folder / "images"))
    if stills:
        images = (line for number, still in enumerate(stills) for line in _image(number, still, writing.classes))
        _save(folder / "annotations.xml", writing.classes, f"<size>{len(stills)}</size><mode>annotation</mode>", images)
    return [clip for clip in clips if not clip.still] + stills


def write_tracks(path: Path, clip: Clip, classes: Sequence[str], source: str, keys: Mask | None = None) -> None:
    """`keys` picks the boxes that are key frames, which are all that CVAT takes in. By default all are."""
    facts = f"<name>{escape(clip.name)}</name><size>{clip.length}</size><mode>interpolation</mode>"
    facts += f"<start_frame>0</start_frame><stop_frame>{clip.length - 1}</stop_frame><source>{escape(source)}</source>"
    if clip.size_wh:
        facts += "<original_size><width>{}</width><height>{}</height></original_size>".format(*clip.size_wh)
    _save(
        path, classes, facts, _tracks(clip, classes, np.ones(len(clip.timeline.frames), bool) if keys is None else keys)
    )


def _save(path: Path, classes: Sequence[str], facts: str, body: Iterable[str]) -> None:
    names = [*classes] if any(map(is_region, classes)) else [*classes, REGION_NAME]
    labels = "".join(f"\n    <label><name>{escape(n)}</name><attributes>{_IGNORED}</attributes></label>" for n in names)
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n')
        file.write(f"  <meta><task>{facts}<labels>{labels}\n  </labels></task></meta>\n")
        file.writelines(f"  {line}\n" for line in body)
        file.write("</annotations>\n")


def _image(number: int, still: Clip, classes: Sequence[str]) -> Iterator[str]:
    name, labels = still.media.name if still.media else f"{still.name}.jpg", still.timeline.labels
    size = ' width="{}" height="{}"'.format(*still.size_wh) if still.size_wh else ""
    yield f'<image id="{number}" name={quoteattr(name)}{size}>'
    for row, shape in enumerate(_shapes(labels)):
        yield _box(f"label={quoteattr(classes[labels.class_id[row]])}", shape, labels.kind[row])
    yield "</image>"


def _tracks(clip: Clip, classes: Sequence[str], keys: Mask) -> Iterator[str]:
    frames, labels = clip.timeline.frames, clip.timeline.labels
    shapes, spare_ids, used = _shapes(labels), count(labels.track_id.max(initial=-1) + 1), set()
    order = np.lexsort([frames, labels.class_id, labels.track_id])
    # A CVAT track has one class and one box a frame, and a box of no known track stands alone.
    ends = (np.diff(labels.track_id[order]) != 0) | (np.diff(labels.class_id[order]) != 0)
    ends |= (np.diff(frames[order]) == 0) | (labels.track_id[order][1:] < 0)
    for rows in np.split(order, np.flatnonzero(ends) + 1) if len(order) else ():
        track_id, class_id = (column.item(rows.item(0)) for column in (labels.track_id, labels.class_id))
        used.add(track_id := next(spare_ids) if track_id < 0 or track_id in used else track_id)
        yield f'<track id="{track_id}" label={quoteattr(classes[class_id])}>'
        for row, following in zip(rows, [*frames[rows[1:]], clip.length], strict=True):
            yield _box(f'frame="{frames[row]}" outside="0" keyframe="{keys[row]:d}"', shapes[row], labels.kind[row])
            if following > frames[row] + 1:
                yield _box(f'frame="{frames[row] + 1}" outside="1" keyframe="1"', shapes[row], labels.kind[row])
        yield "</track>"


def _shapes(labels: Labels) -> Floats:
    """Left, top, right, bottom and a turn in degrees. Four corners become the smallest rectangle round them."""
    shapes = np.column_stack([labels.xyxy, np.zeros(len(labels))])
    for row, corners in enumerate(() if labels.corners is None else labels.corners):
        (x, y), (width, height), degrees = cv2.minAreaRect(corners.astype(np.float32))
        shapes[row] = x - width / 2, y - height / 2, x + width / 2, y + height / 2, degrees % 360
    return shapes


def _box(facts: str, shape: Floats, kind: int) -> str:
    values = zip(("xtl", "ytl", "xbr", "ybr", "rotation"), shape.round(4).tolist(), strict=True)
    place = " ".join(f'{name}="{value}"' for name, value in values if value or name != "rotation")
    ignored = f'<attribute name="ignored">{"true" if kind == Kind.IGNORED else "false"}</attribute>'
    return f'  <box {facts} occluded="0" {place}>{ignored}</box>'
