"""What is checked of every clip, whatever its format."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from motewatch_edge.arrays import Mask
from motewatch_edge.video.pictures import PictureSequence
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.problems import Problems, UnreadableError
from motewatch_trainer.datasets.reading import picture_size


def measured(clip: Clip) -> Clip:
    """With the size, rate and length that its pictures really have."""
    if clip.media is None:
        return replace(clip, length=clip.length or int(clip.timeline.frames.max(initial=-1)) + 1)
    if clip.still:
        size_wh, fps, length = picture_size(clip.media), clip.fps, 1
    else:
        recording = clip.recording
        if isinstance(recording, PictureSequence):
            _check_numbering(clip, recording.paths)
        size_wh, fps, length = next(iter(recording)).size_wh, recording.fps, recording.count_frames()
    # A video for labelling may have been padded to even sides.
    if clip.size_wh and np.abs(np.subtract(clip.size_wh, size_wh)).max() > 1:
        sizes = "{}x{}".format(*clip.size_wh), "{}x{}".format(*size_wh)
        raise UnreadableError(clip.source, None, f"the labels are for {sizes[0]} px, but {clip.media} is {sizes[1]}.")
    return replace(clip, size_wh=size_wh, fps=fps, length=length)


def checked(clip: Clip, problems: Problems) -> Clip:
    """Without the boxes that make no sense, and with those that cannot be found ignored. Each is reported."""
    timeline = clip.timeline
    frames, labels, place = timeline.frames, timeline.labels, (clip.source, timeline.lines)
    size_wh = labels.size_wh

    def size(row: int) -> str:
        return f"box is {size_wh[row, 0]:g} by {size_wh[row, 1]:g}{' px' * clip.in_pixels}"

    inverted, late = (size_wh < 0).any(axis=1), frames >= clip.length
    problems.flag("error", *place, inverted & labels.counted, lambda row: f"{size(row)}. Fix or delete it.")
    problems.flag("error", *place, late, lambda _: f"the box lies after the last of the clip's {clip.length} frames.")
    flat = (size_wh == 0).any(axis=1) & labels.counted & ~inverted
    problems.flag("warning", *place, flat, lambda row: f"{size(row)}, and is ignored. Fix or delete it.")
    outside: Mask = np.zeros(len(labels), bool)
    if picture_wh := clip.size_wh:
        outside = ((labels.xyxy[:, :2] >= picture_wh) | (labels.xyxy[:, 2:] <= 0)).max(axis=1)
        outside &= labels.counted & ~flat & ~inverted
        complaint = "box lies outside the {}x{} picture, and is ignored. Fix or delete it.".format(*picture_wh)
        problems.flag("warning", *place, outside, lambda _: complaint)
    unlisted = ~late & ~np.isin(frames, clip.known)
    problems.flag("warning", *place, unlisted, lambda _: "its frame is not among the labelled ones, so it is ignored.")
    if len(labels) > 1:
        rows = np.column_stack([frames, labels.xyxy, labels.class_id, labels.track_id])
        order = np.argsort(rows[:, 1] + frames * 2.0**16, kind="stable")
        repeated = np.zeros(len(labels), bool)
        repeated[order[1:]] = (np.diff(rows[order], axis=0) == 0).all(axis=1)
        problems.flag("note", *place, repeated, lambda _: "the same box is given twice. Both are kept.")
    if inverted.any():  # An ignored box with no extent still marks a place.
        labels = labels.moved(np.zeros(2))
    timeline = replace(timeline, labels=labels.ignoring(flat | outside | unlisted))
    return replace(clip, timeline=timeline.where(~late & ~(inverted & labels.counted)))


def note_gaps(root: Path, clips: Sequence[Clip], media: Sequence[Path], problems: Problems) -> None:
    """Labels without pictures, pictures without labels, and sites on both sides of a split."""
    if absent := [clip for clip in clips if clip.media is None]:
        note = f"no pictures were found for {len(absent)} of the {len(clips)} clips and stills, such as"
        problems.add("note", absent[0].source, None, f"{note} {absent[0].name!r}. Their labels are checked alone.")
    used = {clip.media for clip in clips}
    if spare := [path for path in media if path not in used and path.parent not in used]:
        note = f"pictures and videos without labels: {len(spare)}, such as this one."
        problems.add("note", spare[0], None, f"{note} They count as unlabelled, not as empty.")
    splits = defaultdict(set)
    for clip in clips:
        splits[clip.site].add(clip.split)
    if shared := sorted(site for site, names in splits.items() if len(names - {""}) > 1):
        note = f"{len(shared)} sites are in more than one split, so scores will flatter: {', '.join(shared[:5])}."
        problems.add("note", root, None, f"{note} `data convert --val` splits by site.")


def _check_numbering(clip: Clip, paths: list[Path]) -> None:
    """Labels name frames by number, so a missing picture would shift all that follow it."""
    matches = [re.fullmatch(r"(\D*)(\d{1,8})", path.stem) for path in paths]
    if not all(matches) or len(prefixes := {match[1] for match in matches if match}) > 1:
        return
    numbers = np.array([int(match[2]) for match in matches if match])
    if prefixes == {""}:
        gaps = np.flatnonzero(np.diff(numbers, prepend=min(int(numbers[0]), 1) - 1) != 1)
    else:  # Such as every fifth frame, from anywhere in a video.
        gaps = np.flatnonzero(np.diff(numbers) != np.diff(numbers).min(initial=2**31)) + 1
    if len(gaps):
        complaint = f"the pictures' numbers skip or repeat just before {paths[gaps[0]].name}."
        raise UnreadableError(clip.media or clip.source, None, f"{complaint} Each frame needs one.")
