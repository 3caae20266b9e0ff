"""Tells the bot's owners of a lasting fault: once when it begins, and once when it ends."""

from collections.abc import Mapping

from nonebot import logger

from ..config import Config
from ..errors import MethodError
from ..jobs import Jobs
from ..text import Phrase, shorten
from .platform import Outgoing, Platform
from .rates import Rates

MAX_ACTIVE = 200
MESSAGES_AN_HOUR = 12


class Alerts:
    def __init__(self, config: Config, platforms: Mapping[str, Platform]) -> None:
        self.active: dict[str, Phrase] = {}
        self._config = config
        self._platforms = platforms
        self._rates = Rates()
        self._jobs = Jobs()

    async def close(self) -> None:
        await self._jobs.close()

    async def drain(self) -> None:
        await self._jobs.wait()

    def report(self, key: str, phrase: Phrase) -> None:
        if key in self.active:
            return
        if len(self.active) >= MAX_ACTIVE:
            del self.active[next(iter(self.active))]
        self.active[key] = phrase = Phrase(*map(self._config.redact, phrase))
        logger.warning(phrase.en)
        self._tell(phrase)

    def clear(self, key: str, phrase: Phrase | None = None) -> None:
        if self.active.pop(key, None) and phrase:
            logger.info(phrase.en)
            self._tell(phrase)

    def _tell(self, phrase: Phrase) -> None:
        # A fault that comes and goes must not flood anyone.
        if self._config.owners and self._rates.allow(None, MESSAGES_AN_HOUR, 3600):
            text = f"[Nekro] {phrase.say(self._config.settings.language)}"
            self._jobs.spawn(self._deliver(Outgoing((shorten(text, 1000),))))

    async def _deliver(self, message: Outgoing) -> None:
        for platform in list(self._platforms.values()):
            for address in platform.owner_chats(self._config.owners):
                try:
                    if not platform.unreachable(address):
                        await platform.send(address, message)
                except MethodError as error:
                    logger.debug(f"An alert did not reach {address.key}: {error}")
