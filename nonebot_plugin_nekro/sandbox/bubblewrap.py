"""The bubblewrap backend: Linux namespaces around the bot's own Python."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from ..errors import SandboxError
from . import layout
from .guest import wire
from .runs import Mounts

# The kernel exempts root from the process limit, so the jails of a bot that runs as root take
# this uid. Distributions leave its range unassigned.
JAIL_USER = 65021

_SCRATCH_BYTES = 128 * 2**20
_BOOT = (
    f"import sys; sys.path.append({layout.GUEST_PATH!r}); import guest.supervisor as s; s.main()"
)
# In a user namespace of its own a script could mount memory that nobody counts. bwrap's option
# against that does not work with our uid map, so this sets the same limit from outside.
_FORBID_NESTING = """
import ctypes, os, sys
if ctypes.CDLL(None).setns(os.open(f"/proc/{sys.argv[1]}/ns/user", os.O_RDONLY), 0) == 0:
    os.write(os.open("/proc/sys/user/max_user_namespaces", os.O_WRONLY), b"0")
"""
_ENVIRONMENT = {
    "HOME": "/tmp",
    "USER": "sandbox",
    "LANG": "C.UTF-8",
    "PYTHONPATH": wire.KIT,
    "PYTHONNOUSERSITE": "1",
    "PYTHONTZPATH": "/usr/share/zoneinfo",
    "MPLBACKEND": "Agg",
    # A thread for each core would spend the run's memory and processes.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}


class Bubblewrap:
    name = "bubblewrap"
    abilities = (
        "Scripts run in full Python 3 with Pillow (PIL), without network or shell. "
        "dynamic_importer(spec, import_name=None, timeout=300) installs a PyPI wheel and returns "
        'its module: qrcode = dynamic_importer("qrcode").'
    )

    def __init__(self, packages: Path, private: list[Path]) -> None:
        self._packages = packages
        self._private = private
        self._root = sys.platform == "linux" and os.geteuid() == 0

    def prepare(self, mounts: Mounts) -> None:
        if not self._root:
            return
        for folder in (mounts.uploads, self._packages):
            folder.chmod(0o755)
        # Each time, because what the host has put there since belongs to root.
        os.chown(mounts.shared, JAIL_USER, JAIL_USER)
        with suppress(OSError, RecursionError):
            for _, folders, files, parent in os.fwalk(mounts.shared.resolve()):
                for name in folders + files:
                    if os.lstat(name, dir_fd=parent).st_uid != JAIL_USER:
                        os.chown(name, JAIL_USER, JAIL_USER, dir_fd=parent, follow_symlinks=False)

    async def launch(self, mounts: Mounts) -> "Process":
        command = await asyncio.to_thread(self._command, mounts)
        with ExitStack() as ours:
            with ExitStack() as theirs:
                info, info_end = os.pipe()
                gate_end, gate = os.pipe()
                for stack, ends in ((ours, (info, gate)), (theirs, (info_end, gate_end))):
                    for end in ends:
                        stack.callback(os.close, end)
                waiting = ["--userns-block-fd", str(gate_end)] if self._root else []
                process = await asyncio.create_subprocess_exec(
                    *(command[0], "--info-fd", str(info_end), *waiting, *command[1:]),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=(info_end, gate_end) if self._root else (info_end,),
                    env={**_ENVIRONMENT, "PATH": str(layout.interpreter().parent)},
                    start_new_session=True,
                )
            guest = Process(process)
            try:
                guest.supervisor = await asyncio.to_thread(self._admit, info)
            except (OSError, ValueError) as error:
                raise SandboxError(await guest.end() or str(error)) from error
        return guest

    def remedy(self, complaint: str) -> str:
        if sys.platform != "linux":
            return "Run the bot on Linux; on Windows, WSL 2 will do."
        if not shutil.which("bwrap"):
            return "Install it, for example with `apt install bubblewrap`, and restart the bot."
        if "RTM_NEWADDR" in complaint or "uid map: Permission denied" in complaint:
            return (
                "On Ubuntu 24.04 and later, AppArmor forbids it until root runs `apt install "
                "apparmor-profiles && ln -s /usr/share/apparmor/extra-profiles/"
                "bwrap-userns-restrict /etc/apparmor.d/ && systemctl reload apparmor`."
            )
        if any(sign in complaint for sign in ("namespace", "mount proc", "not permitted")):
            return (
                "It needs user namespaces. A default Docker container refuses them: run the bot "
                "outside it, or start it with `--security-opt seccomp=unconfined --security-opt "
                "apparmor=unconfined --security-opt systempaths=unconfined`. On a host, check the "
                "sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone."
            )
        return (
            "Check that bubblewrap is 0.5 or later, and that every user may read the files of "
            "Python and Pillow."
        )

    def _admit(self, info: int) -> int:
        """Learn the supervisor's pid. As root, also give it more users than bwrap would."""
        text = b""
        while b"}" not in text and (more := os.read(info, 4096)):
            text += more
        pid: int = json.loads(text)["child-pid"]
        if not self._root:
            return pid
        for name in ("uid_map", "gid_map"):
            ours = [line.split() for line in Path("/proc/self", name).read_text().splitlines()]
            same = "".join(f"{first} {first} {count}\n" for first, _, count in ours)
            Path(f"/proc/{pid}", name).write_text(same)
        helper = [sys.executable, "-I", "-S", "-c", _FORBID_NESTING, str(pid)]
        subprocess.run(helper, capture_output=True)  # It fails where /proc/sys is read-only.
        return pid

    def _command(self, mounts: Mounts) -> list[str]:
        return [
            *self._common,
            *layout.bind("--bind", mounts.shared, wire.SHARED),
            *layout.bind("--ro-bind", mounts.uploads, wire.UPLOADS),
            *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/app"),
            *(str(layout.interpreter()), "-I", "-S", "-B", "-u", "-X", "utf8", "-c", _BOOT),
            *([str(JAIL_USER)] if self._root else []),
        ]

    @cached_property
    def _common(self) -> list[str]:
        if sys.platform != "linux":
            raise SandboxError("it needs Linux")
        if not (program := shutil.which("bwrap")):
            raise SandboxError("it is not installed")
        # Ubuntu 22.04's release lacks two options. There the watch on memory bounds /tmp.
        known = subprocess.run([program, "--help"], capture_output=True, text=True).stdout
        size = ["--size", str(_SCRATCH_BYTES)] if "--size" in known else []
        command = [program, "--unshare-all", "--unshare-user", "--hostname", "sandbox"]
        command += ["--as-pid-1", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        if self._root:
            command += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
        elif "--disable-userns" in known:
            command += ["--disable-userns"]
        command += ["--proc", "/proc", "--dev", "/dev"]
        for folder in wire.SCRATCH:
            command += ["--perms", "1777", *size, "--tmpfs", folder]
        return command + layout.read_only(self._packages, self._private)


class Process:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self.reader, self.writer = process.stdout, process.stdin
        self.supervisor: int | None = None
        self._process = process

    async def end(self) -> str:
        process = self._process
        if process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                # The kernel ends a jail with its PID 1, and bwrap exits only after that.
                os.kill(self.supervisor or -process.pid, signal.SIGKILL)
        self.writer.close()
        _, complaint = await process.communicate()
        return complaint.decode(errors="replace").strip()[-500:]
