import os

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from motewatch_edge.detection.model import Model
from tests.rig.cameras import Publisher, RtspServer
from tests.rig.clips import plant
from tests.rig.postgres import Postgres
from tests.rig.processes import program
from tests.rig.servers import Aggregator, Redis

os.environ.setdefault("OMP_NUM_THREADS", "1")  # PyTorch crawls when its threads share cores with the servers.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

LONGEST = "test_tuning_cluster", "test_tuning_studies", "test_running", "test_packaging"


def pytest_collection_modifyitems(items):
    """The longest files start first, or one process would be left with them at the end."""
    items.sort(key=lambda item: (item.path.stem not in LONGEST, item.path.parent.name != "end_to_end"))


@pytest.fixture(scope="session")
def model():
    return Model()


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Six seconds, and three objects. One is there from the first frame, and one until the last."""
    return plant(tmp_path_factory.mktemp("clips") / "three.mp4", [(-1.5, 5), (1, 3.5), (3, 5)], duration_s=6)


@pytest.fixture
def redis(tmp_path):
    with Redis(tmp_path) as server:
        yield server


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres"), "-F") as server:
        yield server


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program("chromium")) as chromium:
        yield chromium


@pytest.fixture
def aggregator(tmp_path, redis):
    with Aggregator(tmp_path, redis.url) as process:
        yield process


@pytest.fixture
def rtsp(tmp_path):
    with RtspServer(tmp_path) as server:
        yield server


@pytest.fixture(scope="session")
def loop(tmp_path_factory):
    """Four seconds that can be played over and over, with one object crossing."""
    return plant(tmp_path_factory.mktemp("clips") / "loop.mp4", [(0.2, 3)], duration_s=4)


@pytest.fixture(scope="session")
def camera(tmp_path_factory, loop):
    """The address of a camera that is always up."""
    with RtspServer(tmp_path_factory.mktemp("rtsp")) as server, Publisher(loop.path, f"{server.url}/live") as publisher:
        yield publisher.url
