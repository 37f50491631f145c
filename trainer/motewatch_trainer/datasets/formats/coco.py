"""COCO: one JSON file for many pictures."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from motewatch_edge.detection.geometry import turned
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.formats.documents import Document, box
from motewatch_trainer.datasets.labels import from_ltwh
from motewatch_trainer.datasets.problems import UnreadableError
from motewatch_trainer.datasets.reading import Reading
from motewatch_trainer.datasets.writing import Writing

_NO_CORNERS = [np.nan] * 8


def read(path: Path, reading: Reading) -> Iterator[Clip]:
    document = Document(path, reading.problems)
    content = document.content if isinstance(document.content, dict) else {}
    key = "annotation" if "annotation" in content else "annotations"  # HIT-UAV's spelling, as `filename` is.
    if not all(isinstance(content.get(name, []), list) for name in (key, "categories")) or not content.get("images"):
        raise UnreadableError(path, None, "expected lists of images, annotations and categories.")
    if key not in content:
        reading.problems.add("note", path, None, "it has no annotations, so its pictures count as unlabelled.")
        return
    classes, images = {}, {}
    for at, category in enumerate(content.get("categories", [])):
        with document.entry(f"categories[{at}]"):
            (classes[str(category["id"])],) = reading.class_ids([str(category["name"])])
    for at, image in enumerate(content["images"]):
        with document.entry(f"images[{at}]"):
            if str(image["id"]) in images:
                raise ValueError(f"id {image['id']} is used twice")
            size_wh = (int(image["width"]), int(image["height"])) if image.get("width") else None
            images[str(image["id"])] = str(image.get("filename") or image["file_name"]), size_wh, list[Any]()
    lines = document.lines("image_id")
    for at, entry in enumerate(content[key]):
        line = next(lines, 0) if isinstance(entry, dict) and "image_id" in entry else 0
        with document.entry(f"{key}[{at}]", line):
            image_id, category_id = str(entry["image_id"]), str(entry["category_id"])
            if image_id not in images or category_id not in classes:
                raise ValueError(
                    f"there is no {f'category {category_id}' if image_id in images else f'image {image_id}'}"
                )
            if isinstance(attributes := entry.get("attributes"), dict):
                entry = attributes | entry  # Where CVAT puts what COCO has no field for.
            ignored = any(int(entry.get(flag) or 0) for flag in ("iscrowd", "ignore", "ignored"))
            facts = line, classes[category_id], ignored, int(entry.get("track_id", -1))
            images[image_id][2].append([*facts, *box(entry["bbox"]), *_corners(entry)])
    tables = {image_id: np.array(rows, float).reshape(-1, 16) for image_id, (*_, rows) in images.items()}
    corners = np.concatenate([np.zeros((0, 8)), *(table[:, 8:] for table in tables.values())])
    # Outlines are oriented boxes only if every one has four corners, and some are turned.
    oriented = np.isfinite(corners).all() and (corners[:, :2] != corners[:, 2:4]).all(axis=1).any()
    for image_id, (name, size_wh, _) in images.items():
        table = tables[image_id]
        line, class_id, ignored, track_id = table[:, :4].astype(int).T
        boxes = table[:, 8:].reshape(-1, 4, 2) if oriented else from_ltwh(table[:, 4:8])
        yield reading.still(name, path, reading.timeline(line, boxes, class_id, ignored > 0, None, track_id), size_wh)


def _corners(entry: dict[str, Any]) -> list[float]:
    match entry.get("segmentation"):
        case [list() as outline] if len(outline) == 8:
            return list(map(float, outline))
    if "rotation" in entry:
        return list(turned(from_ltwh(np.array([box(entry["bbox"])])), np.array([float(entry["rotation"])])).ravel())
    return _NO_CORNERS


def write(clips: list[Clip], folder: Path, writing: Writing) -> list[Clip]:
    stills, images = list(writing.stills(clips, folder / "images")), []
    annotations: list[dict[str, Any]] = []
    for image_id, still in enumerate(stills, start=1):
        size = dict(zip(("width", "height"), still.size_wh or (), strict=False))
        images.append({"id": image_id, "file_name": still.media.name if still.media else f"{still.name}.jpg", **size})
        labels = still.timeline.labels
        ltwh = np.hstack([labels.xyxy[:, :2], labels.size_wh]).round(6).tolist()
        for row, (class_id, track_id) in enumerate(
            zip(labels.class_id.tolist(), labels.track_id.tolist(), strict=True)
        ):
            entry = {"id": len(annotations) + 1, "image_id": image_id, "category_id": class_id + 1, "bbox": ltwh[row]}
            entry |= {"area": round(ltwh[row][2] * ltwh[row][3], 6), "iscrowd": int(not labels.counted[row])}
            entry["segmentation"] = [] if labels.corners is None else [labels.corners[row].round(6).ravel().tolist()]
            annotations.append(entry | ({"track_id": track_id} if track_id >= 0 else {}))
    categories = [{"id": number, "name": name} for number, name in enumerate(writing.classes, start=1)]
    lists = {"categories": categories, "images": images, "annotations": annotations}
    # An entry a line, so that a problem's line means something.
    parts = (f'"{name}": [\n' + ",\n".join(map(json.dumps, entries)) + "\n]" for name, entries in lists.items())
    (folder / "annotations.json").write_text('{"info": {}, "licenses": [],\n' + ",\n".join(parts) + "}\n")
    return stills
