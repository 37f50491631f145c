"""What the `data` commands do."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import cv2
from pydantic import BaseModel, Field, model_validator

from motewatch.terminal import log, progress
from motewatch_edge.detection.model import Model
from motewatch_edge.video.recordings import DEFAULT_FPS, open_recording
from motewatch_proto.words import several
from motewatch_trainer.datasets import annotation, conversion, dota_subset
from motewatch_trainer.datasets.opening import open_dataset, read_dataset
from motewatch_trainer.datasets.problems import Problems
from motewatch_trainer.datasets.sheets import contact_sheet
from motewatch_trainer.datasets.splits import by_site
from motewatch_trainer.datasets.summary import summarise

_BAR_WIDTH = 40
_PRINTED_PROBLEMS = {"error": 200, "warning": 200, "note": 20}


class CheckSettings(BaseModel, frozen=True, extra="forbid"):
    path: Path
    data_format: str | None = None
    sheet: Path | None = None


class ConvertSettings(BaseModel, frozen=True, extra="forbid"):
    path: Path
    to: Literal["mot", "clips", "coco", "yolo", "yolo-obb", "cvat"]
    out: Path
    val: float | None = Field(None, gt=0, lt=1)
    test: float | None = Field(None, gt=0, lt=1)
    seed: int = Field(0, ge=0)
    every: int = Field(1, ge=1)
    copy_media: bool = False
    data_format: str | None = None

    @model_validator(mode="after")
    def _leaves_some(self) -> Self:
        if (self.val or 0) + (self.test or 0) >= 1:
            raise ValueError("val and test leave nothing to train on")
        return self


class DotaSettings(BaseModel, frozen=True, extra="forbid"):
    path: Path
    out: Path
    whole: bool = False
    tile: int = Field(1024, ge=64, le=8192)
    overlap: int = Field(200, ge=0)
    classes: tuple[str, ...] = Field(dota_subset.SMALL_CLASSES, min_length=1)
    copy_media: bool = False

    @model_validator(mode="after")
    def _moves_on(self) -> Self:
        if self.whole and {"tile", "overlap"} & self.model_fields_set:
            raise ValueError("whole pictures have no tile or overlap")
        if self.overlap > 0.8 * self.tile:
            raise ValueError(f"an overlap of {self.overlap} px is over four fifths of the tile")
        return self


class AnnotateSettings(BaseModel, frozen=True, extra="forbid"):
    video: Path
    out: Path = Path("annotation")
    model: Path | None = None
    gain: float = Field(40, gt=0, le=1000)
    threads: int = Field(min(cv2.getNumberOfCPUs(), 4), ge=1, le=256)
    device: str = "cpu"
    fps: float = Field(DEFAULT_FPS, ge=0.001, le=10_000)


def named_after(path: Path, suffix: str) -> Path:
    """A file in the working folder."""
    return Path((path.resolve().name if path.is_dir() else path.stem) + suffix)


def check(settings: CheckSettings, as_json: bool) -> bool:
    """Whether the dataset is free of errors and warnings."""
    dataset = read_dataset(settings.path, settings.data_format)
    sheet = settings.sheet or named_after(settings.path, ".contact.jpg")
    try:
        drawn = contact_sheet(dataset, sheet)
    except OSError as error:
        drawn = False
        log.warning("%s: %s. Name another place with --sheet.", sheet, error.strerror)
    summary = summarise(dataset) | {"contact_sheet": str(sheet) if drawn else None}
    print(json.dumps(summary, indent=2) if as_json else "\n".join(_described(summary) + _listed(dataset.problems)))
    return not (summary["errors"] or summary["warnings"])


def convert(settings: ConvertSettings) -> None:
    dataset = open_dataset(settings.path, settings.data_format)
    if shares := {name: share for name, share in (("val", settings.val), ("test", settings.test)) if share}:
        dataset = replace(dataset, clips=by_site(dataset, shares, settings.seed))
    with progress("converting") as show:
        conversion.convert(
            dataset, settings.to, settings.out, settings.every, settings.copy_media, lambda share: show(share, "frames")
        )
    for split in sorted({clip.split for clip in dataset.clips}):
        clips = [clip for clip in dataset.clips if clip.split == split]
        frames, sites = sum(len(clip.known[:: settings.every]) for clip in clips), len({clip.site for clip in clips})
        log.info(
            "Wrote %s: %s from %s.", settings.out / split, several(frames, "labelled frame"), several(sites, "site")
        )


def dota(settings: DotaSettings) -> None:
    tiles = None if settings.whole else dota_subset.Tiles(settings.tile, settings.overlap)
    classes = [name.strip() for names in settings.classes for name in names.split(",")]
    with progress("cutting") as show:
        counts = dota_subset.build_subset(
            settings.path, settings.out, tiles, classes, settings.copy_media, lambda share: show(share, "pictures")
        )
    for split, of in sorted(counts.items()):
        log.info("Wrote %s: %s.", settings.out / split, ", ".join(f"{count:,} {name}" for name, count in of.items()))


def annotate(settings: AnnotateSettings) -> None:
    cv2.setNumThreads(0)
    recording = open_recording(settings.video, settings.fps, settings.threads)
    model, total = Model(settings.model, settings.threads, settings.device), recording.frame_count
    with progress(str(settings.video)) as show:
        clip = annotation.annotate(
            recording, model, settings.out, settings.gain, lambda n: show(total and min(n / total, 1), f"frame {n}")
        )
    tracks = len(set(clip.timeline.labels.track_id.tolist()))
    view = clip.source.with_suffix(".enhanced.mp4")
    log.info(
        "Wrote %s, %d frames, and %s, %s.", view, clip.length, clip.source, several(tracks, "model-labelled track")
    )


def _described(summary: dict[str, Any]) -> list[str]:
    def counts(values: dict[str, int]) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in values.items() if count) or "none"

    def of(*names: str) -> str:
        return counts({name.replace("_", " "): summary[name] for name in names})

    frames = summary["frames"]
    rows = {
        "format": summary["format"],
        "read": of("clips", "stills", "without_pictures", "sites"),
        "frames": counts({"labelled": frames["labelled"], "of them empty": frames["empty"]})
        + f"; {frames['unlabelled']:,} unlabelled",
        "boxes": f"{summary['boxes']:,}; among them: {of('ignored', 'regions', 'oriented')}",
        "tracks": f"{summary['tracks']:,}",
        "classes": counts(summary["classes"]),
        "domains": counts(summary["domains"]),
        "splits": counts(summary["splits"]),
        "contact sheet": summary["contact_sheet"] or "none",
    }
    most = max(*summary["sizes_px"].values(), 1)
    bars = [f"{size:>6} px {n:10,} {'#' * -(-_BAR_WIDTH * n // most)}" for size, n in summary["sizes_px"].items()]
    return [*(f"{name:14}{text}" for name, text in rows.items()), "", *bars, ""]


def _listed(problems: Problems) -> list[str]:
    lines, printed = [], Counter[str]()
    for problem in sorted(problems.listed, key=lambda p: (p.level != "note", p.level == "error", p.file, p.line or 0)):
        printed[problem.level] += 1
        if printed[problem.level] <= _PRINTED_PROBLEMS[problem.level]:
            lines.append(f"{problem.level}: {problem}")
    counts = problems.counts
    cut = any(count > _PRINTED_PROBLEMS[level] for level, count in counts.items())
    total = f"errors: {counts['error']:,}, warnings: {counts['warning']:,}, notes: {counts['note']:,}."
    return [*lines, total + " --json lists more of them." * cut]
