"""Keeps a camera connected for ever, and takes its packets off the wire as soon as they come."""

import random
import time
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Event

import av
from av.container import InputContainer

from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.cameras.sources import Outage
from motewatch_edge.errors import SourceError

MAX_RETRY_S = 4.0
PASSWORD_RETRY_S = 30.0  # Cameras lock an account after a few quick failures.

_TIMEOUTS_S = (6.0, 3.0)  # To open and to read. PyAV gives up a read after twice the second.
_STABLE_S = 10.0
_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "analyzeduration": "500000",
    # A playlist from a camera must not be able to name local files.
    "protocol_whitelist": "rtsp,rtsps,rtp,http,https,tcp,tls,crypto",
}
# Whatever comes while FFmpeg studies a stream reaches us late and all at once, and RTSP has described its own already.
_RTSP_OPTIONS = _OPTIONS | {"analyzeduration": "100000", "fpsprobesize": "0"}
_UNTIMED_FORMATS = {"mpjpeg", "mjpeg", "jpeg_pipe", "image2", "image2pipe", "h264", "hevc"}


@dataclass(frozen=True, slots=True)
class Session:
    """One connection. Its container stays open until the decoder sets `released`."""

    stream: av.VideoStream
    timed: bool
    """Its timestamps mean something. Bare streams are stamped at a made-up rate."""
    released: Event


@dataclass(frozen=True, slots=True)
class Delivery:
    packet: av.Packet[av.VideoStream]
    arrived_s: float


Inbox = SimpleQueue[Session | Delivery | Outage]


def stay_connected(config: CameraConfig, inbox: Inbox, stop: Event) -> None:
    """Puts a Session, its Deliveries and an Outage, or just an Outage, over and over.

    `stop` must be set only when nothing is decoding any more.
    """
    failures = 0
    while not stop.is_set():
        started_s, container, released = time.monotonic(), None, Event()
        try:
            container = _open(config)
            _read(container, released, inbox, stop)
            fault: Exception = EOFError()
        except (av.FFmpegError, SourceError, OSError, ValueError) as error:
            # RTSP reports a handshake that was cut short by the deadline as invalid data.
            fault = TimeoutError() if not container and time.monotonic() - started_s >= _TIMEOUTS_S[0] else error
        failures = 0 if container and time.monotonic() - started_s > _STABLE_S else failures + 1
        refused = isinstance(fault, av.HTTPUnauthorizedError | av.HTTPForbiddenError)
        delay_s = min(0.5 * 2 ** min(failures, 8), PASSWORD_RETRY_S if refused else MAX_RETRY_S)
        inbox.put(Outage(f"{_explain(fault)} ({config.shown_source})"))
        if container:
            while not (released.wait(0.2) or stop.is_set()):
                pass
            container.close()
        stop.wait(delay_s * random.uniform(0.7, 1))


def _open(config: CameraConfig) -> InputContainer:
    address = config.address()
    if config.kind == "device":
        return av.open(address, format="v4l2", timeout=_TIMEOUTS_S)
    options = _RTSP_OPTIONS if address.startswith("rtsp") else _OPTIONS
    return av.open(address, options=options, timeout=_TIMEOUTS_S)


def _read(container: InputContainer, released: Event, inbox: Inbox, stop: Event) -> None:
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
        released.set()
        raise SourceError("the camera sends no video in a codec that can be decoded")
    inbox.put(Session(stream, container.format.name not in _UNTIMED_FORMATS, released))
    # A file or a playlist comes as fast as the wire allows, so it is played at its own pace.
    paced, origin_s = container.duration is not None or container.format.name == "hls", None
    for packet in container.demux(stream):
        if paced and packet.dts is not None and packet.time_base:
            due_s = float(packet.dts * packet.time_base)
            if origin_s is None or abs(origin_s + due_s - time.monotonic()) > 5:
                origin_s = time.monotonic() - due_s
            stop.wait(origin_s + due_s - time.monotonic())
        if stop.is_set():
            return
        inbox.put(Delivery(packet, time.monotonic()))


def _explain(fault: Exception) -> str:
    """FFmpeg's own text holds the address, password and all, so it is never passed on."""
    match fault:
        case SourceError():
            return str(fault)
        case av.HTTPUnauthorizedError() | av.HTTPForbiddenError():
            return "the camera refused the password"
        case ConnectionRefusedError():
            return "the connection was refused"
        case av.HTTPNotFoundError() | FileNotFoundError():
            return "the stream was not found"
        case av.ExitError() | TimeoutError():
            return "timeout: the camera did not answer"
        case av.InvalidDataError() | av.DecoderNotFoundError():
            return "the camera sends no video in a codec that can be decoded"
        case EOFError() | ConnectionError():
            return "the stream ended"
    return f"the camera cannot be reached: {getattr(fault, 'strerror', None) or 'the address is invalid'}"
