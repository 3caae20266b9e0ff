"""A throwaway PostgreSQL cluster."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from .process import descendants


class Postgres:
    def __init__(self, folder):
        self._folder = folder
        self._names = itertools.count()
        # It refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
        self._bin = debian[-1] if debian else Path(shutil.which("initdb")).parent
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        if self._user:
            shutil.chown(folder, self._user)
        self._run(
            "initdb", "-D", "db", "-U", "nekro", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -F"
        self._run("pg_ctl", "start", "-w", "-D", "db", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-D", "db", "-m", "fast")

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open and get no answer, as when a network fails."""
        leader = int((Path(self._folder) / "db" / "postmaster.pid").read_text().split()[0])
        family = [leader, *descendants(leader)]
        _signal(family, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal(family, signal.SIGCONT)

    def new_database(self):
        """The URL of an empty database."""
        name = f"test{next(self._names)}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "nekro", name)
        return f"postgresql://nekro:password@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [self._bin / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory(prefix="nekro-postgres-") as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()
