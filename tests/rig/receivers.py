"""Things that take alerts."""

import getpass
import json
import subprocess
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread
from typing import Any, Self

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from standardwebhooks import Webhook

from tests.rig.processes import Process, free_port, program

SECRET = "whsec_c2l4dGVlbi1ieXRlcy1vci1tb3Jl"


class Hook(ThreadingHTTPServer):
    """Checks each signature with the specification's own library, and answers as `status` says."""

    def __init__(self) -> None:
        self.status: Callable[[dict[str, Any]], int] = lambda _: 204
        self.taken: list[dict[str, Any]] = []
        self.attempts = 0
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                alert = Webhook(SECRET).verify(self.rfile.read(int(self.headers["content-length"])), dict(self.headers))
                hook.attempts += 1
                if (status := hook.status(alert)) < 300:
                    hook.taken.append(alert)
                self.send_response_only(status)
                self.end_headers()

        super().__init__(("127.0.0.1", 0), Handler)
        self.receiver = {"url": f"http://127.0.0.1:{self.server_port}/hook", "secret": SECRET}
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def causes(self) -> list[str]:
        return [alert[alert["type"]]["id"] for alert in self.taken]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Mosquitto(Process):
    """Its one user is `mote`, who may write under `watch/`. `lines` go at the end of its settings."""

    PASSWORD = "p@ss/w#rd"

    def __init__(self, folder: Path, *lines: str) -> None:
        port, passwords, acl = free_port(), folder / "passwords", folder / "acl"
        subprocess.run([program("mosquitto_passwd"), "-b", "-c", passwords, "mote", self.PASSWORD], check=True)
        acl.write_text("user mote\ntopic readwrite watch/#\n")
        own = f"user {getpass.getuser()}", f"password_file {passwords}", f"acl_file {acl}", f"listener {port} 127.0.0.1"
        (folder / "mosquitto.conf").write_text("\n".join([*own, *lines]) + "\n")
        super().__init__([program("mosquitto"), "-c", folder / "mosquitto.conf"], folder / "mosquitto.log", port)

    def subscribe(self) -> tuple[Client, list[tuple[str, dict[str, Any]]]]:
        """The client, to be disconnected, and the topics and alerts in a list that grows."""
        client, subscribed = Client(CallbackAPIVersion.VERSION2), Event()
        heard: list[tuple[str, dict[str, Any]]] = []
        client.username_pw_set("mote", self.PASSWORD)
        client.on_connect = lambda *_: client.subscribe("watch/#", qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, message: heard.append((message.topic, json.loads(message.payload)))
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        assert subscribed.wait(10)
        return client, heard
