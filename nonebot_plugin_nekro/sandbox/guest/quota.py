"""The limit on the size of shared/. The host uses it too, for runs that have no supervisor."""

# ruff: noqa: PTH101, PTH112, PTH114
import os
import time
from collections.abc import Iterator
from contextlib import suppress

# Empty files and folders cost this much, which bounds their number.
_ENTRY = 16 * 1024


class Quota:
    def __init__(self, folder: str, limit: int) -> None:
        self._folder = folder
        self._limit = limit
        self._before = {inode: size for _, inode, size in self._survey()}
        used = sum(self._before.values())
        self.full = used > limit
        self._ceiling = max(limit, used)
        self._due = 0.0

    def exceeded(self, unnamed: int = 0) -> bool:
        """Spends at most a fifth of the time on looking, and says no in between."""
        if (now := time.monotonic()) < self._due:
            return False
        used = sum(size for _, _, size in self._survey()) + unnamed
        self._due = now + (time.monotonic() - now) * 5
        return used > self._ceiling

    def trim(self) -> bool:
        """If the run overfilled the folder, remove its new files, largest first, until it fits."""
        entries = list(self._survey())
        excess = sum(size for _, _, size in entries) - self._ceiling
        if excess <= 0:
            return False
        for path, inode, size in sorted(entries, key=lambda entry: (-entry[2], -len(entry[0]))):
            if excess > 0 and inode not in self._before:
                with suppress(OSError):
                    is_folder = os.path.isdir(path) and not os.path.islink(path)
                    (os.rmdir if is_folder else os.unlink)(path)
                    excess -= size
        return True

    def _survey(self) -> Iterator[tuple[str, int, int]]:
        """Each entry's path, inode and size."""
        folders = [(self._folder, os.lstat(self._folder))]
        while folders:
            folder, about = folders.pop()
            try:
                if about.st_mode & 0o700 != 0o700:
                    os.chmod(folder, 0o755)
                with os.scandir(folder) as entries:
                    for entry in entries:
                        with suppress(FileNotFoundError):
                            info = entry.stat(follow_symlinks=False)
                            size = info.st_size if os.name == "nt" else info.st_blocks * 512
                            yield entry.path, entry.inode(), max(size, _ENTRY)
                            if entry.is_dir(follow_symlinks=False):
                                folders.append((entry.path, info))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                # What cannot be measured, such as a path that is too long, counts as too much.
                yield folder, about.st_ino, self._limit + 1
