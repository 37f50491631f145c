"""Writes results.csv and report.html, while a study runs and when it ends."""

import math
import time
from collections import Counter
from typing import Any

import jinja2

from motewatch_trainer.evaluation.report import figure
from motewatch_trainer.tuning.charts import Axis, apart, mean_curve
from motewatch_trainer.tuning.ledger import Ledger
from motewatch_trainer.tuning.records import Record
from motewatch_trainer.tuning.results import results_csv
from motewatch_trainer.tuning.standings import standings
from motewatch_trainer.tuning.storage import Place
from motewatch_trainer.tuning.trials import in_words

RESULTS, REPORT = "results.csv", "report.html"

_TITLES = {"ap": "AP", "lenient_ap": "lenient AP", "ap50": "AP50", "coco_ap": "AP50-95"}
_LEAST_APART_S = 10
_MOST_DRAWN = 14


class Publisher:
    def __init__(self) -> None:
        self._published_s, self._ended = -math.inf, 0

    def watch(self, ledger: Ledger, _: Record) -> None:
        counts = ledger.counts()
        ended = ledger.total - counts["waiting"] - counts["running"]
        if ledger.is_open and ended != self._ended and time.monotonic() - self._published_s >= _LEAST_APART_S:
            self.publish(ledger, None)
            self._published_s, self._ended = time.monotonic(), ended

    def publish(self, ledger: Ledger, winner: Record | None) -> None:
        design = ledger.design
        (design.out / RESULTS).write(results_csv(design.study, list(ledger.records.values())))
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
        )
        pages.filters |= {"figure": figure, "words": in_words, "curve": mean_curve, "apart": apart}
        page = pages.get_template(REPORT).render(_facts(ledger), winner=winner, titles=_TITLES)
        (design.out / REPORT).write(page.encode(errors="replace"))


def _facts(ledger: Ledger) -> dict[str, Any]:
    design, study, records = ledger.design, ledger.design.study, list(ledger.records.values())
    ranked, settings = standings(records, study.metric), [record.trial.settings for record in records]
    # What most trials share is said once, and each arm says how it departs from that.
    usual = {}
    for name in dict.fromkeys(name for some in settings for name in some):
        values = [some.get(name) for some in settings]
        commonest, count = Counter(map(repr, values)).most_common(1)[0]
        if commonest != repr(None) and count > len(values) / 2:
            usual[name] = next(value for value in values if repr(value) == commonest)
    scores = [value for standing in ranked for value in standing.spread(study.metric).values]
    others = [r for r in records if r.state in ("stopped", "too_slow") and r.latency_ms and r.scores]
    latencies = [r.latency_ms for r in records if r.latency_ms and r.scores]
    limit_ms = study.search and study.search.latency_ms
    return {
        "name": design.name,
        "study": study,
        "data": [str(Place(source.place)) for source in design.data],
        "counts": {state: count for state, count in ledger.counts().items() if count},
        "records": records,
        "ranked": ranked,
        "drawn": ranked[:_MOST_DRAWN],
        "others": others,
        "usual": usual,
        "domains": ranked[0].records[0].scores if ranked else {},
        "limit_ms": limit_ms,
        "score_axis": scores and Axis.linear(scores + [record.score(study.metric) or 0 for record in others]),
        "latency_axis": latencies and Axis.logarithmic([*latencies, limit_ms or latencies[0]]),
        "unit_axis": Axis(0, 1, (0, 0.25, 0.5, 0.75, 1)),
    }
