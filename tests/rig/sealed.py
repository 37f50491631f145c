"""A sealed network, where Ray may be started: it has loopback, the hosts that a test adds, and no way out.

One process lives inside it and starts all the others. What it has imported, a command that it forks need not.
"""

import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self
from urllib.request import urlopen

from tests.rig.processes import GIVING_WAY, ROOT, eventually, program

PATIENCE_S = 600
SCRATCH = "/run/scratch"
"""Each host has its own folder here, which is its home too. Ray's sockets need a short path."""


class Sealed:
    def __init__(self, folder: Path) -> None:
        self.folder, self._count = folder, 0
        self._line, far = Pipe()
        (folder / "scratch").mkdir()
        setup = f'ip link set lo up; mount -t tmpfs none /run; mkdir {SCRATCH}; mount --bind "$0" {SCRATCH}; exec "$@"'
        unshare = [program("unshare"), "-npf", "--kill-child", "--mount-proc", *["-r"] * bool(os.geteuid())]
        inside = [sys.executable, "-m", __name__, str(far.fileno())]
        env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        env |= dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR"), SCRATCH) | {"RAY_USAGE_STATS_ENABLED": "0"}
        env |= {"PATH": f"{Path(program('ip')).parent}:{env['PATH']}", "OMP_WAIT_POLICY": "passive"}
        command = [*GIVING_WAY, *unshare, "sh", "-ec", setup, str(folder / "scratch"), *inside]
        self._keeper = subprocess.Popen(command, cwd=ROOT, env=env, pass_fds=[far.fileno()])
        far.close()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Inside. The function must be importable."""
        self._line.send((function, arguments))
        answer, failure = self._line.recv()
        assert not failure, failure
        return answer

    def start(self, function: Callable[..., Any], *arguments: Any) -> Job:
        """In a process of its own."""
        self._count += 1
        log = self.folder / f"{self._count}.log"
        log.touch()
        return Job(self, self.call(_fork, log, function, arguments), log)

    def program(self, *command: object) -> Job:
        return self.start(os.execvp, str(command[0]), list(map(str, command)))

    def motewatch(self, *arguments: object) -> Job:
        return self.start(_motewatch, list(map(str, arguments)))

    def shell(self, script: str) -> None:
        self.program("sh", "-ec", script).succeeds()

    def get(self, url: str) -> str:
        """Empty if nothing answers."""
        return str(self.call(_get, url))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """The kernel ends every process inside along with the first."""
        self._line.close()
        self._keeper.wait(60)


class Job:
    def __init__(self, sealed: Sealed, pid: int, log: Path) -> None:
        self._sealed, self._pid, self._log = sealed, pid, log

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    @property
    def code(self) -> int | None:
        return self._sealed.call(_code, self._pid)  # type: ignore[no-any-return]

    def wait(self) -> int | None:
        eventually(lambda: self.code is not None, PATIENCE_S, 0.2)
        return self.code

    def succeeds(self) -> str:
        assert self.wait() == 0, self.output
        return self.output

    def until(self, check: Callable[[], Any]) -> Any:
        """It must not end first."""

        def running_and_checked() -> Any:
            assert self.code is None, self.output
            return check()

        return eventually(running_and_checked, PATIENCE_S, 0.3)

    def kill(self, number: int = signal.SIGKILL) -> None:
        self._sealed.call(os.kill, self._pid, number)
        self.wait()


_CODES: dict[int, int] = {}


def _code(wanted: int) -> int | None:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            _CODES[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return _CODES.get(wanted)


class _Forked(BaseException):
    """Carries a child out of the loop below, to end as a program does."""


def _fork(log: Path, function: Callable[..., Any], arguments: Sequence[Any]) -> int:
    if pid := os.fork():
        return pid
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    raise _Forked(function, arguments)


def _motewatch(arguments: list[str]) -> None:
    sys.argv = ["motewatch", *arguments]
    import_module("motewatch.main").run()


def _get(url: str) -> str:
    with suppress(OSError), urlopen(url, timeout=30) as answer:
        return str(answer.read().decode())
    return ""


def serve(line: Connection) -> None:
    try:
        while True:
            function, arguments = line.recv()
            try:
                line.send((function(*arguments), None))
            except OSError, ValueError:
                line.send((None, traceback.format_exc()))
    except EOFError:
        os._exit(0)
    except _Forked as child:
        function, arguments = child.args
    line.close()
    function(*arguments)


if __name__ == "__main__":
    import_module("tests.rig.sealed").serve(Connection(int(sys.argv[1])))
