"""One alert to one receiver, within a deadline."""

import hmac
import ssl
import time
from base64 import b64encode
from collections.abc import Callable
from typing import Protocol
from urllib.parse import urlsplit

import httpx
from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from motewatch_cloud.alerts.settings import Receiver
from motewatch_cloud.errors import ReceiverError
from motewatch_proto.secrets import credentials_of

TIMEOUT_S = 5.0


class Sender(Protocol):
    def send(self, alert_id: str, topic: str, payload: bytes) -> None:
        """Returns once the receiver has it. Otherwise raises ReceiverError, which never quotes the address."""

    def close(self) -> None:
        """It connects again if it is used again."""


def sender_for(receiver: Receiver) -> Sender:
    return Webhook(receiver) if receiver.is_webhook else Broker(receiver)


class Webhook:
    """Signed as the Standard Webhooks specification says, so that its libraries can check it."""

    def __init__(self, receiver: Receiver) -> None:
        self._url, self._key = receiver.address, receiver.key()
        self._http = httpx.Client(timeout=TIMEOUT_S, verify=ssl.create_default_context(cafile=receiver.ca))

    def send(self, alert_id: str, topic: str, payload: bytes) -> None:
        timestamp = str(int(time.time()))
        signature = hmac.digest(self._key, f"{alert_id}.{timestamp}.".encode() + payload, "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": alert_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }
        try:
            with self._http.stream("POST", self._url, content=payload, headers=headers) as response:
                status = response.status_code  # The body is left unread, since it could be endless.
        except httpx.TimeoutException:
            raise ReceiverError(f"no answer within {TIMEOUT_S:g} s") from None
        except httpx.ConnectError as error:
            raise ReceiverError(f"cannot connect: {str(error).rpartition('] ')[2]}") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ReceiverError(f"the request failed: {type(error).__name__}") from None
        if not httpx.codes.is_success(status):
            raise ReceiverError(f"it answered {status}", answered=status not in (429, 502, 503, 504))

    def close(self) -> None:
        pass


class Broker:
    """MQTT at QoS 1. The outbox does the retrying, so the client is given no thread and no queue of its own."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver, self._password = receiver, receiver.key().decode()
        self._client: mqtt.Client | None = None
        self._refusal = ""

    def send(self, alert_id: str, topic: str, payload: bytes) -> None:
        try:
            self._client = client = self._client or self._connect()
            self._until(client, client.is_connected)
            self._until(client, client.publish(f"{self._receiver.topic}/{topic}", payload, qos=1).is_published)
        except (OSError, RuntimeError, ValueError) as error:
            self.close()
            raise ReceiverError(self._refusal or str(getattr(error, "strerror", None) or error).rstrip(".")) from None

    def close(self) -> None:
        if self._client:
            self._client.disconnect()
        self._client = None

    def _connect(self) -> mqtt.Client:
        parts, client = urlsplit(self._receiver.address), mqtt.Client(CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
        if credentials := credentials_of(self._receiver.address):
            client.username_pw_set(credentials[0], self._password or credentials[1] or None)
        if parts.scheme == "mqtts":
            client.tls_set_context(ssl.create_default_context(cafile=self._receiver.ca))
        client.on_connect = client.on_publish = lambda _, __, ___, reason, ____: self._hear(reason)
        client.connect_timeout, self._refusal = TIMEOUT_S, ""
        client.connect(str(parts.hostname), parts.port or (8883 if parts.scheme == "mqtts" else 1883), keepalive=10)
        return client

    def _hear(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._refusal = f"the broker refused: {reason}"

    def _until(self, client: mqtt.Client, done: Callable[[], bool]) -> None:
        deadline_s = time.monotonic() + TIMEOUT_S
        while not (done() or self._refusal):
            if code := client.loop(0.1):
                raise ConnectionError(mqtt.error_string(code))
            if time.monotonic() > deadline_s:
                raise TimeoutError(f"no answer within {TIMEOUT_S:g} s")
        if self._refusal:
            raise ConnectionError(self._refusal)
