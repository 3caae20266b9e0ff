"""The soak's load: plays the groups of one QQ account, the host of their images, and the model."""

import asyncio
import base64
import itertools
import random
import re
import time
from collections import Counter

from aiohttp import web

from nonebot_plugin_nekro.chat.chats import CACHED_CHATS
from tests.support.onebot import SENDS, OneBotPeer, segment
from tests.support.process import BotProcess

EVENTS_A_SECOND = 6
RECONNECT_SECONDS = 30
REGULAR_GROUPS = 5
PASSING_GROUPS = 40
"""At any moment. The oldest is replaced by a new one every `EVENTS_A_GROUP` events."""
EVENTS_A_GROUP = 4
# So that two questions are never merged into one turn.
QUIET_SECONDS = 6

SAY = "send_msg_text(_ck, 'done {job}')"
# The model's first answer to each kind of question. Any second one is `SAY`.
PROGRAMS = {
    "talk": SAY,
    "code": f"import json\njson.dumps(list(range(1000)))\n{SAY}",
    "file": (
        "with open('shared/{job}.txt', 'w') as file: file.write('line\\n' * 2000)\n"
        f"send_msg_file(_ck, 'shared/{{job}}.txt')\n{SAY}"
    ),
    "crash": "rows = [1, 2]\nprint(rows[2])",
    "timer": "import time\nset_timer(_ck, time.time() + 10, 'ring {job}')",
    "mcp": f"now = time__get_current_time(timezone='UTC')['datetime']\n{SAY}",
    "outage": "",
}
WEIGHTS = {"chatter": 74, "image": 8, "talk": 10, "code": 2, "file": 1.5, "mcp": 1.5}
WEIGHTS |= {"crash": 1, "timer": 1, "outage": 1}
JOB = re.compile(rf"(?:{'|'.join(PROGRAMS)})-\d+")
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
WORDS = ("lunch", "rain", "train", "exam", "game", "song", "cat", "今天", "晚饭", "考试", "周末")


class Load:
    def __init__(self) -> None:
        self.posted: Counter[str] = Counter()
        self.served: Counter[str] = Counter()
        """Questions that got their reply, and images that were fetched, by kind."""
        self.groups = self.connections = 0
        self.site = web.Application()
        self.site.router.add_post("/v1/chat/completions", self._complete)
        self.site.router.add_get("/image", self._image)
        self._random = random.Random(0)
        self._serial = itertools.count()
        self._asked_at: dict[int, float] = {}

    async def fill(self, bot: BotProcess) -> None:
        """Fill the cache of chats with ones like the passing groups, which would take an hour."""
        async with OneBotPeer(bot) as peer:
            for number in range(1, CACHED_CHATS + 1):
                group = 10**6 + number
                for _ in range(EVENTS_A_GROUP - 1):
                    await peer.say(group, self._chatter())
                if number % 50 == 0 or number == CACHED_CHATS:  # Let the bot catch up.
                    await peer.ask(group, "please talk-0")
                    await peer.replies(group)

    def _chatter(self) -> str:
        return " ".join(self._random.choices(WORDS, k=12))

    async def play(self, bot: BotProcess, site_url: str) -> None:
        """Until it is cancelled. The client drops its connection with turns under way."""
        while True:
            self.connections += 1
            async with OneBotPeer(bot) as peer:
                peer.answers = dict.fromkeys(SENDS, self._note_reply)
                for _ in range(RECONNECT_SECONDS * EVENTS_A_SECOND):
                    await asyncio.gather(
                        self._post(peer, site_url), asyncio.sleep(1 / EVENTS_A_SECOND)
                    )

    async def _post(self, peer: OneBotPeer, site_url: str) -> None:
        choose, serial = self._random, next(self._serial)
        first = REGULAR_GROUPS + serial // EVENTS_A_GROUP
        self.groups = first + PASSING_GROUPS
        regular = choose.random() < 0.4
        group = 1 + choose.choice(range(REGULAR_GROUPS) if regular else range(first, self.groups))
        user = 30_000 + group * 10 + choose.randrange(10)
        [kind] = choose.choices(list(WEIGHTS), list(WEIGHTS.values()))
        if kind in PROGRAMS and time.monotonic() - self._asked_at.get(group, 0) < QUIET_SECONDS:
            kind = "chatter"
        self.posted[kind] += 1
        if kind == "chatter":
            await peer.say(group, self._chatter(), user=user)
        elif kind == "image":
            await peer.say(group, segment("image", file="a", url=f"{site_url}/image"), user=user)
        else:
            self._asked_at[group] = time.monotonic()
            await peer.ask(group, f"please {kind}-{serial}", user=user)

    def _note_reply(self, params: dict) -> dict[str, int]:
        text = str(params["message"])
        if job := JOB.search(text):
            self.served[job[0].partition("-")[0]] += 1
        elif "Sorry. The model" in text:
            self.served["outage"] += 1
        return {"message_id": -self._random.randrange(1, 2**31)}

    async def _image(self, _: web.Request) -> web.Response:
        self.served["image"] += 1
        return web.Response(body=PIXEL + bytes(100_000))

    async def _complete(self, request: web.Request) -> web.Response:
        messages = (await request.json())["messages"]
        await asyncio.sleep(0.3)
        if (text := _answer(messages)) == "":
            return web.json_response({"error": {"message": "overloaded"}}, status=503)
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        # Few, so that the day's default budget lasts.
        usage = {"prompt_tokens": 50, "completion_tokens": 5}
        return web.json_response({"choices": [choice], "usage": usage})


def _answer(messages: list[dict]) -> str:
    prompt = messages[1]["content"]
    if not (asked := re.search(r"(?:Respond to|woken by) (#\d+).*Write the program", prompt)):
        return "[]"  # It is asked for memories.
    job = JOB.search(prompt, re.search(rf"{asked[1]}\b", prompt).start())[0]
    first_answer = len(messages) == 2 and asked[0].startswith("Respond")
    return (PROGRAMS[job.partition("-")[0]] if first_answer else SAY).format(job=job)
