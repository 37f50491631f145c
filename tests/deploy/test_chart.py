"""The chart on a real API server, in namespaces that enforce the restricted level."""

import json
import os
import re
import subprocess
import tomllib
import uuid
from base64 import b64decode
from pathlib import Path

import pytest
from cryptography import x509

from motewatch.lone_agent import SiteSettings
from motewatch.settings import load
from motewatch_cloud.settings import AggregatorSettings
from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.events.rules import Limits
from tests.rig.containers import port_of
from tests.rig.kubernetes import CHART, OPERATORS_KINDS, Cluster, helm, rendered
from tests.rig.processes import ROOT, motewatch, program

KINDS = ["secret", "configmap", "service", "pvc", "deployment", "ingress", "networkpolicy", "pdb", *OPERATORS_KINDS]
USERS_SECRETS = {
    "cloud": {"site-north", "ca.crt"},
    "cameras": {"password"},
    "database": {"uri"},
    "receivers": {"pager"},
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


class Release:
    def __init__(self, cluster, name="motewatch"):
        self.cluster, self.name, self.namespace = cluster, name, f"test-{uuid.uuid4().hex[:8]}"
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        cluster.create(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace, "labels": labels}}
        )

    def helm(self, verb, examples="", values=None):
        where = f"--kubeconfig={self.cluster.config}", f"--namespace={self.namespace}"
        result = helm(verb, self.name, *[CHART] * (verb != "uninstall"), *where, examples=examples, values=values)
        assert (result.returncode, result.stderr) == (0, "")
        self.notes = result.stdout.partition("NOTES:")[2]
        listed = self.cluster.kubectl("get", ",".join(KINDS), f"--namespace={self.namespace}", "--output=json")
        self.objects = [one for one in json.loads(listed.stdout)["items"] if one.get("type") != "helm.sh/release.v1"]
        self.secrets = {one["metadata"]["name"]: one["data"] for one in self.all("Secret")}

    def all(self, kind):
        return [one for one in self.objects if one["kind"] == kind]

    def templates(self):
        found = {one["metadata"]["name"]: one["spec"]["template"] for one in self.all("Deployment")}
        for job in self.all("RayJob"):
            name, ray = job["metadata"]["name"], job["spec"]["rayClusterSpec"]
            found |= {f"{name}-head": ray["headGroupSpec"]["template"], name: job["spec"]["submitterPodTemplate"]}
            found |= {f"{name}-{group['groupName']}": group["template"] for group in ray["workerGroupSpecs"]}
        return found

    def admits_its_pods(self):
        pods = [
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": one["metadata"] | {"generateName": "a"},
                "spec": one["spec"],
            }
            for one in self.templates().values()
        ]
        self.cluster.create(*pods, namespace=self.namespace)


def nested(value):
    """Each mapping in it."""
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from nested(inner)


def secrets_used(objects):
    """Pairs of a Secret's name and the keys that are asked of it."""
    for part in nested([one["spec"] for one in objects if one["kind"] in ("Deployment", "RayJob", "ServiceMonitor")]):
        for use in filter(None, map(part.get, ("secret", "secretKeyRef", "credentials"))):
            yield use.get("name") or use["secretName"], {one["key"] for one in nested(use) if "key" in one}


def settings_of(objects, name):
    (secret,) = (one for one in objects if (one["kind"], one["metadata"]["name"]) == ("Secret", name))
    return json.loads(b64decode(secret["data"]["settings.yaml"]))


@pytest.mark.parametrize(
    ("examples", "pods"),
    [
        ("", {"agent", "aggregator", "redis"}),
        ("site monitoring", {"agent"}),
        ("cloud monitoring", {"aggregator", "redis"}),
        ("study monitoring", {"study"}),
    ],
)
def test_it_installs_and_upgrades_with_pods_that_are_admitted_and_secrets_that_are_kept(cluster, examples, pods):
    release = Release(cluster)
    release.helm("install", examples)
    templates, secrets = release.templates(), release.secrets
    assert {one["metadata"]["labels"]["app.kubernetes.io/component"] for one in templates.values()} == pods
    release.admits_its_pods()

    held = USERS_SECRETS | {name: set(data) for name, data in secrets.items()}
    assert [keys <= held[name] for name, keys in secrets_used(release.objects)].count(False) == 0
    claims = {part["claimName"] for part in nested(list(templates.values())) if "claimName" in part}
    assert claims - {"datasets"} == {one["metadata"]["name"] for one in release.all("PersistentVolumeClaim")}
    for service in release.all("Service"):
        selector, (port,) = service["spec"]["selector"], service["spec"]["ports"]
        (spec,) = (
            one["spec"]["containers"][0]
            for name, one in templates.items()
            if selector.items() <= (one["metadata"]["labels"] | {"ray.io/node-type": name.split("-")[-1]}).items()
        )
        assert port_of(spec, port["targetPort"]) == port["port"]
    policies = [one["spec"]["podSelector"]["matchLabels"].items() for one in release.all("NetworkPolicy")]
    for one in templates.values():
        assert any(policy <= one["metadata"]["labels"].items() for policy in policies)
        assert (one["spec"]["enableServiceLinks"], one["spec"]["automountServiceAccountToken"]) == (False, False)
        assert one["spec"]["containers"][0]["resources"]["limits"]["memory"]

    generated = [b64decode(value).decode() for name in secrets if "secrets" in name for value in secrets[name].values()]
    in_sight = json.dumps([one for one in release.objects if one["kind"] != "Secret"]) + release.notes
    assert len(set(generated)) == len(generated) > 0
    assert [value for value in generated if len(value) < 32 or value in in_sight] == []

    release.helm("upgrade", examples)
    assert (release.secrets, release.templates()) == (secrets, templates), "so no pod restarts"
    release.helm("upgrade", examples, {"images": {"registry": "registry.example/watch/", "tag": "2"}})
    assert release.secrets == secrets
    images = {one["spec"]["containers"][0]["image"].split("-")[0] for one in release.templates().values()}
    assert "registry.example/watch/motewatch" in images


def test_the_namespace_refuses_a_pod_that_is_not_restricted(cluster):
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "a"},
        "spec": {"containers": [{"name": "a", "image": "a"}]},
    }
    with pytest.raises(AssertionError, match='violates PodSecurity "restricted'):
        cluster.create(pod, namespace=Release(cluster).namespace)


def test_a_system_grows_from_one_box_to_many_sites_and_keeps_what_sites_hold(cluster, tmp_path):
    release = Release(cluster, "a-release-whose-name-is-as-long-as-helm-lets-it-be-53")
    agents = [
        {"name": name, "site": "Yard_1.a", "gpu": True, "grpc": {"enabled": True}} for name in ("secrets", "n" * 24)
    ]
    release.helm("install", values={"agents": agents})
    release.admits_its_pods()
    first = release.secrets

    def secret(ending):
        (name,) = (name for name in release.secrets if name.endswith(ending))
        return release.secrets[name]

    sites = {"sites": ["north", "x.y"]}
    release.helm("upgrade", "cloud", {"agents": agents, "redis": sites})
    changed = {name for name in first if not first[name].items() <= release.secrets[name].items()}
    assert changed == {"a-release-whose-name-is-as-long-aggregator"}, "its settings"
    assert len(release.all("PersistentVolumeClaim")) == 4, "SQLite's is kept"
    path = f"{Path(program('kubectl')).parent}:{os.environ['PATH']}"
    commands = "\n".join(re.findall(r"kubectl .* get secret .*", release.notes))
    env = {"KUBECONFIG": str(cluster.config), "PATH": path, "HOME": str(tmp_path)}
    token = subprocess.check_output(["sh", "-ec", commands], cwd=tmp_path, env=env)
    passwords, authority = secret("secrets-redis"), secret("authority")
    assert [token, *((tmp_path / name).read_bytes() for name in ("site-x.y", "ca.crt"))] == [
        b64decode(value)
        for value in (secret("secrets-aggregator")["token"], passwords["site-x.y"], authority["ca.crt"])
    ]

    tokens, removal = secret("secrets-aggregator"), '--patch={"data": {"token": null}}'
    name = next(name for name in release.secrets if name.endswith("secrets-aggregator"))
    cluster.kubectl("patch", "secret", name, "--type=merge", removal, f"--namespace={release.namespace}")
    release.helm("upgrade", "cloud", {"redis": sites | {"stopped": True}})
    assert [key for key, value in secret("secrets-aggregator").items() if value != tokens[key]] == ["token"]
    assert [one["spec"]["replicas"] for one in release.all("Deployment")] == [2, 0]

    release.helm("uninstall")
    release.helm("install", "cloud", {"redis": {"sites": ["north"], "tls": {"hosts": ["new.example", "192.0.2.7"]}}})
    release.helm("upgrade", "cloud", {"redis": {"sites": ["south", "north"], "tls": {"hosts": ["192.0.2.8"]}}})
    assert (secret("authority"), secret("secrets-redis")["site-north"]) == (authority, passwords["site-north"])
    assert set(secret("secrets-redis")) == {"aggregator", "site-north", "site-south"}
    certificate = x509.load_pem_x509_certificate(b64decode(secret("redis-tls")["tls.crt"]))
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(b64decode(authority["ca.crt"])))
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert list(map(str, names.get_values_for_type(x509.IPAddress))) == ["192.0.2.8"]


def test_with_the_users_own_secrets_every_rendering_is_the_same():
    own = {"existingSecret": "own"}
    values = {
        "agents": [{"name": "a", "grpc": {"enabled": True} | own}],
        "agentTokens": own,
        "aggregator": own,
        "redis": own | {"tls": own},
        "study": own | {"enabled": True, "name": "ablation", "data": "s3://a/b", "out": "s3://a/c"},
    }
    assert rendered("cloud monitoring", values) == rendered("cloud monitoring", values)


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ("aggregator: {replicas: 2}", "cannot share SQLite"),
        ("aggregator: {replica: 2}", "replica"),
        ("aggregator: {ingress: {enabled: true}}", "ingress.host is needed"),
        ("aggregator: {settings: {token: abc}}", "token"),
        ("agents: [{name: a}, {name: a}]", "two named a"),
        ("agents: [{name: North}]", "/agents/0/name"),
        ("agents: [{name: default}]", "cannot be named default"),
        ("agents: [{name: a, demo: 1, cameras: ['rtsp://a']}]", "both cameras and demo"),
        ("agents: [{name: a, cameras: [{name: b, source: c}, {name: b, source: d}]}]", "two cameras named b"),
        ("agents: [{name: a, cameras: [{source: b, password: 0123}]}]", "/agents/0/cameras/0/password"),
        ("agents: [{name: a, cameras: [{source: b, zone: []}]}]", "zone"),
        ("redis: {enabled: false}", "need Redis"),
        ("redis: {external: {url: 'redis://a'}}", "set redis.enabled to false"),
        ("redis: {enabled: false, external: {url: 'redis://a:s3cr@b'}}", "holds a password"),
        ("redis: {enabled: false, external: {url: 'redis://a', caSecret: b}}", "rediss://"),
        ("redis: {sites: [north]}", "redis.tls.enabled"),
        ("redis: {sites: ['* +@all']}", "/redis/sites/0"),
        ("redis: {tls: {enabled: true}}", "redis.tls.hosts is needed"),
        ("study: {enabled: true}", "study.name and study.data"),
        ("study: {name: 'a; b'}", "/study/name"),
        ("study: {out: /tmp/lost}", "/study/out"),
    ],
)
def test_values_that_would_not_work_are_refused(values, complaint):
    result = helm("template", "motewatch", CHART, values=values)
    assert (result.returncode, complaint in result.stderr, "s3cr" in result.stderr) == (1, True, False), result.stderr


def test_settings_reach_the_programs_as_they_were_written(tmp_path):
    camera = {"name": 'ä "1" {{ .x }} $(HOME) <\\>', "source": "rtsp://u:p'@a/?b=1&c", "password": "0123"}
    agents = [{"name": "a", "cameras": [camera, "rtsp://b"], "settings": {"spool_bytes": 5 * 10**9}}]
    agents += [{"name": "b", "gpu": False, "storage": {"size": "6Gi"}}]
    objects = rendered("cloud", {"agents": agents, "agentDefaults": {"gpu": True}})

    def loaded(model, name):
        text = re.sub(r'"/(etc/motewatch|secrets)/', f'"{tmp_path}/', json.dumps(settings_of(objects, name)))
        for file in ("token", "read-token", "redis-password", "pager"):
            (tmp_path / file).write_text(file * 4)
        (tmp_path / "settings.yaml").write_text(text)
        return load(model, {"config": tmp_path / "settings.yaml"})

    first, second = (loaded(SiteSettings, f"motewatch-agent-{name}") for name in "ab")
    assert first.cameras[0] == CameraConfig.model_validate(camera)
    assert [(one.device, one.spool_bytes) for one in (first, second)] == [("cuda", 5 * 10**9), ("cpu", 3 * 2**30)]
    assert "p'@" not in json.dumps([one for one in objects if one["kind"] != "Secret"])
    aggregator = loaded(AggregatorSettings, "motewatch-aggregator")
    assert (aggregator.alerts["health"].on, aggregator.public_url) == (("health",), "https://watch.example")


def test_the_rayjobs_command_is_one_that_tune_takes(tmp_path):
    objects = rendered(
        "study", {"study": {"data": "/shared/a 'b' $(c)", "settings": {"only": ["mote"], "max_steps": 2000000}}}
    )
    (job,) = (one for one in objects if one["kind"] == "RayJob")
    (tmp_path / "read-token").write_text("sixteen-characters")
    for name, text in (
        ("settings.yaml", json.dumps(settings_of(objects, "motewatch-study"))),
        ("run", job["spec"]["entrypoint"]),
    ):
        (tmp_path / name).write_text(text.replace("/etc/motewatch", str(tmp_path)))
    name, *arguments = (tmp_path / "run").read_text().split()
    result = motewatch(*arguments, "--dry-run")
    assert (name, "max_steps=2000000" in result.stdout, "3 trials would run" in result.stderr) == (
        "motewatch",
        True,
        True,
    ), result
    (group,) = job["spec"]["rayClusterSpec"]["workerGroupSpecs"]
    assert (group["replicas"], group["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"]) == (
        4,
        1,
    )


def test_the_schema_knows_every_setting_that_the_chart_leaves_to_the_user():
    schema = json.loads((CHART / "values.schema.json").read_text())
    camera, agent = (schema["definitions"][name]["properties"] for name in ("camera", "agent"))
    assert set(camera) == set(CameraConfig.model_fields) - {"password_env"}
    assert set(camera["limits"]["properties"]) == set(Limits.model_fields)
    charts = {
        "redis",
        "token",
        "read_token",
        "site",
        "state",
        "grpc",
        "metrics",
        "tls_cert",
        "tls_key",
        "host",
        "port",
        "db",
    }
    assert set(agent["settings"]["properties"]) == set(SiteSettings.model_fields) - charts - {
        "cameras",
        "sources",
        "demo",
        "fps",
    }
    aggregator = schema["properties"]["aggregator"]["properties"]["settings"]["properties"]
    assert set(aggregator) == set(AggregatorSettings.model_fields) - charts


def test_versions_agree():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    objects = rendered(values={"study": {"enabled": True, "name": "ablation", "data": "/shared"}})
    images = {part["image"] for part in nested(objects) if "image" in part}
    compose = (ROOT / "deploy/compose/compose.yaml").read_text()
    assert [image for image in images if f" {image}\n" not in compose] == []
    assert f"motewatch-edge:{version}" in images
    (ray,) = (part["rayVersion"] for part in nested(objects) if "rayVersion" in part)
    assert f"ray=={ray}" in (ROOT / "deploy/images/pins/trainer.txt").read_text().split()
