"""A study as the terminal shows it."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from rich.console import Console
from rich.table import Table

from motewatch.settings import SettingsError, load, read_yaml
from motewatch.terminal import log, progress
from motewatch_proto.errors import describe as in_one_line
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.training.exposure import exposed
from motewatch_trainer.tuning.checks import check
from motewatch_trainer.tuning.gauges import StudyGauges
from motewatch_trainer.tuning.ledger import Ledger
from motewatch_trainer.tuning.records import Record
from motewatch_trainer.tuning.run import run_study
from motewatch_trainer.tuning.settings import TuneSettings
from motewatch_trainer.tuning.standings import standings
from motewatch_trainer.tuning.study import Study, find_study
from motewatch_trainer.tuning.trials import Design, in_words

_MOST_SHOWN, _MOST_RANKED = 3, 20


def designed(name: str, flags: Mapping[str, Any]) -> Design:
    path = find_study(name)
    try:
        study = Study.model_validate(read_yaml(path))
    except ValidationError as error:
        raise SettingsError(f"{path}: {in_one_line(error)}.") from None
    return Design(path.stem, study, load(TuneSettings, flags))


def describe(design: Design) -> None:
    trials = check(design)
    for trial in (trial for trial in trials if not trial.seed):
        settings = " ".join(f"{name}={in_words(value)}" for name, value in trial.settings.items())
        print(f"{trial.arm}: {trial.variant} {settings}")
    if search := design.study.search:
        log.info("The search would draw %d trials, with settings from these to those.", search.trials)
    else:
        each = any(design.study.variants[trial.entry].each_domain for trial in trials)
        log.info("%d trials would run%s.", len(trials), ", and more for each further domain" * each)


def run(design: Design) -> None:
    with exposed(design.flags) as registry, progress(design.name) as show:
        watchers = [StudyGauges(registry, design.name).watch, lambda ledger, _: show(*_progress(ledger))]
        try:
            ledger, winner = run_study(design, watchers)
        except KeyboardInterrupt:
            log.warning("Stopped. The same command goes on from here.")
            raise
    metric, table = design.study.metric, Table(box=None, pad_edge=False)
    for title in ("arm", "seeds", metric, "ms a frame"):
        table.add_column(title, justify="left" if title in ("arm", metric) else "right", overflow="fold")
    for standing in standings(ledger.records.values(), metric)[:_MOST_RANKED]:
        latency = f"{standing.latency_ms:.0f}" if standing.latency_ms else "-"
        table.add_row(standing.arm, str(len(standing.records)), str(standing.spread(metric)), latency)
    if table.rows:
        Console(markup=False, highlight=False).print(table)
    log.info("Wrote %s and results.csv.", design.out / "report.html")
    if winner:
        log.info("The winner is %s: %s", winner.trial.name, design.out / "winner.onnx")
    if failed := ledger.counts()["failed"]:
        raise TrainingError(f"{failed} of {ledger.total} trials failed. The same command tries them again.")
    if not table.rows:
        raise TrainingError("no trial was within the latency limit. Raise --latency-ms.")
    if design.flags.export and not winner:
        raise TrainingError("no model could be exported.")


def _progress(ledger: Ledger) -> tuple[float | None, str]:
    """The share of this sitting's trials that is done, and a word on those that are running."""
    ours = [r for name, r in ledger.records.items() if not (name in ledger.earlier and ledger.earlier[name].settled)]
    counts, running = ledger.counts(), [record for record in ours if record.state == "running"]
    done = sum(record.done if record.state in ("waiting", "running") else 1 for record in ours)
    note = f"{ledger.total - counts['waiting'] - counts['running']} of {ledger.total} trials done"
    share = done / max(len(ours) + ledger.total - len(ledger.records), 1)
    return share, "; ".join([note, *map(_running, running[:_MOST_SHOWN])])


def _running(record: Record) -> str:
    return f"{record.trial.name} {record.done:.0%}" + f", loss {sum(record.losses.values()):.2f}" * bool(record.losses)
