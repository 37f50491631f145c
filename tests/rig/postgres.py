"""A PostgreSQL server of our own."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.rig.processes import Process, eventually, free_port, program

PASSWORD = "p@ss/w#rd"


class Postgres(Process):
    def __init__(self, folder: Path, *options: str) -> None:
        # It refuses to run as root, and another user cannot reach pytest's folders.
        as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)
        self._home, port = Path(tempfile.mkdtemp(prefix="motewatch-postgres-")), free_port()
        (self._home / "password").write_text(PASSWORD)
        if as_nobody:
            os.chown(self._home, 65534, 65534)
        first = ["--username=mote", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8"]
        initdb = [*as_nobody, program("initdb"), *first, "--no-sync", "data"]
        subprocess.run(initdb, check=True, capture_output=True, cwd=self._home)
        command = [program("postgres"), "-D", self._home / "data", "-h", "127.0.0.1", "-p", port, "-k", "", *options]
        super().__init__([*as_nobody, *command], folder / "postgres.log", port)

    def start(self, wait: bool = True) -> None:
        super().start(wait)
        eventually(lambda: psycopg.pq.PGconn.ping(f"host=127.0.0.1 port={self.port}".encode()) == psycopg.pq.Ping.OK)

    def kill(self, number: int = signal.SIGQUIT) -> int:
        """By default as a crash would, but with its children."""
        return super().kill(number)

    def new_database(self, options: str = "") -> str:
        """Its address, with the password as a person would paste it."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(host="127.0.0.1", port=self.port, user="mote", password=PASSWORD, dbname="postgres") as db:
            db.autocommit = True
            db.execute(f"CREATE DATABASE {name} {options}".encode())
        return f"postgresql://mote:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def __exit__(self, failure: object, *_: object) -> None:
        self.kill()
        shutil.rmtree(self._home, ignore_errors=True)
