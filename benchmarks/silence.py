"""False tracks where there is nothing to find: in generated wind, rain and water, and in real clips, changed five ways.

Takes the real clips, which may be left out.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from benchmarks.footage import FOLDER
from benchmarks.report import Report
from motewatch_edge.arrays import Image
from motewatch_edge.detection.detector import Detector
from motewatch_edge.video.frame import Frame
from motewatch_edge.video.recordings import open_recording
from motewatch_edge.video.writer import VideoWriter
from motewatch_trainer.scenes.compression import through_h264
from motewatch_trainer.scenes.textures import wobble
from tests.rig.weather import FPS, WEATHERS, bad_weather

DURATION_S, SCENES = 60, 21

_SHAKE = wobble(np.random.default_rng(0), hertz=2)
_CHANGES: dict[str, Callable[[Image, float], Image]] = {
    "as it is": lambda luma, _: luma,
    "mirrored": lambda luma, _: cv2.flip(luma, 1),
    "enlarged": lambda luma, _: cv2.resize(luma, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC),
    "shaken": lambda luma, time_s: cv2.warpAffine(
        luma, np.column_stack([np.eye(2), 2 * _SHAKE.at(time_s)]), luma.shape[::-1], borderMode=cv2.BORDER_REFLECT
    ),
    "recompressed": lambda luma, _: luma,
    "lights switched": lambda luma, time_s: cv2.convertScaleAbs(luma, alpha=(1, 0.55)[int(time_s / 4) % 2]),
}


def weather(name: str, seed: int) -> Iterable[Frame]:
    """It is filmed once, and kept in runs/."""
    if not (path := FOLDER / f"{name}-scene-{seed}.mp4").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        _film(name, seed, draft := path.with_suffix(".part"))
        draft.replace(path)
    return open_recording(path)


def _film(name: str, seed: int, path: Path) -> None:
    scene, x264 = bad_weather(name, seed)
    with VideoWriter(path, FPS, x264) as writer:
        for frame, _ in scene.play(DURATION_S, FPS):
            writer.write(frame.luma, frame.time_s)


def changed(path: Path, change: str) -> Iterator[Frame]:
    recording = open_recording(path)
    frames = [Frame.from_array(_CHANGES[change](frame.luma, frame.time_s), frame.time_s) for frame in recording]
    yield from (
        through_h264(np.random.default_rng(0), frames, recording.fps, crf=33) if change == "recompressed" else frames
    )


def tracks(make: Callable[..., Iterable[Frame]], arguments: tuple[object, ...]) -> int:
    cv2.setNumThreads(0)
    return len({track_id for result in Detector().run(make(*arguments)) for track_id in result.open_tracks})


def main() -> None:
    report, clips = Report(), list(product(map(Path, sys.argv[1:]), _CHANGES))
    with ProcessPoolExecutor() as pool:
        real = list(pool.map(partial(tracks, changed), clips))
        for (path, change), count in zip(clips, real, strict=True):
            report.note(f"{path.name}, {change}", count, "tracks")
        if real:
            report.check("real clips, in all", sum(real), "tracks", "<", 2)
        counts = {name: sum(pool.map(partial(tracks, weather), product([name], range(SCENES)))) for name in WEATHERS}
    hours = SCENES * DURATION_S / 3600
    for name, count in counts.items():
        report.note(f"generated {name}, in {60 * hours:.0f} minutes", count, "tracks")
    report.check("generated, in a camera-hour", sum(counts.values()) / hours / len(counts), "tracks", "<", 1)
    report.finish()


if __name__ == "__main__":
    main()
