"""CVAT's XML, for video (tracks) and for images. Frames count from 0."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from motewatch_edge.arrays import Floats
from motewatch_edge.detection.geometry import bounds, turned
from motewatch_trainer.datasets.clips import MAX_FRAMES, Clip
from motewatch_trainer.datasets.files import VIDEO_SUFFIXES
from motewatch_trainer.datasets.problems import UnreadableError
from motewatch_trainer.datasets.reading import REGION_NAME, Reading, is_region
from motewatch_trainer.datasets.tables import to_number
from motewatch_trainer.datasets.timeline import Timeline

_LINE = "line"
_MAX_BOXES = 50_000_000


class _Key(NamedTuple):
    """One shape as it stands in the file."""

    line: int
    frame: int
    class_id: int
    ignored: bool
    outside: bool
    left: float
    top: float
    right: float
    bottom: float
    degrees: float


def read(path: Path, reading: Reading) -> Iterator[Clip]:
    meta, tracks, stills = Element("meta"), list[tuple[int, Floats]](), []
    for element in _elements(path):
        if element.tag == "meta":
            meta = element
            reading.class_ids([name.text or "" for name in meta.iterfind("*/labels/label/name")])
        elif element.tag == "track":
            if len(meta.findall("project/tasks/task")) > 1:
                raise UnreadableError(path, None, "it holds the tracks of several tasks. Export each task by itself.")
            tracks.append((_track_id(element, len(tracks)), _keys(element, path, reading)))
        elif element.tag == "tag":
            reading.problems.add("note", path, int(element.attrib[_LINE]), "a tag has no box, and is not read.")
        elif element.tag == "image":
            width, height = (int(to_number(element.get(side, "")) or 0) for side in ("width", "height"))
            timeline = _timeline(_keys(element, path, reading), None, reading)
            stills.append(reading.still(element.get("name", ""), path, timeline, (width, height) if width else None))
    yield from stills
    if tracks or not stills:
        yield _video(path, meta, tracks, reading)


def _elements(path: Path) -> Iterator[Element]:
    """The root's children, one at a time, each element with its line."""
    parser, builder, done = expat.ParserCreate(), TreeBuilder(), list[Element]()
    opened: list[Element] = []

    def end(tag: str) -> None:
        builder.end(tag)
        element = opened.pop()
        if len(opened) == 1:
            opened[0].remove(element)
            done.append(element)

    parser.StartElementHandler = lambda tag, values: opened.append(
        builder.start(tag, values | {_LINE: str(parser.CurrentLineNumber)})
    )
    parser.EndElementHandler, parser.CharacterDataHandler = end, builder.data
    with path.open("rb") as file:
        try:
            while block := file.read(2**20):
                parser.Parse(block)
                yield from done
                done.clear()
            parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise UnreadableError(path, error.lineno, f"not valid XML: {expat.ErrorString(error.code)}.") from None
    yield from done


def _track_id(track: Element, default: int) -> int:
    number = to_number(track.get("id", ""))
    return default if number is None else int(number)


def _keys(parent: Element, path: Path, reading: Reading) -> Floats:
    keys = []
    for shape in parent:
        line = int(shape.attrib[_LINE])
        ticked = {
            mark.get("name", "").casefold() for mark in shape if (mark.text or "").strip().casefold() in ("true", "1")
        }
        name = REGION_NAME if REGION_NAME in ticked else shape.get("label") or parent.get("label") or "object"
        try:
            frame = _number(shape, "frame") if parent.tag == "track" else 0
            if frame % 1 or not 0 <= frame < MAX_FRAMES:
                raise ValueError(f"frame is {frame:g}, but frames are whole numbers from 0")
            if shape.tag == "tag" and is_region(name):
                whole = 0, 0, _number(parent, "width"), _number(parent, "height"), 0
                keys.append(_Key(line, 0, int(reading.class_ids([name])[0]), False, False, *whole))
            elif shape.tag == "tag":
                reading.problems.add("note", path, line, "a tag has no box, and is not read.")
            elif shape.tag != "attribute":
                outside = shape.get("outside", "0").casefold() in ("1", "true")
                facts = line, int(frame), int(reading.class_ids([name])[0]), "ignored" in ticked, outside
                keys.append(_Key(*facts, *_extent(shape), _number(shape, "rotation", "0")))
        except ValueError as error:
            reading.problems.add("error", path, line, f"{error}. Fix or delete the {shape.tag}.")
    return np.array(keys, float).reshape(-1, len(_Key._fields))


def _extent(shape: Element) -> tuple[float, float, float, float]:
    if shape.tag == "box":
        left, top, right, bottom = (_number(shape, name) for name in ("xtl", "ytl", "xbr", "ybr"))
    elif shape.tag == "polygon":
        points = np.array(re.split("[;,]", shape.get("points", "")), float).reshape(1, -1, 2)
        left, top, right, bottom = np.nan_to_num(bounds(points)[0])
    else:
        raise ValueError("only boxes and polygons are read")
    return left, top, right, bottom


def _number(shape: Element, name: str, default: str = "") -> float:
    if (value := to_number(text := shape.get(name, default))) is None:
        raise ValueError(f"{name} should be a number, not {text[:40]!r}")
    return value


def _video(path: Path, meta: Element, tracks: list[tuple[int, Floats]], reading: Reading) -> Clip:
    def fact(place: str, default: float) -> int:
        value = to_number(meta.findtext(f".//{place}") or "")
        return int(default if value is None else min(max(value, 0), MAX_FRAMES))

    last = max((keys[:, 1].max(initial=0) for _, keys in tracks), default=0)
    step = re.search(r"step=([1-9]\d{0,6})", meta.findtext(".//frame_filter") or "")
    stop = fact("stop_frame", fact("size", last + 1) - 1) + 1
    covered = range(fact("start_frame", 0), stop, int(step[1]) if step else 1)
    if sum(max(stop - keys[:, 1].min(initial=stop), 0) for _, keys in tracks if not keys[-1:, 4].all()) > _MAX_BOXES:
        raise UnreadableError(path, None, f"its tracks come to over {_MAX_BOXES:,} boxes. Split the task.")
    filled = [_filled(keys, covered) for _, keys in tracks]
    track_id = np.repeat([number for number, _ in tracks], list(map(len, filled)))
    timeline = _timeline(np.concatenate([np.zeros((0, len(_Key._fields))), *filled]), track_id, reading)
    # The labels were often drawn on the enhanced view, but they are for the original.
    source = Path(meta.findtext(".//source") or "").name
    source = Path(source).stem if Path(source).suffix.lower() in VIDEO_SUFFIXES else source
    names = [name.removesuffix(".enhanced") for name in (source, path.stem, meta.findtext("*/name") or "") if name]
    found = ((name, reading.files.recording(name, path)) for name in names)
    name, media = next((pair for pair in found if pair[1]), (None, None))
    if media is None and not source and (media := reading.files.lone_video(path.parent)):
        name = media.stem
    size_wh = fact("original_size/width", 0), fact("original_size/height", 0)
    clip = Clip(name or names[0], path, timeline, media, length=stop, covered=covered)
    return replace(clip, size_wh=size_wh if all(size_wh) else None)


def _filled(keys: Floats, covered: range) -> Floats:
    """A row for every frame in which the track is seen. As in CVAT, it lasts until a key says that it is outside."""
    keys = keys[np.argsort(keys[:, 1], kind="stable")]
    frames, seen = keys[:, 1], keys[:, 4] == 0
    spans = np.ceil(np.diff(frames, append=covered.stop) / covered.step).clip(1).astype(int) * seen
    before = np.repeat(np.arange(len(keys)), spans)
    after = np.minimum(before + 1, len(keys) - 1)
    rows = keys[before]
    rows[:, 1] += (np.arange(len(rows)) - np.repeat(spans.cumsum() - spans, spans)) * covered.step
    change = keys[after, 5:] - keys[before, 5:]
    change[:, -1] = (change[:, -1] + 180) % 360 - 180
    gap: Floats = frames[after] - frames[before]
    share: Floats = (rows[:, 1] - frames[before]) / gap.clip(1)
    rows[:, 5:] += change * share[:, None]
    return rows


def _timeline(rows: Floats, track_id: Floats | None, reading: Reading) -> Timeline:
    lines, frames, class_id, ignored = rows[:, :4].astype(int).T
    boxes = turned(rows[:, 5:9], rows[:, 9]) if rows[:, 9].any() else rows[:, 5:9]
    return reading.timeline(lines, boxes, class_id, ignored > 0, frames, track_id)
