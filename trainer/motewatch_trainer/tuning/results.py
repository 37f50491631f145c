"""results.csv: a row for each trial."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from motewatch_edge.output.formats import inert
from motewatch_trainer.tuning.records import FORMAT_VERSION, Record
from motewatch_trainer.tuning.study import Study

SCORES = ("ap", "lenient_ap", "ap50", "ap75", "coco_ap", "precision", "recall")


def results_csv(study: Study, records: Sequence[Record]) -> bytes:
    domains = sorted({domain for record in records for domain in record.scores})
    settings = list(dict.fromkeys(name for record in records for name in record.trial.settings))

    def row(record: Record) -> dict[str, Any]:
        trial = record.trial
        return (
            {"trial": trial.name, "arm": trial.arm, "variant": trial.variant, "seed": trial.seed, "state": record.state}
            | {name: _rounded(record.score(name)) for name in SCORES}
            | {f"{study.metric}/{domain}": _rounded(record.score(study.metric, domain)) for domain in domains}
            | {"paper": study.variants[trial.entry].paper, "latency_ms": _rounded(record.latency_ms, 1)}
            | {"parameters": record.parameters, "steps": record.step, "minutes": _rounded(record.minutes, 2)}
            | {"resumed_at": record.resumed_step or None, "nodes": " ".join(w.address for w in record.workers)}
            | {name: _cell(trial.settings.get(name)) for name in settings}
            | {"error": record.error, "format_version": FORMAT_VERSION}
        )

    rows, text = list(map(row, records)), io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    for cells in (*rows[:1], *(row.values() for row in rows)):
        table.writerow(inert(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue().encode(errors="replace")


def _rounded(value: float | None, decimals: int = 4) -> float | None:
    return None if value is None else round(value, decimals)


def _cell(value: Any) -> Any:
    return f"[{','.join(map(str, value))}]" if isinstance(value, list) else value
