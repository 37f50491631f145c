"""What an operator would meet: objects reported or not, false alarms, and delay."""

from typing import Any

import numpy as np

from motewatch_edge.arrays import Ints
from motewatch_trainer.metrics.pool import Pool


def event_scores(pool: Pool, lookahead_s: float) -> dict[str, Any]:
    """An event is a track with an id. It is false if fewer than half of its detections lie on a label."""
    fps = np.array([clip.fps for clip in pool.clips])
    hours = sum(len(clip.known) / clip.fps for clip in pool.clips if not clip.still) / 3600
    event, events = _numbered(pool, pool.found_pictures, pool.found.track_id)
    track, tracks = _numbered(pool, pool.truth_pictures, np.where(pool.truth.counted, pool.truth.track_id, -1))
    # Each table has a spare last place, for whatever has no id.
    true = 2 * np.bincount(event, pool.on_a_label, events + 1) >= np.bincount(event, minlength=events + 1)
    false_events, true[events] = int((~true[:events]).sum()), False
    appeared_s, alerted_s = np.full((2, tracks + 1), np.inf)
    times_s = pool.truth_pictures / fps[pool.clip_of(pool.truth_pictures)]
    pairs = pool.matches.centre
    reported = pairs.label[true[event[pairs.found]]]
    np.minimum.at(appeared_s, track, times_s)
    np.minimum.at(alerted_s, track[reported], times_s[reported])
    delays_s = alerted_s[:tracks] - appeared_s[:tracks] + lookahead_s
    delays_s = delays_s[np.isfinite(delays_s)]
    return {
        "tracks": tracks,
        "tracks_found": len(delays_s),
        "camera_hours": hours,
        "false_events": false_events,
        "false_events_per_camera_hour": false_events / hours if hours else None,
        "time_to_first_alert_s": float(np.median(delays_s)) if len(delays_s) else None,
        "time_to_first_alert_p90_s": float(np.percentile(delays_s, 90)) if len(delays_s) else None,
    }


def _numbered(pool: Pool, pictures: Ints, track_id: Ints) -> tuple[Ints, int]:
    """Tracks numbered across clips, and how many there are. That count is also the number of a row with no id."""
    clip = pool.clip_of(pictures)
    has_id = (track_id >= 0) & ~np.array([one.still for one in pool.clips])[clip]
    ids, rank = np.unique(track_id[has_id], return_inverse=True)
    distinct, inverse = np.unique(clip[has_id] * len(ids) + rank, return_inverse=True)
    numbers = np.full(len(track_id), len(distinct))
    numbers[has_id] = inverse
    return numbers, len(distinct)
