"""The agent's settings."""

from pathlib import Path
from typing import Annotated, Self

import cv2
from pydantic import AfterValidator, BaseModel, ByteSize, Field, SecretStr, model_validator

from motewatch_edge.agent.state import Cameras, Seed
from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.detection.judge import MAX_SCAN_S, SCAN_S
from motewatch_edge.video.recordings import DEFAULT_FPS
from motewatch_proto.access import Token, is_loopback
from motewatch_proto.streams import RedisUrl, SiteName

OFF = "off"
DEFAULT_GRPC = "127.0.0.1:50051"
DEFAULT_METRICS = "127.0.0.1:9464"


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"expected PORT, HOST:PORT or {OFF}")
    return host or "127.0.0.1", int(port)


def _address(text: str) -> str:
    return OFF if text.lower() == OFF else "{}:{}".format(*split_address(text))


Address = Annotated[str, AfterValidator(_address)]


class AgentSettings(BaseModel, frozen=True, extra="forbid"):
    site: SiteName
    redis: RedisUrl | None
    state: Path
    sources: tuple[SecretStr, ...] = ()
    cameras: Cameras = ()
    rate: float | None = None
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    """These four apply to `sources`, and to each camera that does not give its own."""
    fps: float = Field(DEFAULT_FPS, ge=0.001, le=10_000)
    model: Path | None = None
    device: str = "cpu"
    threads: int = Field(cv2.getNumberOfCPUs(), ge=1, le=256)
    spool_bytes: ByteSize = Field(ByteSize(2**30), ge=2**14)
    preview_s: float = Field(3, ge=1, le=600)
    scan_s: float = Field(SCAN_S, ge=0, le=MAX_SCAN_S)
    grpc: Address | None = None
    metrics: Address | None = None
    token: Token | None = None
    read_token: Token | None = None
    """Opens the metrics alone, so that Prometheus need not hold the token that controls cameras."""
    tls_cert: Path | None = None
    tls_key: Path | None = None

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("give both tls_cert and tls_key")
        if _exposed(self.grpc) and not (self.token and self.tls_cert):
            raise ValueError(f"gRPC on {self.grpc} needs a token and TLS. `motewatch fleet certs` makes both")
        if _exposed(self.metrics) and not (self.token or self.read_token):
            raise ValueError(f"metrics on {self.metrics} need a token. Set MOTEWATCH_READ_TOKEN or MOTEWATCH_TOKEN")
        self.all_cameras()
        return self

    def all_cameras(self) -> tuple[CameraConfig, ...]:
        cameras = list(self.cameras)
        for source in self.sources:
            camera, taken = CameraConfig.model_validate(source.get_secret_value()), {other.name for other in cameras}
            names = (camera.name, *(f"{camera.name}-{number}" for number in range(2, len(taken) + 2)))
            cameras.append(camera.model_copy(update={"name": next(name for name in names if name not in taken)}))
        return Seed(cameras=tuple(map(self._with_defaults, cameras))).cameras

    def _with_defaults(self, camera: CameraConfig) -> CameraConfig:
        fields = dict(camera) | {"rate": camera.rate or self.rate}
        if camera.kind == "network" and "@" not in camera.source.get_secret_value():
            fields["username"] = camera.username or self.username
            if not (camera.password or camera.password_file or camera.password_env):
                fields |= {"password": self.password, "password_file": self.password_file}
        return CameraConfig.model_validate(fields)


def _exposed(address: str | None) -> bool:
    return address not in (None, OFF) and not is_loopback(split_address(str(address))[0])
