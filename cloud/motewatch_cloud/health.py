"""Whether the aggregator can do its job."""

from dataclasses import dataclass

from motewatch_cloud.housekeeping import Housekeeping
from motewatch_cloud.ingest.consumer import Consumer


@dataclass(frozen=True)
class Health:
    housekeeping: Housekeeping
    consumer: Consumer | None

    @property
    def problem(self) -> str:
        """Empty while it can read Redis and store."""
        if not self.housekeeping.healthy:
            return "the aggregator cannot write to its database"
        if self.consumer and not self.consumer.healthy:
            return "the aggregator cannot reach Redis" if self.consumer.deaf else "the aggregator is not storing events"
        return ""
