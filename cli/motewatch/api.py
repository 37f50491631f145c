"""The public Python names."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from motewatch_edge.detection.detections import Detection, Detections
from motewatch_edge.detection.detector import Detector
from motewatch_edge.detection.judge import SCAN_S, Result
from motewatch_edge.detection.model import Model
from motewatch_edge.video.pictures import PictureSequence
from motewatch_edge.video.recordings import DEFAULT_FPS, open_recording
from motewatch_proto.errors import MotewatchError

__all__ = ["Detection", "Detections", "Detector", "Model", "MotewatchError", "Result", "detect"]


def detect(
    source: str | PathLike[str],
    *,
    model: Model | Path | str | None = None,
    conf: float | None = None,
    fps: float | None = None,
    threads: int = 1,
    scan_s: float = SCAN_S,
) -> Iterator[Result]:
    """One result for every frame of a video file, a folder of pictures or a single picture.

    `model` is an ONNX file from `motewatch train`; the default is the shipped one. `conf` reports everything that
    scores at least that much, rather than only confirmed tracks. `fps` is the rate of a folder's pictures, 25 by
    default. A model of stills takes each picture by itself, unless `fps` is given. `scan_s` is as for `Detector`.
    """
    if fps is not None and not fps > 0:
        raise ValueError(f"fps must be above 0, not {fps}")
    detector = Detector(model, conf, threads, scan_s)
    recording = open_recording(Path(source), fps or DEFAULT_FPS, threads)
    if isinstance(recording, PictureSequence) and detector.model.metadata.for_stills and fps is None:
        recording.apart = True
        return (result for frame in recording for result in detector.run([frame]))
    return detector.run(recording)
