"""A trial's settings and data, on the node that runs it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from motewatch_trainer.errors import DataError
from motewatch_trainer.samples.mix import Mix, Part, read_mix
from motewatch_trainer.training.settings import Source, TrainSettings
from motewatch_trainer.training.variants import find_variant
from motewatch_trainer.tuning.records import Trial
from motewatch_trainer.tuning.storage import Place
from motewatch_trainer.tuning.trials import placed

_PUBLIC_STRETCH_FRAMES = 25


def settings_of(trial: Trial, out: Path, **defaults: Any) -> TrainSettings:
    """Fetches what is in an object store."""
    places = {name: str(Place(trial.settings[name]).fetched()) for name in placed(trial.settings)}
    data = [Source(path=Place(source.place).fetched(), weight=source.weight) for source in trial.data]
    return TrainSettings.model_validate(
        defaults | trial.settings | places | {"out": out, "data": data, "seed": trial.seed}
    )


def mix_of(trial: Trial, settings: TrainSettings) -> Mix:
    """With public data, the validation sites are still those of one's own, and are trained on from neither."""
    settings = settings.with_defaults(find_variant(trial.variant).settings)
    if not trial.public_share:
        return read_mix(settings)
    if settings.keep_classes:
        raise DataError("public data is mixed in as one class, so keep_classes must be off.")
    own = read_mix(settings.model_copy(update={"data": settings.data[:1]}))
    whole = {"data": settings.data[1:], "validation_sites": (), "unused_sites": (), "domains": ()}
    closed = {clip.site for clip in own.validation} | set(map(str.casefold, settings.unused_sites))
    if not (clips := [clip for clip in read_mix(settings.model_copy(update=whole)).clips if clip.site not in closed]):
        raise DataError(f"{settings.data[1].path}: every clip is from a site that is set aside.")
    public = _thinned(Part(trial.public_share, clips), trial.public_frames or 1)
    parts = [replace(part, weight=1 - trial.public_share) for part in own.parts if trial.public_share < 1]
    return replace(own, parts=[*parts, public])


def _thinned(part: Part, frames: int) -> Part:
    """To so many labelled frames, in short stretches from all through it, since neighbours are decoded together."""
    counts = [len(clip.known) for clip in part.clips]
    if (total := sum(counts)) <= frames:
        return part
    length = 1 if max(counts) == 1 else min(_PUBLIC_STRETCH_FRAMES, frames)
    picked = np.zeros(total, bool)
    picked[np.linspace(0, total - length, frames // length).astype(int)[:, None] + np.arange(length)] = True
    masks = np.split(picked, np.cumsum(counts)[:-1])
    pairs = zip(part.clips, masks, strict=True)
    return replace(part, clips=[replace(clip, covered=clip.known[mask]) for clip, mask in pairs if mask.any()])
