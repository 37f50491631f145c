"""Checks every trial's settings, before anything starts."""

from motewatch_trainer.errors import DataError, TrainingError
from motewatch_trainer.training.settings import TrainSettings
from motewatch_trainer.training.variants import find_variant
from motewatch_trainer.tuning.records import Trial
from motewatch_trainer.tuning.search import extremes
from motewatch_trainer.tuning.storage import first_absent
from motewatch_trainer.tuning.trials import Design, places_of


def check(design: Design) -> list[Trial]:
    """Returns a comparison's trials, or some that span a search's space."""
    trials = list(extremes(design)) if design.study.search else design.trials()
    if not design.flags.address and (absent := first_absent(places_of(trials))):
        raise DataError(f"{absent}: no such file or folder.")
    # PyTorch takes seconds to load, so a slip of the pen is refused before it is.
    from motewatch_trainer.training.crew import batch_each
    from motewatch_trainer.training.plan import check_settings

    for trial in (trial for trial in trials if not trial.seed):
        variant, settings = find_variant(trial.variant), TrainSettings.model_validate(trial.settings | {"out": "."})
        try:
            check_settings(variant, settings)
            batch_each(settings.with_defaults(variant.settings).batch, design.study.resources.workers)
        except TrainingError as error:
            raise TrainingError(f"{design.name}, {trial.arm}: {error}") from None
    return trials
