"""How long an exported model takes over one frame."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from torch import nn

from motewatch_edge.detection.metadata import ModelMetadata
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.stacker import Stacker
from motewatch_trainer.scenes.presets import fair_day
from motewatch_trainer.training.export import export

_LEAST_RUNS, _MOST_RUNS, _ENOUGH_S = 3, 30, 1.0

_timed: dict[tuple[str, tuple[int, int]], float] = {}


def latency_of_network(network: nn.Module, metadata: ModelMetadata, size_wh: tuple[int, int]) -> float:
    with TemporaryDirectory(prefix="motewatch-") as folder:
        export(network, metadata, path := Path(folder, "model.onnx"))
        return latency_of(path, size_wh)


def latency_of_design(network: nn.Module, metadata: ModelMetadata, size_wh: tuple[int, int]) -> float:
    """Of a network that is yet to be trained. A search draws the same one many times, so it is timed once."""
    if (key := (metadata.model_dump_json(), size_wh)) not in _timed:
        _timed[key] = latency_of_network(network, metadata, size_wh)
    return _timed[key]


def latency_of(path: Path, size_wh: tuple[int, int]) -> float:
    """In milliseconds of one core, as the edge runs it.

    It is the thread's own time, and the best of several runs, so that other trials on the node hardly count.
    """
    model, times_s = Model(path, threads=1), list[float]()
    scene = fair_day("trees", size_wh, seed=0, crossings_s=[(-1, 5)], noise=3)
    stack = list(Stacker(model.metadata.stack).run(frame for frame, _ in scene.play(1.5, fps=2)))[1]
    while len(times_s) < _LEAST_RUNS or (len(times_s) < _MOST_RUNS and sum(times_s) < _ENOUGH_S):
        began_s = time.thread_time()
        model.detect(stack)
        times_s.append(time.thread_time() - began_s)
    return 1000 * min(times_s)
