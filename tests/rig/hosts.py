"""Hosts on a network of their own, with no way out. Each is a network namespace."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.rig.processes import program

_NETWORK_NAMESPACE = 0x40000000
_SUBNET = "198.51.100"
_libc = ctypes.CDLL(None)


def needs_root() -> None:
    if os.geteuid():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("only root can make containers")


@contextmanager
def _moved(namespace: int | None) -> Iterator[int]:
    """This thread, and what it starts, is in that namespace, or in a new one."""
    with Path("/proc/thread-self/ns/net").open() as before:
        failed = _libc.setns(namespace, _NETWORK_NAMESPACE) if namespace else _libc.unshare(_NETWORK_NAMESPACE)
        assert not failed
        try:
            yield namespace or os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        finally:
            _libc.setns(before.fileno(), _NETWORK_NAMESPACE)


def _ip(*commands: str) -> None:
    subprocess.run([program("ip"), "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Host:
    def __init__(self, name: str, number: int) -> None:
        self.name, self.address = name, f"{_SUBNET}.{number}"
        with _moved(None) as self.namespace:
            pass
        path = f"/proc/{os.getpid()}/fd/{self.namespace}"
        _ip(f"link add name port{number} up master switch type veth peer name eth0 netns {path}")
        with self.entered():
            _ip("link set lo up", f"address add {self.address}/24 dev eth0", "link set eth0 up")

    @contextmanager
    def entered(self) -> Iterator[None]:
        with _moved(self.namespace):
            yield


class Network(ExitStack):
    """While it is open, this thread is one of its hosts. What is pushed on it ends before it does."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        needs_root()
        self.folder, self.hosts_file = folder, folder / "hosts"
        self._hosts: dict[str, Host] = {}
        self.hosts_file.write_text("127.0.0.1 localhost\n")
        self.callback(os.close, self.enter_context(_moved(None)))
        _ip("link set lo up", "link add name switch up type bridge", f"address add {_SUBNET}.1/24 dev switch")

    def host(self, name: str) -> Host:
        """The first that is asked for has the address 198.51.100.2, the next .3, and so on."""
        if name not in self._hosts:
            self._hosts[name] = host = Host(name, len(self._hosts) + 2)
            self.callback(os.close, host.namespace)
            self.name(name, host)
        return self._hosts[name]

    def name(self, name: str, host: Host) -> None:
        with self.hosts_file.open("a") as file:
            print(host.address, name, file=file)
