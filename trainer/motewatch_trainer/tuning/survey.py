"""Opens a study's data and weights as its trials will, so that a fault in them is found once, and first."""

from collections.abc import Sequence
from pathlib import Path

from motewatch_trainer.errors import DataError
from motewatch_trainer.tuning.material import mix_of, settings_of
from motewatch_trainer.tuning.records import Trial

_OF_THE_DATA = ("data_format", "licences", "validation_sites", "unused_sites", "domains", "backdrops")


def survey(trials: Sequence[Trial]) -> list[str]:
    """Returns the domains that are trained on."""
    for trial in {t.settings["weights"]: t for t in trials if t.settings.get("weights", "none") != "none"}.values():
        from motewatch_trainer.training.pretrained import find_weights  # It needs PyTorch, which the rest does not.

        settings = settings_of(trial, Path())
        find_weights(settings.weights, settings.weights_url)
    domains = set[str]()
    for trial in {repr([t.data, *map(t.settings.get, _OF_THE_DATA)]): t for t in trials}.values():
        mix = mix_of(trial, settings_of(trial, Path()))
        if not any(clip.timeline.labels.counted.any() for clip in mix.validation):
            raise DataError(
                f"{trial.data[0].place.partition('?')[0]}: no labelled object is set aside to score the trials on. "
                "Give the data a val split or a second site, or name some with --set validation_sites=[ONE,TWO]."
            )
        domains |= {clip.domain for clip in mix.clips}
    return sorted(domains)
