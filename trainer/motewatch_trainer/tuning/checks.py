"""What is checked before any trial starts."""

from collections.abc import Sequence
from pathlib import Path

from motewatch_trainer.errors import DataError, TrainingError
from motewatch_trainer.training.crew import batch_each
from motewatch_trainer.training.plan import check_settings
from motewatch_trainer.training.pretrained import find_weights
from motewatch_trainer.training.settings import TrainSettings
from motewatch_trainer.training.variants import find_variant
from motewatch_trainer.tuning.material import mix_of, settings_of
from motewatch_trainer.tuning.records import Trial

_OF_THE_DATA = ("data_format", "licences", "validation_sites", "unused_sites", "domains", "backdrops")


def check_trial(study: str, trial: Trial, workers: int) -> None:
    """Its settings alone."""
    variant, settings = find_variant(trial.variant), TrainSettings.model_validate(trial.settings | {"out": "."})
    try:
        check_settings(variant, settings)
        batch_each(settings.with_defaults(variant.settings).batch, workers)
    except TrainingError as error:
        raise TrainingError(f"{study}, {trial.arm}: {error}") from None


def survey(trials: Sequence[Trial]) -> list[str]:
    """Opens their data and weights as a trial would, on a node. Returns the domains that are trained on."""
    domains = set[str]()
    for trial in {trial.settings.get("weights"): trial for trial in trials}.values():
        settings = settings_of(trial, Path())
        find_weights(settings.weights, settings.weights_url)
    for trial in {repr([t.data, *map(t.settings.get, _OF_THE_DATA)]): t for t in trials}.values():
        mix = mix_of(trial, settings_of(trial, Path()))
        if not any(clip.timeline.labels.counted.any() for clip in mix.validation):
            raise DataError(
                f"{trial.data[0].place.partition('?')[0]}: no labelled object is set aside to score the trials on. "
                "Give the data a val split or a second site, or name some with --set validation_sites=[ONE,TWO]."
            )
        domains |= {clip.domain for clip in mix.clips}
    return sorted(domains)
