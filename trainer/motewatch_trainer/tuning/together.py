"""One trial on several workers, through Ray Train."""

import socket
from collections.abc import Callable
from datetime import timedelta
from tempfile import TemporaryDirectory
from typing import Any

import ray
from ray import train
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer
from ray.tune.integration.ray_train import TuneReportCallback
from torch import distributed
from torch.distributed import TCPStore  # type: ignore[attr-defined]

from motewatch_proto.errors import MotewatchError
from motewatch_trainer.tuning.records import Record
from motewatch_trainer.tuning.terms import Terms

_PATIENCE = timedelta(hours=2)  # The others wait while the leader validates.


def train_together(record: Record, terms: Terms, as_report: Callable[[Record], dict[str, Any]]) -> None:
    def work() -> None:
        from motewatch_trainer.training.crew import Crew
        from motewatch_trainer.tuning.work import Work

        place = train.get_context()
        crew = Crew(place.get_world_rank(), place.get_world_size())
        _meet(crew.rank, crew.size, "nccl" if terms.device == "cuda" else "gloo")
        for news in Work(terms, crew, place.get_local_rank()).train(record):
            train.report(as_report(news))
        distributed.destroy_process_group()

    callbacks: list[Any] = [TuneReportCallback()]
    with TemporaryDirectory(prefix="motewatch-") as scratch:
        trainer = TorchTrainer(
            work,
            torch_config=_Config(),
            scaling_config=train.ScalingConfig(
                num_workers=terms.workers, use_gpu=bool(terms.gpus), resources_per_worker=terms.bundle
            ),
            run_config=train.RunConfig(storage_path=scratch, callbacks=callbacks),
        )
        try:
            trainer.fit()
        except train.WorkerGroupError as error:
            ours = (cause for cause in error.worker_failures.values() if isinstance(cause, MotewatchError))
            raise next(ours, error) from None


def _meet(rank: int, size: int, backend: str) -> None:
    """Left to itself, PyTorch's rendezvous listens on every address, even for a Ray that keeps to loopback."""
    host, listener = ray.util.get_node_ip_address(), None
    if rank == 0:
        listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    host, port = broadcast_from_rank_zero((host, listener.getsockname()[1] if listener else 0))
    store = TCPStore(host, port, size, rank == 0, master_listen_fd=listener.detach() if listener else None)
    distributed.init_process_group(backend, timeout=_PATIENCE, world_size=size, rank=rank, store=store)


class _Backend(Backend):
    """Ray's own, less the rendezvous."""

    share_cuda_visible_devices = True


class _Config(TorchConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return _Backend
