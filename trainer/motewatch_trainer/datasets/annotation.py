"""Aids to labelling: a view in which the smallest movements show, and the model's tracks to correct."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image, Ints, Mask
from motewatch_edge.detection.detections import NO_TRACK
from motewatch_edge.detection.detector import Detector
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.spec import StackSpec
from motewatch_edge.stacks.stacker import Stack, Stacker
from motewatch_edge.video.frame import Frame
from motewatch_edge.video.recordings import Recording
from motewatch_edge.video.writer import VideoWriter
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.formats.cvat_writer import write_tracks
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.timeline import Timeline
from motewatch_trainer.datasets.writing import Writing
from motewatch_trainer.errors import DataError

_STACK = StackSpec(offsets_s=(0, -0.5, 0.5))
_BRIGHTER, _DARKER = (0, 40, 255), (255, 255, 0)
_KEY_TOLERANCE_PX = 1.0


def annotate(recording: Recording, model: Model, out: Path, gain: float, report: Callable[[int], None]) -> Clip:
    """Write NAME.enhanced.mp4 and NAME.xml beside a link to the original, so that `out` is a dataset."""
    name = recording.path.resolve().name if recording.path.is_dir() else recording.path.stem
    view, tracks = out / f"{name}.enhanced.mp4", out / f"{name}.xml"
    if tracks.exists():
        raise DataError(f"{tracks} exists, and may hold corrections. Choose another --out, or delete it.")
    rows: dict[int, list[tuple[float, ...]]] = defaultdict(list)
    times_s, size_wh = list[float](), None

    def tracked() -> Iterator[Frame]:
        nonlocal size_wh
        for result in Detector(model).run(recording):
            size_wh, found = size_wh or result.frame.size_wh, result.detections[result.detections.track_id != NO_TRACK]
            for one, centre_xy in zip(found, found.centre_xy, strict=True):
                # A track is reported only once it is confirmed, which is some frames after it began.
                if one.track_id not in rows and (origin := result.open_tracks.get(one.track_id)):
                    first_xyxy = one.xyxy + np.tile(origin[1:] - centre_xy, 2)
                    rows[one.track_id].append((bisect_left(times_s, origin[0]), one.class_id, *first_xyxy))
                rows[one.track_id].append((len(times_s), one.class_id, *one.xyxy))
            times_s.append(result.time_s)
            report(len(times_s))
            yield result.frame

    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out, prefix=".") as scratch:
        with VideoWriter(Path(scratch) / view.name, recording.fps, {"crf": "16", "preset": "superfast"}) as video:
            for stack in Stacker(_STACK).run(tracked()):
                video.write(enhanced(stack, gain), stack.frame.time_s)
        timeline, keys = _tracks({track_id: np.array(seen) for track_id, seen in rows.items()})
        clip = Clip(name, tracks, timeline, recording.path, size_wh=size_wh, fps=recording.fps, length=len(times_s))
        original = out / (name if recording.path.is_dir() else recording.path.name)
        if not original.exists():
            Writing(out, ()).media(clip, out)
        elif not original.samefile(recording.path):
            raise DataError(f"{original} is another video of the same name. Choose another --out.")
        write_tracks(Path(scratch) / tracks.name, clip, model.metadata.classes, original.name, keys)
        for path in (view, tracks):
            (Path(scratch) / path.name).replace(path)
    return clip


def enhanced(stack: Stack, gain: float) -> Image:
    """Red where the frame is brighter than both half a second before and after, and cyan where it is darker.

    Asking for both marks an object only where it is now, and not where it was or will be.
    """
    now, before, after = stack.planes
    picture = cv2.convertScaleAbs(stack.frame.bgr(), alpha=0.8)
    changes = cv2.subtract(now, cv2.max(before, after)), cv2.subtract(cv2.min(before, after), now)
    for change, colour in zip(changes, (_BRIGHTER, _DARKER), strict=True):
        amplified = cv2.GaussianBlur(cv2.convertScaleAbs(change, alpha=4), (3, 3), 0)
        noise = 2 + 2.5 * float(np.percentile(amplified[::7, ::7], 95))
        opacity = cv2.dilate(cv2.addWeighted(amplified, gain / 4, amplified, 0, -noise * gain / 4), np.ones((3, 3)))
        if (points := cv2.findNonZero(opacity)) is not None:
            xs, ys = points.reshape(-1, 2).astype(int).T
            share = opacity[ys, xs, None] / np.float32(255)
            picture[ys, xs] = picture[ys, xs] * (1 - share) + share * np.array(colour, np.float32)
    return picture


def _tracks(seen: dict[int, Floats]) -> tuple[Timeline, Mask]:
    """Each track runs straight between a few key frames, since a key in every frame is a chore to correct."""
    parts, frames, keys = [], [np.zeros(0, int)], [np.zeros(0, bool)]
    for track_id, rows in seen.items():
        knots = rows[_knots(rows[:, 0], (rows[:, 2:4] + rows[:, 4:]) / 2)]
        indices = np.arange(int(rows[0, 0]), int(rows[-1, 0]) + 1)
        xyxy = np.column_stack([np.interp(indices, knots[:, 0], side) for side in knots[:, 2:].T]).round(2)
        class_id = np.bincount(rows[:, 1].astype(int)).argmax()
        parts.append(Labels(xyxy, *(np.full(len(xyxy), value) for value in (Kind.LOOSE, track_id, class_id))))
        frames.append(indices)
        keys.append(np.isin(indices, knots[:, 0]))
    timeline = Timeline.of(np.concatenate(frames), Labels.joined(parts), np.arange(sum(map(len, parts))))
    return timeline, np.concatenate(keys)[timeline.lines]


def _knots(frames: Floats, centre_xy: Floats) -> Ints:
    """Douglas and Peucker's simplification, with the error measured at each frame."""
    kept, spans = {0, len(frames) - 1}, [(0, len(frames) - 1)]
    while spans:
        first, last = spans.pop()
        share = (frames[first : last + 1, None] - frames[first]) / max(frames[last] - frames[first], 1)
        errors = np.abs(centre_xy[first] + share * (centre_xy[last] - centre_xy[first]) - centre_xy[first : last + 1])
        if errors.max() > _KEY_TOLERANCE_PX:
            kept.add(worst := first + int(errors.max(axis=1).argmax()))
            spans += [(first, worst), (worst, last)]
    return np.array(sorted(kept))
