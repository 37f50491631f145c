"""A slanting object, from a camera through the agent to everything that shows it."""

import csv
import json
import re

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from motewatch_edge.detection.geometry import unturned
from motewatch_edge.video.writer import VideoWriter
from tests.rig.cameras import Publisher
from tests.rig.clips import camera_like
from tests.rig.pages import console
from tests.rig.processes import eventually
from tests.rig.receivers import Hook
from tests.rig.servers import Agent, Aggregator
from tests.rig.shapes import bar, bar_finder, painted

NAME = "=<b>boat</b>"


def test_the_class_and_the_angle_reach_the_stream_the_api_the_exports_alerts_and_the_console(
    tmp_path, redis, rtsp, browser
):
    with VideoWriter(tmp_path / "bar.mp4", 10, camera_like(10)) as video:
        for index in range(40):
            centre_xy = 190 + 80 * np.cos(index * np.pi / 20), 108
            video.write(painted(np.full((216, 384), 70, np.uint8), bar(centre_xy, (48, 14), -35)), index / 10)
    model = bar_finder(
        tmp_path / "bars.onnx", ["car", NAME], tiling={"tile_px": 256, "input_px": 256, "overlap_px": 32}
    )
    with (
        Hook() as hook,
        Publisher(tmp_path / "bar.mp4", f"{rtsp.url}/bar") as camera,
        Aggregator(tmp_path, redis.url, receivers={"ops": hook.receiver}, alerts={"all": {}}) as cloud,
        Agent(tmp_path, redis.url, model=model, cameras=[{"name": "quay", "source": camera.url}]) as agent,
    ):
        event = eventually(lambda: cloud.items("events"), 90)[-1]
        live = next(frame for frame in agent.client.detections("quay") if frame.detections).detections[0]
        assert (live.class_name, len(live.corners), live.angle_deg) == (NAME, 8, pytest.approx(-35, abs=3))
        assert (event["class_name"], event["angle_deg"]) == (NAME, pytest.approx(-35, abs=3))
        (left, top, right, bottom), _ = (part[0] for part in unturned(np.array([event["corners"]])))
        assert (right - left, bottom - top) == pytest.approx((48, 14), abs=4)
        picture = cv2.imdecode(np.frombuffer(cloud.http.get(event["context_url"]).content, np.uint8), 0)
        assert np.argwhere(picture > 150).mean(axis=0)[::-1] == pytest.approx(np.mean(event["corners"], axis=0), abs=2)

        *_, row = csv.DictReader(cloud.http.get("/api/v1/events/export").text.splitlines())
        assert (row["class_name"], float(row["angle_deg"])) == (f"'{NAME}", event["angle_deg"])
        line = json.loads(cloud.http.get("/api/v1/events/export?format=jsonl").text.splitlines()[-1])
        alert = eventually(lambda: [one["event"] for one in hook.taken if one["type"] == "event"], 90)[0]
        for told in (line, alert):
            assert all(told[name] == event[name] for name in ("class_name", "angle_deg", "corners"))

        with console(browser, f"{cloud.url}/#/event/north/{event['id']}") as page:
            review = page.locator(".review")
            expect(review.locator(".chip.kind")).to_have_text(NAME)
            expect(review.locator(".facts")).to_contain_text(re.compile(r"Angle-3\d°"))
            drawn = np.loadtxt(review.locator("polygon.box").get_attribute("points").split(), delimiter=",")
            assert drawn.mean(axis=0) == pytest.approx(np.mean(event["corners"], axis=0), abs=0.1)
            assert unturned(drawn[None])[1] == pytest.approx(event["angle_deg"], abs=0.1)
