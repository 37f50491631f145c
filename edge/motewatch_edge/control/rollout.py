"""Puts a model on many agents, one at a time, and stops at the first that it harms."""

import hashlib
import logging
import time
from collections.abc import Sequence

from motewatch_edge.control.client import AgentClient
from motewatch_edge.errors import ControlError
from motewatch_proto.v1.control_pb2 import CameraStatus, GetStatusResponse

log = logging.getLogger(__name__)

_BRIEF_WATCH_S = 5.0
_WORSE_SKIPPING = 0.2


def roll_out(content: bytes, agents: Sequence[AgentClient], watch_s: float) -> None:
    """The first agent with a working camera is watched for `watch_s`, and each later one briefly."""
    sha256, proven = hashlib.sha256(content).hexdigest(), False
    # Every agent must answer before any is changed. One with no working camera could prove nothing, so goes last.
    ordered = sorted(agents, key=lambda agent: not _working(agent.status()))
    for done, agent in enumerate(ordered):
        try:
            if (before := agent.status()).model_sha256 == sha256:
                if failing := [name for name, camera in _by_name(before).items() if camera.state == "failing"]:
                    raise ControlError(f"{agent.address}: already runs {before.model_id}, and {failing[0]} is failing.")
                log.info("%s: already runs %s.", agent.address, before.model_id)
                continue
            _try(agent, before, content, min(watch_s, _BRIEF_WATCH_S) if proven else watch_s)
        except ControlError as error:
            raise ControlError(f"{error} The rollout stopped with {done} of {len(ordered)} agents done.") from None
        proven = True


def _try(agent: AgentClient, before: GetStatusResponse, content: bytes, watch_s: float) -> None:
    uploaded, working = agent.upload_model(content, before.revision), _working(before)
    if not working:
        log.info("%s: runs %s. It has no working camera to watch.", agent.address, uploaded.model_id)
        return
    log.info("%s: runs %s. Watching it for %g s.", agent.address, uploaded.model_id, watch_s)
    try:
        start = _by_name(agent.status())
        time.sleep(watch_s)
        end = _by_name(agent.status())
    except KeyboardInterrupt:
        log.warning("%s: interrupted, so it is back on %s.", agent.address, agent.roll_back_model().model_id)
        raise
    except ControlError as error:
        raise ControlError(f"{error} It still has {uploaded.model_id}: roll it back once it answers.") from None
    for name in sorted(working & start.keys() & end.keys()):
        if harm := _harm(_by_name(before)[name], start[name], end[name]):
            restored = agent.roll_back_model()
            raise ControlError(f"{agent.address}: {name} {harm}, so the agent is back on {restored.model_id}.")
    log.info("%s: healthy.", agent.address)


def _harm(before: CameraStatus, start: CameraStatus, end: CameraStatus) -> str:
    analysed, skipped = end.frames_analysed - start.frames_analysed, end.frames_skipped - start.frames_skipped
    usual = before.frames_skipped / max(before.frames_skipped + before.frames_analysed, 1)
    # A camera that was already failing is judged from the swap, which may be its cure.
    if end.failures > (start.failures + 1 if before.state == "failing" else before.failures):
        return "failed on its frames"
    if end.state not in ("ok", "finished", before.state):
        return f"became {end.state}"
    if analysed <= 0 and end.state != "finished":
        return "analysed no frames"
    if skipped > (usual + _WORSE_SKIPPING) * (analysed + skipped):
        return f"skipped {skipped} of {analysed + skipped} frames"
    return ""


def _by_name(status: GetStatusResponse) -> dict[str, CameraStatus]:
    return {camera.camera.name: camera for camera in status.cameras}


def _working(status: GetStatusResponse) -> set[str]:
    return {name for name, camera in _by_name(status).items() if camera.state in ("ok", "degraded", "failing")}
