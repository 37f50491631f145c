"""Fetches the events that operators have judged from an aggregator, as a dataset."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import httpx
from google.protobuf.json_format import Parse
from pydantic import BaseModel, Field

from motewatch_cloud.schemas import API
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.spec import StackSpec
from motewatch_proto.access import Token
from motewatch_proto.secrets import redact
from motewatch_proto.v1.records_pb2 import StackCrops
from motewatch_trainer.datasets.reviews import HELD_OUT_EVERY, Review, write_reviews
from motewatch_trainer.errors import DataError

log = logging.getLogger(__name__)


class LearnSettings(BaseModel, frozen=True, extra="forbid"):
    out: Path
    aggregator: str = Field("http://127.0.0.1:8080", pattern=r"^https?://[^\s/]+")
    token: Token | None = None
    site: str | None = None
    camera: str | None = None
    fetch_only: bool = False
    weights: str = "mote"
    device: str | None = None
    max_steps: int | None = Field(None, ge=1)
    seed: int | None = Field(None, ge=0)


def fetch_reviews(settings: LearnSettings, folder: Path) -> None:
    headers = {"Authorization": f"Bearer {settings.token.get_secret_value()}"} if settings.token else {}
    name, counts = redact(settings.aggregator), Counter[str]()
    try:
        with httpx.Client(base_url=settings.aggregator, headers=headers, timeout=30) as http:
            write_reviews(folder, _reviewed(http, settings, counts))
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        remedy = "Give a token by --token-file or MOTEWATCH_TOKEN" if status == 401 else "Check --aggregator"
        raise DataError(f"{name}: it answered {status}. {remedy}.") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise DataError(f"{name}: {error}. Check --aggregator, and that it is running.") from None
    except ValueError, LookupError, TypeError:
        raise DataError(f"{name}: its answers are not an aggregator's. Check --aggregator.") from None
    if counts["unusable"]:
        log.warning("Left out %d events that have no crops, or those of another kind of model.", counts["unusable"])
    log.info("Wrote %d false alarms and %d real events to %s", counts["false_alarm"], counts["real"], folder)
    if min(counts["false_alarm"], counts["real"]) < HELD_OUT_EVERY and not settings.fetch_only:
        raise DataError(
            f"fine-tuning needs at least {HELD_OUT_EVERY} events of each verdict, to check that it loses no real ones. "
            "Review some more."
        )


def _reviewed(http: httpx.Client, settings: LearnSettings, counts: Counter[str]) -> Iterator[tuple[Review, StackCrops]]:
    only, stack = settings.model_dump(include={"site", "camera"}, exclude_none=True), Model().metadata.stack
    query = {"verdict": "any", "cursor": ""} | only
    while query["cursor"] is not None:
        page = http.get(f"{API}/events", params=query).raise_for_status().json()
        for event in page["items"]:
            crops = _crops(http, event["stacks_url"]) if event["stacks_url"] else None
            usable = crops and crops.crops and StackSpec.model_validate_json(crops.stack) == stack
            counts[event["verdict"] if usable else "unusable"] += 1
            if crops and usable:
                yield Review.model_validate(event), crops
        query["cursor"] = page["next"]
    if not (counts["real"] or counts["false_alarm"]):
        if only and not http.get(f"{API}/events", params=only | {"limit": 1}).raise_for_status().json()["items"]:
            raise DataError(f"there are no events of {' / '.join(only.values())}. Names must match exactly.")
        raise DataError("no event there has both a verdict and its crops. Review some in the console, under Events.")


def _crops(http: httpx.Client, url: str) -> StackCrops:
    return Parse(http.get(httpx.URL(url).path).raise_for_status().text, StackCrops(), ignore_unknown_fields=True)
