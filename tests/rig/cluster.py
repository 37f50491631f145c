"""A Ray cluster and an S3 server in a sealed network. Each node has its own address, processes and scratch disk."""

import os
import sys
from importlib import import_module
from pathlib import Path

from tests.rig.processes import program
from tests.rig.sealed import SCRATCH, Job, Sealed

HEAD = "10.77.0.1"
ADDRESS, BUCKET = f"{HEAD}:6379", "s3://studies"

_S3_PORT = 8333
_RAY = (
    f"{sys.executable} -m ray.scripts.scripts start --block --object-store-memory 100000000 --include-log-monitor false"
)
_ENV = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "0123456789abcdef" * 4,
    "RAY_health_check_period_ms": "1000",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
    "RAY_raylet_start_wait_time_s": "300",
    "GLOO_SOCKET_IFNAME": "eth0",
    "AWS_ENDPOINT_URL": f"http://{HEAD}:{_S3_PORT}",
    "AWS_ACCESS_KEY_ID": "tester",
    "AWS_SECRET_ACCESS_KEY": "not-a-real-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class Cluster:
    def __init__(self, sealed: Sealed, head_cpus: int = 0) -> None:
        self.sealed = sealed
        sealed.call(_prepare)
        (sealed.folder / "scratch/ray_bootstrap_config.yaml").write_text("{}\n")
        sealed.shell(f"ip link add lan type bridge; ip address add {HEAD}/24 dev lan; ip link set lan up")
        head = f"--head --node-ip-address {HEAD} --num-cpus {head_cpus} --num-gpus 0 --include-dashboard false"
        _started(sealed.program(*f"{_RAY} {head} --disable-usage-stats".split()))

    def add_node(self, address: str, cpus: int, gpus: int) -> Job:
        """Killing it ends all its processes at once, as a power cut would."""
        name, sealed = f"host{address.rpartition('.')[2]}", self.sealed
        (disk := sealed.folder / name).mkdir()
        sealed.shell(
            f"ip netns add {name}; ip link add {name} type veth peer eth0 netns {name};"
            f"ip link set {name} master lan up; ip -n {name} address add {address}/24 dev eth0;"
            f"ip -n {name} link set eth0 up; ip -n {name} link set lo up"
        )
        ray = f"{_RAY} --address {ADDRESS} --node-ip-address {address} --num-cpus {cpus} --num-gpus {gpus}"
        apart = f"ip netns exec {name} unshare -pf --kill-child --mount-proc sh -ec".split()
        return _started(sealed.program(*apart, f'mount --bind "$0" {SCRATCH}; {ray}', disk))

    def add_store(self) -> None:
        """With BUCKET in it."""
        (disk := self.sealed.folder / "store").mkdir()
        flags = (
            f"-ip={HEAD} -s3 -s3.port={_S3_PORT} -master.volumeSizeLimitMB=64 -volume.max=100 -master.telemetry=false"
        )
        server = self.sealed.program(program("weed"), "server", f"-dir={disk}", *flags.split())
        server.until(lambda: "Start Seaweed S3 API Server" in server.output)
        server.until(lambda: self.sealed.start(_make_bucket).wait() == 0)

    def copy(self, source: Path | str, target: Path | str) -> None:
        """A folder, into the store or out of it."""
        self.sealed.start(_copy, str(source), str(target)).succeeds()

    def read(self, url: str) -> str:
        return self.sealed.start(_show, url).succeeds()

    def tune(self, *arguments: object) -> Job:
        return self.sealed.motewatch("tune", *arguments, "--address", ADDRESS)


def _started(node: Job) -> Job:
    node.until(lambda: "Ray runtime started" in node.output)
    return node


def _prepare() -> None:
    os.environ.update(_ENV, PYTHONUNBUFFERED="1")
    for name in ("motewatch_trainer.tuning.driver", "motewatch_trainer.families.yolo", "motewatch.studies"):
        import_module(name)  # Once, for every command that is forked later.


def _make_bucket() -> None:
    from pyarrow import fs

    store = fs.S3FileSystem(endpoint_override=_ENV["AWS_ENDPOINT_URL"], allow_bucket_creation=True)
    store.create_dir(f"{BUCKET.removeprefix('s3://')}/ready")


def _copy(source: str, target: str) -> None:
    from pyarrow import fs

    if "://" not in target:
        Path(target).mkdir()
    fs.copy_files(source, target)


def _show(url: str) -> None:
    from pyarrow import fs

    store, path = fs.FileSystem.from_uri(url)
    print(store.open_input_file(path).read().decode(), end="")
