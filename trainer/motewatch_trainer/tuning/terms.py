"""What all the trials of a study have in common."""

from dataclasses import dataclass

from motewatch_trainer.tuning.storage import Place
from motewatch_trainer.tuning.study import Metric, Search


@dataclass(frozen=True)
class Terms:
    out: Place
    metric: Metric
    search: Search | None
    latency_wh: tuple[int, int]
    device: str
    workers: int
    cpus: int
    gpus: float
    """Like `cpus`, for each worker."""

    @property
    def bundle(self) -> dict[str, float]:
        """One worker's resources, as Ray names them."""
        return {"CPU": float(self.cpus)} | ({"GPU": self.gpus} if self.gpus else {})
