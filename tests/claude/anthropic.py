"""A stand-in for Anthropic's Messages API, on loopback."""

import json
from collections import deque
from itertools import count

from aiohttp import web

KEY = "sk-ant-planted-0123456789abcdef"
USAGE = {"input_tokens": 100, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300}
OUTPUT = 7
COST = sum(USAGE.values()) + OUTPUT
"""The tokens of each answer."""

_ids = count()


def use(tool, /, **given):
    return {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": tool, "input": given}


def bash(command):
    return use("Bash", command=command)


def events(blocks):
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "content": []}
    usage = USAGE | {"output_tokens": 1}
    yield {"type": "message_start", "message": message | {"model": "mock", "usage": usage}}
    for index, block in enumerate(blocks):
        if isinstance(block, str):
            start, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": block}
        else:
            start = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    end = {"stop_reason": "end_turn" if isinstance(blocks[-1], str) else "tool_use"}
    yield {"type": "message_delta", "delta": end, "usage": {"output_tokens": OUTPUT}}
    yield {"type": "message_stop"}


def streamed(events):
    body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    return web.Response(text=body, content_type="text/event-stream")


class Anthropic:
    """Each step is a text, a tool's use, a list of those or a response. Then it says "Done."."""

    def __init__(self):
        self.requests = []
        self.headers = []
        self.paths = []
        self._steps = deque()

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._answer)
        self._runner = web.AppRunner(app)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @property
    def settings(self):
        return {"claude_api_key": KEY, "claude_base_url": self.url}

    @property
    def heard(self):
        """All that the jail has sent."""
        return json.dumps(self.requests, ensure_ascii=False)

    def will(self, *steps):
        self._steps.extend(steps)

    def result_of(self, step):
        """What the tool gave, as text."""
        for message in self.requests[-1]["messages"]:
            for block in message["content"]:
                if isinstance(block, dict) and block.get("tool_use_id") == step["id"]:
                    content = block["content"]
                    return content if isinstance(content, str) else content[0]["text"]
        raise AssertionError(f"{step} has no result")

    async def _answer(self, request):
        self.paths.append(request.path)
        self.headers.append(request.headers)
        self.requests.append(await request.json())
        if request.path.endswith("count_tokens"):
            return web.json_response({"input_tokens": 5})
        step = self._steps.popleft() if self._steps else "Done."
        if isinstance(step, web.Response):
            return step
        return streamed(events(step if isinstance(step, list) else [step]))
