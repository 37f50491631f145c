"""How long a camera has been watched: the hours in "false alarms per camera-hour"."""

import math
import uuid

from motewatch_proto.v1.records_pb2 import Record, Watch

_FIRST_S = 10.0
_INTERVAL_S = 60.0
_LONGEST_STEP_S = 5.0


class WatchClock:
    """One record for each hour of the wall clock, revised as it fills. Spooled, so a dead link costs no hours."""

    def __init__(self, camera: str, id_space: uuid.UUID, hourly: bool) -> None:
        """Without `hourly` there is one record in all, so that a file which is read twice counts once."""
        self._camera, self._id_space, self._hourly = camera, id_space, hourly
        self._period, self._began_s, self._last_s = 0, math.nan, math.inf
        self._duration_s = self._sent_s = 0.0

    def tick(self, time_s: float, wall_s: float) -> list[Record]:
        """A frame has been analysed."""
        records = []
        if not self._period or (self._hourly and wall_s // 3600 != self._began_s // 3600):
            records = self.flush()
            self._period, self._began_s, self._duration_s, self._sent_s = self._period + 1, wall_s, 0, 0
        if 0 < time_s - self._last_s <= _LONGEST_STEP_S:
            self._duration_s += time_s - self._last_s
        self._last_s = time_s
        due = self._duration_s - self._sent_s >= (_INTERVAL_S if self._sent_s else _FIRST_S)
        return records + (self.flush() if due else [])

    def flush(self) -> list[Record]:
        if math.ceil(self._duration_s) == math.ceil(self._sent_s):
            return []
        self._sent_s = self._duration_s
        record = Record(
            id=str(uuid.uuid5(self._id_space, f"watch {self._period}")),
            revision=math.ceil(self._duration_s),
            camera=self._camera,
            time_us=round(1e6 * self._began_s),
            watch=Watch(duration_s=self._duration_s),
        )
        return [record]
