"""The two folders that a script sees, and the one safe way to take a file out of them."""

import asyncio
import errno
import os
import posixpath
import stat
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..chat.uploads import Uploads
from ..errors import Denied, MethodError, TooLarge
from ..storage import DataFolder

HOME = "/app"
MAX_PATH_CHARS = 1000


@dataclass(frozen=True)
class Folders:
    shared: Path
    uploads: Path

    def locate(self, path: str) -> tuple[Path, tuple[str, ...]]:
        """The folder that a script's path lies in, and the names that lead down from it."""
        parts = PurePosixPath(posixpath.normpath(posixpath.join(HOME, path))).parts
        roots = {f"{HOME}/shared": self.shared, f"{HOME}/uploads": self.uploads}
        root = roots.get("/" + "/".join(parts[1:3]))
        if root is None or len(parts) < 4 or len(path) > MAX_PATH_CHARS or "\0" in path:
            raise Denied(f"{path[:200]!r} is not a file under ./shared/ or ./uploads/.")
        return root, parts[3:]

    def sandbox_path(self, file: Path) -> str | None:
        """Where scripts find a host file, if they can."""
        for name, root in (("shared", self.shared), ("uploads", self.uploads)):
            if file.is_relative_to(root) and ".." not in file.parts:
                return f"{HOME}/{name}/{file.relative_to(root).as_posix()}"
        return None

    async def read(self, path: str, limit: int) -> bytes:
        return await asyncio.to_thread(self.read_now, path, limit)

    def read_now(self, path: str, limit: int) -> bytes:
        """Follows no link, because a script may plant or swap one at any moment."""
        try:
            with os.fdopen(_open_below(*self.locate(path)), "rb") as file:
                if (
                    os.fstat(file.fileno()).st_size > limit
                    or len(data := file.read(limit + 1)) > limit
                ):
                    raise TooLarge(path, limit)
                return data
        except FileNotFoundError:
            raise MethodError(f"There is no file {path!r}.") from None
        except (OSError, ValueError):
            raise Denied(f"{path!r} is not an ordinary file. Links are not followed.") from None


class Workspaces:
    def __init__(self, data: DataFolder, uploads: Uploads) -> None:
        self._data = data
        self._uploads = uploads

    def folders(self, chat_key: str) -> Folders:
        shared = self._data.folder("workspaces", chat_key) / "shared"
        return Folders(shared, self._uploads.folder(chat_key))


def _open_below(root: Path, names: tuple[str, ...]) -> int:
    if os.open not in os.supports_dir_fd:
        # Windows. Backslashes and drives mean something there, so look at where the path leads.
        file = root.resolve().joinpath(*names)
        if file.resolve(strict=True) != file or not file.is_relative_to(root.resolve()):
            raise OSError(errno.ELOOP, "a link")
        descriptor = os.open(file, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    else:
        descriptor = os.open(root, os.O_RDONLY)
        for name in names:
            parent = descriptor
            try:
                # Without O_NONBLOCK, opening a named pipe would wait for ever.
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                descriptor = os.open(name, flags, dir_fd=parent)
            finally:
                os.close(parent)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "not a regular file")
    return descriptor
