"""Starts a private Ray instance or joins a cluster, and knows what fits on it."""

import logging
import math
import os
import signal
import site
import socket
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ray
from ray.util import placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from motewatch_edge.agent.settings import split_address
from motewatch_proto.errors import MotewatchError
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.tuning.terms import Terms

log = logging.getLogger(__name__)


_CONNECT_S = 10
_OBJECT_STORE_BYTES = 2**28  # Only reports pass through it.


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    on_term = signal.getsignal(signal.SIGTERM)
    with TemporaryDirectory(prefix="motewatch-") as home:
        if address:
            try:
                if address != "auto":  # Ray would go on trying for minutes.
                    host, port = split_address(address)
                    socket.create_connection((host.strip("[]"), port), _CONNECT_S).close()
                ray.init(address, **quiet)
            except (OSError, ValueError, ray.exceptions.RayError) as error:
                cause = str(error).strip().partition("\n")[0].rstrip(".")
                raise TrainingError(f"cannot join the Ray cluster at {address}: {cause}.") from None
        else:
            # Unless it finds this file at home, Ray asks the clouds' metadata addresses where it is.
            Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
            own_home = str(Path.home())
            os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=home)
            try:
                ray.init(
                    "local",
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    runtime_env={"env_vars": {"HOME": own_home}},
                    **quiet,
                )
            finally:
                os.environ["HOME"] = own_home
        try:
            signal.signal(signal.SIGTERM, on_term)  # Ray's own handler prints a stack, as if it had crashed.
            yield
        finally:
            ray.shutdown()


def nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def room(node: Mapping[str, Any], terms: Terms) -> int:
    """How many workers it holds. A fraction of a GPU comes from one GPU."""
    has = node["Resources"]
    by_gpus = has.get("GPU", 0) * math.floor(1 / terms.gpus + 1e-6) if terms.gpus else math.inf
    return int(min(has.get("CPU", 0) // terms.cpus, by_gpus))


def trials_at_once(terms: Terms) -> int:
    return sum(room(node, terms) for node in nodes()) // terms.workers


def total(resource: str) -> float:
    return float(sum(node["Resources"].get(resource, 0) for node in nodes()))


def shortage(terms: Terms) -> TrainingError:
    kinds = Counter(_in_words(node["Resources"]) for node in nodes() if "CPU" in node["Resources"])
    held = ", ".join(f"{_counted(count, 'node')} with {kind}" for kind, count in kinds.items()) or "no cores"
    wanted = f"{_counted(terms.workers, 'worker')} with {_in_words(terms.bundle)}" + " each" * (terms.workers > 1)
    return TrainingError(
        f"a trial needs {wanted}, and Ray has {held}. "
        "Lower --cpus, --gpus or --trial-workers, or give --wait-s if nodes are on their way."
    )


def make_room(terms: Terms, wait_s: float) -> None:
    """Raises unless a trial fits. While it waits, an autoscaler sees the demand."""
    if not trials_at_once(terms) and wait_s:
        log.info("Waiting up to %g s for the cluster to grow.", wait_s)
        demand, deadline_s = placement_group([terms.bundle] * terms.workers), time.monotonic() + wait_s
        while not trials_at_once(terms) and time.monotonic() < deadline_s:
            time.sleep(1)
        remove_placement_group(demand)
    if not trials_at_once(terms):
        raise shortage(terms)


def on(node: Mapping[str, Any], soft: bool = False) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node["NodeID"], soft)


def answer[Answer](future: ray.ObjectRef[Answer]) -> Answer:
    """A task's result. An error of ours is raised without the traceback that Ray puts in its message."""
    try:
        return ray.get(future)
    except ray.exceptions.RayTaskError as error:
        raise error.cause if isinstance(error.cause, MotewatchError) else error from None


def _in_words(resources: Mapping[str, float]) -> str:
    return f"{_counted(resources.get('CPU', 0), 'core')} and {_counted(resources.get('GPU', 0), 'GPU')}"


def _counted(count: float, noun: str) -> str:
    return f"{count:g} {noun}{'s' * (not 0 < count <= 1)}"
