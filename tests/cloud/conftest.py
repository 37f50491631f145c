import pytest

from tests.rig.cloud import Cloud


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_db(request, tmp_path_factory):
    """Makes an empty database. Whatever uses it runs on both kinds."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('store') / 'events.db'}"


@pytest.fixture
def cloud(new_db):
    with Cloud(new_db()) as running:
        yield running


@pytest.fixture(scope="module")
def shared_cloud(new_db):
    """For tests that keep to a site of their own."""
    with Cloud(new_db()) as running:
        yield running
