import pytest

from motewatch.one_box import UpSettings
from motewatch.settings import SettingsError, load
from motewatch_cloud.store.database import engine_for
from motewatch_edge.agent.state import DesiredState, Seed
from motewatch_edge.control import changes
from motewatch_proto import streams


def from_file(tmp_path, text, **flags):
    (tmp_path / "a.yaml").write_bytes(text.encode())
    return load(UpSettings, {"config": tmp_path / "a.yaml", **flags})


def test_flags_beat_variables_and_variables_beat_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("MOTEWATCH_SITE", "variable")
    monkeypatch.setenv("MOTEWATCH_THREADS", "5")
    settings = from_file(
        tmp_path, "\ufeffSite: file\r\nthreads: 3\r\nspool-bytes: 70000\r\ngrpc: off\r\n", site="flag", port=None
    )
    assert (settings.site, settings.threads, settings.spool_bytes, settings.grpc) == ("flag", 5, 70_000, "off")


@pytest.mark.parametrize("password", ["012345", "1_000", "12:30", "1.10", "no", "2027-01-02", "0x1F"])
def test_a_password_that_looks_like_something_else_is_read_as_typed(tmp_path, password):
    settings = from_file(tmp_path, f"cameras:\n  - source: rtsp://cam/live\n    password: {password}\n")
    assert settings.all_cameras()[0].read_password() == password


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("prot: 80", "a.yaml: prot: there is no such setting"),
        ("site: a\npassword: 's3cr\n", "a.yaml, line 3: not valid YAML"),
        ("cameras: [a.mp4]\ncameras: [b.mp4]", "line 2: .*cameras is given twice"),
        ("password: *s3cr", "line 1: .*in quotes"),
        ("password: !s3cr", "line 1: .*in quotes"),
        ("cameras: [{source: a.mp4, password: ab,s3cr: x}]", "no such setting"),
        ("cameras: ['rtsp:/admin:s3cr@cam/live']", "should be a file"),
        ("cameras: ['admin:s3cr@cam/live']", "should be a file"),
        ('cameras: [{name: a, source: "a\\0.mp4"}]', "should be a file"),
        ("cameras: [{source: a.mp4, masks: [{polygon: [[0, 0], [0.5, 0.5], [1, 1]]}]}]", "one line"),
        ("- a.mp4", "name: value"),
        ("a: " + "[" * 5000, "nested too deeply"),
        (
            "cameras: [{source: a.mp4, zones: [{polygon: [[0, 0], [640, 0], [0, 1]]}]}]",
            r"cameras.0.zones.0.polygon.1.0",
        ),
        ("cameras: [{source: a.mp4, limits: {min_size_px: 9, max_size_px: 4}}]", "max_size_px must be above"),
        ("cameras: [{name: a, source: 'rtsp://u:s3cr@x'}, {name: a, source: b}]", "already a camera named 'a'"),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_without_its_secrets(tmp_path, text, complaint):
    with pytest.raises(SettingsError, match=complaint) as caught:
        from_file(tmp_path, text)
    assert "s3cr" not in str(caught.value)


def test_sources_get_distinct_names_that_hold_no_secret():
    sources = ["a/gate.mp4", "b/gate.mp4", "rtsp://admin:s3cr@cam:554/live?channel=2&pwd=s3cr"]
    settings = load(UpSettings, {"sources": sources})
    assert [camera.name for camera in settings.all_cameras()] == ["gate", "gate-2", "cam-554-live-channel-2-pwd"]
    assert "s3cr" not in repr(settings) + settings.model_dump_json()


def test_an_edited_file_changes_only_what_it_says_differently():
    def seed(**rates):
        return Seed(cameras=[{"name": name, "source": f"rtsp://{name}", "rate": rate} for name, rate in rates.items()])

    state = DesiredState().seeded(seed(a=5, b=5, c=5))
    state = changes.update_camera(state, {"name": "a", "limits": {"min_size_px": 3}}, ["limits"])
    state = changes.remove_camera(changes.add_camera(state, {"name": "d", "source": "rtsp://d"}), "c")
    assert state.seeded(seed(a=5, b=5, c=5)) is state
    cameras = state.seeded(seed(a=8, c=5, e=5)).cameras
    assert [(one.name, one.rate, one.limits.min_size_px) for one in cameras] == [
        ("a", 8, 3),
        ("d", None, 0),
        ("e", 5, 0),
    ]


@pytest.mark.parametrize(
    "old", [{"source": "rtsp://cam/1", "username": "u", "password": "p"}, {"source": "rtsp://u:p@cam/1"}]
)
@pytest.mark.parametrize(
    ("source", "address"),
    [
        ("rtsp://cam/2", "rtsp://u:p@cam/2"),
        ("rtsp://v:q@cam/2", "rtsp://v:q@cam/2"),
        ("rtsp://other/1", "rtsp://other/1"),
    ],
)
def test_a_password_follows_a_camera_to_another_path_but_not_to_another_host(old, source, address):
    state = changes.add_camera(DesiredState(), {"name": "a"} | old)
    (camera,) = changes.update_camera(state, {"name": "a", "source": source}, ["source"]).cameras
    assert camera.address().replace("u:@", "") == address


def test_one_limit_changes_without_the_others():
    state = changes.add_camera(DesiredState(), {"source": "a.mp4", "limits": {"min_size_px": 3, "min_duration_s": 2}})
    state = changes.update_camera(
        state, {"name": "a", "limits": {"max_size_px": 9}}, ["limits.max_size_px", "limits.min_duration_s"]
    )
    assert state.cameras[0].limits.model_dump(exclude_defaults=True) == {"min_size_px": 3, "max_size_px": 9}


def test_a_secret_given_later_replaces_a_file_given_earlier(tmp_path, monkeypatch):
    monkeypatch.setenv("MOTEWATCH_TOKEN", "sixteen-characters-long")
    settings = from_file(tmp_path, "token_file: absent\npassword: old", password_file="new")
    assert (settings.token.get_secret_value(), settings.password) == ("sixteen-characters-long", None)


@pytest.mark.parametrize("password", ["plain", "p%41@s/s:w#r?d=", " $(HOME) ", "pä55"])
def test_a_servers_password_can_be_kept_apart_from_its_address(tmp_path, monkeypatch, password):
    (tmp_path / "password").write_text(f"\ufeff{password}\r\n")
    monkeypatch.setenv("MOTEWATCH_DB_PASSWORD", password)
    text = f"redis_password_file: {tmp_path}/password\ndb: postgresql://me@db.example/events?sslmode=require"
    settings = from_file(tmp_path, text, redis="rediss://north@cloud.example:6380?ssl_ca_certs=/etc/ca.crt")
    given = streams.connect(settings.redis).connection_pool.connection_kwargs
    assert (given["username"], given["password"], given["ssl_ca_certs"]) == ("north", password, "/etc/ca.crt")
    url = engine_for(settings.db.get_secret_value())[1].url
    assert (url.username, url.password, url.host, url.query["sslmode"]) == ("me", password, "db.example", "require")


@pytest.mark.parametrize("text", ["db_password: s3cr", "db_password: s3cr\ndb: sqlite:///a.db", "redis_password: s3cr"])
def test_a_password_without_a_server_is_refused(tmp_path, text):
    with pytest.raises(SettingsError, match=r"^\w+_password is given, so --\w+ should be a server's address"):
        from_file(tmp_path, text)
