"""The agent's gRPC methods."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from queue import Empty
from threading import BoundedSemaphore

from grpc import ServicerContext, StatusCode
from pydantic import ValidationError

from motewatch_edge.agent.agent import Agent
from motewatch_edge.agent.feed import Analysed
from motewatch_edge.agent.status import status
from motewatch_edge.cameras.messages import to_fields
from motewatch_edge.control import changes
from motewatch_edge.errors import ConflictError, NotFoundError
from motewatch_edge.events import pictures
from motewatch_proto.errors import MotewatchError
from motewatch_proto.v1 import control_pb2 as pb
from motewatch_proto.v1.control_pb2_grpc import AgentServiceServicer

MAX_STREAMS = 8
SNAPSHOT_PX = 3840

Change = (
    pb.AddCameraRequest
    | pb.UpdateCameraRequest
    | pb.RemoveCameraRequest
    | pb.UploadModelRequest
    | pb.RollBackModelRequest
)


class AgentService(AgentServiceServicer):
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._streams, self._uploads = BoundedSemaphore(MAX_STREAMS), BoundedSemaphore(1)

    def GetStatus(self, request: pb.GetStatusRequest, context: ServicerContext) -> pb.GetStatusResponse:
        return status(self._agent)

    def AddCamera(self, request: pb.AddCameraRequest, context: ServicerContext) -> pb.AddCameraResponse:
        with _refusals(context):
            state = self._agent.change(
                _expected(request), lambda old: changes.add_camera(old, to_fields(request.camera))
            )
        return pb.AddCameraResponse(revision=state.revision)

    def UpdateCamera(self, request: pb.UpdateCameraRequest, context: ServicerContext) -> pb.UpdateCameraResponse:
        fields = to_fields(request.camera)
        given = [
            *(name for name in fields if name != "limits"),
            *(f"limits.{name}" for name in fields.get("limits", ())),
        ]
        names = list(request.update_mask.paths) or given
        with _refusals(context):
            state = self._agent.change(_expected(request), lambda old: changes.update_camera(old, fields, names))
        return pb.UpdateCameraResponse(revision=state.revision)

    def RemoveCamera(self, request: pb.RemoveCameraRequest, context: ServicerContext) -> pb.RemoveCameraResponse:
        with _refusals(context):
            state = self._agent.change(_expected(request), lambda old: changes.remove_camera(old, request.name))
        return pb.RemoveCameraResponse(revision=state.revision)

    def StreamDetections(
        self, request: pb.StreamDetectionsRequest, context: ServicerContext
    ) -> Iterator[pb.StreamDetectionsResponse]:
        with _refusals(context), _one_of(self._streams, context), self._agent.shared.feed.listen() as listener:
            if request.camera:
                changes.find_camera(self._agent.state, request.camera)
            while context.is_active():
                with suppress(Empty):
                    analysed = listener.get(timeout=0.2)
                    if request.camera in ("", analysed.camera):
                        yield _detections(analysed, request.conf if request.HasField("conf") else None)

    def GetSnapshot(self, request: pb.GetSnapshotRequest, context: ServicerContext) -> pb.GetSnapshotResponse:
        with _refusals(context):
            changes.find_camera(self._agent.state, request.camera)
        camera = self._agent.cameras.get(request.camera)
        if not (camera and (latest := camera.latest)):
            context.abort(StatusCode.FAILED_PRECONDITION, f"{request.camera} is sending no picture.")
        wall_s = time.time() - (time.monotonic() - latest.arrived_s)
        return pb.GetSnapshotResponse(
            jpeg=pictures.jpeg(latest.frame.bgr(), SNAPSHOT_PX, 85), time_us=round(1e6 * wall_s)
        )

    def UploadModel(
        self, requests: Iterator[pb.UploadModelRequest], context: ServicerContext
    ) -> pb.UploadModelResponse:
        with _refusals(context), _one_of(self._uploads, context):
            first, content = next(requests, pb.UploadModelRequest()), bytearray()
            for request in chain([first], requests):
                content += request.chunk
                changes.check_model_size(len(content))
            if (sha256 := hashlib.sha256(content).hexdigest()) != first.sha256.lower():
                context.abort(
                    StatusCode.DATA_LOSS, f"the upload's SHA-256 is {sha256}, not the one given. Send it again."
                )
            self._agent.install_model(_expected(first), bytes(content))
        return pb.UploadModelResponse(revision=self._agent.state.revision, model_id=self._agent.shared.model.id)

    def RollBackModel(self, request: pb.RollBackModelRequest, context: ServicerContext) -> pb.RollBackModelResponse:
        with _refusals(context):
            state = self._agent.change(_expected(request), changes.roll_back)
        return pb.RollBackModelResponse(revision=state.revision, model_id=self._agent.shared.model.id)


def _expected(request: Change) -> int | None:
    return request.expected_revision if request.HasField("expected_revision") else None


def _detections(analysed: Analysed, conf: float | None) -> pb.StreamDetectionsResponse:
    found = analysed.confirmed if conf is None else analysed.candidates[analysed.candidates.score >= conf]
    classes = analysed.model.metadata.classes
    detections = [
        pb.Detection(
            left=left,
            top=top,
            right=right,
            bottom=bottom,
            score=score,
            class_name=classes[kind],
            track_id=track,
            corners=chain(*corners or ()),
            angle_deg=angle_deg,
        )
        for (left, top, right, bottom), score, kind, track, corners, angle_deg in found
    ]
    return pb.StreamDetectionsResponse(
        camera=analysed.camera, time_us=round(1e6 * analysed.wall_s), model_id=analysed.model.id, detections=detections
    )


@contextmanager
def _refusals(context: ServicerContext) -> Iterator[None]:
    try:
        yield
    except (ValidationError, MotewatchError) as error:
        codes: dict[type, StatusCode] = {ConflictError: StatusCode.ABORTED, NotFoundError: StatusCode.NOT_FOUND}
        context.abort(codes.get(type(error), StatusCode.INVALID_ARGUMENT), changes.why_refused(error))
    except OSError as error:
        context.abort(StatusCode.RESOURCE_EXHAUSTED, changes.why_refused(error))


@contextmanager
def _one_of(places: BoundedSemaphore, context: ServicerContext) -> Iterator[None]:
    """Long calls are limited, so that they never take every thread."""
    if not places.acquire(blocking=False):
        context.abort(StatusCode.RESOURCE_EXHAUSTED, "too many calls of this kind are running.")
    try:
        yield
    finally:
        places.release()
