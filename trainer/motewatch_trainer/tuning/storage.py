"""Folders and files that every node can reach: on a shared disk, or in an object store."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Self
from urllib.parse import urlsplit

from pyarrow import ArrowException, fs

from motewatch_proto.secrets import redact
from motewatch_trainer.errors import DataError

SCHEMES = ("s3", "gs")

_CHUNK_BYTES, _COPIES_AT_ONCE = 2**23, 16


@dataclass(frozen=True)
class Place:
    root: str
    """An absolute path, or a URL."""
    inside: str = ""

    @classmethod
    def of(cls, text: str) -> Self:
        if "://" not in text:
            return cls(str(Path(text).expanduser().resolve()))
        if "@" in text:
            raise DataError(
                f"{redact(text)}: leave the keys out of the URL. Give them to each node as AWS_* variables."
            )
        url = urlsplit(text)
        if url.scheme not in SCHEMES or not url.netloc:
            raise DataError(f"{url.scheme}://{url.netloc}: give a path, s3://BUCKET/PREFIX or gs://BUCKET/PREFIX.")
        return cls(url._replace(path=url.path.rstrip("/")).geturl())

    def __truediv__(self, name: str) -> Place:
        return Place(self.root, str(PurePosixPath(self.inside, name)))

    def __str__(self) -> str:
        return "/".join(filter(None, (self.root.partition("?")[0] if self.remote else self.root, self.inside)))

    @property
    def remote(self) -> bool:
        return "://" in self.root

    def exists(self) -> bool:
        with self._opened() as (system, path):
            return bool(system.get_file_info(path).type != fs.FileType.NotFound)

    def folders(self) -> list[Place]:
        with self._opened() as (system, path):
            found = system.get_file_info(fs.FileSelector(path, allow_not_found=True))
        return [self / name for name in sorted(info.base_name for info in found if not info.is_file)]

    def read(self) -> bytes | None:
        """None if it is absent."""
        if not self.exists():
            return None
        with self._opened() as (system, path), system.open_input_file(path) as file:
            return bytes(file.read())

    def write(self, content: bytes) -> None:
        """Whole or not at all."""
        with self._opened() as (system, path):
            if self.remote:
                with system.open_output_stream(path, compression=None) as file:
                    file.write(content)
            else:
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                (draft := Path(f"{path}.{token_hex(4)}")).write_bytes(content)
                draft.replace(path)

    def delete(self) -> None:
        if self.exists():
            with self._opened() as (system, path):
                (system.delete_file if system.get_file_info(path).is_file else system.delete_dir)(path)

    def fetched(self) -> Path:
        """To be read on this node. What is in an object store is copied once, and again when it has changed."""
        if not self.remote:
            return Path(str(self))
        with self._opened() as (system, path):
            one = system.get_file_info(path)
            files = [one] if one.is_file else self._files()
            if not files:
                raise DataError(f"{self}: no such file or folder.")
            version = _digest(sorted((info.path, info.size, info.mtime_ns) for info in files))
            home = Path.home() / ".cache/motewatch" / _digest(self)
            home.mkdir(parents=True, exist_ok=True)
            with (home / ".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not (home / version).exists():
                    for old in filter(Path.is_dir, list(home.iterdir())):
                        shutil.rmtree(old)
                    self._copy(files, home / "draft", PurePosixPath(path).parent)
                    (home / "draft").rename(home / version)
            return home / version / PurePosixPath(path).name

    @contextmanager
    def mirrored(self) -> Iterator[tuple[Path, Callable[[], None]]]:
        """A folder to work in, and a function that sends back what has changed in it."""
        if not self.remote:
            Path(str(self)).mkdir(parents=True, exist_ok=True)
            yield Path(str(self)), lambda: None
            return
        with TemporaryDirectory(prefix="motewatch-") as name:
            with self._opened() as (_, path):
                self._copy(self._files(), folder := Path(name), PurePosixPath(path))
            sent = _stamps(folder)

            def send() -> None:
                # The oldest first, so that a checkpoint is never there before the files that it counts on.
                for file, stamp in sorted(_stamps(folder).items() - sent.items(), key=lambda pair: pair[1]):
                    (self / file.relative_to(folder).as_posix()).write(file.read_bytes())
                    sent[file] = stamp

            yield folder, send
            send()

    def _files(self) -> list[fs.FileInfo]:
        with self._opened() as (system, path):
            found = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
        return [info for info in found if info.is_file]

    def _copy(self, files: list[fs.FileInfo], folder: Path, base: PurePosixPath) -> None:
        def copy(info: fs.FileInfo) -> None:
            name = PurePosixPath(info.path).relative_to(base)
            if ".." in name.parts:
                raise DataError(f"{self}: the key {info.path} leads out of it.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with system.open_input_file(info.path) as source, (folder / name).open("wb") as target:
                shutil.copyfileobj(source, target, _CHUNK_BYTES)

        with self._opened() as (system, _), ThreadPoolExecutor(_COPIES_AT_ONCE) as threads:
            list(threads.map(copy, files))

    @contextmanager
    def _opened(self) -> Iterator[tuple[fs.FileSystem, str]]:
        try:
            system, root = _system(self.root) if self.remote else (fs.LocalFileSystem(), self.root)
            yield system, str(PurePosixPath(root, self.inside))
        except (OSError, ArrowException) as error:
            raise StorageError(f"{self}: {getattr(error, 'strerror', None) or error}".rstrip(".") + ".") from None


class StorageError(DataError):
    """It may pass, so a trial that meets it is tried again."""


@cache
def _system(url: str) -> tuple[fs.FileSystem, str]:
    system, path = fs.FileSystem.from_uri(url)
    return system, path


def _stamps(folder: Path) -> dict[Path, tuple[int, int]]:
    return {file: (file.stat().st_mtime_ns, file.stat().st_size) for file in folder.rglob("*") if file.is_file()}


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def first_absent(places: list[Place]) -> Place | None:
    return next((place for place in places if not place.exists()), None)
