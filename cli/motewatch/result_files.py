"""Where `detect` writes its results, in each format."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Literal, TextIO

from motewatch_edge.detection.judge import Result
from motewatch_edge.detection.metadata import ModelMetadata
from motewatch_edge.errors import SourceError
from motewatch_edge.output import dota, visdrone
from motewatch_edge.output.formats import FORMATS, FormatName

Submission = Literal["dota", "visdrone"]
Write = Callable[[Result], object]
ResultsOf = Callable[[str, str], AbstractContextManager[Write]]
"""Takes a source, and the stem of its files' names."""


@contextmanager
def result_files(format: FormatName | Submission, out: Path | None, metadata: ModelMetadata) -> Iterator[ResultsOf]:
    if out:
        out.mkdir(parents=True, exist_ok=True)
    if format == "dota":
        with ExitStack() as stack:
            files = [stack.enter_context(_text((out or Path()) / name)) for name in dota.file_names(metadata)]
            yield partial(_dota, files)
    elif format == "visdrone":
        yield partial(_visdrone, out or Path(), visdrone.categories(metadata.classes))
    elif out:
        yield partial(_own_file, format, out, metadata)
    else:
        sys.stdout.write(FORMATS[format].headers.get(metadata.output, ""))
        yield lambda source, _: nullcontext(partial(FORMATS[format].write, sys.stdout, source, metadata.classes))


@contextmanager
def draft(path: Path) -> Iterator[Path]:
    """The file gets its name only when it is whole, so an interrupted run leaves nothing that looks finished."""
    part = path.with_name(f"{path.name}.part")
    part.touch()
    try:
        yield part
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


@contextmanager
def _text(path: Path) -> Iterator[TextIO]:
    with draft(path) as part, part.open("w", encoding="utf-8", errors="surrogateescape") as file:
        yield file


@contextmanager
def _own_file(format: FormatName, out: Path, metadata: ModelMetadata, source: str, stem: str) -> Iterator[Write]:
    path = out / f"{stem}{FORMATS[format].suffix}"
    beside = Path(os.path.normpath(Path(source).absolute())).parent, Path(source).resolve().parent
    if format == "mot" and path.exists() and any(map(out.samefile, beside)):
        raise SourceError(f"{path}: exists beside its video, and may hold labels. Delete it, or give another --out.")
    with _text(path) as file:
        file.write(FORMATS[format].headers.get(metadata.output, ""))
        yield partial(FORMATS[format].write, file, source, metadata.classes)


@contextmanager
def _visdrone(out: Path, categories: Sequence[int], _: str, stem: str) -> Iterator[Write]:
    path = out / f"{stem}.txt"
    if path.exists() and path.stat().st_size and not path.read_text(errors="replace").endswith(visdrone.ENDING):
        raise SourceError(f"{path}: exists, and may hold labels. Delete it, or give another --out.")
    with _text(path) as file:
        yield lambda result: file.write(visdrone.lines(result.detections, categories))


@contextmanager
def _dota(files: Sequence[TextIO], source: str, stem: str) -> Iterator[Write]:
    if stem.split() != [stem]:
        raise SourceError(f"{source}: DOTA's format cannot hold a name with a space in it. Rename the picture.")

    def write(result: Result) -> None:
        for class_id, file in enumerate(files):
            file.write(dota.lines(stem, result.detections[result.detections.class_id == class_id]))

    yield write
