"""Runs the detector over files, and writes what it finds."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, get_args

import cv2
from pydantic import BaseModel, Field

from motewatch.result_files import ResultsOf, Submission, Write, draft, result_files
from motewatch.settings import SettingsError
from motewatch.terminal import log, progress
from motewatch_edge.detection.detector import Detector
from motewatch_edge.detection.judge import MAX_SCAN_S, SCAN_S
from motewatch_edge.detection.model import MIN_SCORE, Model
from motewatch_edge.errors import SourceError
from motewatch_edge.output.drawing import printable
from motewatch_edge.output.overlay import Overlay
from motewatch_edge.output.still import rendered
from motewatch_edge.video.pictures import RENDERED, PictureSequence, list_pictures
from motewatch_edge.video.recordings import DEFAULT_FPS, Recording, open_recording
from motewatch_edge.video.writer import VideoWriter

_SLOW_PICTURE_BYTES = 2**22


class DetectSettings(BaseModel, frozen=True, extra="forbid"):
    sources: tuple[str, ...]
    model: Path | None = None
    device: str = "cpu"
    conf: float | None = Field(None, ge=0, le=1)
    format: Literal["jsonl", "csv", "mot", "dota", "visdrone"] = "jsonl"
    out: Path | None = None
    render: bool = False
    threads: int = Field(min(cv2.getNumberOfCPUs(), 4), ge=1, le=256)
    fps: float | None = Field(None, ge=0.001, le=10_000)
    scan_s: float = Field(SCAN_S, ge=0, le=MAX_SCAN_S)
    tile: int | None = Field(None, ge=32, le=8192)
    overlap: int | None = Field(None, ge=4)


class Batch:
    def __init__(self, settings: DetectSettings) -> None:
        self._submitting = settings.format in get_args(Submission)
        if self._submitting and not settings.out:
            raise SettingsError(f"--format {settings.format} is a folder of files, so it needs --out DIR.")
        cv2.setNumThreads(0)  # Its work here is too brief to gain from threads.
        self._settings = settings
        self._model = Model(
            settings.model, settings.threads, settings.device, tile_px=settings.tile, overlap_px=settings.overlap
        )
        # Average precision counts the unlikely ones too.
        self._conf = MIN_SCORE if self._submitting and settings.conf is None else settings.conf
        self._stems: dict[str, str] = {}
        self._failures = 0

    def run(self) -> int:
        """Do every source, whatever becomes of the others, and return how many failed."""
        settings, sources = self._settings, []
        for source in settings.sources:
            with self._survived():
                sources += self._parts(source)
        if self._submitting:  # A picture that is named twice would have each of its boxes counted as false once.
            sources = list(dict.fromkeys(sources))
        if settings.format == "mot" and not settings.out and len(sources) > 1:
            raise SettingsError("MOT rows do not name their source, so several sources need --out DIR.")
        with result_files(settings.format, settings.out, self._model.metadata) as results_of:
            for source in sources:
                with self._survived():
                    self._one(source, results_of)
        return self._failures

    @contextmanager
    def _survived(self) -> Iterator[None]:
        try:
            yield
        except SourceError as error:
            log.error("%s", error)
            self._failures += 1
        except OSError as error:
            if not error.filename:  # Standard output has closed, or the disk is full: the rest would fail too.
                raise
            log.error("%s: %s.", error.filename, error.strerror)
            self._failures += 1

    def _parts(self, source: str) -> list[str]:
        """To a model of stills, each picture in a folder is a source of its own."""
        apart = self._submitting or (self._model.metadata.for_stills and not self._settings.fps)
        return list(map(str, list_pictures(Path(source)))) if apart and Path(source).is_dir() else [source]

    def _one(self, source: str, results_of: ResultsOf) -> None:
        settings = self._settings
        recording = open_recording(Path(source), settings.fps or DEFAULT_FPS, settings.threads)
        still = isinstance(recording, PictureSequence) and not recording.path.is_dir()
        if self._submitting and not still:
            raise SourceError(f"{source}: --format {settings.format} is for pictures, not for video.")
        stem = self._claim_stem(source)
        with results_of(source, stem) as write:
            fault = (self._picture if still else self._video)(source, recording, stem, write)
        if fault:
            raise fault

    def _picture(self, source: str, recording: Recording, stem: str, write: Write) -> None:
        classes, drawn = self._model.metadata.classes, ""
        with progress(source, bar=recording.path.stat().st_size > _SLOW_PICTURE_BYTES):
            (result,) = Detector(self._model, self._conf).run(recording)
        write(result)
        if self._settings.render:
            with draft(path := self._drawing_path(stem + RENDERED)) as part:
                part.write_bytes(rendered(result, classes))
            drawn = f", drawn in {path}"
        counts = Counter(classes[class_id] for class_id in result.detections.class_id.tolist())
        kinds = ", ".join(f"{count} {printable(name)}" for name, count in counts.most_common()) if classes[1:] else ""
        log.info("%s: %s%s%s", source, _count(counts.total(), "object"), kinds and f" ({kinds})", drawn)

    def _video(self, source: str, recording: Recording, stem: str, write: Write) -> SourceError | None:
        """Returns any fault part way, since what came before it is kept."""
        settings, path = self._settings, self._drawing_path(f"{stem}.detections.mp4")
        frames, tracks, overlay = 0, 0, Overlay(self._model.metadata.classes)
        detector = Detector(self._model, self._conf, scan_s=settings.scan_s)
        with ExitStack() as stack:
            video = self._open_video(stack, recording, path) if settings.render else None
            show = stack.enter_context(progress(source, bar=bool(settings.out) or not sys.stdout.isatty()))
            try:
                for frames, result in enumerate(detector.run(recording), start=1):
                    write(result)
                    if video:
                        video.write(overlay.draw(result), result.time_s)
                    tracks = max([tracks, *result.open_tracks])
                    show(recording.frame_count and min(frames / recording.frame_count, 1), f"frame {frames}")
            except SourceError as error:
                if not frames:
                    raise
                return error
        written = f", drawn in {path}" if video else ""
        log.info("%s: %s, %s%s", source, _count(frames, "frame"), _count(tracks, "track"), written)
        return None

    def _claim_stem(self, source: str) -> str:
        path = Path(source)
        stem = path.resolve().name if path.is_dir() else path.stem
        if self._settings.out or self._settings.render:
            other = self._stems.setdefault(stem, source)
            if other != source:
                raise SourceError(f"{source}: its results would replace those of {other}. Give it another --out.")
        return stem

    def _open_video(self, stack: ExitStack, recording: Recording, path: Path) -> VideoWriter:
        x264 = {"crf": "20", "preset": "superfast", "tune": "zerolatency", "threads": str(self._settings.threads)}
        return stack.enter_context(VideoWriter(stack.enter_context(draft(path)), recording.fps, x264))

    def _drawing_path(self, name: str) -> Path:
        return (self._settings.out or Path()) / name


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
