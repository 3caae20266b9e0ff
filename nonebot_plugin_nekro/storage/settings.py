"""Settings that an admin stored. They apply at once and outlast a restart."""

from ..config import GLOBAL, Config
from ..config.settings import canonical
from ..errors import SettingError
from .models.settings import SettingRow


class StoredSettings:
    def __init__(self, config: Config) -> None:
        self._config = config

    async def load(self) -> None:
        for row in await SettingRow.all():
            try:
                self._config.override(canonical(row.name), row.value[0], row.scope)
            except SettingError as problem:
                self._config.problems.append(problem)

    async def set(self, name: str, value: object, scope: str = GLOBAL) -> None:
        """`value` is text as it would be typed, or plain JSON data."""
        name = canonical(name)
        self._config.check(name, value, scope)
        await SettingRow.bulk_create(
            [SettingRow(scope=scope, name=name, value=[value])],
            on_conflict=["scope", "name"],
            update_fields=["value"],
        )
        self._config.override(name, value, scope)

    async def unset(self, name: str, scope: str = GLOBAL) -> None:
        name = canonical(name)
        await SettingRow.filter(scope=scope, name=name).delete()
        self._config.restore(name, scope)
