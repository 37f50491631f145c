"""Runs the detector over files, and writes what it finds."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

import cv2
from pydantic import BaseModel, Field

from motewatch.settings import SettingsError
from motewatch.terminal import log, progress
from motewatch_edge.detection.detector import Detector
from motewatch_edge.detection.model import Model
from motewatch_edge.errors import SourceError
from motewatch_edge.output.formats import FORMATS, FormatName
from motewatch_edge.output.overlay import Overlay
from motewatch_edge.video.recordings import DEFAULT_FPS, Recording, open_recording
from motewatch_edge.video.writer import VideoWriter


class DetectSettings(BaseModel, frozen=True, extra="forbid"):
    sources: tuple[str, ...]
    model: Path | None = None
    device: str = "cpu"
    conf: float | None = Field(None, ge=0, le=1)
    format: FormatName = "jsonl"
    out: Path | None = None
    render: bool = False
    threads: int = Field(min(cv2.getNumberOfCPUs(), 4), ge=1, le=256)
    fps: float = Field(DEFAULT_FPS, ge=0.001, le=10_000)


class Batch:
    def __init__(self, settings: DetectSettings) -> None:
        if settings.format == "mot" and not settings.out and len(settings.sources) > 1:
            raise SettingsError("MOT rows do not name their source, so several sources need --out DIR.")
        cv2.setNumThreads(0)  # Its work here is too brief to gain from threads.
        self._settings, self._format = settings, FORMATS[settings.format]
        self._model = Model(settings.model, settings.threads, settings.device)
        self._stems: dict[str, str] = {}

    def run(self) -> int:
        """Do every source, whatever becomes of the others, and return how many failed."""
        if self._settings.out:
            self._settings.out.mkdir(parents=True, exist_ok=True)
        else:
            sys.stdout.write(self._format.header)
        failures = 0
        for source in self._settings.sources:
            try:
                self._one(source)
            except SourceError as error:
                log.error("%s", error)
                failures += 1
            except OSError as error:
                if not error.filename:  # Standard output has closed, or the disk is full: the rest would fail too.
                    raise
                log.error("%s: %s.", error.filename, error.strerror)
                failures += 1
        return failures

    def _one(self, source: str) -> None:
        settings = self._settings
        recording = open_recording(Path(source), settings.fps, settings.threads)
        stem = self._claim_stem(source)
        frames, tracks, overlay, fault = 0, 0, Overlay(), None
        with ExitStack() as stack:
            text = self._open_text(stack, recording, stem)
            video = self._open_video(stack, recording, stem) if settings.render else None
            show = stack.enter_context(progress(source, bar=bool(settings.out) or not sys.stdout.isatty()))
            try:
                for frames, result in enumerate(Detector(self._model, settings.conf).run(recording), start=1):
                    self._format.write(text, source, self._model.metadata.classes, result)
                    if video:
                        video.write(overlay.draw(result), result.time_s)
                    tracks = max([tracks, *result.open_tracks])
                    show(recording.frame_count and min(frames / recording.frame_count, 1), f"frame {frames}")
            except SourceError as error:
                if not frames:
                    raise
                fault = error  # What came before it is kept.
        if fault:
            raise fault
        written = f", drawn in {self._video_path(stem)}" if video else ""
        log.info("%s: %s, %s%s", source, _count(frames, "frame"), _count(tracks, "track"), written)

    def _claim_stem(self, source: str) -> str:
        path = Path(source)
        stem = path.resolve().name if path.is_dir() else path.stem
        if self._settings.out or self._settings.render:
            other = self._stems.setdefault(stem, source)
            if other != source:
                raise SourceError(f"{source}: its results would replace those of {other}. Give it another --out.")
        return stem

    def _open_text(self, stack: ExitStack, recording: Recording, stem: str) -> TextIO:
        if not self._settings.out:
            return sys.stdout
        path = self._settings.out / f"{stem}{self._format.suffix}"
        if (
            path.exists()
            and any(path.parent.samefile(near) for near in _beside(recording.path))
            and self._settings.format == "mot"
        ):
            raise SourceError(
                f"{path}: exists beside its video, and may hold labels. Delete it, or give another --out."
            )
        draft = stack.enter_context(_draft(path))
        file = stack.enter_context(draft.open("w", encoding="utf-8", errors="surrogateescape"))
        file.write(self._format.header)
        return file

    def _open_video(self, stack: ExitStack, recording: Recording, stem: str) -> VideoWriter:
        draft = stack.enter_context(_draft(self._video_path(stem)))
        x264 = {"crf": "20", "preset": "superfast", "tune": "zerolatency", "threads": str(self._settings.threads)}
        return stack.enter_context(VideoWriter(draft, recording.fps, x264))

    def _video_path(self, stem: str) -> Path:
        return (self._settings.out or Path()) / f"{stem}.detections.mp4"


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """The file gets its name only when it is whole, so an interrupted run leaves nothing that looks finished."""
    draft = path.with_name(f"{path.name}.part")
    draft.touch()
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _beside(source: Path) -> list[Path]:
    return [Path(os.path.normpath(source.absolute())).parent, source.resolve().parent]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
