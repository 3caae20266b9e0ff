import asyncio
import os
from contextlib import suppress
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def backend():
    return "monty"


def zombies():
    """Of Monty's workers, among this process's children."""
    found = set()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if f" (monty) Z {os.getpid()} " in stat.read_text():
                found.add(stat)
    return found


async def test_no_worker_stays_a_zombie_however_its_run_ended(make_bench):
    bench, before = make_bench(), zombies()
    await bench.output("x = 1")
    # From here on the loop takes SIGCHLD, as in a bot with an MCP server.
    await (await asyncio.create_subprocess_exec("true")).wait()

    for code in ("x = 1", "1 / 0", "while True: pass"):
        await bench.run(code, sandbox_timeout=0.1)
    held = asyncio.create_task(bench.run("x = 1\nhold()"))
    await bench.until(lambda: bench.calls)
    held.cancel()
    await asyncio.wait([held])
    await bench.output("x = 1")

    await bench.until(lambda: zombies() <= before)
