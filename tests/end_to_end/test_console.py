"""Real agents with no open port, under the documented ACL, changed from the console in Chromium."""

import hashlib
import re
import signal
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.rig import models
from tests.rig.links import CuttableLink
from tests.rig.pages import console
from tests.rig.processes import ROOT, eventually
from tests.rig.servers import Agent, Aggregator, Redis


@pytest.fixture
def fleet(tmp_path, camera):
    """The aggregator, and for each of two sites its agent and its link."""
    rule = re.search(r"^user north .*", (ROOT / "docs/delivery.md").read_text(), re.MULTILINE)[0]
    users = [rule.replace("north", site) for site in ("north", "south")]
    (tmp_path / "users.acl").write_text("\n".join(["user default on >cloud ~* &* +@all", *users]))
    with ExitStack() as stack:
        redis = stack.enter_context(Redis(tmp_path, "--aclfile", tmp_path / "users.acl"))
        aggregator, sites = stack.enter_context(Aggregator(tmp_path, redis.url.replace("//", "//:cloud@"))), {}
        for site in ("north", "south"):
            link = stack.enter_context(CuttableLink(redis.port))
            url = f"redis://{site}:PASSWORD@127.0.0.1:{link.port}"
            cameras = [{"name": "gate", "source": camera, "rate": 4}]  # On a busy machine, more would fail any trial.
            sites[site] = stack.enter_context(Agent(tmp_path, url, site, cameras=cameras, grpc="off")), link
        eventually(lambda: [one["live"] for one in aggregator.items("cameras")] == [True, True])
        yield aggregator, sites


def test_zones_drawn_while_the_link_is_down_are_applied_when_it_returns(browser, fleet):
    aggregator, sites = fleet
    agent, link = sites["north"]
    with console(browser, f"{aggregator.url}/#/camera?site=north&camera=gate") as page:
        expect(page.locator(".preview polyline")).to_have_count(1)
        link.cut()
        box = page.locator(".shapes").bounding_box()

        def at(x, y):
            return box["x"] + x * box["width"], box["y"] + y * box["height"]

        for kind, corners in (
            ("Watch zone", [(0.02, 0.02), (0.98, 0.02), (0.98, 0.9), (0.02, 0.9)]),
            ("Ignore mask", [(0.1, 0.8), (0.2, 0.8), (0.2, 0.7)]),
        ):
            page.get_by_role("button", name=kind).click()
            for corner in corners:
                page.mouse.click(*at(*corner))
            page.keyboard.press("Enter")
        page.get_by_label("Name").first.fill("<b>sky</b>")
        page.mouse.move(*at(0.2, 0.7))
        page.mouse.down()
        page.mouse.move(*at(0.3, 0.75))
        page.mouse.up()
        page.get_by_role("button", name="Apply").click()
        expect(page.locator(".outcome .status")).to_have_attribute("data-state", re.compile("waiting|sent"))
        link.mend()
        expect(page.locator(".outcome")).to_contain_text("applied")
        expect(page.get_by_role("button", name="Apply")).to_be_hidden()
        expect(page.locator(".event", has_text="<b>sky</b>").first).to_be_visible()
    agent.kill()
    agent.start()
    north = eventually(lambda: (one := aggregator.items("cameras")[0])["live"] and one)
    assert north["masks"][0]["polygon"] == [
        pytest.approx(corner, abs=0.005) for corner in ([0.1, 0.8], [0.2, 0.8], [0.3, 0.75])
    ]
    assert (north["revision"], aggregator.items("cameras")[1]["zones"]) == (2, [])
    flat = {
        "site": "north",
        "camera": "gate",
        "revision": 2,
        "zones": [{"polygon": [[0, 0], [0.5, 0.5], [1, 1]]}],
        "masks": [],
    }
    aggregator.http.put("/api/v1/zones", json=flat).raise_for_status()
    assert "one line" in eventually(lambda: aggregator.items("changes")[0]["problem"])


def test_a_bad_model_gets_no_further_than_one_agent_and_a_good_one_rolls_out_and_back(tmp_path, browser, fleet):
    aggregator, sites = fleet

    def running():
        return [site["agents"][0]["model_id"].partition("-")[0] for site in aggregator.items("sites")]

    def on_trial():
        return sites[
            eventually(
                lambda: (one := aggregator.items("changes")[1])["state"] == "applying" and "trial" in running() and one
            )["site"]
        ][0]

    def restart():
        (agent := on_trial()).kill(signal.SIGTERM)
        agent.start()

    def roll_out(content, meanwhile=lambda: None):
        sha256 = aggregator.http.post("/api/v1/models", content=content).json()["sha256"]
        aggregator.http.post("/api/v1/rollouts", json={"sha256": sha256, "watch_s": 600}).raise_for_status()
        meanwhile()
        second, first = eventually(lambda: (changes := aggregator.items("changes")[:2])[0]["problem"] and changes)
        assert (first["state"], second["state"], running()) == ("refused", "cancelled", ["mote", "mote"])
        return first["problem"]

    assert "runs on" in roll_out(b"\x08 not a model")
    assert "gate failed on its frames" in roll_out(models.fails_on_large_frames(tmp_path / "frail.onnx").read_bytes())
    trial = models.relabelled(tmp_path / "trial.onnx", name="trial").read_bytes()
    assert "stopped during the trial" in roll_out(trial, restart)
    sha256 = hashlib.sha256(trial).hexdigest()
    aggregator.http.post("/api/v1/rollouts", json={"sha256": sha256, "watch_s": 600}).raise_for_status()
    on_trial()
    aggregator.http.post("/api/v1/rollbacks", json={"sha256": sha256}).raise_for_status()
    eventually(lambda: [one["state"] for one in aggregator.items("changes")[:3]] == ["applied", *["cancelled"] * 2])
    assert running() == ["mote", "mote"]
    with console(browser, f"{aggregator.url}/#/sites") as page:
        page.locator("input[type=file]").set_input_files(models.relabelled(tmp_path / "good.onnx", name="good"))
        row = page.locator("tr", has=page.locator("strong", has_text="good.onnx"))
        page.get_by_label("Trial").select_option("5")
        row.get_by_role("button", name="Roll out").click()
        expect(page.locator("tr", has_text="Install good.onnx").get_by_text("on trial").first).to_be_visible()
        expect(page.locator("tr", has_text="Install good.onnx").get_by_text("applied")).to_have_count(2)
        assert running() == ["good", "good"]
        page.get_by_label("Sites to change").select_option("south")
        row.get_by_role("button", name="Roll back").click()
        expect(page.locator("tr", has_text="Roll back good.onnx")).to_contain_text("applied")
        assert running() == ["good", "mote"]
