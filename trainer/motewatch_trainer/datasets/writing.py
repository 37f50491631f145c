"""What every writer of a format works with."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from motewatch_edge.arrays import Image
from motewatch_edge.video.pictures import list_pictures
from motewatch_trainer.datasets.clips import EVERY_FRAME, Clip
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.datasets.regions import windows
from motewatch_trainer.datasets.timeline import Timeline
from motewatch_trainer.errors import DataError

_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 98]  # A 2 px object does not survive much less.


@dataclass(frozen=True)
class Writing:
    root: Path
    classes: Sequence[str]
    copy: bool = False
    """Pictures and videos are copied rather than linked."""
    advance: Callable[[int], None] = lambda _: None
    """Is told of each frame that has been unpacked."""

    def name_list(self, path: Path) -> None:
        path.write_text("".join(f"{' '.join(name.split())}\n" for name in self.classes), encoding="utf-8")

    def media(self, clip: Clip, folder: Path) -> str:
        """Bring the clip's picture, video or folder of pictures under its own name, which is returned."""
        if clip.media is None:
            return clip.name
        target = folder / (clip.name if clip.media.is_dir() else clip.name + clip.media.suffix)
        self._bring(clip.media, target)
        return target.name

    def numbered_pictures(self, clip: Clip, folder: Path) -> str:
        """As MOTChallenge names frames. Returns their suffix."""
        pictures = list_pictures(media) if (media := clip.check_media()).is_dir() else [media]
        for number, picture in enumerate(pictures, start=1):
            self._bring(picture, folder / f"{number:06}{picture.suffix}")
        return pictures[0].suffix

    def stills(self, clips: list[Clip], folder: Path, hide_ignored: bool = False) -> Iterator[Clip]:
        """Each labelled frame as a still, with its picture in `folder`."""
        for clip in clips:
            if clip.still and clip.known.size and (clip.timeline.labels.counted.all() or not hide_ignored):
                yield replace(clip, media=clip.media and folder / self.media(clip, folder))
                continue
            frames = clip.frames(clip.known) if clip.media else ((index, None) for index in clip.known.tolist())
            for index, frame in frames:
                labels, name = clip.timeline.at(index), clip.name if clip.still else f"{clip.name}_{index + 1:06}"
                path = folder / f"{name}.jpg" if frame else None
                if frame and path:
                    folder.mkdir(exist_ok=True)
                    picture = _hidden(frame.bgr(), labels) if hide_ignored else frame.bgr()
                    path.write_bytes(cv2.imencode(".jpg", picture, _JPEG)[1].tobytes())
                still = replace(clip, name=name, timeline=Timeline.of_frames([labels]), media=path, still=True)
                scored = EVERY_FRAME if index in clip.scored else range(1, 2)
                yield replace(still, length=1, covered=EVERY_FRAME, scored=scored)
                self.advance(1)

    def _bring(self, source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if not self.copy:
            target.symlink_to(source.resolve())
        else:
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)


@contextmanager
def drafted(out: Path) -> Iterator[Path]:
    """A folder to write in, which becomes `out` only when it is whole."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DataError(f"{out} exists. Choose another --out, or delete it.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent, prefix=f".{out.name}") as scratch:
        yield (draft := Path(scratch) / "draft")
        draft.replace(out)


def _hidden(picture: Image, labels: Labels) -> Image:
    """With everything that is ignored painted black, except where it overlaps an object that is not."""
    painted = picture.copy()
    for window in windows(labels.xyxy[~labels.counted]):
        painted[window] = 0
    for window in windows(labels.xyxy[labels.counted]):
        painted[window] = picture[window]
    return painted
