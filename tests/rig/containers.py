"""Runs the chart's pods and the compose file's services from those images: each on a host of its own, with its user,
variables and mounts, and a read-only root."""

import json
import os
import signal
import socket
import subprocess
import tempfile
from base64 import b64decode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from tests.rig.hosts import Network
from tests.rig.images import Image, Mount
from tests.rig.processes import Process, eventually, program

Manifest = dict[str, Any]

_CLOSE = {"Connection": "close"}


class Container(Process):
    def __init__(
        self,
        network: Network,
        name: str,
        image: Image,
        command: Sequence[str],
        mounts: Sequence[Mount],
        env: Mapping[str, str],
        user: str,
    ) -> None:
        self.host, self.image = network.host(name), image
        self._http = network.enter_context(httpx.Client(trust_env=False, verify=False, timeout=60, headers=_CLOSE))
        self._confines = [*mounts, Mount("/etc/hosts", network.hosts_file)], env, user
        super().__init__(self._line(command), network.folder / f"{name}.log")
        network.push(self)

    def _line(self, command: Sequence[str]) -> list[str]:
        bwrap, *rest = self.image.confined(command, *self._confines)
        return [bwrap, "--unshare-uts", "--hostname", self.host.name, *rest]

    def start(self, wait: bool = True) -> None:
        with self.host.entered():
            super().start()

    def kill(self, number: int = signal.SIGKILL) -> int:
        with suppress(OSError):
            for child in Path(f"/proc/{self.popen.pid}/task/{self.popen.pid}/children").read_text().split():
                os.kill(int(child), number)
                return self.popen.wait(60)
        return super().kill()

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        """As `exec` does."""
        with self.host.entered():
            return subprocess.run(self._line(command), capture_output=True, text=True, timeout=280)

    def get(self, port: int, path: str, token: str = "") -> httpx.Response:
        """While it refuses connections, the answer is 503."""
        assert self.popen.poll() is None, self.output
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            return self._http.get(f"http://{self.host.address}:{port}{path}", headers=headers)
        except httpx.TransportError:
            return httpx.Response(503)


def _folder(network: Network, mode: int, owner: tuple[int, int] = (0, 0)) -> Path:
    path = Path(tempfile.mkdtemp(dir=network.folder))
    os.chown(path, *owner)
    path.chmod(mode)
    return path


class Namespace:
    """What a kubelet would make of these objects."""

    def __init__(self, network: Network, images: Mapping[str, Image], objects: Sequence[Manifest]) -> None:
        self._network, self._images = network, images
        self.objects = {(one["kind"], one["metadata"]["name"]): one for one in objects}
        self.pods: dict[str, tuple[Container, Manifest]] = {}

    def all(self, kind: str) -> list[Manifest]:
        return [one for (its_kind, _), one in self.objects.items() if its_kind == kind]

    def secret(self, name: str) -> dict[str, str]:
        return {key: b64decode(value).decode() for key, value in self.objects["Secret", name]["data"].items()}

    def deploy(self) -> None:
        for deployment in self.all("Deployment"):
            for number in range(deployment["spec"]["replicas"]):
                self.start(f"{deployment['metadata']['name']}-{number}", deployment["spec"]["template"])

    def start(self, name: str, template: Manifest) -> Container:
        (spec,), security = template["spec"]["containers"], template["spec"]["securityContext"]
        image, volumes = self._images[spec["image"]], {one["name"]: one for one in template["spec"]["volumes"]}
        mounts = [
            Mount(one["mountPath"], self._volume(volumes[one["name"]], security["fsGroup"]), one.get("readOnly", False))
            for one in spec["volumeMounts"]
        ]
        env = {
            one["name"]: one.get("value") or self._value(**one["valueFrom"]["secretKeyRef"])
            for one in spec.get("env", ())
        }
        command = [*spec.get("command", image.entrypoint), *spec.get("args", ())]
        user = f"{security['runAsUser']}:{security['runAsGroup']}"
        container = Container(self._network, name, image, command, mounts, env, user)
        self.pods[name] = container, template
        for service in self.all("Service"):
            if service["spec"]["selector"].items() <= template["metadata"]["labels"].items():
                self._network.name(service["metadata"]["name"], container.host)
        return container

    def passes_probes(self) -> None:
        for container, template in self.pods.values():
            (spec,) = template["spec"]["containers"]
            for kind in ("startupProbe", "readinessProbe", "livenessProbe"):
                eventually(lambda: _passes(container, spec, spec[kind]), 120, 0.2)  # noqa: B023

    def scrapes(self) -> list[httpx.Response]:
        """Of each pod that a ServiceMonitor leads to."""
        answers = []
        for monitor in self.all("ServiceMonitor"):
            (endpoint,), wanted = monitor["spec"]["endpoints"], monitor["spec"]["selector"]["matchLabels"].items()
            for service in (one for one in self.all("Service") if wanted <= one["metadata"]["labels"].items()):
                (port,) = (one["targetPort"] for one in service["spec"]["ports"] if one["name"] == endpoint["port"])
                for container, template in self.pods.values():
                    if service["spec"]["selector"].items() <= template["metadata"]["labels"].items():
                        token = self._value(**endpoint["authorization"]["credentials"])
                        answers.append(
                            container.get(port_of(template["spec"]["containers"][0], port), "/metrics", token)
                        )
        return answers

    def _value(self, name: str, key: str) -> str:
        return self.secret(name)[key]

    def _volume(self, volume: Manifest, group: int) -> Path:
        folder, files, mode = _folder(self._network, 0o2775, (0, group)), {}, 0o644
        if "configMap" in volume:
            files = self.objects["ConfigMap", volume["configMap"]["name"]]["data"]
        elif "secret" in volume:
            files, mode = self.secret(volume["secret"]["secretName"]), volume["secret"]["defaultMode"]
        for source in volume.get("projected", {}).get("sources", ()):
            held, mode = self.secret(source["secret"]["name"]), volume["projected"]["defaultMode"]
            items = source["secret"].get("items")
            files |= {one["path"]: held[one["key"]] for one in items} if items else held
        for name, content in files.items():
            (folder / name).write_text(content)
            (folder / name).chmod(mode)
        return folder


def port_of(spec: Manifest, port: str | int) -> int:
    return port if isinstance(port, int) else {one["name"]: one["containerPort"] for one in spec["ports"]}[port]


def _passes(container: Container, spec: Manifest, probe: Manifest) -> bool:
    if "httpGet" in probe:
        return container.get(port_of(spec, probe["httpGet"]["port"]), probe["httpGet"]["path"]).status_code == 200
    assert container.popen.poll() is None, container.output
    with socket.socket() as client:
        return not client.connect_ex((container.host.address, port_of(spec, probe["tcpSocket"]["port"])))


class Compose:
    """What `docker compose up` would make of these files, as docker-compose itself reads them."""

    def __init__(self, network: Network, images: Mapping[str, Image], *files: Path, **variables: str) -> None:
        command = [
            program("docker-compose"),
            *(f"--file={file}" for file in files),
            "--profile=*",
            "config",
            "--format=json",
        ]
        self.services = json.loads(subprocess.check_output(command, env=os.environ | variables))["services"]
        self._network, self._images = network, images
        self.volumes: dict[str, Path] = {}

    def start(self, name: str, *command: str, mounts: Sequence[Mount] = ()) -> Container:
        service = self.services[name]
        image = self._images[service["image"]]
        mounts = [
            *mounts,
            *(Mount(one.split(":")[0], _folder(self._network, 0o1777), False) for one in service["tmpfs"]),
        ]
        for one in service["volumes"]:
            source = Path(one["source"]) if one["type"] == "bind" else self._volume(one["source"], image, one["target"])
            mounts.append(Mount(one["target"], source, one.get("read_only", False)))
        line = service["entrypoint"] or [*image.entrypoint, *(command or service["command"] or image.cmd)]
        user = service["user"] if ":" in service.get("user", "") else image.user
        return Container(self._network, name, image, line, mounts, service.get("environment", {}), user)

    def _volume(self, name: str, image: Image, target: str) -> Path:
        """A new one starts as a copy of the image's folder."""
        if name not in self.volumes:
            self.volumes[name] = _folder(self._network, 0o755)
            if (first := image.root / target.lstrip("/")).exists():
                subprocess.run(["cp", "--archive", f"{first}/.", self.volumes[name]], check=True)
        return self.volumes[name]
