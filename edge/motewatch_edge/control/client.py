"""Drives one agent."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.field_mask_pb2 import FieldMask
from pydantic import SecretStr

from motewatch_edge.errors import ControlError
from motewatch_proto.access import is_loopback
from motewatch_proto.v1 import control_pb2 as pb
from motewatch_proto.v1.control_pb2_grpc import AgentServiceStub

DEFAULT_PORT = 50051

_CHUNK_BYTES = 2**18
_DEADLINE_S = 15.0
_SLOWEST_BYTES_PER_S = 10_000


class AgentClient:
    def __init__(self, address: str, token: SecretStr | None = None, ca: Path | None = None) -> None:
        """With `ca`, the certificate that signed the agent's, it speaks TLS."""
        self.address = (
            address if address.rpartition(":")[2].isdecimal() and ":" in address else f"{address}:{DEFAULT_PORT}"
        )
        if "/" in address:
            raise ControlError("give an agent as HOST or HOST:PORT, not as a URL.")
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", 2**26)]
        if ca:
            channel = grpc.secure_channel(self.address, grpc.ssl_channel_credentials(ca.read_bytes()), options)
        elif is_loopback(self.address.rpartition(":")[0]):
            channel = grpc.insecure_channel(self.address, options)
        else:
            raise ControlError(f"{self.address}: an agent on another machine needs TLS. Give --ca.")
        self._stub = AgentServiceStub(channel)
        self._metadata = (("authorization", f"Bearer {token.get_secret_value()}"),) if token else ()

    def status(self) -> pb.GetStatusResponse:
        return self._call(self._stub.GetStatus, pb.GetStatusRequest())

    def add_camera(self, camera: pb.Camera, revision: int | None = None) -> int:
        return self._call(self._stub.AddCamera, pb.AddCameraRequest(camera=camera, expected_revision=revision)).revision

    def update_camera(self, camera: pb.Camera, fields: Collection[str], revision: int | None = None) -> int:
        request = pb.UpdateCameraRequest(camera=camera, update_mask=FieldMask(paths=fields), expected_revision=revision)
        return self._call(self._stub.UpdateCamera, request).revision

    def remove_camera(self, name: str, revision: int | None = None) -> int:
        return self._call(
            self._stub.RemoveCamera, pb.RemoveCameraRequest(name=name, expected_revision=revision)
        ).revision

    def snapshot(self, camera: str) -> bytes:
        return self._call(self._stub.GetSnapshot, pb.GetSnapshotRequest(camera=camera)).jpeg

    def detections(self, camera: str = "", conf: float | None = None) -> Iterator[pb.StreamDetectionsResponse]:
        request = pb.StreamDetectionsRequest(camera=camera, conf=conf)
        with self._translated():
            yield from self._stub.StreamDetections(request, metadata=self._metadata)

    def upload_model(self, content: bytes, revision: int | None = None) -> pb.UploadModelResponse:
        def requests() -> Iterator[pb.UploadModelRequest]:
            yield pb.UploadModelRequest(sha256=hashlib.sha256(content).hexdigest(), expected_revision=revision)
            for start in range(0, len(content), _CHUNK_BYTES):
                yield pb.UploadModelRequest(chunk=content[start : start + _CHUNK_BYTES])

        return self._call(self._stub.UploadModel, requests(), 120 + len(content) / _SLOWEST_BYTES_PER_S)

    def roll_back_model(self, revision: int | None = None) -> pb.RollBackModelResponse:
        return self._call(self._stub.RollBackModel, pb.RollBackModelRequest(expected_revision=revision), 120)

    def _call[Answer](self, method: Callable[..., Answer], request: Any, deadline_s: float = _DEADLINE_S) -> Answer:
        with self._translated():
            return method(request, timeout=deadline_s, metadata=self._metadata)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            problem = error.details() or ""
            if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                problem = "no answer in time."
            elif error.code() == grpc.StatusCode.UNAVAILABLE:
                problem = f"cannot be reached ({problem.rpartition(': ')[2]}). Check the address, and --ca."
            raise ControlError(f"{self.address}: {problem}") from None
