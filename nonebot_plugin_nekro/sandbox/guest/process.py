"""What the supervisor asks of the kernel: dropping privilege, starting a run, clearing up."""

import ctypes
import os
import resource
import signal
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from . import script, wire

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE = 1, 4
_prctl = ctypes.CDLL(None).prctl


def harden(user: int | None) -> None:
    if user is not None:
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(user, user, user)
    # Runs have the supervisor's uid. This keeps them out of its memory and descriptors.
    if os.getpid() != 1 or os.getuid() == 0 or _prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0):
        raise SystemExit("The supervisor must be PID 1 of its jail, and must not be root.")
    _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)  # A change of uid clears it.
    # From inside, PID 1 receives only the signals that it handles.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.umask(0o022)


def become_run(
    request: dict[str, Any], channel: socket.socket, output: int, *, may_write: bool
) -> NoReturn:
    status = 1
    try:
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.closerange(3, channel.fileno())
        os.closerange(channel.fileno() + 1, 256)
        _prctl(_PR_SET_DUMPABLE, 1, 0, 0, 0)
        with suppress(OSError):  # If the machine runs out of memory, the bot is not the victim.
            Path("/proc/self/oom_score_adj").write_bytes(b"1000")
        os.nice(5)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for which, value in {
            # Not the address space, of which numeric libraries reserve far more than they use.
            resource.RLIMIT_DATA: request["memory"],
            resource.RLIMIT_NPROC: request["processes"] + 1,
            resource.RLIMIT_FSIZE: request["file"] if may_write else 0,
            resource.RLIMIT_NOFILE: 256,
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_MSGQUEUE: 0,
        }.items():
            ceiling = resource.getrlimit(which)[1]
            limit = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
            resource.setrlimit(which, (limit, limit))
        status = script.execute(request, channel)
    finally:
        os._exit(status)


def reap(pid: int) -> int | None:
    """Collect ended processes, orphans too. Gives the exit code of `pid` if it is among them."""
    code = None
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == pid:
                code = os.waitstatus_to_exitcode(ended[1])
    return code


def kill_all() -> None:
    """End every other process of the jail, and wait until they are gone."""
    with suppress(ProcessLookupError, ChildProcessError):
        while True:
            os.kill(-1, signal.SIGKILL)
            os.wait()


def clear_scratch() -> None:
    for top in wire.SCRATCH:
        with suppress(OSError, RecursionError):
            _empty(Path(top))


def traces() -> object:
    """All that a run could leave for the next. A jail in which this has changed is not reused."""
    tables = [Path("/proc/sysvipc", name) for name in ("shm", "msg", "sem")]
    return (
        [table.read_bytes() for table in tables if table.exists()],
        [(os.lstat(top).st_mode, any(Path(top).iterdir())) for top in wire.SCRATCH],
        [resource.getrlimit(which) for which in range(16)],
        os.getpriority(os.PRIO_PROCESS, 0),
        os.sched_getaffinity(0),
        os.sched_getscheduler(0),
    )


def _empty(folder: Path) -> None:
    for entry in folder.iterdir():
        if entry.is_symlink() or not entry.is_dir():
            entry.unlink()
        else:
            entry.chmod(0o700)
            _empty(entry)
            entry.rmdir()
