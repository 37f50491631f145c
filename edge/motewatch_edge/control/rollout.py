"""Puts a model on many agents, one at a time, and stops at the first that it harms."""

import hashlib
import logging
import time
from collections.abc import Sequence

from motewatch_edge.control.client import AgentClient
from motewatch_edge.control.harm import by_name, harm, working
from motewatch_edge.errors import ControlError
from motewatch_proto.v1.control_pb2 import GetStatusResponse

log = logging.getLogger(__name__)

_BRIEF_WATCH_S = 5.0


def roll_out(content: bytes, agents: Sequence[AgentClient], watch_s: float) -> None:
    """The first agent with a working camera is watched for `watch_s`, and each later one briefly."""
    sha256, proven = hashlib.sha256(content).hexdigest(), False
    # Every agent must answer before any is changed. One with no working camera could prove nothing, so goes last.
    ordered = sorted(agents, key=lambda agent: not working(agent.status()))
    for done, agent in enumerate(ordered):
        try:
            if (before := agent.status()).model_sha256 == sha256:
                if failing := [name for name, camera in by_name(before).items() if camera.state == "failing"]:
                    raise ControlError(f"{agent.address}: already runs {before.model_id}, and {failing[0]} is failing.")
                log.info("%s: already runs %s.", agent.address, before.model_id)
                continue
            _try(agent, before, content, min(watch_s, _BRIEF_WATCH_S) if proven else watch_s)
        except ControlError as error:
            raise ControlError(f"{error} The rollout stopped with {done} of {len(ordered)} agents done.") from None
        proven = True


def _try(agent: AgentClient, before: GetStatusResponse, content: bytes, watch_s: float) -> None:
    uploaded = agent.upload_model(content, before.revision)
    if not working(before):
        log.info("%s: runs %s. It has no working camera to watch.", agent.address, uploaded.model_id)
        return
    log.info("%s: runs %s. Watching it for %g s.", agent.address, uploaded.model_id, watch_s)
    try:
        start = agent.status()
        time.sleep(watch_s)
        end = agent.status()
    except KeyboardInterrupt:
        log.warning("%s: interrupted, so it is back on %s.", agent.address, agent.roll_back_model().model_id)
        raise
    except ControlError as error:
        raise ControlError(f"{error} It still has {uploaded.model_id}: roll it back once it answers.") from None
    if found := harm(before, start, end):
        raise ControlError(f"{agent.address}: {found}, so the agent is back on {agent.roll_back_model().model_id}.")
    log.info("%s: healthy.", agent.address)
