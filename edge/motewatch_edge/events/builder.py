"""Turns one camera's results into records: when a track first passes the rules, when there is news, and at its end."""

import uuid
from collections import deque
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import numpy as np

from motewatch_edge.detection.detections import Detection
from motewatch_edge.detection.judge import Result
from motewatch_edge.detection.model import Model
from motewatch_edge.events import pictures
from motewatch_edge.events.rules import Rules
from motewatch_edge.events.samples import Sampler
from motewatch_edge.events.sighting import Sighting
from motewatch_edge.events.storm import StormGuard
from motewatch_edge.output.closeups import closeup, span_px
from motewatch_edge.stacks.stacker import Stack
from motewatch_edge.video.frame import Frame
from motewatch_proto.v1.control_pb2 import Point
from motewatch_proto.v1.records_pb2 import Event, LiveTrail, Record

_LEAD_IN_CROPS = 3
_MAX_CROPS = 20
_SCORE_STEP = 0.02
_LEAST_INTERVAL_S = 2.0
_LIVE_POINTS = 32


@dataclass
class _Open:
    """An event that has been reported and has not ended."""

    record: Record
    """As last sent, without its pictures."""
    sampler: Sampler
    animated: int = 0
    """How many crops the animation that was last sent holds."""


class EventBuilder:
    def __init__(self, camera: str, id_space: uuid.UUID) -> None:
        """An event's id follows from `id_space`, the model and the track."""
        self.storm = StormGuard()
        self._camera, self._id_space = camera, id_space
        self._sightings: dict[int, Sighting] = {}
        self._reported: dict[int, _Open] = {}
        self._dismissed: set[int] = set()
        self._recent: deque[Frame] = deque(maxlen=_LEAD_IN_CROPS)

    def update(self, result: Result, stack: Stack, wall_s: float, model: Model, rules: Rules) -> list[Record]:
        """`wall_s` is the wall-clock time of the result's frame."""
        records = [
            record for track_id in self._sightings.keys() - result.open_tracks.keys() for record in self._end(track_id)
        ]
        self._dismissed &= result.open_tracks.keys()
        self.storm.settle(result.time_s, rules.limits.max_events_per_minute)
        # However many tracks want this frame in colour, or as a JPEG, it is made once.
        frame = replace(result.frame, bgr=cache(result.frame.bgr))
        context_jpeg = cache(lambda: pictures.jpeg(frame.bgr(), pictures.CONTEXT_PX))
        if self._recent and self._recent[-1].size_wh != frame.size_wh:
            self._recent.clear()
        crop_due = not self._recent or frame.time_s - self._recent[-1].time_s > 0.9 * pictures.CROP_INTERVAL_S
        for found, centre_xy in zip(result.detections, result.detections.centre_xy, strict=True):
            track_id, share_xy = found.track_id, centre_xy / frame.size_wh
            if track_id not in result.open_tracks or track_id in self._dismissed or rules.masked(share_xy):
                continue
            if (sighting := self._sightings.get(track_id)) is None:
                sighting = self._sightings[track_id] = Sighting([result.open_tracks[track_id]])
            sighting.add(frame.time_s, found, model.metadata.classes[found.class_id])
            sighting.zones |= rules.zones_at(share_xy)
            if (known := self._reported.get(track_id)) is None:
                if not _passes(sighting, rules):
                    continue
                if not self.storm.admit(frame.time_s, rules.limits.max_events_per_minute):
                    self._dismissed.add(track_id)
                    continue
                record = self._begin(found, frame, wall_s, model)
                known = self._reported[track_id] = _Open(record, Sampler(model.metadata.stack))
                known.sampler.see(stack, found, result.detections)
                records.append(_revise(known, sighting, animate=True, sample=True))
                records[-1].event.context_jpeg = context_jpeg()
            elif rules.limits.max_duration_s and sighting.duration_s >= rules.limits.max_duration_s:
                records += self._end(track_id)
                self._dismissed.add(track_id)
            else:
                if model.id == known.record.event.model_id:
                    known.sampler.see(stack, found, result.detections)
                if crop_due and len(sighting.crops) < _MAX_CROPS:
                    sighting.crops.append(closeup(frame.bgr(), centre_xy, span_px(sighting.size_wh), pictures.CROP_PX))
                if (filmed := known.animated < len(sighting.crops) == _MAX_CROPS) or _news(
                    known.record.event, sighting
                ):
                    records.append(_revise(known, sighting, animate=filmed, sample=False))
        if crop_due:
            self._recent.append(frame)
        return records

    def end_all(self, cut_short: bool = False) -> list[Record]:
        """Events that are cut short keep the animation that they have, which is much quicker."""
        self._recent.clear()
        return [record for track_id in list(self._sightings) for record in self._end(track_id, cut_short)]

    def live_trails(self) -> list[LiveTrail]:
        """Safe to call from any thread."""
        trails = []
        for track_id, known in self._reported.copy().items():
            if sighting := self._sightings.get(track_id):
                width, height = known.record.event.frame_width_px, known.record.event.frame_height_px
                points = [Point(x=x / width, y=y / height) for _, x, y in sighting.trail[-_LIVE_POINTS:]]
                trails.append(LiveTrail(camera=self._camera, event_id=known.record.id, points=points))
        return trails

    def _begin(self, found: Detection, frame: Frame, wall_s: float, model: Model) -> Record:
        sighting = self._sightings[found.track_id]
        record = Record(
            id=str(uuid.uuid5(self._id_space, f"{model.id} {found.track_id}")),
            camera=self._camera,
            time_us=round(1e6 * (wall_s - sighting.duration_s)),
        )
        event = record.event
        event.MergeFrom(Event(model_id=model.id, corners=chain(*found.corners or ()), angle_deg=found.angle_deg))
        event.frame_width_px, event.frame_height_px = frame.size_wh
        times_s, xs, ys = np.array(sighting.trail).T
        for shown in (*(recent for recent in self._recent if recent.time_s >= times_s[0]), frame):
            then_xy = np.array([np.interp(shown.time_s, times_s, axis) for axis in (xs, ys)])
            sighting.crops.append(closeup(shown.bgr(), then_xy, span_px(sighting.size_wh), pictures.CROP_PX))
        return record

    def _end(self, track_id: int, cut_short: bool = False) -> list[Record]:
        sighting, known = self._sightings.pop(track_id), self._reported.pop(track_id, None)
        if known is None:
            return []
        # A file that is read again to its end gives the whole event, which must replace one that a stop cut short.
        known.record.revision += not cut_short
        known.record.event.ended = True
        return [_revise(known, sighting, animate=not cut_short, sample=True)]


def _revise(known: _Open, sighting: Sighting, animate: bool, sample: bool) -> Record:
    """The next revision. Links are poor, so it brings only the pictures that have changed."""
    known.record.revision += 1
    sighting.describe(known.record.event)
    record = Record()
    record.CopyFrom(known.record)
    if animate and known.animated < len(sighting.crops):
        record.event.crop_webp, known.animated = pictures.animation(sighting.crops), len(sighting.crops)
    if sample:
        record.event.stack_crops.CopyFrom(known.sampler.crops)
    return record


def _news(sent: Event, sighting: Sighting) -> bool:
    """An alert may be waiting for this zone or this score, and cannot wait for the track's end."""
    since_s = sighting.duration_s - sent.duration_s
    better = sighting.score >= sent.score + _SCORE_STEP and since_s >= _LEAST_INTERVAL_S
    return better or len(sighting.zones) > len(sent.zones) or since_s >= sent.duration_s + _LEAST_INTERVAL_S


def _passes(sighting: Sighting, rules: Rules) -> bool:
    in_place = bool(sighting.zones) or not rules.zones
    return in_place and rules.limits.admit(sighting.size_wh.max(), sighting.speed_px_s, sighting.duration_s)
