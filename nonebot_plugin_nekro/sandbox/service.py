"""The sandbox as the rest of the bot uses it."""

import asyncio
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from nonebot import logger

from ..config import Config, Settings
from ..errors import SandboxError
from ..jobs import Jobs
from ..storage import DataFolder
from . import literal
from .backend import Backend
from .bubblewrap import Bubblewrap
from .guest import wire
from .packages import Packages
from .pool import Pool
from .runs import Mounts, Result, Run, SandboxStatus
from .session import MAX_CODE, Session

_NO_BACKEND = (
    "There is no Python interpreter here. Only calls of the listed methods with literal "
    "arguments work, one after another: no variables of your own, imports, loops or print."
)
_SELF_TEST = "import PIL._imaging\nopen('shared/proof', 'w').write(echo('jailed'))"


class Sandbox:
    def __init__(self, config: Config, data: DataFolder) -> None:
        self._config = config
        self._data = data
        self._packages = Packages(config, data.cache)
        self._jobs = Jobs()
        self._choosing: asyncio.Task[None] | None = None
        self._pool: Pool | None = None
        self._problems: list[str] = []

    def start(self) -> None:
        """Begin to choose a backend, in the background."""
        self._choosing = self._choosing or self._jobs.spawn(self._choose())

    async def close(self) -> None:
        await self._jobs.close()
        if self._pool:
            await self._pool.close()
        await self._packages.close()

    async def status(self) -> SandboxStatus:
        pool = await self._chosen()
        if pool is None:
            return SandboxStatus(None, list(self._problems), _NO_BACKEND)
        return SandboxStatus(pool.backend.name, list(self._problems), pool.backend.abilities)

    async def run(self, run: Run) -> Result:
        """Cancelling this kills the script. `SandboxError` is never the script's fault."""
        if (steps := literal.recognise(run)) is not None:
            return await literal.perform(steps, run)
        if len(run.code) > MAX_CODE:
            return Result("error", "", f"A script may have {MAX_CODE} characters.", jailed=False)
        if (pool := await self._chosen()) is None:
            raise SandboxError(" ".join(["No sandbox can run scripts.", *self._problems]))

        async def call(name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
            if name == wire.IMPORTER and len(args) == 2:
                return await self._packages.provide(*args)
            return await run.call(name, args, kwargs)

        async with pool.lease(run.key, run.mounts) as jail:
            return await Session(jail, replace(run, call=call)).result()

    async def forget(self, key: str) -> None:
        """Drop this key's jail. A run that is under way finishes first."""
        if self._pool:
            await self._pool.forget(key)

    async def _chosen(self) -> Pool | None:
        self.start()
        await self._jobs.wait()
        return self._pool

    def _backends(self) -> list[Backend]:
        """Those that the settings allow, best first."""
        private = [Path.cwd(), self._data.root, self._data.cache]
        backends: list[Backend] = [Bubblewrap(self._packages.folder, private)]
        return [each for each in backends if self._config.settings.sandbox in ("auto", each.name)]

    async def _choose(self) -> None:
        settings = self._config.settings
        for backend in self._backends():
            try:
                await self._self_test(backend)
            except (SandboxError, OSError) as error:
                complaint = str(error).rstrip(".")
                problem = f"{backend.name} does not work: {complaint}. {backend.remedy(complaint)}"
                self._problems.append(problem)
                logger.warning("{}", problem)
            else:
                self._pool = Pool(
                    backend,
                    self._packages.folder,
                    settings.sandbox_jails,
                    settings.sandbox_idle_seconds,
                )
                logger.info("Scripts run in {}, which passed its self-test", backend.name)
                return
        logger.warning("No sandbox works, so the agent can talk but cannot run scripts")

    async def _self_test(self, backend: Backend) -> None:
        """Run a script that loads Pillow, calls the host and leaves a file."""

        async def echo(name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
            return args[0]

        await asyncio.to_thread(self._data.cache.mkdir, parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="self-test-", dir=self._data.cache))
        mounts = Mounts(folder / "shared", folder / "uploads")
        pool = Pool(backend, self._packages.folder, size=1, idle_seconds=60)
        try:
            async with pool.lease("", mounts) as jail:
                run = Run("", _SELF_TEST, mounts, ["echo"], echo, {}, Settings())
                result = await Session(jail, run).result()
            if result.status != "ok" or (mounts.shared / "proof").read_bytes() != b"jailed":
                raise SandboxError(result.error.rpartition("\n")[2] or "its file did not arrive")
        finally:
            await pool.close()
            shutil.rmtree(folder, ignore_errors=True)
