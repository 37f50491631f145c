"""How an agent is doing. gRPC sends this as it is, and the metrics are read from it."""

import time

from motewatch_edge.agent.agent import Agent
from motewatch_edge.agent.camera import Camera
from motewatch_edge.cameras.messages import to_message
from motewatch_proto.v1.control_pb2 import CameraStatus, GetStatusResponse

_START_S = 10.0  # Only an agent that has failed to start takes so long, and it is about to exit.


def status(agent: Agent) -> GetStatusResponse:
    """The ports open a moment before the cameras do, and an answer in between would say that there are none."""
    agent.started.wait(_START_S)
    model, backlog = agent.shared.model, agent.shared.spool.backlog()
    return GetStatusResponse(
        site=agent.settings.site,
        revision=agent.state.revision,
        model_id=model.id,
        model_sha256=model.sha256,
        provider=model.provider,
        cameras=[_camera(camera) for camera in agent.cameras.values()],
        link_up=agent.uplink.up,
        spool_records=backlog.records,
        spool_bytes=backlog.size_bytes,
        spool_cap_bytes=agent.settings.spool_bytes,
        spool_oldest_age_s=backlog.oldest_age_s,
        losses=backlog.losses,
        can_roll_back=len(agent.state.models) > 1,
    )


def _camera(camera: Camera) -> CameraStatus:
    (state, problem), analysis = camera.condition.state, camera.analysis
    return CameraStatus(
        camera=to_message(camera.config),
        state=state,
        problem=problem,
        frames_decoded=camera.throttle.decoded,
        frames_analysed=analysis.analysed,
        frames_skipped=camera.lane.skipped + int(camera.throttle.dropped),
        reconnects=camera.reconnects,
        events=analysis.events,
        suppressed_events=analysis.builder.storm.suppressed,
        frame_age_s=analysis.arrived_s and time.monotonic() - analysis.arrived_s,
        failures=analysis.failures,
    )
