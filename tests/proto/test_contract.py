import subprocess
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motewatch_proto.secrets import origin, redact, with_credentials
from tests.rig.processes import ROOT, program


def test_buf_lint():
    result = subprocess.run([program("buf"), "lint"], cwd=ROOT / "proto", capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_stubs_are_current(tmp_path):
    subprocess.run([ROOT / "scripts/stubs", tmp_path], check=True)
    fresh, kept = (
        {path.name: path.read_text() for path in top.rglob("*_pb2*.py*") if path.suffix != ".pyc"}
        for top in (tmp_path, ROOT / "proto")
    )
    assert kept == fresh, "run scripts/stubs"


@given(st.text(min_size=1), st.text())
def test_any_credentials_survive_the_address_and_are_hidden_in_it(user, password):
    url = with_credentials("rtsp://old:one@cam.example:554/live?channel=1", user, password)
    parts = urlsplit(url)
    assert (unquote(parts.username), unquote(parts.password), parts.port, parts.path) == (user, password, 554, "/live")
    assert redact(url).endswith(":***@cam.example:554/live?channel=1")
    assert origin(url) == "rtsp://cam.example:554"


@pytest.mark.parametrize(
    ("pasted", "escaped", "shown"),
    [
        ("rtsp://admin:p@ss/#1@cam/live", "rtsp://admin:p%40ss%2F%231@cam/live", "rtsp://admin:***@cam/live"),
        ("rtsp://admin:123/abc@cam/live", "rtsp://admin:123%2Fabc@cam/live", "rtsp://admin:***@cam/live"),
        ("redis://:a%40b@host", "redis://:a%40b@host", "redis://:***@host"),
        ("rtsp://10.0.0.2:554/a@b", "rtsp://10.0.0.2:554/a@b", "rtsp://10.0.0.2:554/a@b"),
        ("redis://:ab/cd==@host", "redis://:ab%2Fcd==@host", "redis://:***@host"),
        ("rtsp://j.doe:12/ab@10.0.0.2/s", "rtsp://j.doe:12%2Fab@10.0.0.2/s", "rtsp://j.doe:***@10.0.0.2/s"),
        ("http://cam:81/v?user=a&p=hu@sh", "http://cam:81/v?user=a&p=hu@sh", "http://cam:81/v?user=a&p=***"),
        ("http://cam/v?usr=a&pwd=hush&n=1", "http://cam/v?usr=a&pwd=hush&n=1", "http://cam/v?usr=a&pwd=***&n=***"),
        ("rtsp://cam/user=a_password=hush", "rtsp://cam/user=a_password=hush", "rtsp://cam/user=a_password=***"),
    ],
)
def test_addresses_as_people_paste_them(pasted, escaped, shown):
    assert (with_credentials(pasted), redact(pasted)) == (escaped, shown)
