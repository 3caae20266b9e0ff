"""The host's side of `dynamic_importer`: a cache that every jail reads and none can write."""

import asyncio
import hashlib
import re
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from nonebot import logger
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..config import Config
from ..errors import MethodError
from ..jobs import Jobs
from . import wheels

_MAX_SECONDS = 900
_MAX_QUEUE = 16


class Packages:
    """Each requirement has a folder of its own, with its dependencies, that never changes."""

    def __init__(self, config: Config, cache: Path) -> None:
        self._config = config
        self._home = cache.absolute() / "packages"
        self.folder = self._home / sys.implementation.cache_tag
        self._installing: dict[str, asyncio.Future[str]] = {}
        self._slots = asyncio.Semaphore(2)
        self._jobs = Jobs()

    async def provide(self, spec: object, timeout: object) -> tuple[str | None, str]:
        """The requirement's folder within the cache, and the name to import."""
        requirement = _parse(spec)
        if not isinstance(timeout, int | float | None):
            raise MethodError("timeout must be a number of seconds.")
        if requirement.name == "pillow":
            if not requirement.specifier.contains(present := version("pillow"), prereleases=True):
                raise MethodError(f"Pillow is fixed at {present}. Just import PIL.")
            return None, "PIL"
        digest = hashlib.sha256(str(requirement).encode()).hexdigest()[:16]
        folder = self.folder / f"{requirement.name}-{digest}"
        if not await asyncio.to_thread(folder.exists):
            await self._await_install(str(requirement), folder, timeout or _MAX_SECONDS)
        return folder.name, await asyncio.to_thread(wheels.import_name, requirement.name, folder)

    async def close(self) -> None:
        await self._jobs.close()
        for done in self._installing.values():
            done.set_result("The bot is stopping.")
        self._installing.clear()

    async def _await_install(self, requirement: str, folder: Path, timeout: float) -> None:
        if requirement not in self._installing:
            if len(self._installing) >= _MAX_QUEUE:
                raise MethodError("Too many packages are being installed. Try again later.")
            self._installing[requirement] = asyncio.get_running_loop().create_future()
            self._jobs.spawn(self._install(requirement, folder))
        done = self._installing[requirement]
        await asyncio.wait([done], timeout=max(min(timeout, _MAX_SECONDS), 0))
        if not done.done():
            raise MethodError(f"{requirement} is still being installed. Try again later.")
        if failure := done.result():
            raise MethodError(failure)

    async def _install(self, requirement: str, folder: Path) -> None:
        failure = f"{requirement} could not be installed. The bot's log says why."
        try:
            async with self._slots, asyncio.timeout(_MAX_SECONDS):
                await self._fill(requirement, folder)
            failure = ""
        except (wheels.PipFailed, OSError) as error:
            said = self._config.redact(str(error) or "it took too long")
            logger.warning("Could not install {}: {}", requirement, said[-2000:])
            if "Retrying" in said:
                failure = f"{requirement} was not installed: the package index is unreachable."
            elif "No matching distribution" in said:
                failure = (
                    f"The index has no wheel of {requirement} or of something it needs. Check "
                    "the project's name and version, or use another package."
                )
        finally:
            self._installing.pop(requirement).set_result(failure)

    async def _fill(self, requirement: str, folder: Path) -> None:
        if await asyncio.to_thread(folder.exists):
            return
        index = self._config.settings.sandbox_index_url
        staging = await asyncio.to_thread(self._stage)
        try:
            target = staging / "site"
            await wheels.install(requirement, target, index.get_secret_value() if index else None)
            await asyncio.to_thread(target.rename, folder)
        finally:
            await asyncio.to_thread(shutil.rmtree, staging, ignore_errors=True)

    def _stage(self) -> Path:
        """A place beside the mounted folder, so that no jail sees half a package."""
        for leftover in self._home.glob("*.partial"):
            with suppress(OSError):
                if leftover.stat().st_mtime < time.time() - 2 * _MAX_SECONDS:
                    shutil.rmtree(leftover)
        return Path(tempfile.mkdtemp(".partial", dir=self._home))


def _parse(spec: object) -> Requirement:
    """In one spelling, which pip cannot take for a file, a URL or an option."""
    if isinstance(spec, str) and re.fullmatch(r"[^/\\@:]{1,200}", spec):
        with suppress(InvalidRequirement):
            requirement = Requirement(spec.strip())
            if not requirement.name.lower().endswith((".whl", ".zip", ".tar.gz")):
                requirement.name = canonicalize_name(requirement.name)
                requirement.extras = set(map(canonicalize_name, requirement.extras))
                requirement.marker = None
                return requirement
    raise MethodError(
        'dynamic_importer takes one requirement, such as "qrcode" or "qrcode[pil]>=7". '
        "URLs, paths and options are refused."
    )
