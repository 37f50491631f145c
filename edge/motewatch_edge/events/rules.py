"""Which tracks an operator wants to hear of."""

import math
from typing import Annotated, NamedTuple, Self

import cv2
import numpy as np
from pydantic import BaseModel, Field, model_validator

from motewatch_edge.arrays import Floats

Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Point(NamedTuple):
    x: Share
    y: Share


class Zone(BaseModel, frozen=True, extra="forbid"):
    name: str = Field("", max_length=64)
    polygon: tuple[Point, ...] = Field(min_length=3, max_length=256)
    """From 0 to 1 across and down, so that it holds at any resolution."""

    @model_validator(mode="after")
    def _has_area(self) -> Self:
        if cv2.contourArea(cv2.convexHull(np.array(self.polygon, np.float32))) < 1e-8:
            raise ValueError("the polygon's points lie on one line")
        return self

    def contains(self, share_xy: Floats) -> bool:
        return cv2.pointPolygonTest(np.array(self.polygon, np.float32), share_xy.tolist(), measureDist=False) >= 0


class Limits(BaseModel, frozen=True, extra="forbid"):
    min_size_px: Amount = 0
    max_size_px: Amount | None = None
    min_speed_px_s: Amount = 0
    max_speed_px_s: Amount | None = None
    min_duration_s: Amount = 0
    max_duration_s: Amount | None = None
    """The event ends then, and its track raises no other."""
    max_events_per_minute: int = Field(60, ge=1, le=6000)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        for measure in ("size_px", "speed_px_s", "duration_s"):
            if (most := getattr(self, f"max_{measure}")) is not None and most <= getattr(self, f"min_{measure}"):
                raise ValueError(f"max_{measure} must be above min_{measure}, or nothing would be reported")
        return self

    def admit(self, size_px: float, speed_px_s: float, duration_s: float) -> bool:
        return (
            self.min_size_px <= size_px <= (self.max_size_px or math.inf)
            and self.min_speed_px_s <= speed_px_s <= (self.max_speed_px_s or math.inf)
            and self.min_duration_s <= duration_s
        )


class Rules(BaseModel, frozen=True, extra="forbid"):
    zones: tuple[Zone, ...] = Field((), max_length=64)
    masks: tuple[Zone, ...] = Field((), max_length=64)
    limits: Limits = Limits()

    def zones_at(self, share_xy: Floats) -> set[str]:
        """An unnamed zone goes by its number."""
        return {zone.name or f"zone {at}" for at, zone in enumerate(self.zones, start=1) if zone.contains(share_xy)}

    def masked(self, share_xy: Floats) -> bool:
        return any(mask.contains(share_xy) for mask in self.masks)
