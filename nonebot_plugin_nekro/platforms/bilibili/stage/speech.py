"""Reads subtitles aloud, with the bot's speech model and within its budgets."""

import asyncio

import filetype

from ....api import models
from ....errors import MethodError
from ....text import Phrase
from ...discovery import Host

SECONDS = 20
ALERT = "bilibili speech"
FAILED = Phrase(
    "The stage shows subtitles without speech. Check NEKRO_SPEECH_MODEL and the token budget.",
    "舞台只有字幕，没有语音。请检查 NEKRO_SPEECH_MODEL 和 token 额度。",
)


async def read_aloud(host: Host, chat_key: str, text: str) -> bytes | None:
    """None if speech is off or fails, as a subtitle is still worth showing."""
    if not (host.config.of(chat_key).stage_speech and models.has(chat_key, "speech")):
        return None
    try:
        sound = await asyncio.wait_for(models.speak(chat_key, text), SECONDS)
    except (MethodError, TimeoutError):
        sound = None
    if sound and filetype.is_audio(sound):
        host.alerts.clear(ALERT)
        return sound
    host.alerts.report(ALERT, FAILED)
    return None
