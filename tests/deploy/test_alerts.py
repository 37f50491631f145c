"""Each rule, firing and silent, by promtool."""

import json
import subprocess

import pytest
import yaml

from tests.rig.kubernetes import CHART, rendered
from tests.rig.processes import program

RULES = CHART / "files/alerts.yaml"
ALERTS = {rule["alert"]: rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]}
NAME = 'gate "1" {{ . }}'
CAMERA, AGENT = {"site": "north", "camera": NAME}, {"site": "north", "agent": "a"}


def series(name, values, instance="one", **labels):
    """One value a minute, and the rules are judged at minute 30."""
    pairs = ",".join(f"{label}={json.dumps(value)}" for label, value in (labels | {"instance": instance}).items())
    return [{"series": f"{'' if name == 'up' else 'motewatch_'}{name}{{{pairs}}}", "values": values}]


def state(name, values="1x30"):
    """As an agent and two aggregators all give it."""
    givers = {"agent": "camera_state", "one": "reported_camera_state", "two": "reported_camera_state"}
    return [
        one for instance, metric in givers.items() for one in series(metric, values, instance, state=name, **CAMERA)
    ]


def frames(skipped, analysed, prefix="reported_"):
    counts = {"skipped": skipped, "analysed": analysed}
    return [
        one
        for kind, n in counts.items()
        for one in series(f"{prefix}camera_frames_{kind}_total", f"0+{n}x30", **CAMERA)
    ]


def spool(used, cap, prefix=""):
    return series(f"{prefix}spool_bytes", f"{used}x30", **AGENT) + series(
        f"{prefix}spool_cap_bytes", f"{cap}x30", **AGENT
    )


def losses(values, instance="one"):
    return series("reported_losses_total", values, instance, reason="full", **AGENT)


def age(seconds):
    return series("camera_frame_age_seconds", f"{seconds}x30", **CAMERA)


READY, SILENT = series("ready", "1x30"), series("site_silent", "0x10 1x20", site="north")

# For each: its labels and its summary, what makes it fire, and what nearly does.
CASES = {
    "CameraDown": (
        CAMERA,
        f"north / {NAME} is not being watched.",
        [
            state("offline"),
            state("failing"),
            state("offline", "1 0 " * 16) + state("connecting", "0 1 " * 16),
            state("ok") + age(61),
        ],
        [state("offline", "0x29 1"), state("ok") + age(1), state("finished") + age(900), state("silent")],
    ),
    "CameraFrozen": (
        CAMERA,
        f"north / {NAME} keeps sending the same picture.",
        [state("frozen")],
        [state("frozen", "1x25 0x5"), state("ok")],
    ),
    "CameraCovered": (
        CAMERA,
        f"north / {NAME} shows a blank picture.",
        [state("covered")],
        [state("covered", "0x25 1x5")],
    ),
    "FramesSkipped": (
        CAMERA,
        f"north / {NAME} skips 25% of its frames.",
        [frames(150, 450), frames(150, 450, "")],
        [frames(6, 594), frames(0, 0)],
    ),
    "EventStorm": (
        CAMERA,
        f"north / {NAME} sees so many objects that most raise no event.",
        [state("degraded"), state("degraded", "1 0 " * 16)],
        [state("degraded", "0x23 1 0x6"), state("degraded", "0x30")],
    ),
    "SiteSilent": (
        {"site": "north"},
        "An agent at north has stopped reporting.",
        [SILENT + READY],
        [SILENT + series("ready", "0x30"), series("site_silent", "0x29 1", site="north") + READY],
    ),
    "LinkDown": (
        AGENT,
        "An agent at north cannot reach Redis, so its events wait in the spool.",
        [series("link_up", "0x30", **AGENT)],
        [series("link_up", "1x27 0x3", **AGENT)],
    ),
    "SpoolFilling": (
        AGENT,
        "A spool at north is 60% full.",
        [spool(60, 100), spool(60, 100, "reported_")],
        [spool(40, 100), spool(60, 0, "reported_")],
    ),
    "RecordsLost": (
        AGENT | {"reason": "full"},
        "north has lost 3 records or their pictures (full).",
        [losses("5x20 8x10"), losses("5x10 stale", "old") + losses("_x20 8x10", "new")],
        [losses("5x30"), losses("9x20 5x10")],
    ),
    "AggregatorDown": (
        {},
        "No aggregator is storing events or sending alerts.",
        [series("ready", "0x30"), series("ready", "1x10 stale")],
        [READY + series("ready", "0x30", "two"), series("link_up", "1x30", **AGENT)],
    ),
    "AggregatorLagging": (
        {},
        "Events wait 1m 30s in Redis before they are stored.",
        [series("ingest_lag_seconds", "90x30")],
        [series("ingest_lag_seconds", "0x27 90x3"), series("ingest_lag_seconds", "6x30")],
    ),
    "AlertsFailing": (
        {"receiver": "pager"},
        "The receiver pager does not take motewatch's alerts.",
        [series("alert_failures_total", "0+7x30", receiver="pager")],
        [series("alert_failures_total", "0x26 3x4", receiver="pager")],
    ),
    "ScrapeFailing": (
        {"job": "motewatch-agent", "instance": "one"},
        "Prometheus cannot read motewatch-agent at one.",
        [series("up", "0x30", job="motewatch-agent")],
        [series("up", "1x30", job="motewatch-agent"), series("up", "0x30", job="motewatch-study")],
    ),
}


@pytest.mark.parametrize("alert", ALERTS)
def test_it_fires_once_and_says_what_to_do_or_stays_silent(alert, tmp_path):
    labels, summary, firing, silent = CASES[alert.removeprefix("Motewatch")]
    words = {"summary": summary, "description": ALERTS[alert]["annotations"]["description"]}
    one = [{"exp_labels": labels | ALERTS[alert]["labels"], "exp_annotations": words}]
    tests = [
        {
            "interval": "1m",
            "input_series": given,
            "alert_rule_test": [{"eval_time": "30m", "alertname": alert, "exp_alerts": expected}],
        }
        for cases, expected in ((firing, one), (silent, []))
        for given in cases
    ]
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    result = subprocess.run(
        [program("promtool"), "test", "rules", tmp_path / "test.yaml"], capture_output=True, text=True
    )
    assert (result.returncode, "SUCCESS" in result.stdout) == (0, True), result.stdout + result.stderr


def test_the_chart_carries_the_rules_and_the_dashboards_unchanged():
    objects = {(one["kind"], one["metadata"]["name"]): one for one in rendered("monitoring")}
    rules, dashboards = objects["PrometheusRule", "motewatch-alerts"], objects["ConfigMap", "motewatch-dashboards"]
    assert (rules["spec"], rules["metadata"]["labels"]["release"]) == (
        yaml.safe_load(RULES.read_text()),
        "kube-prometheus-stack",
    )
    assert dashboards["data"] == {path.name: path.read_text() for path in (CHART / "files/dashboards").iterdir()}
    assert (len(dashboards["data"]), dashboards["metadata"]["labels"]["grafana_dashboard"]) == (3, "1")
