"""What a study file says."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, field_validator, model_validator

from motewatch_trainer.errors import TrainingError

Metric = Literal["ap", "lenient_ap", "ap50", "coco_ap"]
Settings = dict[str, Any]
"""Some of `TrainSettings`, as they were typed."""

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("studies").glob("*.yaml"))}
MAX_TRIALS = 2000


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.+-]{0,59}", text, re.ASCII):
        raise ValueError("a name has up to 60 letters, digits and . + - _, and starts with a letter or a digit")
    return text


Name = Annotated[str, AfterValidator(_name)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Strict(BaseModel, frozen=True, extra="forbid"):
    pass


class Range(_Strict, frozen=True):
    low: float = Field(allow_inf_nan=False)
    high: float = Field(allow_inf_nan=False)
    log: bool = False

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be under high, and above 0 on a log scale")
        return self


Choices = Annotated[list[Any], Field(min_length=1)]
Space = dict[str, Range | Choices]


class Arm(BaseModel, frozen=True, extra="allow"):
    """One entry of `variants`. Any other key is a training setting."""

    variant: str | None = None
    """By default, the entry's name."""
    paper: float | None = Field(None, ge=0, le=1)
    as_is: bool = False
    """It keeps its variant's own size, batch and weights, and passes over the settings of other families."""
    each_domain: bool = False
    """It stands for one arm for each domain of the data, trained on that alone."""
    public_share: float | None = Field(None, ge=0, le=1)
    """The first dataset is one's own. Above 0, it stands for one arm for each of the others."""
    space: Space = {}

    @property
    def settings(self) -> Settings:
        return dict(self.model_extra or {})


class Budget(_Strict, frozen=True):
    """For each trial."""

    max_steps: int | None = Field(None, ge=1)
    epochs: Positive | None = None
    max_minutes: Positive | None = None


class Resources(_Strict, frozen=True):
    """For each trial: so many workers, each with so many cores and GPUs."""

    workers: int = Field(1, ge=1, le=1024)
    cpus: int | None = Field(None, ge=1, le=1024)
    gpus: float | None = Field(None, ge=0, le=1)


class Search(_Strict, frozen=True):
    trials: int = Field(ge=1, le=MAX_TRIALS)
    latency_ms: Positive | None = None
    checks: int = Field(9, ge=2, le=100)
    """How often a trial is validated. It may be stopped at the first check, the third, the ninth and so on."""
    space: Space = {}


class Paper(_Strict, frozen=True):
    title: str
    metric: Metric
    data: str
    """What its figures were measured on."""


class Study(_Strict, frozen=True):
    about: str = ""
    paper: Paper | None = None
    variants: dict[Name, Arm] = Field(min_length=1)
    settings: Settings = {}
    grid: dict[str, Choices] = {}
    search: Search | None = None
    seeds: int = Field(1, ge=1, le=100)
    budget: Budget = Budget()
    resources: Resources = Resources()
    metric: Metric = "ap"
    frames: int = Field(5000, ge=1)
    """About how many validation frames are scored. Every trial gets the same ones."""
    public_frames: int = Field(2500, ge=1)
    latency_wh: tuple[Annotated[int, Field(ge=64, le=8192)], Annotated[int, Field(ge=64, le=8192)]] = (1920, 1080)

    @field_validator("variants", mode="before")
    @classmethod
    def _names_or_entries(cls, value: Any) -> Any:
        names = [value] if isinstance(value, str) else value
        if isinstance(names, list):
            if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
                raise ValueError("give a list of different names, or lines of `name: {setting: value}`")
            return {name: {} for name in names}
        return value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        arms = self.variants.values()
        if len({name.lower() for name in self.variants}) < len(arms):
            raise ValueError("two variants have names that differ only in letter case")
        if self.search and (self.grid or self.seeds > 1):
            raise ValueError("a search has no grid, and one seed")
        if self.search and any(arm.each_domain or arm.public_share is not None for arm in arms):
            raise ValueError("each_domain and public_share are for comparisons, not for a search")
        if not self.search and any(arm.space for arm in arms):
            raise ValueError("a variant has a space, so the study needs `search`")
        if not self.paper and any(arm.paper is not None for arm in arms):
            raise ValueError("a variant has a paper's figure, so the study needs `paper`")
        return self


def find_study(name: str) -> Path:
    """A built-in study's name, or a file."""
    if not (path := BUILT_IN.get(name.lower(), Path(name))).is_file():
        raise TrainingError(f"there is no study {name!r}. Give a YAML file, or one of: {', '.join(BUILT_IN)}.")
    return path
