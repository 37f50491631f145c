"""A whole run: data in, model file out."""

import fcntl
import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter

from motewatch_edge.detection.model import Model
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.samples.preview import save_preview
from motewatch_trainer.training import refine
from motewatch_trainer.training.checkpoints import Checkpoints
from motewatch_trainer.training.export import export, set_metadata
from motewatch_trainer.training.loop import Learner, Loss
from motewatch_trainer.training.plan import Plan
from motewatch_trainer.training.settings import TrainSettings
from motewatch_trainer.training.variants import Variant
from motewatch_trainer.training.weights import BEST, FINAL, read_weights

log = logging.getLogger(__name__)

Report = Callable[[int, float, dict[str, float]], None]
"""Takes the step, the share of this sitting that is done, and the mean of each loss since the last report."""

FORMAT_VERSION = 1
MODEL, PREVIEW = "model.onnx", "batches.jpg"

_REPORT_S = 2.0


def train(variant: Variant, settings: TrainSettings, report: Report = lambda *_: None) -> dict[str, Any]:
    """Start a run in `settings.out`, or resume the one that is there. Returns what it writes to run.json."""
    if (settings.out / MODEL).exists():
        raise TrainingError(f"{settings.out / MODEL} exists. Choose another --out, or delete that folder.")
    plan = Plan.make(variant, settings)
    plan.check_data()
    network = plan.network()
    loss = partial(plan.family.loss, network)
    anchored = plan.refining and refine.anchored_loss(plan.family, network, plan.mix.reviewed_rows(plan.settings.batch))
    learner = Learner(network, plan.settings)
    checkpoints = Checkpoints(plan, learner)
    with _claimed(settings.out):
        checkpoints.resume()
        _announce(plan)
        with SummaryWriter(str(settings.out / "tensorboard"), purge_step=learner.step + 1, flush_secs=10) as board:
            try:
                _fit(plan, learner, anchored or loss, checkpoints, board, report)
            except KeyboardInterrupt:
                if learner.step:
                    learner.losses()
                    checkpoints.save_last()
                    log.warning("Stopped at step %d. The same command goes on from there.", learner.step)
                raise
            summary = _finish(plan, learner, checkpoints)
            _record(board, "final_ap", summary["ap"], learner.step)
    return summary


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


def _fit(
    plan: Plan, learner: Learner, loss: Loss, checkpoints: Checkpoints, board: SummaryWriter, report: Report
) -> None:
    began, reported_s = learner.done, time.monotonic()
    if began < 1:
        if learner.step:  # A resumed run draws other samples than it began with.
            torch.manual_seed(plan.settings.seed + learner.step)
        batches = plan.family.batches(plan.mix, plan.blueprint.stack, plan.settings, plan.device, learner.step)
        save_preview(plan.settings.out / PREVIEW, *(first := next(batches)), plan.blueprint.stack)
        for step in learner.fit(loss, chain([first], batches)):
            # Losses are read before anything is saved, so that no checkpoint holds weights that have blown up.
            if checkpoints.due or time.monotonic() - reported_s >= _REPORT_S:
                reported_s, losses = time.monotonic(), learner.losses()
                _record(board, "loss", losses, step)
                report(step, (learner.done - began) / (1 - began), losses)
                _record(board, "validation_ap", checkpoints.keep(), step)
    checkpoints.keep()


def _finish(plan: Plan, learner: Learner, checkpoints: Checkpoints) -> dict[str, Any]:
    """The model gets its name last of all, so a run that has one is whole."""
    out, best_step = plan.settings.out, checkpoints.standing.best_step
    log.info("Exporting the weights of step %d, and validating them.", best_step)
    best, draft = read_weights(out / BEST), out / f"{MODEL}.part"
    export(best.network(), plan.blueprint, draft)
    model = Model(draft, torch.get_num_threads())
    outcome = checkpoints.validation().outcome(model, choose_threshold=not plan.settings.threshold)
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
    (out / "run.json").write_text(json.dumps(summary, indent=2) + "\n")
    draft.replace(out / MODEL)
    return summary


def _announce(plan: Plan) -> None:
    mix, clips, generated = plan.mix, plan.mix.clips, plan.family.generates_scenes
    counts = {"clips": sum(not clip.still for clip in clips), "stills": sum(clip.still for clip in clips)}
    counts |= {"reviewed events": len(mix.reviews), "backdrops": len(mix.backdrops)}
    sources = [f"{count} {name}" for name, count in counts.items() if count] + ["generated scenes"] * generated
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
    if counts["stills"] and not counts["clips"] and len(plan.blueprint.stack.offsets_s) > 1 and not generated:
        log.warning("Stills show no motion. For them, singleframe is the better variant.")


def _record(board: SummaryWriter, group: str, values: dict[str, float], step: int) -> None:
    for name, value in values.items():
        board.add_scalar(f"{group}/{name}", value, step)


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    with (out / ".lock").open("w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Unlike flock, workers do not inherit it.
        except BlockingIOError:
            raise TrainingError(f"{out}: another run is writing there. Choose another --out.") from None
        yield
