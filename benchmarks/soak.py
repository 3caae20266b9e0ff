"""Runs the bot under a light, mixed load, and fails if anything that it holds keeps growing.

Linux only: `python -m benchmarks.soak`. A burst and the first half fill the caches. After that,
no figure's floor in the last quarter may pass its floor in the third by more than its allowance.
The floor is the first decile: a leak lifts it, and a passing backlog does not. A run of under
15 minutes can fail because the caches are still filling.
"""

import argparse
import asyncio
import json
import os
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import aiohttp
from aiohttp.test_utils import TestServer

from tests.support.process import BotProcess

from .soak_load import PROGRAMS, Load

SAMPLE_SECONDS = 3
PERIODS = 10
PASSWORD = "only for this soak"
# PSS is shown but not judged: its share of libraries moves with whatever else the machine runs.
ALLOWANCES = {
    "PSS, MiB": None,
    "Not file-backed, MiB": 5,
    "Of it the bot, MiB": 2,
    "Tasks": 3,
    "Threads": 3,
    "Descriptors": 5,
    "Processes": 2,
    "Zombies": 0,
}
# The rest is cut off by a reconnect or by the end of the run.
LEAST_SERVED = 0.8

Sample = Counter[str]


def family(pid: int) -> list[int]:
    children = defaultdict(list)
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            children[int(stat.read_text().rpartition(")")[2].split()[1])].append(stat.parent.name)
    found = [pid]
    for parent in found:
        found += map(int, children[parent])
    return found


def holdings(pid: int) -> Sample:
    """Of the bot and every process below it."""
    sample: Sample = Counter()
    for each in family(pid):
        folder = Path(f"/proc/{each}")
        with suppress(OSError):  # A jail may end while it is being read.
            status = (folder / "status").read_text()
            sample["Processes"] += 1
            sample["Zombies"] += "\nState:\tZ" in status
            sample["Threads"] += len(list((folder / "task").iterdir()))
            sample["Descriptors"] += len(list((folder / "fd").iterdir()))
            sizes = re.findall(r"^(Pss\w*): +(\d+)", (folder / "smaps_rollup").read_text(), re.M)
            size = Counter({name: int(kib) / 1024 for name, kib in sizes})
            sample["PSS, MiB"] += size["Pss"]
            sample["Not file-backed, MiB"] += (own := size["Pss"] - size["Pss_File"])
            sample["Of it the bot, MiB"] += own if each == pid else 0
    return sample


async def api_token(client: aiohttp.ClientSession) -> str:
    async with client.post("login", data={"password": PASSWORD}) as page:
        csrf = re.search(r"\b[0-9a-f]{64}\b", await page.text())[0]
    headers = {"X-CSRF-Token": csrf}
    async with client.post("api/tokens", json={"name": "soak"}, headers=headers) as answer:
        return (await answer.json())["token"]


def floors(samples: list[Sample]) -> dict[str, float]:
    return {name: sorted(s[name] for s in samples)[len(samples) // 10] for name in ALLOWANCES}


def show(label: str, cells: Iterable[str]) -> None:
    print("|", " | ".join([label, *cells]), "|", flush=True)


async def watch(bot: BotProcess, minutes: float) -> list[Sample]:
    samples: list[Sample] = []
    start = time.monotonic()
    jar = aiohttp.CookieJar(unsafe=True)  # Otherwise it keeps no cookie of a numeric host.
    async with aiohttp.ClientSession(f"{bot.url}/nekro/", cookie_jar=jar) as client:
        headers = {"Authorization": f"Bearer {await api_token(client)}"}

        async def take() -> None:
            async with client.get("metrics", headers=headers, raise_for_status=True) as answer:
                metrics = dict(re.findall(r"^(\w+) (\S+)$", await answer.text(), re.M))
            samples.append(await asyncio.to_thread(holdings, bot.process.pid))
            samples[-1]["Tasks"] = float(metrics["nekro_asyncio_tasks"])

        show("Minute", ALLOWANCES)
        show("---", ["---"] * len(ALLOWANCES))
        for period in range(1, PERIODS + 1):
            first, until = len(samples), minutes * period / PERIODS
            while len(samples) == first or time.monotonic() < start + until * 60:
                await asyncio.gather(take(), asyncio.sleep(SAMPLE_SECONDS))
            show(f"{until:g}", (f"{figure:.0f}" for figure in floors(samples[first:]).values()))
    return samples


def growth_faults(samples: list[Sample]) -> list[str]:
    quarter = len(samples) // 4
    third, last = floors(samples[-2 * quarter : -quarter]), floors(samples[-quarter:])
    growth = {name: last[name] - third[name] for name in ALLOWANCES}
    show("Growth", (f"{figure:+.1f}" for figure in growth.values()))
    show("Allowed", ("" if most is None else str(most) for most in ALLOWANCES.values()))
    return [
        f"Still growing: {name}"
        for name, most in ALLOWANCES.items()
        if most is not None and growth[name] > most
    ]


def load_faults(load: Load) -> list[str]:
    """A bot that did no work would level off too."""
    kinds = [*PROGRAMS, "image"]
    print(f"\n{load.posted.total()} events, {load.groups} groups, {load.connections} connections")
    print("Served:", ", ".join(f"{k} {load.served[k]}/{load.posted[k]}" for k in kinds))
    return [f"Not served: {k}" for k in kinds if load.served[k] < LEAST_SERVED * load.posted[k]]


async def soak(folder: Path, minutes: float, sandbox: str) -> list[str]:
    server = {"command": "mcp-server-time", "args": ["--local-timezone", "UTC"]}
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"time": server}}))
    load = Load()
    async with TestServer(load.site) as site:
        url = f"http://127.0.0.1:{site.port}"
        settings = {"MODEL": "mock", "MODEL_BASE_URL": f"{url}/v1", "MCP_CONFIG": "mcp.json"}
        settings |= {"ADMIN_PASSWORD": PASSWORD, "LANGUAGE": "en", "SANDBOX": sandbox}
        async with BotProcess(folder, **{f"NEKRO_{k}": v for k, v in settings.items()}) as bot:
            await bot.logs("passed its self-test")
            await load.fill(bot)
            async with asyncio.TaskGroup() as group:
                playing = group.create_task(load.play(bot, url))
                samples = await watch(bot, minutes)
                playing.cancel()
    faults = growth_faults(samples) + load_faults(load)
    spent = os.times()
    print(f"The bot used {spent.children_user + spent.children_system:.0f} s of processor time")
    return faults + ["The log has a traceback"] * ("Traceback" in bot.log)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    # Docker's jails are not the bot's children, so they could not be counted.
    parser.add_argument("--sandbox", choices=["bubblewrap", "monty"], default="bubblewrap")
    parser.add_argument("--keep", type=Path, help="an empty folder for the bot's data and log")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.keep or Path(temporary)).resolve()
        faults = asyncio.run(soak(folder, arguments.minutes, arguments.sandbox))
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
