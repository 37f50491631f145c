"""A real API server on etcd, with no controllers and no nodes; and helm."""

import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.rig.processes import ROOT, Process, eventually, free_port, program

CHART = ROOT / "helm"
OPERATORS_KINDS = {
    "ServiceMonitor": "monitoring.coreos.com",
    "PrometheusRule": "monitoring.coreos.com",
    "RayJob": "ray.io",
}


def helm(*arguments: object, examples: str = "", values: Any = None) -> subprocess.CompletedProcess[str]:
    """`values` is YAML text, or what it would hold. With no --kubeconfig among the arguments, there is no cluster."""
    command = [
        program("helm"),
        *map(str, arguments),
        *(f"--values={CHART}/examples/{name}.yaml" for name in examples.split()),
    ]
    text = values if isinstance(values, str | None) else json.dumps(values)
    env = os.environ | {"KUBECONFIG": os.devnull}
    return subprocess.run(command + ["--values=-"] * bool(text), input=text, capture_output=True, text=True, env=env)


def rendered(examples: str = "", values: Any = None, release: str = "motewatch") -> list[dict[str, Any]]:
    result = helm("template", release, CHART, examples=examples, values=values)
    assert result.returncode == 0, result.stderr
    return list(filter(None, yaml.load_all(result.stdout, yaml.CSafeLoader)))


class Cluster(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.config, store, peer, port = folder / "kubeconfig", free_port(), free_port(), free_port()
        urls = dict.fromkeys(("listen-client", "advertise-client"), store) | {"listen-peer": peer}
        etcd = [program("etcd"), *(f"--{name}-urls=http://127.0.0.1:{number}" for name, number in urls.items())]
        self.enter_context(Process([*etcd, "--unsafe-no-fsync"], folder / "etcd.log", store))
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        (folder / "key").write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*form))
        (folder / "tokens").write_text("test,test,test,system:masters\n")
        options = {
            "etcd-servers": f"http://127.0.0.1:{store}",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": "tokens",
            "service-account-issuer": "https://test.example",
            "service-account-key-file": "key",
            "service-account-signing-key-file": "key",
            "service-cluster-ip-range": "10.96.0.0/16",
            "endpoint-reconciler-type": "none",
            "disable-admission-plugins": "ServiceAccount,StorageObjectInUseProtection",
            "watch-cache": "false",
        }
        server = [program("kube-apiserver"), *(f"--{name}={value}" for name, value in options.items())]
        self.enter_context(Process(server, folder / "apiserver.log", port))
        address = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "apiserver.crt")}
        parts = {"cluster": address, "user": {"token": "test"}, "context": {"cluster": "test", "user": "test"}}
        config = {f"{kind}s": [{"name": "test", kind: part}] for kind, part in parts.items()}
        self.config.write_text(json.dumps(config | {"current-context": "test"}))
        self.config.chmod(0o600)
        eventually(lambda: self.kubectl("get", "--raw=/readyz").stdout == "ok", 180, 1)
        self.create(*(_definition(kind, group) for kind, group in OPERATORS_KINDS.items()))
        assert not self.kubectl("wait", "--for=condition=established", "crd", "--all", "--timeout=120s").returncode

    def kubectl(self, *arguments: str, objects: Any = None) -> subprocess.CompletedProcess[str]:
        command = [program("kubectl"), f"--kubeconfig={self.config}", f"--cache-dir={self.config.parent}", *arguments]
        text = objects and json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return subprocess.run(command + ["--filename=-"] * bool(objects), input=text, capture_output=True, text=True)

    def create(self, *objects: Any, namespace: str = "default") -> None:
        result = self.kubectl("create", "--validate=strict", f"--namespace={namespace}", objects=objects)
        assert (result.returncode, result.stderr) == (0, ""), result.stderr


def _definition(kind: str, group: str) -> dict[str, Any]:
    """It takes any fields, so it is no check of them."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": f"{kind.lower()}s"}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": spec | {"versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}]},
    }
