"""The console in Chromium, with made-up sites."""

import re
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
from playwright.sync_api import expect

from motewatch_edge.events import pictures
from motewatch_proto.v1.control_pb2 import Point
from motewatch_proto.v1.records_pb2 import Record, Watch
from tests.rig.cloud import Cloud
from tests.rig.pages import PHONE, console
from tests.rig.processes import eventually
from tests.rig.records import event, notice, preview, report

MARKUP = "<img src=x onerror=\"document.title='owned'\">&/?#%"
PICTURE = np.full((90, 160, 3), 120, np.uint8)


@pytest.fixture
def cloud(tmp_path):
    with Cloud(str(tmp_path / "events.db")) as running:
        yield running


def pictured(name, age_s=0, **more):
    record = event(name, 3, time_us=round(1e6 * (time.time() - age_s)), **more)
    record.event.context_jpeg, record.event.crop_webp = (
        pictures.jpeg(PICTURE),
        pictures.animation([PICTURE, PICTURE // 2]),
    )
    return record


def alive(cloud, site, *cameras, waited_s=0):
    cloud.take(site, report(cameras), *(preview(name, pictures.jpeg(PICTURE)) for name in cameras), waited_s=waited_s)


def verdicts(cloud):
    return {one["id"]: one["verdict"] for one in cloud.items("events") if one["verdict"]}


def test_the_wall_never_shows_an_old_picture_as_live(tmp_path, browser):
    with Cloud(str(tmp_path / "events.db")) as cloud, console(browser, cloud.url) as page:
        expect(page.get_by_text("No site has reported yet")).to_be_visible()
        expect(page.get_by_text("Nothing has moved yet")).to_be_visible()
        alive(cloud, "ridge", "summit", waited_s=600)
        alive(cloud, "north", "gate", "mast", "broken")
        latest = report(["gate", "mast", "broken"])
        latest.report.status.cameras[1].state, latest.report.status.cameras[1].problem = "offline", "no route"
        latest.report.trails.add(camera="gate", event_id="open", points=[Point(x=0.1, y=0.2), Point(x=0.3, y=0.4)])
        cloud.take("north", latest, preview("broken", b"does not load"), event("open"), event("crashed"))

        def tile(name):
            return page.locator(".tile", has_text=name)

        expect(tile("gate").locator(".preview")).to_have_attribute("data-live", "true")
        expect(tile("gate").locator("polyline")).to_have_attribute("points", "0.1,0.2 0.3,0.4")
        expect(tile("gate").locator(".age")).to_have_text(re.compile(r"\d+ s"))
        expect(tile("mast")).to_contain_text("offlineNo routeLast picture")
        expect(tile("summit")).to_contain_text(re.compile("silent.*10 min ago"))
        expect(page.get_by_text("silent for 10 min")).to_be_visible()
        expect(page.locator(".event")).to_have_count(2)
        expect(page.get_by_text("in view")).to_have_count(1)
        expect(page.locator('[data-live="true"]')).to_have_count(1)
        page.get_by_role("link", name="2 down").click()
        expect(page.locator(".tile strong", has_text=re.compile("gate|mast|broken|summit"))).to_have_text(
            ["gate", "mast", "summit"]
        )
        cloud.__exit__()
        expect(page.get_by_role("alert")).to_contain_text("The aggregator does not answer")
        expect(page.locator('[data-live="true"]')).to_have_count(0)
        with Cloud(str(tmp_path / "events.db"), port=cloud.port) as again:
            page.get_by_role("link", name="Show all").click()
            alive(again, "north", "gate")
            again.take("north", event("meanwhile"))
            expect(page.locator('[data-live="true"]')).to_have_count(1)
            expect(page.locator(".event")).to_have_count(3)
            expect(page.get_by_role("alert")).to_be_hidden()


FAIL_ONE_PUT = """() => {
  const real = fetch;
  window.failed = false;
  window.fetch = (url, options) =>
    options?.method === "PUT" && !failed ? Promise.reject((failed = true)) : real(url, options);
}"""


def test_review_by_keyboard_is_not_disturbed_by_new_events(browser, cloud):
    cloud.take("north", *(pictured(f"e{number}", age_s=20 * number + 1) for number in range(53)))
    with console(browser, f"{cloud.url}/#/events?verdict=none") as page:
        current = page.locator('.event[aria-current="true"]')
        expect(current).to_have_attribute("href", "#/event/north/e0")
        assert eventually(lambda: page.locator(".review img").evaluate_all("all => all.every(one => one.naturalWidth)"))
        expect(page.locator(".review polyline")).to_have_count(1)
        expect(page.locator(".event", has_text="late")).to_have_count(48)
        expect(page.locator(".timeline")).to_contain_text("events, at most")
        cloud.take("north", pictured("fresh"))
        expect(page.locator(".event").first).to_have_attribute("href", "#/event/north/fresh")
        for key in "rfjfzr":
            page.keyboard.press(key)
        expect(current).to_have_attribute("href", "#/event/north/e4")
        eventually(lambda: verdicts(cloud) == {"e0": "real", "e1": "false_alarm", "e3": "real"})
        for presses in (36, 10):
            for _ in range(presses):
                page.keyboard.press("ArrowDown")
            expect(page.locator(".event")).to_have_count(54)
        expect(current).to_have_attribute("href", "#/event/north/e50")
        page.evaluate(FAIL_ONE_PUT)
        page.keyboard.press("f")
        eventually(lambda: "e50" in verdicts(cloud))
        assert page.evaluate("failed")
        page.get_by_label("Verdict").select_option("real")
        expect(page.locator(".event")).to_have_count(2)
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        assert len(download.value.path().read_text().splitlines()) == 3
        page.locator(".bars a[href]").last.click()
        expect(page).to_have_url(re.compile("verdict=real.*since=.*until="))
        page.goto(f"{cloud.url}/#/event/north/deleted")
        expect(page.get_by_text("Retention may have deleted it")).to_be_visible()


def test_a_verdict_never_lands_on_a_colleagues_and_review_has_an_end(browser, cloud):
    def colleague(name):
        cloud.http.put(f"/api/v1/events/north/{name}/verdict", json={"verdict": "real"})

    cloud.take("north", *(pictured(f"e{number}", age_s=number + 1) for number in range(4)))
    with console(browser, f"{cloud.url}/#/events?verdict=none") as page:
        expect(page.locator(".event")).to_have_count(4)
        colleague("e1")
        expect(page.locator('.event[data-verdict="real"]')).to_have_count(1)
        page.route("**/e2/verdict", lambda route: colleague("e2") or route.continue_())
        for key in "fff":
            page.keyboard.press(key)
        expect(page.locator("#toast")).to_contain_text("Someone else has changed its verdict")
        expect(page.get_by_text("Everything here has a verdict")).to_be_visible()
        cloud.take("north", pictured("new"))
        expect(page.locator(".event")).to_have_count(5)
        for key in "rjr":
            page.keyboard.press(key)
        eventually(lambda: "new" in verdicts(cloud))
    assert verdicts(cloud) == {"new": "real", "e0": "false_alarm", "e1": "real", "e2": "real", "e3": "false_alarm"}


@pytest.mark.parametrize("device", [{}, PHONE], ids=["wall screen", "phone"])
def test_every_page_fits_and_keeps_names_as_text(browser, cloud, device):
    record, trouble = pictured("a", camera=MARKUP), notice("n", "offline", MARKUP)
    record.event.zones.append(MARKUP)
    record.event.class_name = record.event.model_id = trouble.notice.message = MARKUP
    cloud.take(
        "north",
        record,
        trouble,
        Record(id="w", revision=1, camera=MARKUP, time_us=record.time_us, watch=Watch(duration_s=1800)),
    )
    alive(cloud, "north", MARKUP, "w" * 128)
    with console(browser, cloud.url, **device) as page:

        def check(selector):
            expect(page.locator(selector, has_text=MARKUP).first).to_be_visible()
            assert page.evaluate(
                "[document.documentElement, document.querySelector('main')].every(one => one.scrollWidth <= innerWidth)"
            )
            assert (page.title(), page.locator('img[src="x"]').count()) == ("motewatch", 0)

        check(".tile")
        page.locator(".event").click()
        check(".review")
        page.get_by_role("button", name="False alarm").click()
        eventually(lambda: verdicts(cloud))
        page.get_by_role("link", name="Sites").click()
        check("td")
        page.get_by_role("link", name="Cameras").click()
        check("td")
        expect(page.locator("tr", has_text=MARKUP).locator(".rate")).to_have_text("2.00")
        page.get_by_role("link", name=MARKUP).click()
        check("h2")
        painted = "map => map.getContext('2d').getImageData(0, 0, 320, 180).data.some((v, at) => at % 4 == 3 && v)"
        assert eventually(lambda: page.locator("canvas").evaluate(painted))


def test_a_browser_logs_in_once_keeps_its_link_and_a_viewer_cannot_judge(tmp_path, browser):
    operator, viewer = "sixteen-characters-long", "another-sixteen-characters"
    with Cloud(str(tmp_path / "a.db"), token=operator, read_token=viewer) as cloud:
        cloud.take("north", pictured("old", 60, camera="linked"), pictured("new"))
        with console(browser, f"{cloud.url}/#/event/north/old") as page:

            def log_in(token):
                page.get_by_label("Token").fill(token)
                page.keyboard.press("Enter")

            log_in("wrong")
            expect(page.get_by_role("alert")).to_contain_text("not one of")
            log_in(viewer)
            expect(page.locator(".review h2")).to_contain_text("linked")
            page.reload()
            expect(page.get_by_text("read only")).to_be_visible()
            expect(page.get_by_role("button", name="Real")).to_be_disabled()
            page.get_by_role("button", name="Log out").click()
            log_in(operator)
            page.get_by_role("button", name="Real").click()
            cloud.http.auth = ("", viewer)
            eventually(lambda: verdicts(cloud) == {"old": "real"})


def test_a_page_on_another_port_gets_nothing_and_changes_nothing(tmp_path, browser, cloud):
    cloud.take("north", pictured("a"))
    tries = """async (url) => Promise.all([
        fetch(`${url}/api/v1/events`).then(() => "read", () => "refused"),
        fetch(`${url}/api/v1/models`, { method: "POST", mode: "no-cors", body: "x" }).then(() => "sent", () => "sent"),
        Object.assign(new Image(), { src: `${url}/api/v1/events/north/a/context` })
            .decode().then(() => "seen", () => "refused"),
    ])"""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        Thread(target=other.serve_forever, args=[0.02], daemon=True).start()
        with browser.new_page() as page:
            page.goto(f"http://127.0.0.1:{other.server_port}/")
            assert page.evaluate(tries, cloud.url) == ["refused", "sent", "refused"]
        other.shutdown()
    assert cloud.items("models") == []
