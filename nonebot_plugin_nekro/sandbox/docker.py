"""The Docker backend: a container for each jail, spoken to over its stdin and stdout."""

import asyncio
import hashlib
import os
import re
import socket
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..config import Settings
from ..errors import SandboxError
from .backend import ENVIRONMENT, JAIL_USER, SCRATCH_BYTES, boot
from .guest import wire
from .runs import Mounts

ABSENT = "no engine was found"
OWNER = "nekro.sandbox.owner"

_SUPERVISOR_MB = 48
_STREAM_HEADER = struct.Struct("!BxxxI")


def connect() -> Any:
    """The SDK's low-level client. Without an engine, the SDK is not even imported."""
    address = os.environ.get("DOCKER_HOST") or "unix:///var/run/docker.sock"
    local = sys.platform != "win32" and address.startswith("unix://")
    if local and not Path(address.removeprefix("unix://")).exists():
        raise SandboxError(ABSENT)
    import docker

    with translated():
        return docker.from_env(timeout=30).api


@contextmanager
def translated() -> Iterator[None]:
    from docker.errors import DockerException

    try:
        yield
    except (DockerException, OSError) as error:
        raise SandboxError(getattr(error, "explanation", None) or str(error)) from error


class Docker:
    name = "docker"
    tag = ""

    def __init__(self, image: str, data: Path, packages: Path) -> None:
        self._image = image
        self._data = data
        self._packages = packages
        self._api: Any = None
        self._volumes: dict[Path, str] | None = None
        """If the bot is in a container itself: where the engine keeps each of its mounts."""
        self._owner = ""

    async def open(self) -> None:
        await asyncio.to_thread(self._open)

    async def launch(self, mounts: Mounts, settings: Settings) -> "Container":
        identity, stream = await asyncio.to_thread(self._start, mounts, settings)
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=ours)
        writer.write(boot(compiled=False)[1])
        return Container(self._api, identity, Attachment(stream, theirs), reader, writer)

    async def close(self) -> None:
        if self._api:
            self._api.close()

    def remedy(self, complaint: str) -> str:
        if "No such image" in complaint:
            return "Run `nekro sandbox build`, then restart the bot."
        if "Permission denied" in complaint and "server API" in complaint:
            return "Add the bot's user to the docker group, which gives it the powers of root."
        if complaint == ABSENT or "server API" in complaint:
            return "Install and start Docker or set DOCKER_HOST, then run `nekro sandbox build`."
        return (
            "The engine must run Linux containers on this machine, without remapping users, and "
            "the bot's data and cache folders must be ones that it can mount."
        )

    def _open(self) -> None:
        self._api = api = connect()
        with translated():
            self._volumes = _own_volumes(api)
            # One process holds a data folder, so whatever bears its mark is left from a crash.
            self._owner = hashlib.sha256(os.fsencode(self._outside(self._data))).hexdigest()[:32]
            for leftover in api.containers(all=True, filters={"label": f"{OWNER}={self._owner}"}):
                _remove(api, leftover["Id"])
            self._image = api.inspect_image(self._image)["Id"]
        self.tag = f"image-{self._image[-12:]}"

    def _outside(self, path: Path) -> str:
        """The path as the engine sees it."""
        path = path.resolve()
        if self._volumes is None:
            return str(path)
        for top in (path, *path.parents):
            if top in self._volumes:
                return str(self._volumes[top] / path.relative_to(top))
        raise SandboxError(f"the bot runs in a container, where {path} must lie on a volume")

    def _start(self, mounts: Mounts, settings: Settings) -> tuple[str, Any]:
        api = self._api
        # The bot's own user, where it has an ordinary one, so that it can clear up afterwards.
        ordinary = sys.platform != "win32" and os.geteuid() != 0
        user = f"{os.geteuid()}:{os.getegid()}" if ordinary else f"{JAIL_USER}:{JAIL_USER}"
        with translated():
            identity = api.create_container(
                self._image,
                entrypoint=["python3", *boot(compiled=False)[0]],
                hostname="sandbox",
                user=user,
                working_dir="/app",
                environment=ENVIRONMENT,
                labels={OWNER: self._owner},
                # Its stdin closes with our connection, so it ends if the bot dies.
                stdin_open=True,
                use_config_proxy=False,
                host_config=self._confinement(mounts, settings),
            )["Id"]
            try:
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                stream = api.attach_socket(identity, streams)
                api.start(identity)
            except BaseException:
                _remove(api, identity)
                raise
        return identity, stream

    def _confinement(self, mounts: Mounts, settings: Settings) -> Any:
        from docker.types import Mount

        folders = {wire.SHARED: mounts.shared, wire.UPLOADS: mounts.uploads}
        folders |= {wire.PACKAGES: self._packages, **mounts.extra}
        memory = (settings.sandbox_memory_mb + _SUPERVISOR_MB) * 2**20
        return self._api.create_host_config(
            mounts=[
                Mount(target, self._outside(source), "bind", read_only=target != wire.SHARED)
                for target, source in folders.items()
            ],
            tmpfs=dict.fromkeys(wire.SCRATCH, f"size={SCRATCH_BYTES},mode=1777,exec"),
            network_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=memory,
            memswap_limit=memory,
            nano_cpus=int(min(settings.sandbox_cpus, os.cpu_count() or 1) * 1e9),
            # The runtime needs a few threads of its own to start a container.
            pids_limit=max(settings.sandbox_processes + 1, 9),
            init=False,
            auto_remove=True,
            # A log would keep all that passes over the channel.
            log_config={"type": "none"},
        )


class Attachment:
    """Joins the SDK's blocking socket, or its named pipe on Windows, to one that asyncio takes."""

    def __init__(self, stream: Any, local: socket.socket) -> None:
        self.complaint = b""
        self._stream = stream
        self._remote = getattr(stream, "_sock", stream)
        self._remote.settimeout(None)
        self._local = local
        self._pumps = [threading.Thread(target=f, daemon=True) for f in (self._send, self._receive)]
        for pump in self._pumps:
            pump.start()

    def close(self) -> None:
        for pump in self._pumps:
            pump.join(5)
        for end in (self._local, self._stream, self._remote):
            end.close()

    def _send(self) -> None:
        with suppress(Exception):  # A named pipe has errors of its own.
            while data := self._local.recv(wire.CHUNK):
                self._remote.sendall(data)

    def _receive(self) -> None:
        with suppress(Exception):
            while True:
                origin, size = _STREAM_HEADER.unpack(self._take(_STREAM_HEADER.size))
                if origin == 1:
                    self._local.sendall(self._take(size))
                else:
                    self.complaint = (self.complaint + self._take(size))[-500:]
        with suppress(OSError):
            self._local.shutdown(socket.SHUT_RDWR)

    def _take(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self._remote.recv(size - len(data))):
                raise EOFError
            data += more
        return data


class Container:
    has_cgroup = True

    def __init__(
        self,
        api: Any,
        identity: str,
        attachment: Attachment,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self.reader, self.writer = reader, writer
        self._api = api
        self._identity = identity
        self._attachment = attachment

    async def end(self) -> str:
        self.writer.transport.abort()
        await asyncio.to_thread(_remove, self._api, self._identity)
        await asyncio.to_thread(self._attachment.close)
        return self._attachment.complaint.decode(errors="replace").strip()


def _remove(api: Any, identity: str) -> None:
    # It may be gone already, or the engine may be removing it.
    with suppress(OSError):
        api.remove_container(identity, force=True)
    with suppress(OSError):
        api.wait(identity, timeout=10, condition="removed")


def _own_volumes(api: Any) -> dict[Path, str] | None:
    from docker.errors import NotFound

    # The engine mounts /etc/hostname from a folder that bears the container's id.
    with suppress(FileNotFoundError, NotFound):
        table = Path("/proc/self/mountinfo").read_text(errors="replace")
        if found := re.search(r"/([0-9a-f]{64})/(?:userdata/)?hostname /etc/hostname ", table):
            mounts = api.inspect_container(found[1])["Mounts"]
            return {Path(each["Destination"]): each["Source"] for each in mounts if each["Source"]}
    return None
