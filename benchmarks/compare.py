"""Runs the floor bot and ours back to back under one load, and prints a table with ratios.

Linux only. Arguments that it does not know go to onebot_load.py.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
TEMPLATES = {
    "floor": "{token}",
    "talk": 'send_msg_text(_ck, "{token}")',
    "code": 'import json\nsend_msg_text(_ck, json.loads(json.dumps("{token}")))',
}
UNLIMITED = ("DEBOUNCE_SECONDS", "TURNS_PER_MINUTE", "SENDS_PER_MINUTE", "DAILY_TOKENS")
SETTLE_SECONDS = 3


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def memory(pid: int) -> float:
    """MiB of a process and all below it, counting shared pages once (PSS)."""
    total = 0.0
    with suppress(OSError, IndexError):  # A jail may end while it is being read.
        total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    children = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status.read_text():
                children.append(int(status.parent.name))
    return total / 1024 + sum(map(memory, children))


def launch(name: str, folder: Path, port: int, model_port: int) -> subprocess.Popen[bytes]:
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NEKRO_", "ONEBOT_"))}
    environment |= {f"NEKRO_{setting}": "0" for setting in UNLIMITED} | {
        "HOST": "127.0.0.1",
        "PORT": str(port),
        "LOCALSTORE_DATA_DIR": str(folder / "data"),
        "LOCALSTORE_CACHE_DIR": str(folder / "cache"),
        "NEKRO_MODEL": "mock",
        "NEKRO_MODEL_BASE_URL": f"http://127.0.0.1:{model_port}/v1",
    }
    floor = [HERE / "floor_bot.py", str(port), str(model_port)]
    command = [sys.executable, *(floor if name == "floor" else [HERE.parent / "bot.py"])]
    with (folder / "log").open("wb") as log:
        return subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)


def wait_until_listening(bot: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + 120
    while bot.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        time.sleep(0.01)
    return False


def measure(name: str, options: list[str]) -> dict[str, float]:
    print(f"Measuring the {name} bot", file=sys.stderr)
    port, model_port = free_port(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        bot = launch(name, Path(folder), port, model_port)
        try:
            if not wait_until_listening(bot, port):
                sys.exit(f"The {name} bot did not start:\n{Path(folder, 'log').read_text()}")
            figures = {"Start-up, s": time.perf_counter() - start}
            time.sleep(SETTLE_SECONDS)
            figures["Memory when idle, MiB"] = memory(bot.pid)
            load = [sys.executable, HERE / "onebot_load.py", f"ws://127.0.0.1:{port}/onebot/v11/ws"]
            load += ["--model-port", str(model_port), "--template", TEMPLATES[name], *options]
            report = json.loads(subprocess.run(load, stdout=subprocess.PIPE).stdout)
            figures["Memory after load, MiB"] = memory(bot.pid)
        finally:
            bot.terminate()
            bot.wait()
    if any(report.get(key) for key in ("error", "lost", "wrong_group", "duplicate", "tokenless")):
        sys.exit(f"The {name} bot lost, repeated or misrouted replies:\n{json.dumps(report)}")
    return summary(report) | figures


def summary(report: dict) -> dict[str, float]:
    figures = {
        "Mention to reply, p50, ms": report["sequential"]["p50_ms"],
        "Mention to reply, p95, ms": report["sequential"]["p95_ms"],
        "First reply, ms": report["first_reply_ms"],
    }
    for phase, result in report.items():
        if phase.startswith("groups_"):
            groups = f"{phase.removeprefix('groups_')} groups"
            figures[f"Replies a second, {groups}"] = result["per_s"]
            figures[f"p95 with {groups}, ms"] = result["p95_ms"]
    if "ingest" in report:
        figures["Chatter taken in a second"] = report["ingest"]["per_s"]
    return figures | {"First prompt, characters": report["prompt_chars"]["first"]["total"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--repeat", type=int, default=3, help="runs of which to take the median")
    arguments, options = parser.parse_known_args()
    runs = [{name: measure(name, options) for name in TEMPLATES} for _ in range(arguments.repeat)]

    print("| | Floor | Talk | Code |\n|---|---|---|---|")
    for figure in runs[0]["floor"]:
        cells = []
        for name in TEMPLATES:
            value = statistics.median(run[name][figure] for run in runs)
            ratio = statistics.median(run[name][figure] / run["floor"][figure] for run in runs)
            shown = f"{value:,.{1 if value < 100 else 0}f}"
            cells.append(shown if name == "floor" else f"{shown} ({ratio:.2f}x)")
        print(f"| {figure} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
