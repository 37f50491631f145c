"""A picture's size, without decoding it."""

import struct
import warnings
from contextlib import suppress
from pathlib import Path

from PIL import BmpImagePlugin, ExifTags, Image, JpegImagePlugin, PngImagePlugin, PpmImagePlugin, TiffImagePlugin
from PIL.WebPImagePlugin import WebPImageFile

# Named one by one, because `Image.open` has a limit of its own, which can be changed only for the whole process.
_READERS = (
    JpegImagePlugin.JpegImageFile,
    PngImagePlugin.PngImageFile,
    TiffImagePlugin.TiffImageFile,
    BmpImagePlugin.BmpImageFile,
    PpmImagePlugin.PpmImageFile,
    WebPImageFile,
)
_FAULTS = SyntaxError, OSError, ValueError, struct.error


def declared_size(path: Path) -> tuple[int, int] | None:
    """Width and height, turned as its EXIF tag says. None if its header cannot be read."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        for reader in _READERS:
            file.seek(0)
            with suppress(*_FAULTS):
                picture = reader(file)
                return (picture.height, picture.width) if _on_its_side(picture) else picture.size
    return None


def _on_its_side(picture: Image.Image) -> bool:
    """Not by `getexif`, which also heeds XMP, as the decoder does not. Pillow turns a TIFF's size by itself."""
    with suppress(*_FAULTS):
        (exif := Image.Exif()).load(picture.info.get("exif", b""))
        return exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return False
