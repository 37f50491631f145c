"""An agent on its own, which sends to Redis."""

from threading import Event

from pydantic import Field

from motewatch.settings import SettingsError
from motewatch_edge.agent.agent import Agent
from motewatch_edge.agent.serving import serve
from motewatch_edge.agent.settings import AgentSettings
from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.delivery.link import RedisLink
from motewatch_proto.streams import RedisUrl


class SiteSettings(AgentSettings, frozen=True):
    redis: RedisUrl
    demo: int = Field(0, ge=0, le=4)


def run_site(settings: SiteSettings, stop: Event) -> int:
    """Returns how many files failed."""
    link = RedisLink(settings.redis, settings.site)
    if not settings.demo:
        return serve(Agent(settings, link), stop)
    if settings.all_cameras():
        raise SettingsError("demo makes its own cameras. Leave it out to watch real ones.")
    from motewatch.generated import CAMERAS, GeneratedCamera

    cameras = tuple(map(CameraConfig.model_validate, CAMERAS))[: settings.demo]
    return serve(Agent(settings.model_copy(update={"cameras": cameras}), link, GeneratedCamera), stop, until_done=False)
