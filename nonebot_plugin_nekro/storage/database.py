"""Opens and migrates the database in a Tortoise context of our own.

Tortoise keeps its state in a context variable with one global fallback. Taking that fallback would
break any other plugin that uses Tortoise, so our models are pinned to our context instead.
"""

import asyncio
import pkgutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

from tortoise import BaseDBAsyncClient, timezone
from tortoise.backends.base.config_generator import expand_db_url
from tortoise.backends.base.executor import EXECUTOR_CACHE
from tortoise.context import TortoiseContext, _current_context
from tortoise.models import MetaInfo
from tortoise.transactions import in_transaction

from ..errors import StartError
from . import models

APP = "nekro"
MIGRATIONS = Path(__file__).with_name("migrations")
CONNECT_SECONDS = 10


class _Pinned(MetaInfo):
    __slots__ = ()
    context = TortoiseContext()

    @property
    def db(self) -> BaseDBAsyncClient:
        return _Pinned.context.connections.get(APP)


@contextmanager
def _our_context() -> Iterator[None]:
    token = _current_context.set(_Pinned.context)
    try:
        yield
    finally:
        _current_context.reset(token)


@asynccontextmanager
async def transaction() -> AsyncIterator[BaseDBAsyncClient]:
    with _our_context():
        async with in_transaction(APP) as connection:
            yield connection


def tortoise_config(location: str | Path) -> dict[str, Any]:
    """For a database URL, or the path of an SQLite file."""
    if isinstance(location, Path):
        engine, credentials = "tortoise.backends.sqlite", {"file_path": str(location)}
        connection: dict[str, Any] = {"engine": engine, "credentials": credentials}
    else:
        scheme, _, rest = location.partition("://")
        scheme = "sqlite" if scheme.lower().startswith("sqlite") else "postgres"
        connection = expand_db_url(f"{scheme}://{rest}")
    if connection["engine"].endswith("sqlite"):
        # In WAL mode this survives a crash of the process, without a disk sync per batch.
        connection["credentials"].setdefault("synchronous", "NORMAL")
    modules = [f"{models.__name__}.{each.name}" for each in pkgutil.iter_modules(models.__path__)]
    app = {"models": [*modules, "aerich.models"], "default_connection": APP}
    return {"connections": {APP: connection}, "apps": {APP: app}}


class Database:
    """One is open at a time in a process."""

    def __init__(self, location: str | Path) -> None:
        self._location = location
        self._context = TortoiseContext()

    @property
    def connection(self) -> BaseDBAsyncClient:
        return self._context.connections.get(APP)

    @property
    def dialect(self) -> str:
        """`sqlite` or `postgres`."""
        return self.connection.capabilities.dialect

    async def open(self) -> None:
        _Pinned.context = self._context
        # Tortoise keeps SQL by connection name, and the last database may have been another kind.
        for key in [key for key in EXECUTOR_CACHE if key[0] == APP]:
            del EXECUTOR_CACHE[key]
        try:
            with _our_context():
                await self._migrate(tortoise_config(self._location))
        except Exception as error:
            await self.close()
            remedy = (
                f"Check that {self._location} is a sound SQLite file that the bot may write."
                if isinstance(self._location, Path)
                else "Check NEKRO_DATABASE_URL, and that the server is up and has that database."
            )
            reason = str(error) or type(error).__name__
            raise StartError(f"The database cannot be opened ({reason}). {remedy}") from error
        assert self._context.apps is not None
        for name, model in self._context.apps[APP].items():
            if name != "Aerich":
                model._meta.__class__ = _Pinned

    async def close(self) -> None:
        with _our_context():
            await self._context.close_connections()

    async def _migrate(self, config: dict[str, Any]) -> None:
        # On Windows this import switches the event loop policy, so it waits until the loop runs.
        import aerich

        # Both values are process-wide: pass on whatever another plugin chose.
        await self._context.init(
            config, use_tz=timezone.get_use_tz(), timezone=timezone.get_timezone()
        )
        async with asyncio.timeout(CONNECT_SECONDS):
            await self.connection.execute_query("SELECT 1")
        command = aerich.Command(config, app=APP, location=str(MIGRATIONS / self.dialect))
        await command.init()
        await command.upgrade()
