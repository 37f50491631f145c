"""From a study and the flags to its trials."""

import math
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from motewatch_proto.errors import describe
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.training.settings import FAMILY_SETTINGS, Source, TrainSettings
from motewatch_trainer.training.variants import find_variant
from motewatch_trainer.tuning.records import Data, Trial
from motewatch_trainer.tuning.settings import TuneSettings
from motewatch_trainer.tuning.storage import Place
from motewatch_trainer.tuning.study import MAX_TRIALS, Settings, Space, Study

PLACES = ("weights", "backdrops")
"""Settings that may name something which every node must reach."""

_SET_ELSEWHERE = {"out": "--out", "data": "--data", "seed": "seeds", "device": "--device"}
_OWN_TO_A_VARIANT = ("size", "batch", "scale", "weights")
_NAMED_WEIGHTS = re.compile(r"(yolov8)[nsmlx](-obb)?(\.pt)?|mote|none", re.IGNORECASE)
_STRIDE_PX = 32
_LONGEST_NAME = 100


class Design:
    def __init__(self, name: str, study: Study, flags: TuneSettings) -> None:
        try:
            self.name, self.study, self.flags = name, flags.applied(study), flags
        except ValueError as error:
            raise TrainingError(f"{error}.") from None
        self.data = tuple(map(_data, flags.data))
        self.out = Place.of(flags.out)

    def space(self, entry: str) -> Space:
        """What a search may choose for one of `variants`. A flag fixes a setting."""
        arm, common = self.study.variants[entry], self.study.search.space if self.study.search else {}
        fixed = {*self.flags.set, *arm.settings, *self.flags.model_dump(include={"scale"}, exclude_none=True)}
        return {name: values for name, values in (common | arm.space).items() if name not in fixed}

    def entries(self) -> list[str]:
        """The names in `variants` that are to be run."""
        names = {name.lower(): name for name in self.study.variants}
        if unknown := [name for name in self.flags.only if name not in names]:
            raise TrainingError(f"--only names {unknown[0]}, but {self.name} has: {', '.join(names.values())}.")
        return [name for key, name in names.items() if key in (self.flags.only or names)]

    def trials(self, domains: Sequence[str] = ("",)) -> list[Trial]:
        """A comparison's, seed by seed, so that one which is cut short has every arm."""
        study = self.study
        if math.prod(map(len, study.grid.values())) * len(study.variants) * study.seeds > MAX_TRIALS:
            raise TrainingError(f"{self.name}: a study may have at most {MAX_TRIALS} trials.")
        arms = [arm for entry in self.entries() for arm in self.arms(entry, domains)]
        if len({_folder(arm.arm).lower() for arm in arms}) < len(arms):
            raise TrainingError(f"{self.name}: two arms have the same name. Is a value in the grid given twice?")
        names = ((arm, seed, f"{_folder(arm.arm)}-{seed}") for seed in range(study.seeds) for arm in arms)
        return [arm.model_copy(update={"name": name, "seed": seed}) for arm, seed, name in names]

    def trial(self, entry: str, name: str, chosen: Settings, **facts: Any) -> Trial:
        """One of `variants`, with settings from a grid or a search."""
        try:
            variant = find_variant(self.study.variants[entry].variant or entry)
            settings = self._settings(entry, variant.family, chosen)
        except (TrainingError, ValidationError) as error:
            cause = f"{describe(error)}." if isinstance(error, ValidationError) else error
            raise TrainingError(f"{self.name}, {entry}: {cause}") from None
        usual = {"name": name, "entry": entry, "arm": name, "seed": 0, "data": self.data, "frames": self.study.frames}
        return Trial.model_validate(usual | facts | {"variant": variant.name, "settings": settings})

    def arms(self, entry: str, domains: Sequence[str]) -> Iterator[Trial]:
        """Each with its first seed."""
        arm, study = self.study.variants[entry], self.study
        mixes: list[tuple[str, dict[str, Any]]] = [("", {})]
        if arm.public_share is not None:
            own, *others = self.data
            if arm.public_share and not others:
                raise TrainingError(f"{self.name} needs --data at least twice: first your own, then public data.")
            mixes = [("", {"data": [own]})] if not arm.public_share else []
            for at, other in enumerate(others * bool(arm.public_share), 1):
                facts = {"data": [own, other], "public_share": arm.public_share, "public_frames": study.public_frames}
                mixes.append((f"{at}-{Path(str(Place(other.place))).name}" * (len(others) > 1), facts))
        for values, domain, (mix, facts) in product(
            product(*study.grid.values()), domains if arm.each_domain else [""], mixes
        ):
            chosen = dict(zip(study.grid, values, strict=True))
            words = [entry, domain, mix, *(f"{name}={in_words(value)}" for name, value in chosen.items())]
            chosen |= {"domains": [domain]} if domain else {}
            yield self.trial(entry, " ".join(filter(None, words)), chosen, **facts)

    def _settings(self, entry: str, family: str, chosen: Settings) -> Settings:
        study, flags, arm = self.study, self.flags, self.study.variants[entry]
        common = study.settings | study.budget.model_dump(exclude_none=True)
        given = flags.model_dump(include={*_OWN_TO_A_VARIANT, "max_steps"}, exclude_none=True) | flags.set
        if arm.as_is:
            foreign = set[str]().union(*FAMILY_SETTINGS.values()) - FAMILY_SETTINGS[family] | {*_OWN_TO_A_VARIANT}
            common = {name: value for name, value in common.items() if name not in foreign}
            given = {name: value for name, value in given.items() if name not in foreign - {"scale"}}
        own = arm.settings | chosen
        if misplaced := sorted(_SET_ELSEWHERE.keys() & {*common, *own, *given}):
            raise TrainingError(f"{misplaced[0]} is not a setting of a trial. Use {_SET_ELSEWHERE[misplaced[0]]}.")
        usual, settings = _typed(common), _typed({"validations": 1} | common | own | given)
        varied = _typed(own)
        for name, multiple in (("size", _STRIDE_PX), ("batch", 2)):
            if name in given and name in varied:
                if name not in usual:
                    raise TrainingError(
                        f"it sets its own {name}, so --{name} needs a {name} in `settings` to scale by."
                    )
                scaled = settings[name] * varied[name] / usual[name]
                settings[name] = max(round(scaled / multiple), 1 + (name == "size")) * multiple
        if "max_steps" in given and "epochs" not in given:
            settings.pop("epochs", None)
        weights = _NAMED_WEIGHTS.fullmatch(settings.get("weights", "none"))
        if weights and weights[1] and "scale" in settings and "weights" not in given:
            settings["weights"] = f"{weights[1]}{settings['scale']}{weights[2] or ''}"
        return settings | {name: Place.of(str((common | own | given)[name])).root for name in placed(settings)}


def placed(settings: Settings) -> list[str]:
    """The names of those that hold a path or a URL."""
    return [name for name in PLACES if settings.get(name) and not _NAMED_WEIGHTS.fullmatch(settings[name])]


def in_words(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(in_words, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _typed(settings: Settings) -> Settings:
    return TrainSettings.model_validate(settings | {"out": "."}).model_dump(mode="json", include=set(settings))


def _data(text: str) -> Data:
    try:
        weight = Source.model_validate(text).weight
    except ValidationError as error:
        raise TrainingError(f"--data: {describe(error)}.") from None
    return Data(place=Place.of(text.rpartition("=")[0] if weight else text).root, weight=weight)


def _folder(arm: str) -> str:
    """An arm's name may be anything, in any script, so where it is not a plain name a digest keeps it apart."""
    plain = re.sub(r"[^\w.+-]+", "_", arm, flags=re.ASCII)
    if len(plain) <= _LONGEST_NAME and re.fullmatch(r"[\w.+ =-]+", arm, re.ASCII):
        return plain
    return f"{plain[:_LONGEST_NAME]}_{zlib.crc32(arm.encode(errors='replace')):08x}"


def places_of(trials: Sequence[Trial]) -> list[Place]:
    """All that they read."""
    roots = [source.place for trial in trials for source in trial.data]
    roots += [trial.settings[name] for trial in trials for name in placed(trial.settings)]
    return list(map(Place, dict.fromkeys(roots)))
