"""The best and the last checkpoint of a run."""

import json
import logging
import math
import time
from collections.abc import Set
from statistics import fmean

from pydantic import BaseModel, ValidationError

from motewatch_trainer.errors import TrainingError
from motewatch_trainer.training.loop import Learner
from motewatch_trainer.training.plan import Plan
from motewatch_trainer.training.validation import InTraining, Validation
from motewatch_trainer.training.weights import BEST, LAST, Weights, read_weights

log = logging.getLogger(__name__)

_SAMPLES_PER_FRAME = 8  # Trained on, for each frame that is validated at the end.
_LEAST_STEPS_APART = 100
_MAY_CHANGE = {"out", "device", "workers", "checkpoint_s", "mixed_precision", "pool_mb", "weights_url"}


class Standing(BaseModel):
    validated_step: int = 0
    validated_share: float = 0
    frames: int = 0
    """The size of the sample that checkpoints are compared on."""
    best_step: int = 0
    best_ap: float = -1


class Checkpoints:
    def __init__(self, plan: Plan, learner: Learner, unchecked: Set[str] = frozenset()) -> None:
        """A checkpoint is resumed even if the `unchecked` settings have changed."""
        self.standing, self._plan, self._learner = Standing(), plan, learner
        self._saved_s = time.monotonic()
        self._settings = plan.settings.model_dump(mode="json", exclude=_MAY_CHANGE | set(unchecked))
        self._settings["variant"] = plan.blueprint.name

    def resume(self) -> None:
        """From the last checkpoint, if there is one."""
        if not (path := self._plan.settings.out / LAST).exists():
            return
        last = read_weights(path)
        try:
            before = json.loads(last.notes["settings"])
            if changed := [
                name for name in self._settings if before.get(name, self._settings[name]) != self._settings[name]
            ]:
                name = "variant" if "variant" in changed else changed[0]
                raise TrainingError(
                    f"{path.parent} holds a run whose {name} is {before[name]}, not {self._settings[name]}. "
                    "Repeat its command to resume it, or choose another --out."
                )
            self.standing = Standing.model_validate_json(last.notes["standing"])
            self._learner.restore(last.state, last.resume)
        except KeyError, ValidationError, RuntimeError:
            raise TrainingError(f"{path}: not a checkpoint of this run. Choose another --out, or delete it.") from None
        log.info("Resuming from step %d.", self._learner.step)

    def validation(self, frames: int | None = None) -> Validation:
        """By default, of a size that suits the steps taken."""
        plan, samples = self._plan, self._learner.step * self._plan.settings.batch
        return plan.validation(frames or samples // _SAMPLES_PER_FRAME)

    @property
    def due(self) -> bool:
        return self._contest_due() or time.monotonic() - self._saved_s >= self._plan.settings.checkpoint_s

    def keep(self) -> dict[str, float]:
        """Saves whatever is due. Returns the AP by domain, if it was time to validate."""
        due, scores = self.due, self._compete() if self._contest_due() else {}
        if due:
            self.save_last()
        return scores

    def save_last(self) -> None:
        notes = {"settings": json.dumps(self._settings), "standing": self.standing.model_dump_json()}
        last = Weights(self._plan.blueprint, self._learner.average.state_dict(), self._learner.state(), notes)
        last.save(self._plan.settings.out / LAST)
        self._saved_s = time.monotonic()

    def _contest_due(self) -> bool:
        learner, standing, count = self._learner, self.standing, self._plan.settings.validations
        spaced = learner.done == 1 or learner.step - standing.validated_step >= _LEAST_STEPS_APART
        return spaced and math.floor(learner.done * count) > math.floor(standing.validated_share * count)

    def _compete(self) -> dict[str, float]:
        learner, standing, scores = self._learner, self.standing, {}
        if learner.done < 1 or standing.best_step:  # With no rival, the last is the best.
            share = 1 / learner.done / self._plan.settings.validations
            standing.frames = standing.frames or math.ceil(self.validation().frames * share)
            scores = self.validation(standing.frames).scores(InTraining(learner.average, self._plan.blueprint))
        if scores:
            log.info(
                "Step %d, on single frames and without the tracker: AP %s",
                learner.step,
                ", ".join(f"{name} {ap:.3f}" for name, ap in scores.items()),
            )
        if (ap := fmean(scores.values() or [0])) >= standing.best_ap:
            Weights(self._plan.blueprint, learner.average.state_dict()).save(self._plan.settings.out / BEST)
            standing.best_step, standing.best_ap = learner.step, ap
        standing.validated_step, standing.validated_share = learner.step, learner.done
        return scores
