"""Images without a container engine: a Dockerfile's own commands, run in a root folder that bubblewrap confines.

The base is not the one that FROM names. It is this machine's /usr, with a fresh Python environment as /usr/local.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template
from typing import NamedTuple

from tests.rig.hosts import needs_root
from tests.rig.processes import GIVING_WAY, ROOT, program

SYSTEM = Path("/")


class Mount(NamedTuple):
    target: str
    source: Path
    read_only: bool = True


@dataclass
class Image:
    root: Path
    mounts: list[Mount]
    env: dict[str, str]
    user: str = "0:0"
    workdir: str = "/"
    entrypoint: list[str] = field(default_factory=list)
    cmd: list[str] = field(default_factory=list)
    healthcheck: list[str] = field(default_factory=list)

    def confined(
        self, command: Sequence[str], mounts: Sequence[Mount], env: Mapping[str, str], user: str, writable: bool = False
    ) -> list[str]:
        """The command line that runs `command` in it, as process 1. `user` is UID:GID."""
        line: list[object] = [program("bwrap"), "--bind", self.root, "/", "--ro-bind", SYSTEM / "usr", "/usr"]
        line += ["--bind" if writable else "--ro-bind", self.root / "usr/local", "/usr/local"]
        line += [
            "--dev",
            "/dev",
            "--perms",
            "1777",
            "--tmpfs",
            "/dev/shm",
            "--proc",
            "/proc",
            "--ro-bind",
            "/sys",
            "/sys",
        ]
        for mount in sorted([*self.mounts, *mounts]):
            line += ["--dir", Path(mount.target).parent]  # Or only root could pass through it.
            line += ["--ro-bind" if mount.read_only else "--bind", mount.source, mount.target]
        line += [] if writable else ["--remount-ro", "/"]
        line += ["--unshare-pid", "--as-pid-1", "--die-with-parent", "--chdir", self.workdir, "--clearenv"]
        uid, gid = user.split(":")
        homes = {row.split(":")[2]: row.split(":")[5] for row in (self.root / "etc/passwd").read_text().splitlines()}
        for name, value in {"HOME": homes.get(uid, "/"), **self.env, **env}.items():
            line += ["--setenv", name, value]
        line += ["setpriv", "--reuid", uid, "--regid", gid, "--clear-groups", "--no-new-privs", "--pdeathsig", "KILL"]
        return list(map(str, [*line, *command]))

    def change(self, command: Sequence[str], *mounts: Mount) -> subprocess.CompletedProcess[str]:
        """As root, and with this machine's way to a package index."""
        env = {name: value for name, value in os.environ.items() if re.match(r"(?i)pip_|\w+_proxy$", name)}
        files = [path for path in map(Path, ("/etc/hosts", "/etc/resolv.conf", "/etc/pip.conf")) if path.exists()]
        mounts += (*(Mount(str(path), path) for path in files), Mount("/etc/ssl", Path("/etc/ssl")))
        # Compiling every module would take longer than all the rest.
        line = self.confined(command, mounts, env | {"PIP_COMPILE": "0"}, "0:0", writable=True)
        return subprocess.run([*GIVING_WAY, *line], capture_output=True, text=True)

    def copy(self, root: Path) -> Image:
        shutil.copytree(self.root, root, symlinks=True)
        return replace(self, root=root, mounts=list(self.mounts), env=dict(self.env))


def bare(root: Path, users: Mapping[str, int] = {}) -> Image:
    needs_root()
    for folder in ("etc", "usr/local", "opt", "home", "tmp", "var/lib"):
        (root / folder).mkdir(parents=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    ids = {"root": 0, **users}
    (root / "etc/passwd").write_text("".join(f"{name}:x:{n}:{n}::/:/bin/sh\n" for name, n in ids.items()))
    (root / "etc/group").write_text("".join(f"{name}:x:{n}:\n" for name, n in ids.items()))
    (root / "tmp").chmod(0o1777)
    root.chmod(0o755)
    return Image(root, [], {"PATH": "/usr/local/bin:/opt/program/bin:/usr/sbin:/usr/bin", "LANG": "C.UTF-8"})


def python_base(root: Path) -> Image:
    image = bare(root)
    image.mounts.append(Mount("/opt/python", Path(sys.base_prefix)))
    image.env["LD_LIBRARY_PATH"] = "/opt/python/lib"
    _succeeds(image.change(["/opt/python/bin/python{}.{}".format(*sys.version_info), "-m", "venv", "/usr/local"]))
    return image


def stand_in(root: Path, name: str, user: str, data: str, entrypoint: Sequence[str] = ()) -> Image:
    """For someone else's image: the installed program, and a folder of data that belongs to its user."""
    image = bare(root, {user: 999})
    image.mounts.append(Mount("/opt/program", Path(program(name)).resolve().parents[1]))
    (root / data.lstrip("/")).mkdir(parents=True, mode=0o700)
    os.chown(root / data.lstrip("/"), 999, 999)
    return replace(image, user="999:999", entrypoint=list(entrypoint))


def postgres_stand_in(root: Path) -> Image:
    """It does what the official image does with the two variables that we set."""
    script = """set -e; export PGDATA=/var/lib/postgresql/data
        initdb --no-sync --auth-local=trust --auth-host=scram-sha-256 -U $POSTGRES_USER --pwfile $POSTGRES_PASSWORD_FILE
        echo "host all all all scram-sha-256" >> $PGDATA/pg_hba.conf
        echo "CREATE DATABASE $POSTGRES_USER" | postgres --single -F postgres
        exec postgres -F -h '*' -k ''"""
    return stand_in(root, "initdb", "postgres", "/var/lib/postgresql/data", ["sh", "-c", script])


def build(role: str, base: Image, folder: Path, **arguments: str) -> Image:
    image, context = base.copy(folder / "root"), _context(folder / "context")
    for line in (ROOT / f"deploy/images/{role}.Dockerfile").read_text().splitlines():
        match line.split(" ", 1):
            case ["ARG", pair]:
                arguments.setdefault(*pair.split("="))
            case ["COPY", paths]:
                source, target = Template(paths).substitute(arguments).split()
                shutil.copy(context / source, image.root / target.lstrip("/"))
            case ["RUN", text]:
                bind = re.match(r"--mount=type=bind,target=(\S+) ", text)
                mounts = [Mount(bind[1], context)] if bind else []
                _succeeds(image.change(["sh", "-c", text[bind.end() if bind else 0 :]], *mounts))
            case ["ENV", pairs]:
                image.env |= dict(pair.split("=") for pair in pairs.split())
            case ["USER" | "WORKDIR" as key, value]:
                setattr(image, key.lower(), value)
            case ["ENTRYPOINT" | "CMD" | "HEALTHCHECK" as key, value]:
                setattr(image, key.lower(), json.loads(value[value.index("[") :]))
            case [key, *_]:
                assert key in ("", "#", "FROM", "RUN", "EXPOSE", "VOLUME"), f"{key} is not understood here"
    return image


def _context(folder: Path) -> Path:
    """What .dockerignore lets through."""
    folder.mkdir()
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder / name)
    return folder


def _succeeds(result: subprocess.CompletedProcess[str]) -> None:
    assert result.returncode == 0, result.stdout + result.stderr
