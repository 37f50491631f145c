"""A study from start to end, on a Ray cluster that has been joined."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from secrets import token_hex

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from motewatch_proto.errors import MotewatchError
from motewatch_trainer.errors import DataError, TrainingError
from motewatch_trainer.training.run import MODEL
from motewatch_trainer.tuning import cluster, finishing
from motewatch_trainer.tuning.ledger import Ledger
from motewatch_trainer.tuning.records import TRIALS, Record, Trial
from motewatch_trainer.tuning.scheduling import run_trials
from motewatch_trainer.tuning.search import Explorer
from motewatch_trainer.tuning.standings import standings
from motewatch_trainer.tuning.storage import first_absent
from motewatch_trainer.tuning.survey import survey
from motewatch_trainer.tuning.terms import Terms
from motewatch_trainer.tuning.trials import Design, places_of

log = logging.getLogger(__name__)

WINNER = "winner.onnx"


def conduct(ledger: Ledger, samples: Sequence[Trial], domains: Sequence[str] | None) -> Record | None:
    """Returns the winner, if one was exported. `samples` are trials that between them use all the data.

    Without `domains`, it has yet to be surveyed.
    """
    design, terms = ledger.design, _terms(ledger.design)
    cluster.make_room(terms, design.flags.wait_s)
    if domains is None:
        _check_reach(samples, terms)
        domains = cluster.answer(ray.remote(survey).options(scheduling_strategy=_host(terms)).remote(samples))
    explorer = Explorer(design, len(ledger.earlier)) if terms.search else None
    due = _searched(ledger, explorer) if explorer else _compared(ledger, domains)
    ledger.open()
    if left := ledger.counts()["waiting"]:
        log.info(
            "%s: %d of %d trials to run, %d at a time, on %s.",
            *(design.name, left, ledger.total, min(cluster.trials_at_once(terms), left), terms.device),
        )
        run_trials(ledger, due, explorer, terms)
    return _conclude(ledger, replace(terms, device="cpu", gpus=0)) if design.flags.export else None


def _terms(design: Design) -> Terms:
    """By default a worker takes one core, or where there are GPUs, one of them and its share of the cores."""
    study, asked, device = design.study, design.study.resources, design.flags.device
    gpus = asked.gpus
    if gpus is None:
        gpus = float(device == "cuda" or (device is None and cluster.total("GPU") > 0))
    if device == "cuda" and not gpus:
        raise TrainingError("--device cuda needs --gpus above 0.")
    if asked.workers > 1 and 0 < gpus < 1:
        raise TrainingError("workers that train together cannot share a GPU. Give --gpus 1, or --trial-workers 1.")
    held = [node["Resources"] for node in cluster.nodes()]
    share = min((has.get("CPU", 0) / has["GPU"] for has in held if "GPU" in has), default=0) * gpus
    cpus, device = asked.cpus or max(int(share), 1), device or ("cuda" if gpus else "cpu")
    return Terms(design.out, study.metric, study.search, study.latency_wh, device, asked.workers, cpus, gpus)


def _host(terms: Terms) -> NodeAffinitySchedulingStrategy:
    """The same node each time, if it lives, so that latencies can be compared."""
    return cluster.on(max(cluster.nodes(), key=lambda node: (cluster.room(node, terms), node["NodeID"])), soft=True)


def _check_reach(trials: Sequence[Trial], terms: Terms) -> None:
    """A path that only the driver has would fail late, or scatter the results."""
    (marker := terms.out / f".{token_hex(8)}").write(b"")
    places, look = [*places_of(trials), marker], ray.remote(first_absent)
    try:
        nodes = [node for node in cluster.nodes() if cluster.room(node, terms)]
        looks = [look.options(num_cpus=0, scheduling_strategy=cluster.on(node)).remote(places) for node in nodes]
        for node, absent in zip(nodes, map(cluster.answer, looks), strict=True):
            if absent:
                raise DataError(
                    f"{terms.out if absent == marker else absent}: the node at {node['NodeManagerAddress']} does not "
                    "see it. Give a path that every node shares, or an s3:// URL."
                )
    finally:
        marker.delete()


def _compared(ledger: Ledger, domains: Sequence[str]) -> list[Record]:
    """Arms and seeds that finished earlier stay in the results, even if they are not asked for now."""
    design = ledger.design
    trials, settled = design.trials(domains), [record.trial for record in ledger.earlier.values() if record.settled]
    entries = {trial.entry for trial in settled} & design.study.variants.keys()
    arms = {arm.arm: arm for entry in entries for arm in design.arms(entry, domains)}
    again = [arms[t.arm].model_copy(update={"name": t.name, "seed": t.seed}) for t in settled if t.arm in arms]
    records = ledger.enter({trial.name: trial for trial in (*trials, *again)}.values())
    return [record for record in records if not record.settled]


def _searched(ledger: Ledger, explorer: Explorer) -> list[Record]:
    """Those that are settled go through Tune too, and first: they only repeat their scores, for ASHA to learn."""
    try:
        trials = [explorer.draw(name, record.trial.drawn) for name, record in ledger.earlier.items()]
    except ValueError:
        raise TrainingError(f"{ledger.design.out} holds a search of another space. Choose another --out.") from None
    return sorted(ledger.enter(trials), key=lambda record: not record.settled)


def _conclude(ledger: Ledger, terms: Terms) -> Record | None:
    limit_ms, winner = terms.search and terms.search.latency_ms, None
    for standing in standings(ledger.records.values(), terms.metric):
        best, task = standing.records[0], finishing.timed if winner else finishing.exported
        model = terms.out / TRIALS / best.trial.name / MODEL
        if not (standing.latency_ms and (winner or model.exists())):
            log.info("Exporting and timing %s.", best.trial.name)
            try:
                job = ray.remote(task).options(num_cpus=terms.cpus, scheduling_strategy=_host(terms))
                best = best.but(latency_ms=cluster.answer(job.remote(best.trial, terms)))
            except (MotewatchError, ray.exceptions.RayError) as error:
                log.warning("%s cannot be exported: %s", best.trial.name, str(error).strip().rpartition("\n")[2])
                continue
            ledger.update(
                best := best.but(state="too_slow") if limit_ms and (best.latency_ms or 0) > limit_ms else best
            )
        elif limit_ms and standing.latency_ms > limit_ms:
            ledger.update(best := best.but(state="too_slow"))
        if not winner and best.state == "finished":
            (terms.out / WINNER).write(model.read() or b"")
            winner = best
    if not winner:
        (terms.out / WINNER).delete()
    return winner
