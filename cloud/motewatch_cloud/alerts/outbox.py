"""Decides what to alert on, and queues it in the transaction that stores the cause: both happen, or neither."""

import json
import uuid
from collections.abc import Sequence
from datetime import datetime
from threading import Event
from typing import Any

from sqlalchemy import Connection, delete, select

from motewatch_cloud import schemas
from motewatch_cloud.alerts.settings import AlertSettings, Rule
from motewatch_cloud.clock import SECOND_US, now_us, to_datetime
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row, put, reserve
from motewatch_cloud.store.writing import Revised

_ID_SPACE = uuid.UUID("5f1b0c5e-6a53-4d0c-9c57-3f6f6d6f7465")


class Outbox:
    def __init__(self, settings: AlertSettings, console_url: str) -> None:
        self.filled = {name: Event() for name in settings.receivers}
        """Set for a receiver when something has been committed for it."""
        self._settings, self._console_url = settings, console_url
        self._touched: set[str] = set()

    def of_events(self, connection: Connection, events: Sequence[Revised]) -> None:
        """An event alerts at the one revision that first meets a rule, so a repeat of any revision cannot.

        In a cool-down it waits, and is withdrawn if it ends first: a bird must not hide the drone that follows it.
        """
        ended = [row for row, before in events if before and row["ended"] and not before["ended"]]
        for name, rule in self._settings.alerts.items():
            _withdraw(connection, [_alert_id(name, row) for row in ended])
            cooling_us: dict[str, int] = {}
            for row, before in events:
                if not rule.wants_event(row) or (before and rule.wants_event(before)):
                    continue
                if rule.hours and not rule.in_force(_met_at(row, before)):
                    continue
                # A backlog has a cool-down of its own, so that old news never silences what is happening now.
                key, due_us = _key(name, row, "late" if schemas.is_late(row) else "event"), now_us()
                if rule.cooldown_s and key not in cooling_us:
                    cooling_us[key] = _cooldown(connection, rule, key)["until_us"]
                if cooling_us.get(key, 0) > due_us:
                    if not (row["ended"] or schemas.is_late(row)):
                        self._queue(connection, name, self._about_event(row), cooling_us[key])
                    continue
                if rule.cooldown_s:
                    cooling_us[key] = due_us + round(rule.cooldown_s * SECOND_US)
                    _cool(connection, key, cooling_us[key])
                self._queue(connection, name, self._about_event(row), due_us)

    def of_notices(self, connection: Connection, notices: Sequence[Row]) -> None:
        """In a cool-down the latest change waits for its end, so the last word on a flapping camera is the true one."""
        for name, rule in self._settings.alerts.items():
            for row in notices if rule.on != ("event",) else ():
                key = _key(name, row, "losses" if row["kind"] == "losses" else f"health {row['agent']}")
                state, due_us = _cooldown(connection, rule, key), now_us()
                if row["time_us"] < state["latest_us"] <= due_us:  # A backlog comes newest first.
                    continue
                # One that is withdrawn unsent leaves the cool-down as it was before it.
                until_us = min(_withdraw(connection, [state["deferred"]]), default=state["until_us"])
                alert_id = ""
                if rule.wants_notice(row) and rule.in_force(to_datetime(due_us)):
                    due_us = max(until_us, due_us)
                    alert_id = self._queue(connection, name, self._about_notice(row), due_us, series=key)
                    until_us = due_us + round(rule.cooldown_s * SECOND_US)
                _cool(connection, key, until_us, min(row["time_us"], now_us()), alert_id)

    def test(self, connection: Connection, receiver: str) -> None:
        about = {"type": "test", "summary": "a test of this receiver", "url": f"{self._console_url}/#/sites"}
        self._put(connection, [receiver], {"id": str(uuid.uuid4()), "rule": ""} | about, "test", now_us())

    def committed(self) -> None:
        for receiver in self._touched.copy():
            self._touched.discard(receiver)
            self.filled[receiver].set()

    def _about_event(self, row: Row) -> dict[str, Any]:
        where = "".join(f", in {zone}" for zone in row["zones"])
        summary = f"{row['site']} / {row['camera']}: {row['class_name']} with score {row['score']:.2f}{where}"
        url, event = self._console_url + schemas.event_link(row), schemas.Event.of(row).model_dump(mode="json")
        return {"type": "event", "summary": summary + " (late)" * event["late"], "url": url, "event": event}

    def _about_notice(self, row: Row) -> dict[str, Any]:
        summary = f"{' / '.join(filter(None, (row['site'], row['camera'])))}: {row['kind']}: {row['message']}"
        notice = schemas.Notice.of(row).model_dump(mode="json")
        return {"type": "notice", "summary": summary, "url": f"{self._console_url}/#/sites", "notice": notice}

    def _queue(self, connection: Connection, name: str, about: dict[str, Any], due_us: int, series: str = "") -> str:
        cause, receivers = about[about["type"]], self._settings.receivers_of(name)
        alert_id = _alert_id(name, cause)
        alert = {"id": alert_id, "rule": name} | about
        self._put(connection, receivers, alert, f"{cause['site']}/{about['type']}", due_us, series)
        return alert_id

    def _put(
        self, connection: Connection, receivers: Sequence[str], alert: Row, topic: str, due_us: int, series: str = ""
    ) -> None:
        """The alerts of a `series` are never sent out of order."""
        row = {"id": alert["id"], "series": series, "topic": topic, "payload": json.dumps(alert), "state": "pending"}
        row |= {"time_us": due_us, "due_us": due_us, "refusals": 0}
        numbered = zip(reserve(connection, len(receivers)), receivers, strict=True)
        put(connection, tables.outbox, [row | {"number": number, "receiver": name} for number, name in numbered])
        self._touched.update(receivers)


def _alert_id(rule: str, cause: Row) -> str:
    return str(uuid.uuid5(_ID_SPACE, json.dumps([rule, cause["site"], cause["id"]])))


def _withdraw(connection: Connection, ids: Sequence[str]) -> Sequence[int]:
    """Those that are not yet due. Returns when they would have been."""
    outbox = tables.outbox.c
    waiting = delete(tables.outbox).where(outbox.id.in_(ids), outbox.due_us > now_us()).returning(outbox.due_us)
    return connection.scalars(waiting).all() if any(ids) else []


def _met_at(row: Row, before: Row | None) -> datetime:
    """When the event began or, if it met the rule only later, about when that was."""
    time_us = row["time_us"] + round(row["duration_s"] * SECOND_US) * bool(before)
    return to_datetime(min(max(time_us, 0), now_us()))


def _key(rule: str, row: Row, topic: str) -> str:
    return json.dumps([rule, row["site"], row["camera"], topic], ensure_ascii=False)


def _cooldown(connection: Connection, rule: Rule, key: str) -> Row:
    row = connection.execute(select(tables.cooldowns).filter_by(key=key)).mappings().first()
    # One that ends impossibly far ahead was set under another rule or another clock.
    if row is None or row["until_us"] > now_us() + (2 * rule.cooldown_s + 1) * SECOND_US:
        return {"until_us": 0, "latest_us": 0, "deferred": ""}
    return row


def _cool(connection: Connection, key: str, until_us: int, latest_us: int = 0, deferred: str = "") -> None:
    put(
        connection, tables.cooldowns, [{"key": key, "until_us": until_us, "latest_us": latest_us, "deferred": deferred}]
    )
