"""A picture's size, without decoding it."""

import struct
import warnings
from contextlib import suppress
from pathlib import Path

from PIL import BmpImagePlugin, ExifTags, JpegImagePlugin, PngImagePlugin, PpmImagePlugin, TiffImagePlugin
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


def declared_size(path: Path) -> tuple[int, int] | None:
    """Width and height, turned as its EXIF tag says. None if its header cannot be read."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        for reader in _READERS:
            file.seek(0)
            with suppress(SyntaxError, OSError, ValueError, struct.error):
                picture = reader(file)
                # Pillow turns a TIFF's size by itself, and would decode a whole PNG to look for a tag at its end.
                turned = "exif" in picture.info and picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
                return (picture.height, picture.width) if turned else picture.size
    return None
