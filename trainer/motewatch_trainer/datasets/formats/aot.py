"""Airborne Object Tracking: one JSON file for many flights, each a folder of pictures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from motewatch_edge.video.pictures import list_pictures
from motewatch_trainer.datasets.clips import MAX_FRAMES, Clip
from motewatch_trainer.datasets.formats.documents import Document, box, is_absent
from motewatch_trainer.datasets.labels import from_ltwh
from motewatch_trainer.datasets.problems import UnreadableError
from motewatch_trainer.datasets.reading import Reading

_FPS = 10


def read(path: Path, reading: Reading) -> Iterator[Clip]:
    document = Document(path, reading.problems)
    samples = document.content.get("samples") if isinstance(document.content, dict) else None
    if not isinstance(samples, dict | list):
        raise UnreadableError(path, None, "expected `samples`, each with its `entities`.")
    lines = document.lines("blob")
    for key, sample in samples.items() if isinstance(samples, dict) else enumerate(samples):
        with document.entry(f"samples[{key}]"):
            yield _flight(str(key), sample, lines, document, reading)


def _flight(key: str, sample: dict[str, Any], lines: Iterator[int], document: Document, reading: Reading) -> Clip:
    path, entities, facts = document.path, sample["entities"], sample.get("metadata", {})
    name = next((str(entity["flight_id"]) for entity in entities if "flight_id" in entity), key)
    media = reading.files.recording(name, path)
    # Frame numbers need not start at the first picture, so pictures are found by name where they are at hand.
    pictures = {p.name.casefold(): at for at, p in enumerate(list_pictures(media))} if media and media.is_dir() else {}
    rows, names, seen, unsure, absent = [], [], set(), set(), 0
    tracks: dict[str, int] = {}
    for at, entity in enumerate(entities):
        line = next(lines, 0) if "blob" in entity else 0
        with document.entry(f"samples[{key}].entities[{at}]", line):
            frame = pictures.get(entity["img_name"].casefold()) if pictures else int(entity["blob"]["frame"])
            if frame is None:
                absent += 1
                continue
            if not 0 <= frame < MAX_FRAMES:
                raise ValueError(f"frame is {frame}")
            seen.add(frame)
            if is_absent(track := entity.get("id")):
                continue
            if is_absent(ltwh := entity.get("bb")) or any(map(is_absent, ltwh)):
                unsure.add(frame)
                reading.problems.add("warning", path, line, f"{track} has no box, so its frame counts as unlabelled.")
                continue
            rows.append([line, frame, tracks.setdefault(str(track), len(tracks)), *box(ltwh)])
            names.append(str(track).rstrip("0123456789") or "object")
    if absent:
        reading.problems.add(
            "warning", path, None, f"{absent} entities of {name} are left out: {media} lacks their pictures."
        )
    table, size = np.array(rows, float).reshape(-1, 7), facts.get("resolution")
    line_of, frames, track_id = table[:, :3].astype(int).T
    timeline = reading.timeline(line_of, from_ltwh(table[:, 3:]), reading.class_ids(names), False, frames, track_id)
    return Clip(
        *(name, path, timeline, media),
        size_wh=size and (int(size["width"]), int(size["height"])),
        fps=float(facts.get("fps") or _FPS),
        length=max(seen, default=-1) + 1,
        covered=np.array(sorted(seen - unsure), int),
    )
