"""The limits on a run as a whole, which the kernel offers only for single processes."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from . import wire

_INTERVAL = 0.05
# Empty files and folders cost this much, which bounds their number.
_ENTRY = 16 * 1024


class Watch:
    def __init__(self, memory: int, disk: int) -> None:
        self._memory = memory
        self._disk = disk
        self._before = {info.st_ino: size for _, info, size in self._survey()}
        self._used = sum(self._before.values())
        self.full = self._used > disk
        self._memory_due = self._disk_due = time.monotonic() + _INTERVAL

    @property
    def pause(self) -> float:
        return max(self._memory_due - time.monotonic(), 0)

    def exceeded(self) -> str:
        """The name of a limit that the run has passed, if any. Cheap to call often."""
        if (now := time.monotonic()) < self._memory_due:
            return ""
        self._memory_due = now + _INTERVAL
        processes = [entry for entry in Path("/proc").glob("[0-9]*") if entry.name != "1"]
        hidden_memory, hidden_disk = _unlinked(processes)
        room = self._memory - hidden_memory - _detached() - sum(map(_occupied, wire.SCRATCH))
        # The first figure is quick, but counts pages that forks share once for each of them.
        if sum(map(_resident, processes)) > room and sum(map(_share, processes)) > room:
            return "memory"
        if now < self._disk_due:
            return ""
        used = sum(size for _, _, size in self._survey()) + hidden_disk
        self._disk_due = now + (time.monotonic() - now) * 5
        return "disk" if used > max(self._disk, self._used) else ""

    def trim(self) -> bool:
        """If the run overfilled shared/, remove its new files, largest first, until it fits."""
        entries = list(self._survey())
        excess = sum(size for _, _, size in entries) - max(self._disk, self._used)
        if excess <= 0:
            return False
        for path, info, size in sorted(entries, key=lambda entry: (-entry[2], -len(entry[0]))):
            if excess > 0 and info.st_ino not in self._before:
                with suppress(OSError):
                    (Path.rmdir if stat.S_ISDIR(info.st_mode) else Path.unlink)(Path(path))
                    excess -= size
        return True

    def _survey(self) -> Iterator[tuple[str, os.stat_result, int]]:
        folders = [(wire.SHARED, os.lstat(wire.SHARED))]
        while folders:
            folder, about = folders.pop()
            try:
                if about.st_mode & 0o700 != 0o700:
                    Path(folder).chmod(0o755)
                with os.scandir(folder) as entries:
                    for entry in entries:
                        with suppress(FileNotFoundError):
                            info = entry.stat(follow_symlinks=False)
                            yield entry.path, info, max(info.st_blocks * 512, _ENTRY)
                            if stat.S_ISDIR(info.st_mode):
                                folders.append((entry.path, info))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                # What cannot be measured, such as a path that is too long, counts as too much.
                yield folder, about, self._disk + 1


def _kilobytes(file: Path, *fields: bytes) -> int:
    lines = file.read_bytes().split(b"\n")
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(fields))


def _resident(process: Path) -> int:
    with suppress(OSError):
        # A process whose first thread has ended reports its memory only through the others.
        for task in (process / "task").iterdir():
            if size := _kilobytes(task / "status", b"RssAnon:", b"RssShmem:", b"VmSwap:"):
                return size
    return 0


def _share(process: Path) -> int:
    with suppress(OSError):
        if size := _kilobytes(process / "smaps_rollup", b"Pss_Anon:", b"Pss_Shmem:", b"SwapPss:"):
            return size
    return _resident(process)


def _occupied(folder: str) -> int:
    info = os.statvfs(folder)
    return (info.f_blocks - info.f_bfree) * info.f_frsize + (info.f_files - info.f_ffree) * 1024


def _detached() -> int:
    """Bytes in System V segments that no process has mapped."""
    with suppress(FileNotFoundError):
        names, *rows = map(bytes.split, Path("/proc/sysvipc/shm").read_bytes().splitlines())
        segments = (dict(zip(names, map(int, row), strict=True)) for row in rows)
        return sum(each[b"size"] for each in segments if not each[b"nattch"])
    return 0


def _unlinked(processes: list[Path]) -> tuple[int, int]:
    """Bytes in open files that have no name: those in memory, and those on disk."""
    sizes = {}
    for process in processes:
        with suppress(OSError):
            for descriptor in (process / "fd").iterdir():
                with suppress(OSError):
                    if (info := descriptor.stat()).st_nlink == 0:
                        sizes[info.st_dev, info.st_ino] = info.st_blocks * 512
    shared, *scratch = (os.lstat(folder).st_dev for folder in (wire.SHARED, *wire.SCRATCH))
    memory = sum(size for (device, _), size in sizes.items() if device not in (shared, *scratch))
    return memory, sum(size for (device, _), size in sizes.items() if device == shared)
