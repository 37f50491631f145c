"""Tells the aggregator how the agent is doing, and so that it is alive."""

import time
from threading import Event

from motewatch_edge.agent.agent import Agent
from motewatch_edge.agent.status import status
from motewatch_proto.v1.records_pb2 import Progress, Record, Report

INTERVAL_S = 2.0
TRAILS_INTERVAL_S = 1.0


class Reporter:
    def __init__(self, agent: Agent, batch: bool) -> None:
        self._agent, self._batch, self._progress = agent, batch, Progress()

    def run(self, stop: Event) -> None:
        self._agent.started.wait()
        while not stop.wait(TRAILS_INTERVAL_S if self._send().trails else INTERVAL_S):
            pass

    def progressed(self, progress: Progress) -> None:
        self._progress = progress
        self._send()

    def _send(self) -> Report:
        agent = self._agent
        # Before the status, so that a change is never called applied beside a status from before it.
        report = Report(agent=agent.id, progress=self._progress, batch=self._batch, preview_s=agent.settings.preview_s)
        report.status.CopyFrom(status(agent))
        for camera in report.status.cameras:
            camera.camera.ClearField("source")
            camera.camera.ClearField("username")
        report.trails.extend(
            trail for camera in agent.cameras.values() for trail in camera.analysis.builder.live_trails()
        )
        agent.uplink.offer(Record(time_us=time.time_ns() // 1000, report=report))
        return report
