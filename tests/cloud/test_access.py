import httpx
import pytest

from tests.rig.cloud import Cloud
from tests.rig.processes import motewatch
from tests.rig.records import event

OPERATOR, VIEWER = "sixteen-characters-long", "another-sixteen-characters"
VERDICT = "/api/v1/events/north/a/verdict"


def requests_of(cloud, **headers):
    """The status of every operation in the schema, and of the pages beside it."""
    schema = cloud.http.get("/openapi.json", headers={"Authorization": f"Bearer {OPERATOR}"}).json()
    wanted = [(method.upper(), path) for path, methods in schema["paths"].items() for method in methods]
    wanted += [("GET", path) for path in ("/", "/main.js", "/metrics", "/openapi.json")]
    wanted.remove(("DELETE", "/api/v1/session"))

    def status(method, path):
        with cloud.http.stream(
            method, path, headers={name.replace("_", "-"): text for name, text in headers.items()}
        ) as answer:
            return answer.status_code

    return {request: status(*request) for request in wanted}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "image"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "iframe"},
    ],
)
def test_on_loopback_another_origin_can_neither_read_nor_change(tmp_path, headers):
    with Cloud(str(tmp_path / "a.db")) as cloud:
        assert set(requests_of(cloud, **headers).values()) == {403}
        assert 403 not in requests_of(cloud, Origin=cloud.url).values()
        assert cloud.http.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).is_success


def test_with_tokens_only_health_is_open_and_only_an_operator_may_change(tmp_path):
    with Cloud(str(tmp_path / "a.db"), token=OPERATOR, read_token=VIEWER) as cloud:
        cloud.take("north", event("a"))
        for wrong in (
            {},
            {"Authorization": f"Bearer {OPERATOR}x"},
            {"Cookie": f"motewatch-{cloud.port}=99999999999.00"},
        ):
            assert set(requests_of(cloud, **wrong).values()) == {401}
        assert [cloud.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
        for (method, path), status in requests_of(cloud, Authorization=f"Bearer {VIEWER}").items():
            assert status == 403 if method != "GET" else status not in (401, 403), path
        assert cloud.http.put(VERDICT, json={"verdict": "real"}, auth=("anyone", OPERATOR)).is_success


def test_a_login_holds_its_role_on_any_aggregator_until_the_token_changes(tmp_path):
    def ask(cookie, origin=None, **tokens):
        with Cloud(str(tmp_path / "a.db"), port=cloud.port, **tokens) as other:
            headers = {"Cookie": cookie.partition(";")[0]} | ({"Origin": origin} if origin else {})
            return httpx.put(other.url + VERDICT, json={"verdict": "real"}, headers=headers).status_code

    both = {"token": OPERATOR, "read_token": VIEWER}
    with Cloud(str(tmp_path / "a.db"), **both) as cloud:
        cloud.take("north", event("a"))
        assert "not one of" in cloud.http.post("/", data={"token": "wröng"}).text
        operator, viewer = (
            cloud.http.post("/", data={"token": token}).headers["set-cookie"] for token in both.values()
        )
    assert ("HttpOnly" in operator, OPERATOR in operator) == (True, False)
    assert [ask(operator, **both), ask(viewer, **both), ask(operator, token=OPERATOR + "2")] == [200, 403, 401]
    behind_proxy = [
        ask(operator, f"https://{name}", public_url="https://watch.example", **both)
        for name in ("watch.example", "x.example")
    ]
    assert behind_proxy == [200, 403]


def test_it_refuses_to_start_open_or_on_a_taken_port(tmp_path, redis):
    def complaint(*flags):
        return motewatch("aggregator", "--redis", redis.url, *flags, cwd=tmp_path).stderr

    (tmp_path / "short").write_text("s3cr")
    assert "MOTEWATCH_TOKEN" in complaint("--host", "0.0.0.0")
    assert "short: read_token: use 16" in complaint("--read-token-file", "short")
    assert "another --port" in complaint("--port", redis.port)
