"""Opens whatever a path holds."""

from pathlib import Path

from motewatch_edge.errors import SourceError
from motewatch_edge.video.files import VideoFile
from motewatch_edge.video.pictures import SUFFIXES, PictureSequence
from motewatch_proto.secrets import resembles_address

DEFAULT_FPS = 25.0

Recording = VideoFile | PictureSequence


def open_recording(path: Path, fps: float = DEFAULT_FPS, threads: int = 1) -> Recording:
    """A video file, a folder of pictures or one picture. `fps` is for those that do not state their own."""
    try:
        if path.stat().st_size == 0 and path.is_file():
            raise SourceError(f"{path}: the file is empty.")
        if path.is_dir() or path.suffix.lower() in SUFFIXES:
            return PictureSequence(path, fps)
    except FileNotFoundError:
        if resembles_address(str(path)):
            raise SourceError("a source is an address, not a file. To watch a camera, use `motewatch up`.") from None
        raise SourceError(f"{path}: no such file or folder.") from None
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}.") from None
    if not path.is_file():
        raise SourceError(f"{path}: not a regular file. Save the video to a file first.")
    return VideoFile(path, fps, threads)
