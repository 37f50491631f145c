"""A whole run: data in, model file out."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from motewatch_edge.detection.model import Model
from motewatch_proto.words import several
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.samples.preview import save_preview
from motewatch_trainer.training import refine
from motewatch_trainer.training.checkpoints import Checkpoints
from motewatch_trainer.training.claims import claimed
from motewatch_trainer.training.crew import ALONE, Crew
from motewatch_trainer.training.export import export, set_metadata
from motewatch_trainer.training.exposure import Exposure, exposed
from motewatch_trainer.training.loop import Learner
from motewatch_trainer.training.plan import Plan
from motewatch_trainer.training.progress import Progress, TrainingGauges
from motewatch_trainer.training.settings import TrainSettings
from motewatch_trainer.training.variants import Variant
from motewatch_trainer.training.weights import BEST, FINAL, read_weights

log = logging.getLogger(__name__)

Report = Callable[[int, float, dict[str, float]], None]
"""Takes the step, the share of this sitting that is done, and the mean of each loss since the last report."""

FORMAT_VERSION = 1
MODEL, PREVIEW, SUMMARY = "model.onnx", "batches.jpg", "run.json"

_REPORT_S = 2.0


class Run:
    """A network on its way through a plan, from the checkpoint in `settings.out` if there is one."""

    def __init__(self, plan: Plan, crew: Crew = ALONE, unchecked: Set[str] = frozenset()) -> None:
        plan.check_data()
        self.plan, self._crew = plan, crew
        self._share, network = crew.share(plan), plan.network()
        reviewed_rows = plan.mix.reviewed_rows(self._share.settings.batch)
        anchored = plan.refining and refine.anchored_loss(plan.family, network, reviewed_rows)
        self._loss = anchored or partial(plan.family.loss, network)
        self.learner = Learner(network, plan.settings)
        self.checkpoints = Checkpoints(plan, self.learner, unchecked)
        self.checkpoints.resume()

    def fit(self, every_s: float = _REPORT_S, marks: int = 1) -> Iterator[Progress]:
        """Yields now and then, after each checkpoint, and at the end of each of `marks` equal parts of the run."""
        learner, crew, checkpoints = self.learner, self._crew, self.checkpoints
        reported, reported_s = learner.done, time.monotonic()
        if reported == 1:
            return
        with self._board() as record:
            for step in learner.fit(self._loss, self._batches(), crew):
                marked = math.floor(learner.done * marks) > math.floor(reported * marks)
                if crew.leaders(marked or checkpoints.due or time.monotonic() - reported_s >= every_s):
                    # Losses are read before anything is saved, so that no checkpoint holds weights that have blown up.
                    reported, reported_s, losses = learner.done, time.monotonic(), learner.losses()
                    ap = checkpoints.keep() if crew.leads else {}
                    record({"loss": losses, "validation_ap": ap})
                    yield Progress(step, learner.done, losses, ap)

    def finish(self, frames: int | None = None) -> dict[str, Any]:
        """Writes the model, and returns what is in run.json. `frames` is how many its threshold is chosen on."""
        summary = _finish(self.plan, self.learner, self.checkpoints, frames)
        with self._board() as record:
            record({"final_ap": summary["ap"]})
        return summary

    def _batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        """A resumed run draws other samples than it began with, and each worker its own."""
        plan, crew = self._share, self._crew
        if stream := self.learner.step * crew.size + crew.rank:
            torch.manual_seed(plan.settings.seed + stream)
        batches = plan.family.batches(plan.mix, plan.blueprint.stack, plan.settings, plan.device, stream)
        name = PREVIEW if crew.leads else f"batches-{crew.rank}.jpg"
        save_preview(plan.settings.out / name, *(first := next(batches)), plan.blueprint.stack)
        return chain([first], batches)

    @contextmanager
    def _board(self) -> Iterator[Callable[[dict[str, dict[str, float]]], None]]:
        if not self._crew.leads:
            yield lambda _: None
            return

        def record(groups: dict[str, dict[str, float]]) -> None:
            for group, values in groups.items():
                for name, value in values.items():
                    board.add_scalar(f"{group}/{name}", value, self.learner.step)

        folder = str(self.plan.settings.out / "tensorboard")
        with SummaryWriter(folder, purge_step=self.learner.step + 1, flush_secs=10) as board:
            yield record


def train(
    variant: Variant, settings: TrainSettings, report: Report = lambda *_: None, exposure: Exposure | None = None
) -> dict[str, Any]:
    """Start a run in `settings.out`, or resume the one that is there. Returns what it writes to run.json."""
    if (settings.out / MODEL).exists():
        raise TrainingError(f"{settings.out / MODEL} exists. Choose another --out, or delete that folder.")
    run = Run(Plan.make(variant, settings))
    with claimed(settings.out), exposed(exposure or Exposure()) as registry:
        _announce(run.plan)
        began, show = (
            run.learner.done,
            partial(TrainingGauges(registry).show, settings.out.resolve().name, variant.name),
        )
        try:
            for progress in run.fit():
                show(progress)
                report(progress.step, (progress.done - began) / (1 - began), dict(progress.losses))
        except KeyboardInterrupt:
            if run.learner.step:
                run.learner.losses()
                run.checkpoints.save_last()
                log.warning("Stopped at step %d. The same command goes on from there.", run.learner.step)
            raise
        return run.finish()


def preview(variant: Variant, settings: TrainSettings) -> Path:
    """Only draw a batch."""
    plan = Plan.make(variant, settings.model_copy(update={"workers": 0}))
    plan.check_data()
    brief = plan.settings.model_copy(update={"max_steps": min(plan.settings.max_steps, 200)})
    torch.manual_seed(settings.seed)
    batch = next(plan.family.batches(plan.mix, plan.blueprint.stack, brief, plan.device, 0))
    settings.out.mkdir(parents=True, exist_ok=True)
    save_preview(settings.out / PREVIEW, *batch, plan.blueprint.stack)
    return settings.out / PREVIEW


def _finish(plan: Plan, learner: Learner, checkpoints: Checkpoints, frames: int | None) -> dict[str, Any]:
    """The model gets its name last of all, so a run that has one is whole."""
    checkpoints.keep()
    out, best_step = plan.settings.out, checkpoints.standing.best_step
    log.info("Exporting the weights of step %d, and validating them.", best_step)
    best, draft = read_weights(out / BEST), out / f"{MODEL}.part"
    export(best.network(), plan.blueprint, draft)
    model = Model(draft, torch.get_num_threads())
    outcome = checkpoints.validation(frames).outcome(model, choose_threshold=not plan.settings.threshold)
    best = replace(best, blueprint=plan.blueprint.model_copy(update={"threshold": outcome["threshold"]}))
    best.save(out / FINAL, compact=True)
    set_metadata(draft, best.blueprint)
    summary = {"format_version": FORMAT_VERSION, "variant": plan.blueprint.name, "steps": learner.step}
    summary |= {"best_step": best_step, "minutes": learner.elapsed_s / 60} | outcome
    if plan.mix.reviews_aside:
        summary["still_raised"] = raised = refine.still_raised(Model(draft), plan.mix.reviews_aside)
        log.info(
            "Of the reviewed events set aside, it still raises %d of %d false alarms, and %d of %d real ones.",
            *(*raised["false_alarm"], *raised["real"]),
        )
    summary["validation_sites"] = sorted({clip.site for clip in plan.mix.validation})
    summary["settings"] = plan.settings.model_dump(mode="json", exclude={"weights_url"})
    (out / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
    draft.replace(out / MODEL)
    return summary


def _announce(plan: Plan) -> None:
    mix, clips, generated = plan.mix, plan.mix.clips, plan.family.generates_scenes
    counts = {"clip": sum(not clip.still for clip in clips), "still": sum(clip.still for clip in clips)}
    counts |= {"reviewed event": len(mix.reviews), "backdrop": len(mix.backdrops)}
    sources = [several(count, name) for name, count in counts.items() if count] + ["generated scenes"] * generated
    log.info("Training %s on %s: %s.", plan.blueprint.name, plan.device, ", ".join(sources))
    if sites := sorted({clip.site for clip in mix.validation}):
        log.info(
            "Set aside for validation: %s.", ", ".join(sites[:8]) + f" and {len(sites) - 8} more" * (len(sites) > 8)
        )
        if unchecked := sorted({clip.domain for clip in clips} - {clip.domain for clip in mix.validation}):
            log.warning("Nothing is validated of %s.", ", ".join(unchecked))
    if clips and not mix.validation and not generated:
        log.warning("No other site is left to validate on, so the last weights and the usual threshold will be used.")
    if {clip.site for clip in clips} & {clip.site for clip in mix.validation}:
        log.warning("Every site of the val split is trained on too, so its scores will flatter.")
    if counts["still"] and not counts["clip"] and len(plan.blueprint.stack.offsets_s) > 1 and not generated:
        log.warning("Stills show no motion. For them, singleframe is the better variant.")
