"""What the command line adds to a study."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from motewatch_trainer.training.exposure import Exposure
from motewatch_trainer.training.settings import Scale
from motewatch_trainer.tuning.study import MAX_TRIALS, Positive, Settings, Study

Texts = Annotated[tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)]


class TuneSettings(Exposure, frozen=True):
    data: Texts = Field(min_length=1)
    out: str = Field(min_length=1)
    address: str | None = None
    """Of a Ray cluster. Without it a private instance is started."""
    wait_s: float = Field(0, ge=0, allow_inf_nan=False)
    """For a cluster to grow to what one trial needs."""
    only: Texts = ()
    export: bool = True

    scale: Scale | None = None
    size: int | None = Field(None, ge=32, le=4096, multiple_of=32)
    batch: int | None = Field(None, ge=2)
    weights: str | None = None
    device: str | None = None
    max_steps: int | None = Field(None, ge=1)
    set: Settings = Field(default_factory=dict)

    seeds: int | None = Field(None, ge=1, le=100)
    frames: int | None = Field(None, ge=1)
    trials: int | None = Field(None, ge=1, le=MAX_TRIALS)
    latency_ms: Positive | None = None
    cpus: int | None = Field(None, ge=1, le=1024)
    gpus: float | None = Field(None, ge=0, le=1)
    trial_workers: int | None = Field(None, ge=1, le=1024)

    @field_validator("only")
    @classmethod
    def _split(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name.strip().lower() for text in names for name in text.split(","))

    @field_validator("address")
    @classmethod
    def _of_a_head(cls, address: str | None) -> str | None:
        if address and not re.fullmatch(r"auto|[\w.:\[\]-]+:\d{1,5}", address):
            raise ValueError("give auto, or the head's HOST:PORT, and run this on a node of the cluster")
        return address

    @field_validator("device")
    @classmethod
    def _any_of_its_kind(cls, device: str | None) -> str | None:
        if device not in (None, "auto", "cpu", "cuda"):
            raise ValueError("give cpu or cuda. Ray chooses each trial's GPU, among those in CUDA_VISIBLE_DEVICES")
        return None if device == "auto" else device

    @field_validator("set", mode="before")
    @classmethod
    def _pairs(cls, value: Any) -> Any:
        """As text, NAME=VALUE, with a list in square brackets."""
        if isinstance(value, dict):
            return value
        pairs = {}
        for text in [value] if isinstance(value, str) else value:
            if not (pair := re.fullmatch(r"([\w-]+)=(?:\[(.*)]|(.+))", text.strip())):
                raise ValueError("expected NAME=VALUE, or NAME=[ONE,TWO] for a list")
            pairs[pair[1].replace("-", "_")] = pair[3] or [item.strip() for item in pair[2].split(",") if item.strip()]
        return pairs

    def applied(self, study: Study) -> Study:
        """With the flags that replace keys of its own. Those that change training act on each trial."""
        resources = _given(workers=self.trial_workers, cpus=self.cpus, gpus=self.gpus)
        search = _given(trials=self.trials, latency_ms=self.latency_ms)
        if search and not study.search:
            raise ValueError("--trials and --latency-ms are for a search, and this study is a comparison")
        if study.search and (self.seeds or 1) > 1:
            raise ValueError(
                "a search runs each trial once. Compare its best settings over seeds in a study of their own"
            )
        return study.model_copy(
            update=_given(seeds=self.seeds, frames=self.frames or min(self.max_steps or study.frames, study.frames))
            | {"resources": study.resources.model_copy(update=resources)}
            | {"search": study.search and study.search.model_copy(update=search)}
        )


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
