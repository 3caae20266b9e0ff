"""People, programs and waits that many tests share."""

import asyncio
import io

from PIL import Image

from nonebot_plugin_nekro.api import NekroPlugin
from nonebot_plugin_nekro.chat.events import Role, Sender

ALICE = Sender("1001", "Alice")
BOB = Sender("1002", "Bob")
ADMIN = Sender("1003", "Ada", Role.ADMIN)
OWNER = Sender("1004", "Olive", Role.OWNER)


def saying(text):
    return f"send_msg_text(_ck, {text!r})"


def new_plugin(name="sample"):
    return NekroPlugin(name, name, "For a test.", "1", "tests", "")


def picture(kind="PNG"):
    data = io.BytesIO()
    Image.new("RGB", (8, 8), "red").save(data, kind)
    return data.getvalue()


async def until(condition, seconds=60):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)


class HeldAnswer:
    """A step for the scripted model that answers only once it is released."""

    def __init__(self, answer):
        self.answer = answer
        self.asked = asyncio.Event()
        self.release = asyncio.Event()

    async def __call__(self, request):
        self.asked.set()
        await self.release.wait()
        return self.answer
