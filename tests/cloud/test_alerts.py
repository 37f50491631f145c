import re
import socket
import time
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError
from sqlalchemy import select, update

from motewatch.settings import load
from motewatch_cloud.alerts.dispatcher import trim_outbox
from motewatch_cloud.alerts.settings import AlertSettings, Rule
from motewatch_cloud.clock import DAY_US
from motewatch_cloud.metrics import Metrics
from motewatch_cloud.settings import CloudSettings
from motewatch_cloud.store import retention, tables
from motewatch_edge.control.certificates import make_certificates
from motewatch_proto.errors import describe
from tests.rig.cloud import Cloud
from tests.rig.processes import ROOT, eventually, free_port
from tests.rig.receivers import SECRET, Hook, Mosquitto
from tests.rig.records import event, notice, report

EVERY_EVENT = {"all": {"cooldown_s": 0}}


@pytest.fixture
def hook():
    with Hook() as server:
        yield server


def seen(name, revision=1, score=0.95, zones=("yard",), **more):
    record = event(name, revision, **more)
    record.event.score, record.event.zones[:] = score, zones
    return record


def drained(cloud):
    return eventually(lambda: not cloud.store.rows(select(tables.outbox).filter_by(state="pending")))


def test_a_rule_alerts_once_at_the_revision_that_meets_it_whatever_is_replayed_or_deleted(new_db, hook):
    rule = {"sites": "west, North", "cameras": ["gate"], "zones": "yard", "min_score": 0.9, "cooldown_s": 0}
    settings = {"receivers": {"ops": hook.receiver}, "alerts": {"yard": rule}, "public_url": "https://watch.example/"}
    records = [
        *(seen("at-once", revision) for revision in (1, 3)),
        *(seen("rises", revision, score) for revision, score in ((1, 0.7), (2, 0.92), (4, 0.99))),
        *(seen("enters", revision, zones=zones) for revision, zones in ((1, ["road"]), (2, ["road", "yard"]))),
        *(seen("backwards", revision, score) for revision, score in ((3, 0.95), (1, 0.91))),
        *(seen("faint", score=0.89), seen("outside", zones=[]), seen("other", camera="mast"), notice("n", "offline")),
    ]
    with Cloud(new_db(), **settings) as cloud:
        cloud.take("south", seen("elsewhere"))
        for record in records * 2:
            cloud.take("north", record)
        assert sum(retention.trim_events(cloud.store, 0, 2**30)) == 8
        cloud.take("north", *records)
        drained(cloud)
        assert hook.causes() == ["at-once", "rises", "enters", "backwards"]
        assert eventually(lambda: cloud.metric("motewatch_alerts_sent_total", receiver="ops") == 4)
    first = hook.taken[0]
    assert (first["rule"], first["summary"]) == ("yard", "north / gate: object with score 0.95, in yard")
    assert first["url"] == "https://watch.example/#/event/north/at-once"


def test_a_cool_down_is_for_each_camera_outlasts_a_restart_and_is_not_used_up_by_a_backlog(new_db, hook):
    settings, db = {"receivers": {"ops": hook.receiver}, "alerts": {"all": {}}}, new_db()
    with Cloud(db, **settings) as cloud:
        cloud.take("north", *(seen(f"old{number}", time_us=number) for number in range(3)))
        cloud.take("north", seen("first"), seen("second", 3), seen("mast", camera="mast"))
        drained(cloud)
    with Cloud(db, **settings) as cloud:
        cloud.take("north", seen("third", 3))
        with cloud.store.writing() as connection:
            connection.execute(update(tables.cooldowns).values(until_us=1))
        cloud.take("north", seen("second", 4), seen("fourth"))
        drained(cloud)
    assert hook.causes() == ["old0", "first", "mast", "fourth"]


def test_what_is_still_in_view_when_a_cool_down_ends_alerts_then(new_db, hook):
    with Cloud(new_db(), receivers={"ops": hook.receiver}, alerts={"all": {"cooldown_s": 3}}) as cloud:
        cloud.take("north", seen("bird"), seen("passes"), seen("drone"))
        cloud.take("north", seen("passes", 3))
        drained(cloud)
        cloud.take("north", seen("drone", 3))
        cloud.http.post("/api/v1/receivers/ops/test").raise_for_status()
        drained(cloud)
    assert (hook.taken.pop()["type"], hook.causes()) == ("test", ["bird", "drone"])


def test_health_keeps_its_order_through_refusals_and_each_agent_and_rule_has_its_own_last_word(new_db, hook):
    hook.status = lambda _: 500 if hook.attempts <= 3 else 200
    alerts = {"all": {"on": "health", "cooldown_s": 0}, "down": {"on": "offline, silent", "cooldown_s": 1}}
    of_agents = [notice(name, kind, camera="") for name, kind in (("a", "silent"), ("b", "silent"), ("c", "recovered"))]
    for record, agent in zip(of_agents, "aba", strict=True):
        record.notice.agent = agent
    with Cloud(new_db(), receivers={"ops": hook.receiver}, alerts=alerts) as cloud:
        cloud.take("north", *(notice(f"n{at}", ("offline", "recovered")[at % 2]) for at in range(4)))
        cloud.take("south", *of_agents)
        drained(cloud)
    told = {rule: [one["notice"]["id"] for one in hook.taken if one["rule"] == rule] for rule in alerts}
    assert [name for name in told["all"] if name[0] == "n"] == ["n0", "n1", "n2", "n3"]
    assert told["down"] == ["n0", "a", "b"]


def test_a_clock_that_is_put_back_does_not_silence_health(new_db, hook):
    with Cloud(new_db(), receivers={"ops": hook.receiver}, alerts={"all": {"on": "health", "cooldown_s": 0}}) as cloud:
        ahead = notice("ahead", "recovered", time_us=round(1e6 * (time.time() + 3600)))
        cloud.take("north", report([], clock_error_s=3600), ahead)
        cloud.take("north", report([]), notice("right", "offline"))
        drained(cloud)
    assert hook.causes() == ["ahead", "right"]


def test_the_last_word_on_a_flapping_camera_is_the_true_one(new_db, hook):
    alerts = {"health": {"on": "health", "cameras": "gate", "cooldown_s": 3}}
    with Cloud(new_db(), receivers={"ops": hook.receiver}, alerts=alerts) as cloud:
        stale = notice("stale", "recovered")
        flaps = [notice(f"n{number}", ("offline", "recovered")[number % 2]) for number in range(5)]
        cloud.take("north", *flaps[:2])
        cloud.take("north", *reversed(flaps), notice("site", "silent", camera=""), notice("x", "offline", "mast"))
        cloud.take("north", stale, seen("event"))
        drained(cloud)
    assert hook.causes() == ["n0", "site", "n4"]


@pytest.mark.parametrize(
    ("hours", "inside", "outside"),
    [
        ("22:00-06:00", ["21:00", "04:59"], ["05:00", "20:59"]),
        ("9 - 12, 13:30-24:00", ["08:00", "12:30", "22:59"], ["11:00", "23:00"]),
        ("00:00-24:00", ["23:00", "11:00"], []),
    ],
)
def test_hours_are_in_the_rules_own_zone(hours, inside, outside):
    rule = Rule.model_validate({"hours": hours, "timezone": "Europe/Berlin"})
    answers = [rule.in_force(datetime.fromisoformat(f"2027-01-05T{utc}Z")) for utc in inside + outside]
    assert answers == [True] * len(inside) + [False] * len(outside)


def test_hours_go_by_when_the_event_happened(new_db, hook):
    alerts = {"night": {"hours": "22-6", "timezone": "UTC", "cooldown_s": 0}}
    with Cloud(new_db(), receivers={"ops": hook.receiver}, alerts=alerts) as cloud:
        for hour in (3, 12):
            cloud.take(
                "north", seen(f"at{hour}", time_us=int(datetime(2026, 1, 1, hour, tzinfo=UTC).timestamp()) * 10**6)
            )
        drained(cloud)
    assert hook.causes() == ["at3"]


def test_alerts_outlast_a_failing_receiver_and_a_restart_and_two_aggregators_send_each_once_in_order(new_db, hook):
    settings, db = {"receivers": {"ops": hook.receiver}, "alerts": EVERY_EVENT}, new_db()
    hook.status, names = lambda _: 503, [f"e{number}" for number in range(30)]
    with Cloud(db, **settings) as cloud:
        cloud.take("north", *map(seen, names))
        assert eventually(lambda: cloud.items("receivers")[0]["problem"]) == "it answered 503"
        assert cloud.metric("motewatch_alerts_pending", receiver="ops") == 30
    hook.status = lambda _: 200
    with Cloud(db, **settings) as cloud, Cloud(db, **settings):
        drained(cloud)
        assert (hook.causes(), cloud.items("receivers")[0]["problem"]) == (names, "")


def test_neither_a_hung_receiver_nor_a_refused_alert_holds_up_anything_else(new_db, hook):
    hook.status = lambda alert: 400 if alert["event"]["id"] == "refused" else 200
    hung = socket.create_server(("127.0.0.1", 0))
    receivers = {"hung": {"url": f"http://127.0.0.1:{hung.getsockname()[1]}", "secret": SECRET}, "ops": hook.receiver}
    with Cloud(new_db(), receivers=receivers, alerts=EVERY_EVENT) as cloud, hung:
        cloud.take("north", seen("a"))
        with hung.accept()[0]:
            cloud.take("north", seen("b"))
            eventually(lambda: hook.causes() == ["a", "b"])
            assert cloud.metric("motewatch_alert_failures_total", receiver="hung") == 0, "its first attempt still hangs"
        hung.close()
        cloud.take("north", seen("refused"), seen("c"))
        eventually(lambda: hook.causes() == ["a", "b", "c"])
        with cloud.store.writing() as connection:
            connection.execute(update(tables.outbox).values(time_us=tables.outbox.c.time_us - DAY_US))
        assert sum(trim_outbox(cloud.store, Metrics())) == 4 + 1


def test_mqtt_over_tls_is_retried_until_the_broker_has_it_and_refusals_are_told(tmp_path, new_db):
    (keys,), port = make_certificates(tmp_path, ["127.0.0.1"]), free_port()
    tls = f"listener {port} 127.0.0.1", f"certfile {keys}/cert.pem", f"keyfile {keys}/key.pem"
    with Mosquitto(tmp_path, *tls) as broker:
        plain, secure = f"mqtt://mote:{broker.PASSWORD}@127.0.0.1:{broker.port}", f"mqtts://mote@127.0.0.1:{port}"
        receivers = {
            "good": {"url": secure, "secret": broker.PASSWORD, "ca": tmp_path / "ca.pem", "topic": "watch"},
            "password": {"url": plain.replace("p@ss", "wr@ng"), "topic": "watch"},
            "topic": {"url": plain, "topic": "forbidden"},
            "untrusted": {"url": secure, "secret": broker.PASSWORD, "topic": "watch"},
        }
        alerts = {"all": {"on": ["event", "offline"], "cooldown_s": 0}}

        def problems():
            return [one["problem"] for one in cloud.items("receivers")]

        with Cloud(new_db(), receivers=receivers, alerts=alerts) as cloud:
            broker.kill()
            cloud.take("north", seen("a"), notice("n", "offline"), notice("m", "frozen"))
            eventually(lambda: problems() == ["Connection refused"] * 4)
            with cloud.store.writing():  # Holds the senders back until someone is listening.
                time.sleep(1.2)
                broker.start()
                client, heard = broker.subscribe()
            eventually(lambda: len(heard) == 2 and "Connection refused" not in problems())
            client.disconnect()
            assert [(topic, alert[alert["type"]]["id"]) for topic, alert in heard] == [
                ("watch/north/event", "a"),
                ("watch/north/notice", "n"),
            ]
            good, password, topic, untrusted = problems()
    assert (good, password, topic) == ("", *["the broker refused: Not authorized"] * 2)
    assert "certificate verify failed" in untrusted


@pytest.mark.parametrize(
    ("receiver", "rule", "complaint"),
    [
        ({"url": "https://hook.example/s3cr"}, {}, "needs a secret"),
        ({"url": "ftp://u:s3cr@hook.example"}, {}, "should start with"),
        ({"url": "mqtt://u:s3cr@broker.example:port"}, {}, "should start with"),
        ({"url": "mqtt://broker.example", "secret_file": "absent"}, {}, "absent: No such file"),
        ({"url": "mqtt://broker.example"}, {"to": "opz"}, "'opz', which is not under receivers"),
        ({"url": "mqtt://broker.example"}, {"hours": "night"}, "such as 22:00-06:00"),
        ({"url": "mqtt://broker.example"}, {"hours": "22-25"}, "hour must be"),
        ({"url": "mqtt://broker.example"}, {"timezone": "Mars/Olympus"}, "timezone"),
        ({"url": "http://127.0.0..1/s3cr", "secret": SECRET}, {}, "name a host"),
        ({"url": "mqtts://broker.example", "ca": __file__}, {}, "not a certificate"),
        ({"url": "mqtt://broker.example"}, {"on": "health", "zones": "yard"}, "about events"),
        ({"url": "mqtt://broker.example"}, {"zone": "yard"}, "no such setting"),
    ],
)
def test_settings_that_could_never_alert_are_refused(receiver, rule, complaint):
    with pytest.raises(ValidationError) as refused:
        AlertSettings.model_validate({"receivers": {"ops": receiver}, "alerts": {"all": rule}})
    assert complaint in describe(refused.value)
    assert "s3cr" not in describe(refused.value)


def test_the_documented_settings_load_and_so_does_a_rule_with_nothing_under_it(tmp_path):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/alerts.md").read_text(), re.DOTALL)[1]
    for name in ("webhook-secret", "broker-password"):
        (tmp_path / name).write_text(f"{SECRET}\r\n", encoding="utf-8-sig")
    (tmp_path / "a.yaml").write_text(example.replace("/etc/motewatch", str(tmp_path)) + "  everything:\n")
    settings = load(CloudSettings, {"config": tmp_path / "a.yaml"})
    assert [settings.receivers_of(rule) for rule in settings.alerts] == [["pager"], *[["pager", "building"]] * 2]
    assert settings.receivers["pager"].key() == b"sixteen-bytes-or-more"
