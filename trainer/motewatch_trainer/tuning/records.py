"""A trial, and all that is known of it. Each is kept in its folder as trial.json."""

from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from motewatch_trainer.errors import TrainingError
from motewatch_trainer.tuning.storage import Place

State = Literal["waiting", "running", "finished", "stopped", "too_slow", "failed"]

FORMAT_VERSION = 1
TRIALS, RECORD = "trials", "trial.json"


class Data(BaseModel, frozen=True):
    place: str
    weight: float | None = None


class Trial(BaseModel, frozen=True):
    """All that decides its scores."""

    name: str
    entry: str
    """Its name in the study's `variants`."""
    arm: str
    """Trials of one arm differ only in their seeds."""
    variant: str
    seed: int
    settings: dict[str, Any]
    data: tuple[Data, ...]
    frames: int
    public_share: float | None = None
    public_frames: int | None = None
    drawn: dict[str, Any] = {}
    """What a search chose, as Optuna has it."""


class DomainScores(BaseModel, frozen=True):
    frames: int
    labels: int
    values: dict[str, float]
    curves: dict[str, tuple[float, ...]]
    """By metric, the precision at evenly spaced recalls from 0 to 1."""


class Worker(BaseModel, frozen=True):
    node: str
    address: str
    local_rank: int = 0
    gpus: tuple[str, ...] = ()
    weights: str = ""
    """A digest of its network's parameters, at the end."""


class Record(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    trial: Trial
    state: State = "waiting"
    error: str = ""
    step: int = 0
    done: float = 0
    resumed_step: int = 0
    minutes: float = 0
    losses: dict[str, float] = {}
    checks: dict[int, float] = {}
    """A search's score at each check so far."""
    scores: dict[str, DomainScores] = {}
    validation_sites: tuple[str, ...] = ()
    parameters: int | None = None
    latency_ms: float | None = None
    workers: tuple[Worker, ...] = ()

    @property
    def settled(self) -> bool:
        """It is not run again. One that failed is."""
        return self.state in ("finished", "stopped", "too_slow")

    def score(self, metric: str, domain: str | None = None) -> float | None:
        """By default, the mean over the domains."""
        values = [scores.values[metric] for name, scores in self.scores.items() if domain in (None, name)]
        return fmean(values) if values else None

    def but(self, **changes: Any) -> Record:
        return self.model_copy(update=changes)

    def save(self, out: Place) -> None:
        (out / TRIALS / self.trial.name / RECORD).write(self.model_dump_json().encode())


def read_records(out: Place) -> dict[str, Record]:
    records = {}
    for folder in (out / TRIALS).folders():
        if (content := (place := folder / RECORD).read()) is None:
            continue
        try:
            record = Record.model_validate_json(content)
        except ValidationError:
            raise TrainingError(f"{place}: not a trial that this release can read. Delete its folder.") from None
        if record.format_version > FORMAT_VERSION:
            raise TrainingError(f"{place}: trial format {record.format_version} is from a later release.")
        records[record.trial.name] = record
    return records
