"""Decides what to alert on, and queues it in the transaction that stores the cause: both happen, or neither."""

import json
import uuid
from collections.abc import Mapping, Sequence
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

_BACKLOG_US = 600 * SECOND_US
_ID_SPACE = uuid.UUID("5f1b0c5e-6a53-4d0c-9c57-3f6f6d6f7465")


class Outbox:
    def __init__(self, settings: AlertSettings, console_url: str) -> None:
        self.filled = {name: Event() for name in settings.receivers}
        """Set for a receiver when something has been committed for it."""
        self._settings, self._console_url = settings, console_url
        self._touched: set[str] = set()

    def of_events(self, connection: Connection, events: Sequence[Revised], clock_offsets_us: Mapping[str, int]) -> None:
        """An event alerts at the one revision that first meets a rule, so a repeat of any revision cannot."""
        for name, rule in self._settings.alerts.items():
            cooling: dict[str, bool] = {}
            for row, before in events:
                if not rule.wants_event(row) or (before and rule.wants_event(before)):
                    continue
                if rule.hours and not rule.in_force(_met_at(row, before, clock_offsets_us[row["site"]])):
                    continue
                # A backlog has a cool-down of its own, so that old news never silences what is happening now.
                key = _key(name, row, "late" if schemas.is_late(row) else "event")
                if rule.cooldown_s:
                    if cooling.get(key) or _cooldown(connection, rule, key)["until_us"] > now_us():
                        cooling[key] = True
                        continue
                    _cool(connection, key, now_us() + round(rule.cooldown_s * SECOND_US))
                self._queue(connection, name, rule, self._about_event(row), now_us())

    def of_notices(self, connection: Connection, notices: Sequence[Row]) -> None:
        """In a cool-down the latest change waits for its end, so the last word on a flapping camera is the true one."""
        for name, rule in self._settings.alerts.items():
            for row in notices:
                if not (rule.wants_notice(row) and rule.in_force(to_datetime(now_us()))):
                    continue
                key = _key(name, row, "losses" if row["kind"] == "losses" else "health")
                state, due_us = _cooldown(connection, rule, key), now_us()
                # A backlog comes newest first. A step of the site's clock looks the same, but only for so long.
                if row["time_us"] < state["latest_us"] and due_us < state["until_us"] + _BACKLOG_US:
                    continue
                outbox = tables.outbox.c
                waiting = delete(tables.outbox).where(outbox.id == state["deferred"], outbox.due_us > due_us)
                replaced_us = connection.scalars(waiting.returning(outbox.due_us)).all() if state["deferred"] else []
                send_us = replaced_us[0] if replaced_us else max(state["until_us"], due_us)
                alert_id = self._queue(connection, name, rule, self._about_notice(row), send_us)
                until_us = send_us + round(rule.cooldown_s * SECOND_US)
                _cool(connection, key, until_us, row["time_us"], alert_id if send_us > due_us else "")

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

    def _queue(self, connection: Connection, name: str, rule: Rule, about: dict[str, Any], due_us: int) -> str:
        cause, receivers = about[about["type"]], list(dict.fromkeys(rule.to or self._settings.receivers))
        alert_id = str(uuid.uuid5(_ID_SPACE, json.dumps([name, cause["site"], cause["id"]])))
        row = {
            "id": alert_id,
            "topic": f"{cause['site']}/{about['type']}",
            "payload": json.dumps({"id": alert_id, "rule": name} | about),
            "time_us": due_us,
            "due_us": due_us,
            "refusals": 0,
            "state": "pending",
        }
        numbers = reserve(connection, len(receivers))
        put(
            connection,
            tables.outbox,
            [row | {"number": n, "receiver": to} for n, to in zip(numbers, receivers, strict=True)],
        )
        self._touched.update(receivers)
        return alert_id


def _met_at(row: Row, before: Row | None, clock_offset_us: int) -> datetime:
    """When the event began or, if it met the rule only later, about when that was."""
    time_us = row["time_us"] + clock_offset_us + round(row["duration_s"] * SECOND_US) * bool(before)
    return to_datetime(min(max(time_us, 0), now_us()))


def _key(rule: str, row: Row, topic: str) -> str:
    return json.dumps([rule, row["site"], row["camera"], topic], ensure_ascii=False)


def _cooldown(connection: Connection, rule: Rule, key: str) -> Row:
    row = connection.execute(select(tables.cooldowns).filter_by(key=key)).mappings().first()
    # One that ends impossibly far ahead was set under another rule or another clock.
    if row is None or row["until_us"] > now_us() + 2 * rule.cooldown_s * SECOND_US:
        return {"until_us": 0, "latest_us": 0, "deferred": ""}
    return row


def _cool(connection: Connection, key: str, until_us: int, latest_us: int = 0, deferred: str = "") -> None:
    put(
        connection, tables.cooldowns, [{"key": key, "until_us": until_us, "latest_us": latest_us, "deferred": deferred}]
    )
