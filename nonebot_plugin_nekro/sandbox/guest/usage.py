"""The limits on a run as a whole, which the kernel offers only for single processes."""

# ruff: noqa: PTH116, PTH123, PTH208
import os
import time
from contextlib import suppress

from . import wire
from .quota import Quota

_INTERVAL = 0.05


class Watch:
    def __init__(self, memory: int, quota: Quota) -> None:
        self._memory = memory
        self._quota = quota
        self._due = time.monotonic() + _INTERVAL

    @property
    def pause(self) -> float:
        return max(self._due - time.monotonic(), 0)

    def exceeded(self) -> str:
        """The name of a limit that the run has passed, if any. Cheap to call often."""
        if (now := time.monotonic()) < self._due:
            return ""
        self._due = now + _INTERVAL
        processes = [f"/proc/{pid}" for pid in os.listdir("/proc") if pid.isdigit() and pid != "1"]
        room = self._memory - sum(map(_occupied, wire.SCRATCH))
        # The first figure is quick, but counts pages that forks share once for each of them.
        if sum(map(_resident, processes)) > room and sum(map(_share, processes)) > room:
            return "memory"
        return "disk" if self._quota.exceeded(_unnamed(processes)) else ""


def _kilobytes(path: str, *fields: bytes) -> int:
    with open(path, "rb") as file:
        return sum(int(line.split()[1]) * 1024 for line in file if line.startswith(fields))


def _resident(process: str) -> int:
    with suppress(OSError):
        # A process whose first thread has ended reports its memory only through the others.
        for task in os.listdir(f"{process}/task"):
            status = f"{process}/task/{task}/status"
            if size := _kilobytes(status, b"RssAnon:", b"RssShmem:", b"VmSwap:"):
                return size
    return 0


def _share(process: str) -> int:
    with suppress(OSError):
        if size := _kilobytes(f"{process}/smaps_rollup", b"Pss_Anon:", b"Pss_Shmem:", b"SwapPss:"):
            return size
    return _resident(process)


def _occupied(folder: str) -> int:
    info = os.statvfs(folder)
    return (info.f_blocks - info.f_bfree) * info.f_frsize + (info.f_files - info.f_ffree) * 1024


def _unnamed(processes: list[str]) -> int:
    """Bytes in files of shared/ that are open but deleted."""
    device, sizes = os.lstat(wire.SHARED).st_dev, {}
    for process in processes:
        with suppress(OSError):
            for descriptor in os.listdir(f"{process}/fd"):
                with suppress(OSError):
                    info = os.stat(f"{process}/fd/{descriptor}")
                    if info.st_nlink == 0 and info.st_dev == device:
                        sizes[info.st_ino] = info.st_blocks * 512
    return sum(sizes.values())
