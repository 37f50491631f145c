"""Starting, watching and ending processes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

import pytest

ROOT = Path(__file__).parents[2]
MOTEWATCH = [sys.executable, "-m", "motewatch"]
GIVING_WAY = ["nice", "-n", "10"]
"""For what starts many processes at once. It would starve the live cameras of tests that run beside it."""


def program(name: str) -> str:
    """Its path. Without it a test skips, or under CI fails."""
    places = ROOT / ".tools/bin", os.environ["PATH"], "/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin")
    if path := shutil.which(name, path=os.pathsep.join(map(str, places))):
        return path
    if os.environ.get("CI") == "true":
        pytest.fail(f"{name} is not installed")
    pytest.skip(f"{name} is not installed; scripts/test installs it")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually[Answer](check: Callable[[], Answer | None], timeout_s: float = 30, interval_s: float = 0.05) -> Answer:
    deadline_s = time.monotonic() + timeout_s
    while not (answer := check()):
        assert time.monotonic() < deadline_s, f"still not so after {timeout_s} s"
        time.sleep(interval_s)
    return answer


def motewatch(*arguments: object, cwd: Path | None = None, **env: str) -> subprocess.CompletedProcess[str]:
    command = [*MOTEWATCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=280, cwd=cwd, env=os.environ | env)


class Process:
    """It can be killed and started again. Its output goes to a file."""

    def __init__(
        self, command: Sequence[object], log: Path, port: int = 0, env: Mapping[str, str] | None = None
    ) -> None:
        self.command, self.port, self._log, self._env = (
            list(map(str, command)),
            port,
            log,
            {**os.environ, **(env or {})},
        )
        self.start()

    def start(self, wait: bool = True) -> None:
        with self._log.open("ab") as log:
            self.popen = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self._log.parent, env=self._env)
        if self.port and wait:
            eventually(lambda: listening(self.port) or self.popen.poll() is not None, 60)
            assert self.popen.poll() is None, self.output

    def kill(self, number: int = signal.SIGKILL) -> int:
        self.popen.send_signal(number)
        return self.popen.wait(30)

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.kill()
