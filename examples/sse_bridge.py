"""A bridge between a terminal and the agent, over SSE. Swap the two ends for your own platform.

NEKRO_SSE_KEY=... python examples/sse_bridge.py http://127.0.0.1:8021
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from nonebot_plugin_nekro.platforms.sse.client import Client, ClientError, Reply


async def show(reply: Reply) -> None:
    """From the agent to the platform."""
    if reply.text:
        print(f"bot> {reply.text}", flush=True)
    for file in reply.files:
        # The model chose the name, so it is not used as a path.
        suffix = file.suffix if file.suffix[1:].isalnum() else ""
        handle, path = tempfile.mkstemp(suffix, "nekro-")
        os.close(handle)
        await asyncio.to_thread(Path(path).write_bytes, file.read())
        print(f"bot> sent {file.name}, saved as {path}", flush=True)


async def main(url: str, key: str) -> None:
    """From the platform to the agent."""
    async with Client(url, key, show, channels=["lobby"], name="terminal") as client:
        print("Connected. Type a message; an empty line quits.", flush=True)
        while line := (await asyncio.to_thread(sys.stdin.readline)).strip():
            await client.say("lobby", line, user_id="terminal", to_me=True)


if __name__ == "__main__":
    if len(sys.argv) != 2 or "NEKRO_SSE_KEY" not in os.environ:
        sys.exit(__doc__)
    try:
        asyncio.run(main(sys.argv[1], os.environ["NEKRO_SSE_KEY"]))
    except ClientError as error:
        sys.exit(str(error))
