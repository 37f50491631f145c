"""What one worker does for a trial."""

import gc
import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import cv2
import ray
import torch
from torch import distributed, nn

from motewatch_trainer.errors import TrainingError
from motewatch_trainer.training.crew import ALONE, Crew
from motewatch_trainer.training.plan import Plan
from motewatch_trainer.training.run import Run
from motewatch_trainer.training.variants import find_variant
from motewatch_trainer.training.weights import BEST, read_weights
from motewatch_trainer.tuning.latency import latency_of_design
from motewatch_trainer.tuning.material import mix_of, settings_of
from motewatch_trainer.tuning.records import TRIALS, Record, Trial, Worker
from motewatch_trainer.tuning.scoring import scores_of
from motewatch_trainer.tuning.terms import Terms
from motewatch_trainer.tuning.trials import PLACES

_REPORT_S = 5.0
_CORES_PER_LOADER = 4


@dataclass(frozen=True)
class Work:
    terms: Terms
    crew: Crew = ALONE
    local_rank: int = 0

    def train(self, record: Record) -> Iterator[Record]:
        """Yields how the trial stands. Every worker of a crew yields at the same steps; the leader's word counts."""
        terms, trial, crew = self.terms, record.trial, self.crew
        with self.opened(trial) as (run, send):
            learner, plan, checks = run.learner, run.plan, terms.search.checks if terms.search else 1
            record = record.but(state="running", step=learner.step, done=learner.done, resumed_step=learner.step)
            record = record.but(parameters=sum(weights.numel() for weights in learner.network.parameters()))
            sites = tuple(sorted({clip.site for clip in plan.mix.validation}))
            record = record.but(validation_sites=sites, workers=self._workers())
            yield record
            if terms.search and (limit_ms := terms.search.latency_ms) and not learner.step:
                measured = latency_of_design(learner.average, plan.blueprint, terms.latency_wh) if crew.leads else 0
                record = record.but(latency_ms=(latency_ms := crew.leaders(measured)))
                if latency_ms > limit_ms:
                    yield record.but(state="too_slow")
                    return
            checked = math.floor(learner.done * checks)
            for progress in run.fit(_REPORT_S, checks):
                send()
                record = record.but(step=progress.step, done=progress.done, losses=dict(progress.losses))
                record = record.but(minutes=learner.elapsed_s / 60)
                if crew.leads and checked < (checked := math.floor(progress.done * checks)) < checks:
                    record = record.but(scores=scores_of(learner.average, plan, trial.frames))
                    record = record.but(checks=record.checks | {checked: record.score(terms.metric) or 0})
                yield record
            record = record.but(workers=self._workers(learner.network), minutes=learner.elapsed_s / 60)
            if len({worker.weights for worker in record.workers}) > 1:
                raise TrainingError("the workers ended with different weights.")
            if crew.leads:
                run.checkpoints.keep()
                best = read_weights(plan.settings.out / BEST).network().to(plan.device)
                record = record.but(scores=scores_of(best, plan, trial.frames))
        yield record.but(state="finished")

    @contextmanager
    def opened(self, trial: Trial) -> Iterator[tuple[Run, Callable[[], None]]]:
        """The run, at its last checkpoint, and a function that makes its files safe from the loss of this node."""
        terms = self.terms
        gc.collect()  # The process may have run another trial, whose network and samples must go first.
        loaders = terms.cpus - 1 if terms.device == "cuda" else terms.cpus // _CORES_PER_LOADER
        with (terms.out / TRIALS / trial.name).mirrored() as (folder, send):
            settings = settings_of(trial, folder, device=terms.device, workers=loaders)
            torch.set_num_threads(max(terms.cpus - (settings.workers or 0), 1))
            cv2.setNumThreads(0)
            plan = Plan.make(find_variant(trial.variant), settings, mix_of(trial, settings))
            if terms.device == "cuda":
                plan = replace(plan, device=torch.device("cuda", torch.cuda.current_device()))
                torch.cuda.empty_cache()
                torch.cuda.set_per_process_memory_fraction(float(terms.gpus), plan.device)
            # Each node keeps its own copies of these. The driver has seen to it that they are the same.
            yield Run(plan, self.crew, unchecked={"data", *PLACES}), send

    def _workers(self, network: nn.Module | None = None) -> tuple[Worker, ...]:
        digest = hashlib.sha256()
        for weights in network.parameters() if network else ():
            digest.update(weights.detach().cpu().numpy().tobytes())
        own = Worker(
            node=ray.get_runtime_context().get_node_id(),
            address=ray.util.get_node_ip_address(),
            local_rank=self.local_rank,
            gpus=tuple(map(str, ray.get_gpu_ids())),
            weights=digest.hexdigest()[:16] if network else "",
        )
        workers = [own] * self.crew.size
        if self.crew.size > 1:
            distributed.all_gather_object(workers, own)
        return tuple(workers)
