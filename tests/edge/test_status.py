from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

from motewatch_edge.agent.agent import Agent
from motewatch_edge.agent.settings import AgentSettings
from motewatch_edge.agent.status import status
from motewatch_edge.delivery.link import RedisLink


def test_an_agent_that_is_still_starting_does_not_claim_to_have_no_cameras(tmp_path, redis, clip):
    cameras = [{"name": "gate", "source": str(clip.path)}]
    settings, stop = AgentSettings(site="north", redis=redis.url, state=tmp_path, cameras=cameras), Event()
    agent = Agent(settings, RedisLink(settings.redis, "north"))
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(status, agent)
        wait([answer], 0.3)
        threads.submit(agent.run, stop)
        try:
            assert [one.camera.name for one in answer.result().cameras] == ["gate"]
        finally:
            stop.set()
