"""A study's arms, in order of merit."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple

from scipy import stats

from motewatch_trainer.tuning.records import Record

_CHANCE = 0.05


class Spread(NamedTuple):
    """One figure, over the seeds."""

    values: tuple[float, ...]

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def deviation(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None

    def differs_from(self, other: Spread) -> bool:
        """By Welch's test. With one seed, nothing does."""
        if self.deviation is None or other.deviation is None:
            return False
        ours, theirs = (self.mean, self.deviation, len(self.values)), (other.mean, other.deviation, len(other.values))
        return bool(stats.ttest_ind_from_stats(*ours, *theirs, equal_var=False).pvalue < _CHANCE)

    def __str__(self) -> str:
        if not self.values:
            return "-"
        return f"{self.mean:.3f}" + ("" if self.deviation is None else f" ± {self.deviation:.3f}")


@dataclass(frozen=True)
class Standing:
    arm: str
    records: list[Record]
    """Those that finished, best first."""

    def spread(self, metric: str, domain: str | None = None) -> Spread:
        """By default, of the mean over the domains."""
        return Spread(tuple(value for record in self.records if (value := record.score(metric, domain)) is not None))

    def curves(self, metric: str, domain: str) -> list[tuple[float, ...]]:
        return [record.scores[domain].curves[metric] for record in self.records if domain in record.scores]

    @property
    def latency_ms(self) -> float | None:
        return next((record.latency_ms for record in self.records if record.latency_ms), None)


def standings(records: Iterable[Record], metric: str) -> list[Standing]:
    arms = defaultdict(list)
    for record in sorted(records, key=lambda record: -(record.score(metric) or 0)):
        if record.state == "finished" and record.scores:
            arms[record.trial.arm].append(record)
    return sorted((Standing(*pair) for pair in arms.items()), key=lambda standing: -standing.spread(metric).mean)
