"""The Dockerfiles' installs, running what the chart renders and what the compose file says."""

import json
import os
import re
import signal
import ssl
import subprocess
import tomllib
from base64 import b64encode
from configparser import ConfigParser
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
import redis
import yaml
from packaging.requirements import Requirement
from pydantic import SecretStr

from motewatch.studies import designed
from motewatch_edge.control.certificates import make_certificates
from motewatch_edge.control.client import AgentClient
from motewatch_edge.errors import ControlError
from motewatch_proto import streams
from motewatch_trainer.training.exposure import exposed
from motewatch_trainer.tuning.gauges import StudyGauges
from motewatch_trainer.tuning.ledger import Ledger
from motewatch_trainer.tuning.records import DomainScores
from tests.rig import images as making
from tests.rig.cameras import Publisher, RtspServer
from tests.rig.containers import Compose, Container, Namespace
from tests.rig.dashboards import unanswered
from tests.rig.hosts import Network
from tests.rig.images import Mount
from tests.rig.kubernetes import CHART, rendered
from tests.rig.processes import ROOT, eventually, program
from tests.rig.records import report

pytestmark = pytest.mark.timeout(900)

COMPOSE = ROOT / "deploy/compose"
ODD = 'gate "1" \\ (it\'s) [a+b] $site ä'
WAIT = 180, 0.5


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """By the names that the chart and the compose file give them."""
    new = tmp_path_factory.mktemp
    base = making.python_base(new("base"))
    made = {f"motewatch-{role}": making.build(role, base, new(role)) for role in ("edge", "cloud")}
    for image, complaint in zip(made.values(), ("--site is needed", "--redis is needed"), strict=True):
        assert complaint in image.change([*image.entrypoint, *image.cmd]).stderr  # It also compiles what they import.
    made |= {
        "redis": making.stand_in(new("redis"), "redis-server", "redis", "/data"),
        "postgres": making.postgres_stand_in(new("postgres")),
        "prom/prometheus": making.stand_in(new("prometheus"), "prometheus", "nobody", "/prometheus", ["prometheus"]),
    }
    names = re.findall(r"image: (?:&\w+ )?((\S+):\S+)", (COMPOSE / "compose.yaml").read_text())
    return {name: made[repository] for name, repository in names if repository in made}


@pytest.fixture
def network(images, tmp_path):
    with Network(tmp_path) as inside:
        yield inside


def events(aggregator, token):
    answer = aggregator.get(8080, "/api/v1/events", token)
    return answer.json()["items"] if answer.is_success else []


def are_sound(*scrapes):
    for scrape in scrapes:
        text = scrape.raise_for_status().text
        result = subprocess.run([program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
        assert (result.returncode, result.stderr, "motewatch_" in text) == (0, "", True)


def secret(name, **data):
    encoded = {key.replace("_", "-"): b64encode(value.encode()).decode() for key, value in data.items()}
    return {"kind": "Secret", "metadata": {"name": name}, "data": encoded}


def show_a_trial(design, registry):
    """By a study's own ledger and gauges, but with made-up figures: Ray would take longer than all the rest."""
    ledger = Ledger(design, [StudyGauges(registry, design.name).watch])
    record = ledger.enter(design.trials())[0]
    ledger.open()
    scores = {"sky": DomainScores(frames=1, labels=1, values={design.study.metric: 0.5}, curves={})}
    ledger.update(record.but(state="running", step=10, done=0.1, losses={"box": 1.5}, scores=scores))


def test_the_pins_meet_the_projects_requirements_and_each_role_has_only_its_own():
    """If this fails after a change to pyproject.toml, run scripts/pins."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = {
        path.stem: dict(re.findall(r"(.+)==(.+)", path.read_text())) for path in (ROOT / "deploy/images/pins").iterdir()
    }
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["train"]):
        (version,) = {role[wanted.name] for role in pins.values() if wanted.name in role}
        assert version in wanted.specifier
    marks = "onnxruntime", "onnxruntime-gpu", "av", "fastapi", "torch"
    assert {role: [mark for mark in marks if mark in held] for role, held in pins.items()} == {
        "edge-cpu": ["onnxruntime", "av"],
        "edge-cuda": ["onnxruntime-gpu", "av"],
        "cloud": ["fastapi"],
        "trainer": ["onnxruntime", "av", "torch"],
    }


def test_the_charts_defaults_deliver_an_event_that_a_backup_brings_back(network, images):
    release = Namespace(network, images, rendered("monitoring"))
    release.deploy()
    release.passes_probes()
    agent, aggregator, queue = (
        release.pods[f"motewatch-{name}-0"][0] for name in ("agent-demo", "aggregator", "redis")
    )
    token = release.secret("motewatch-secrets-aggregator")["token"]
    first = eventually(lambda: events(aggregator, token), *WAIT)[-1]
    assert (first["site"], aggregator.get(8080, "/api/v1/events").status_code) == ("demo", 401)
    are_sound(*(scrapes := release.scrapes()))
    assert (len(scrapes), agent.get(9464, "/metrics").status_code) == (2, 401)
    assert "tree-line" in agent.run("motewatch", "fleet", "status").stdout

    assert "holds" in aggregator.run("sh", "-c", "motewatch backup - >/tmp/backup").stderr
    assert queue.kill(signal.SIGTERM) == 0
    eventually(lambda: aggregator.get(8080, "/readyz").status_code == 503, *WAIT)
    for container, template in (release.pods[one.host.name] for one in (agent, aggregator)):
        (spec,) = template["spec"]["containers"]
        for probe in (spec["readinessProbe"], spec["livenessProbe"]):
            assert container.get(spec["ports"][0]["containerPort"], probe["httpGet"]["path"]).status_code == 200
    assert agent.kill(signal.SIGTERM) == aggregator.kill(signal.SIGTERM) == 0

    assert aggregator.run("sh", "-c", "rm motewatch.db*").returncode == 0
    aggregator.start()
    eventually(lambda: aggregator.get(8080, "/healthz").is_success, *WAIT)
    assert events(aggregator, token) == []
    assert "Restored" in aggregator.run("sh", "-c", "motewatch restore - </tmp/backup").stderr
    assert first["id"] in [one["id"] for one in events(aggregator, token)]
    assert aggregator.get(8080, first["context_url"], token).content.startswith(b"\xff\xd8")


def test_a_site_delivers_over_tls_to_two_aggregators_on_postgresql(network, images, loop, tmp_path):
    (tmp_path / "password").write_text("p@ss/w#rd")
    database, env = next(image for name, image in images.items() if "postgres" in name), {"POSTGRES_USER": "me"}
    (data := tmp_path / "data").mkdir(0o700)
    subprocess.run(["chown", "999", data], check=True)
    mounts = [Mount("/password", tmp_path / "password"), Mount("/var/lib/postgresql/data", data, False)]
    Container(
        network, "db", database, database.entrypoint, mounts, env | {"POSTGRES_PASSWORD_FILE": "/password"}, "999:999"
    )
    given = [secret("database", uri="postgresql://me:p@ss/w#rd@db/me"), secret("receivers", pager="sixteen-characters")]
    values = {
        "redis": {"tls": {"hosts": ["sites.example"]}},
        "aggregator": {"settings": {"receivers": {"pager": {"url": "http://127.0.0.1:9"}}}},
    }
    cloud = Namespace(network, images, rendered("cloud monitoring", values) + given)
    cloud.deploy()
    queue = cloud.pods["motewatch-redis-0"][0]
    network.name("sites.example", queue.host)

    passwords, authority = cloud.secret("motewatch-secrets-redis"), cloud.secret("motewatch-redis-tls")["ca.crt"]
    given = [
        secret("cloud", site_north=passwords["site-north"], **{"ca.crt": authority}),
        secret("cameras", password="pw-1"),
    ]
    north = yaml.safe_load((CHART / "examples/site.yaml").read_text())["agents"][0]
    with (box := network.host("motewatch-site-agent-north-0")).entered():  # The camera is on the pod's own loopback.
        rtsp = network.enter_context(RtspServer(tmp_path, ("admin", "pw-1")))
        network.enter_context(Publisher(loop.path, f"{rtsp.url}/live"))
    north["cameras"] = [{"name": ODD, "source": f"{rtsp.url}/live"}]
    site = Namespace(network, images, rendered("site monitoring", {"agents": [north]}, "motewatch-site") + given)
    site.deploy()

    cloud.passes_probes()
    site.passes_probes()
    tokens = cloud.secret("motewatch-secrets-aggregator")
    for number in range(2):
        aggregator = cloud.pods[f"motewatch-aggregator-{number}"][0]
        first = eventually(lambda: events(aggregator, tokens["read-token"]), *WAIT)[0]  # noqa: B023
        assert (first["site"], first["camera"]) == ("north", ODD)
    are_sound(*(scrapes := cloud.scrapes() + site.scrapes()))
    assert len(scrapes) == 3

    agent, own = site.pods[box.name][0], site.secret("motewatch-site-secrets-agent")
    assert json.loads(agent.run("motewatch", "fleet", "status", "--json").stdout)
    (tmp_path / "agents.crt").write_text(site.secret("motewatch-site-authority")["ca.crt"])
    with agent.host.entered():  # As through `kubectl port-forward`.
        assert AgentClient("127.0.0.1:50051", SecretStr(own["token"]), tmp_path / "agents.crt").status().link_up
        with pytest.raises(ControlError, match="token"):
            AgentClient("127.0.0.1:50051", SecretStr(own["read-token"]), tmp_path / "agents.crt").status()
    outputs = "".join(container.output for container, _ in (cloud.pods | site.pods).values())
    assert [
        one for one in (*passwords.values(), *tokens.values(), *own.values(), "w#rd", "pw-1") if one in outputs
    ] == []


def test_redis_confines_each_site_and_keeps_what_it_holds(network, images, tmp_path):
    own = secret(
        "own", aggregator="first-p%41@ss\r\n", site_north="north-pass", site_south="south-pass", site_empty="\n"
    )
    values = {"aggregator": {"enabled": False}, "redis": {"existingSecret": "own", "tls": {"hosts": ["198.51.100.2"]}}}
    release = Namespace(network, images, [*rendered("cloud", values), own])
    release.deploy()
    release.passes_probes()
    ((queue, _),) = release.pods.values()
    (tmp_path / "ca.crt").write_text(release.secret("motewatch-redis-tls")["ca.crt"])

    def client(user=None, password=None):
        trust = {"ssl": True, "ssl_ca_certs": tmp_path / "ca.crt", "ssl_include_verify_flags": [ssl.VERIFY_X509_STRICT]}
        return redis.Redis(queue.host.address, 6380, username=user, password=password, retry=None, **trust)

    north, aggregator = client("north", "north-pass"), client("aggregator", "first-p%41@ss")
    mine, theirs = (streams.key(site, "records") for site in ("north", "south"))
    entry = north.xadd(mine, {"v1": "a"})
    for command in (f"XADD {theirs} * v1 a", f"XREAD STREAMS {theirs} 0", "FLUSHALL", "CONFIG GET dir", "EVAL 1 0"):
        with pytest.raises(redis.exceptions.NoPermissionError):
            north.execute_command(*command.split())
    for stranger in (client(), client("south", "north-pass"), client("default", "a"), client("empty", "")):
        with pytest.raises(redis.AuthenticationError):
            stranger.ping()
    aggregator.xgroup_create(mine, "group", id="0")
    aggregator.xreadgroup("group", "me", {mine: ">"})
    assert queue.kill(signal.SIGTERM) == 0
    queue.start()
    eventually(lambda: queue.output.count("Ready to accept connections tls") == 2 or None, *WAIT)
    aggregator = client("aggregator", "first-p%41@ss")
    assert (aggregator.xpending(mine, "group")["min"], aggregator.info()["maxmemory_policy"]) == (entry, "noeviction")


def test_compose_runs_the_system_and_every_dashboard_query_has_data(network, images, tmp_path):
    make_certificates(tmp_path / "certs", ["198.51.100.3"])
    (settings := tmp_path / "settings").mkdir()
    receivers = {
        "receivers": {"pager": {"url": "http://127.0.0.1:9", "secret": "sixteen-characters"}},
        "alerts": {"all": {}},
    }
    (settings / "aggregator.yaml").write_text(json.dumps(receivers))
    (tmp_path / "prometheus.yaml").write_text((COMPOSE / "prometheus.yaml").read_text().replace("15s", "1s"))
    ours = {
        "secrets": f"{tmp_path}/certs/198.51.100.3:/certs:ro",
        "aggregator": f"{settings}:/etc/motewatch:ro",
        "prometheus": f"{tmp_path}/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro",
    }
    (tmp_path / "ours.yaml").write_text(
        json.dumps({"services": {name: {"volumes": [one]} for name, one in ours.items()}})
    )
    files = COMPOSE / "compose.yaml", COMPOSE / "sites.yaml", tmp_path / "ours.yaml"
    stack = Compose(network, images, *files, SITES="far.away", SITES_HOST="unused")
    maker = stack.start("secrets")
    assert maker.popen.wait(60) == 0, maker.output

    def held():
        return {
            f"{name}/{file.name}": file.read_text().strip()
            for name, folder in stack.volumes.items()
            for file in folder.iterdir()
        }

    secrets = held()
    maker.start()
    assert (maker.popen.wait(60), held()) == (0, secrets)
    assert secrets["grafana-secrets/password"]
    running = {name: stack.start(name) for name in ("redis", "postgres", "aggregator", "prometheus", "agent")}
    aggregator, address = running["aggregator"], f"http://{running['prometheus'].host.address}:9090"
    prometheus = network.enter_context(httpx.Client(base_url=address, trust_env=False, timeout=60))
    eventually(lambda: running["prometheus"].get(9090, "/-/ready").is_success, *WAIT)
    eventually(lambda: events(aggregator, secrets["aggregator-secrets/token"]), *WAIT)
    for name in ("aggregator", "agent"):
        assert running[name].run(*running[name].image.healthcheck).returncode == 0

    far = f"rediss://far.away:{secrets['redis-secrets/site-far.away']}@198.51.100.3:6380?ssl_ca_certs={tmp_path}/certs/ca.pem"

    def lacking(board, **chosen):
        news = {streams.FIELD: report([ODD, "gate"]).SerializeToString()}
        streams.connect(SecretStr(far)).xadd(streams.key("far.away", "previews"), news)
        return unanswered(CHART / f"files/dashboards/motewatch-{board}.json", prometheus, chosen)

    def comes_to(expected, board, **chosen):
        with suppress(AssertionError):
            eventually(lambda: lacking(board, **chosen) == expected, 180, 2)
            return
        assert lacking(board, **chosen) == expected

    comes_to([], "fleet")
    comes_to([], "camera", site="local", camera="airfield")
    # Prometheus does not reach this site, and its made-up camera has analysed no frame.
    comes_to(
        ["Age of the latest result", "Time for each stage, p95", "Cores used", "Memory"],
        "camera",
        site="far.away",
        camera=ODD,
    )
    groups = running["prometheus"].get(9090, "/api/v1/rules").json()["data"]["groups"]
    assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}
    there_and_back = aggregator.run("sh", "-c", "motewatch backup - | motewatch restore - --replace").stderr
    assert re.fullmatch(r"The backup holds ([1-9]\d*) events.\nRestored \1 events.\n", there_and_back)

    running["agent"].kill()
    address, token = (
        stack.services["trainer"]["environment"]["MOTEWATCH_METRICS"],
        secrets["trainer-secrets/read-token"],
    )
    design = designed(
        "ablation", {"data": "unread", "out": str(tmp_path / "study"), "metrics": address, "token": token}
    )
    with network.host("trainer").entered():
        registry = network.enter_context(exposed(design.flags))
    show_a_trial(design, registry)
    are_sound(prometheus.get(f"http://{network.host('trainer').address}:9464/metrics", auth=("", token)))
    comes_to([], "training")
    assert lacking("training", study="ablation") == []


def test_grafana_is_given_its_data_source_and_the_dashboards():
    command = [program("docker-compose"), f"--file={COMPOSE}/compose.yaml", "config", "--format=json"]
    services = json.loads(subprocess.check_output(command))["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    files = {one["target"]: Path(one["source"]) for one in services["grafana"]["volumes"]}
    provided = {
        kind: yaml.safe_load(files[f"/etc/grafana/provisioning/{kind}/motewatch.yaml"].read_text())
        for kind in ("datasources", "dashboards")
    }
    assert (
        provided["datasources"]["datasources"][0]["url"]
        == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    )
    assert files[provided["dashboards"]["providers"][0]["options"]["path"]] == CHART / "files/dashboards"


def test_the_unit_is_valid_and_confined_and_its_command_runs(network, images, tmp_path):
    text = (ROOT / "deploy/systemd/motewatch@.service").read_text()
    (unit := tmp_path / "motewatch@agent.service").write_text(text.replace("/opt/motewatch/bin/motewatch", "/bin/true"))
    for check in (["verify", "--recursive-errors=no"], ["security", "--offline=true", "--threshold=25"]):
        result = subprocess.run([program("systemd-analyze"), *check, unit], capture_output=True, text=True)
        assert (result.returncode, unit.name in result.stderr) == (0, False), result.stdout + result.stderr
    parser = ConfigParser(interpolation=None)
    parser.read_string(text.replace("%i", "agent"))
    service, edge = parser["Service"], next(image for name, image in images.items() if "edge" in name)
    (state := tmp_path / "state").mkdir(int(service["StateDirectoryMode"], 8))
    os.chown(state, 10001, 10001)
    (tmp_path / "agent.yaml").write_text("site: north\nredis: redis://127.0.0.1\n")
    mounts = [
        Mount("/opt/motewatch", edge.root / "usr/local"),
        Mount("/etc/motewatch/agent.yaml", tmp_path / "agent.yaml"),
        Mount(f"/var/lib/{service['StateDirectory']}", state, read_only=False),
    ]
    env = dict([service["Environment"].split("=")])
    box = Container(
        network,
        "box",
        replace(edge, workdir=service["WorkingDirectory"]),
        service["ExecStart"].split(),
        mounts,
        env,
        edge.user,
    )
    eventually(lambda: "Site north: running" in box.output, *WAIT)
    assert (box.kill(signal.SIGTERM), (state / "spool.db").exists()) == (0, True)
