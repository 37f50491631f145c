"""An endless, repeatable run of batches for the default detector."""

from collections.abc import Iterator

import torch
from torch import Tensor

from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.samples.crops import Crops
from motewatch_trainer.samples.episodes import Episodes
from motewatch_trainer.samples.loading import loaded, share_cores
from motewatch_trainer.samples.mix import Mix
from motewatch_trainer.samples.pool import SLACK_PX, Pool
from motewatch_trainer.samples.reviewed import ReviewedCrops
from motewatch_trainer.training.settings import TrainSettings

_EPISODES_PER_STREAM = 2**32


def batches(
    mix: Mix, spec: StackSpec, settings: TrainSettings, device: torch.device, stream: int
) -> Iterator[tuple[Tensor, Tensor]]:
    side_px, workers = settings.size + SLACK_PX, share_cores(settings.workers, device, cores_per_worker=4)
    episodes = Episodes(mix.parts, mix.backdrops, side_px)
    pool = Pool(settings.pool, len(spec.plane_names) - bool(spec.memory_s), device)
    rows = mix.reviewed_rows(settings.batch)
    reviewed = ReviewedCrops(mix.parts, spec, side_px, settings.seed + stream, device) if rows else None
    # A head start, so that the first batches are not all of one scene.
    owed = min(settings.batch * settings.max_steps / 50, settings.pool / 8)
    crops = Crops(episodes, spec, settings.seed, _miner(settings, spec))
    for planes, labels in loaded(crops, workers, device, stream * _EPISODES_PER_STREAM):
        pool.add(planes, labels)
        owed -= len(planes)
        while owed <= 0:
            yield reviewed.mixed_into(pool, settings.batch, rows) if reviewed else pool.batch(settings.batch)
            owed += settings.batch / settings.reuse


def _miner(settings: TrainSettings, spec: StackSpec) -> Model | None:
    model = Model(settings.mine_with) if settings.mine_with else None
    if model and model.metadata.stack != spec:
        raise TrainingError(f"mine_with: {model.path} is shown other frames than mote is. Give a mote model.")
    return model
