"""A link that can be cut, or be slow."""

import math
import socket
import time
from contextlib import suppress
from threading import Thread
from typing import Self


class CuttableLink:
    """Relays TCP from its own port to another on loopback."""

    def __init__(self, target_port: int, bytes_per_s: float = math.inf) -> None:
        self._bytes_per_s = bytes_per_s
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._target_port, self._up = target_port, True
        self._sockets: list[socket.socket] = []
        Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        self._up = False
        while self._sockets:
            with suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def mend(self) -> None:
        self._up = True

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.socket()
                if self._up and far.connect_ex(("127.0.0.1", self._target_port)) == 0:
                    self._sockets += [near, far]
                    for ends in ((near, far), (far, near)):
                        Thread(target=_relay, args=(*ends, self._bytes_per_s), daemon=True).start()
                else:
                    near.close()
                    far.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def _relay(source: socket.socket, sink: socket.socket, bytes_per_s: float) -> None:
    with source, suppress(OSError):
        while chunk := source.recv(round(min(bytes_per_s / 10, 65536))):
            time.sleep(len(chunk) / bytes_per_s)
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
