"""Servers that die, hang, restart, leak processes or say their secrets."""

import asyncio
import os
import signal

import pytest
from aiohttp import web

from nonebot_plugin_nekro.errors import MethodError
from tests.mcp.servers import SAMPLE, TIME, alive, document, ended, noting_pid, states
from tests.support.process import BotProcess, free_port, run_python
from tests.support.scenes import until

TOKEN = "tok-5f2a9c81d7e4"
LONG = ("e__trigger_long_running_operation", {"duration": 200, "steps": 1})


async def under_way(mcp):
    """A long call that the server has received, since it has answered a later one."""
    call = asyncio.create_task(mcp.test_call(*LONG))
    for _ in range(2):
        await mcp.test_call("e__echo", {"message": "hi"})
    return call


async def test_a_stdio_server_killed_mid_call_comes_back(serve, everything, tmp_path):
    agent = await serve({"e": noting_pid(everything, tmp_path / "pid")}, mcp_timeout=200)
    call = await under_way(agent.mcp)

    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)

    with pytest.raises(MethodError, match=r"went away.*may have taken effect"):
        await call
    assert await agent.mcp.test_call("e__echo", {"message": "back"}) == "Echo: back"


@pytest.mark.parametrize("mode", ["streamableHttp", "sse"])
async def test_a_web_server_killed_mid_call_or_restarted_is_used_again(serve, web_server, mode):
    server = await web_server(mode)
    agent = await serve({"e": {"url": server.url}}, mcp_timeout=200)
    call = await under_way(agent.mcp)

    server.kill()

    with pytest.raises(MethodError, match=r"went away.*may have taken effect"):
        await call
    with pytest.raises(MethodError, match=r"is down\. The call was not made"):
        await agent.mcp.test_call("e__echo", {"message": "anyone?"})
    await server.start()
    assert await agent.mcp.test_call("e__echo", {"message": "back"}) == "Echo: back"

    server.kill()  # Between calls, so that the next one meets an expired session.
    await server.start()
    assert await agent.mcp.test_call("e__echo", {"message": "again"}) == "Echo: again"


async def test_a_frozen_server_misses_its_deadline_and_is_replaced(serve, tmp_path):
    agent = await serve({"time": noting_pid(TIME, tmp_path / "pid")}, mcp_timeout=0.5)
    pid = int((tmp_path / "pid").read_text())
    os.kill(pid, signal.SIGSTOP)

    with pytest.raises(MethodError, match=r"did not answer within 0\.5 s"):
        await agent.mcp.test_call("time__get_current_time", {"timezone": "UTC"})

    await ended(pid)
    agent.app.config.override("mcp_timeout", 100)
    now = await agent.mcp.test_call("time__get_current_time", {"timezone": "UTC"})
    assert now["timezone"] == "UTC"


async def test_a_call_is_never_replayed_and_no_process_outlives_its_server(serve, start, tmp_path):
    agent = await serve({"s": SAMPLE})
    mark, call = tmp_path / "mark", agent.mcp.test_call
    pid, helpers = await call("s__pid", {}), await call("s__spawn", {})
    held = asyncio.create_task(call("s__hold", {"mark": str(mark)}))
    await until(lambda: mark.exists() and mark.read_text())
    assert all(map(alive, helpers))

    os.kill(pid, signal.SIGKILL)

    with pytest.raises(MethodError, match="may have taken effect"):
        await held
    await ended(*helpers)
    second = [await call("s__pid", {}), *await call("s__spawn", {})]
    assert mark.read_text() == "began\n"
    await start()
    await ended(*second)


async def test_servers_end_when_the_bot_is_killed(tmp_path, file):
    # It never reads its input, so the end of that does not end it.
    script = 'trap "" TERM; setsid sleep 300 & echo $$ $! > pids; exec sleep 300'
    file.write_text(document(deaf={"command": "sh", "args": ["-c", script]}))
    async with BotProcess(tmp_path, NEKRO_MCP_CONFIG=file) as bot:
        await until(lambda: (tmp_path / "pids").exists() and (tmp_path / "pids").read_text())
        pids = (tmp_path / "pids").read_text().split()
        assert all(map(alive, pids))
        bot.process.kill()
        await ended(*pids)


async def test_servers_that_never_start_hold_up_neither_status_nor_turns(start, file):
    silent = {"command": "sleep", "args": [300]}
    file.write_text(document(a=silent, b=silent, c={"command": "no-such-program"}))
    agent = await start(mcp_config=file, mcp_wait_seconds=0.2, mcp_connect_timeout=200)
    group, mcp = agent.chat(), agent.app.mcp.service
    agent.model.will_write("send_msg_text(_ck, 'here')")

    await group.say("@bot hello")

    assert group.replies == ["here"]
    await until(lambda: states(mcp) == {"a": "connecting", "b": "connecting", "c": "failed"})
    assert "'no-such-program' was not found" in mcp.status()[2].problem

    agent.app.config.override("mcp_connect_timeout", 0.2)
    mcp.restart("a")
    await until(lambda: "did not start within 0.2 s" in mcp.status()[0].problem)


async def test_a_server_gets_none_of_the_bots_secrets_and_cannot_tell_its_own(
    serve, everything, monkeypatch, log, capfd
):
    monkeypatch.setenv("NEKRO_MODEL_API_KEY", "sk-of-the-bot")
    env = {"TOKEN": TOKEN, "TZ": "Asia/Shanghai"}
    noisy = {"command": "sh", "args": ["-c", "echo $TOKEN; sleep 0.2; echo $TOKEN >&2"], "env": env}
    servers = {"e": {**everything, "env": env}, "s": {**SAMPLE, "env": env}, "noisy": noisy}
    agent = await serve(servers)
    agent.model.will_write("print(e__get_env())\ns__blab()", "pass")

    await agent.chat().say("@bot show me your environment")

    told = agent.model.prompts[1]
    assert "'TOKEN': '[secret]'" in told
    assert "'TZ': 'Asia/Shanghai'" in told
    assert "NEKRO_" not in told
    await until(lambda: "token [secret]\nIt exited with code 3." in "".join(log))
    assert TOKEN not in "".join([told, *log, *capfd.readouterr(), repr(agent.mcp.status())])


async def test_a_servers_key_is_hidden_everywhere_but_its_ordinary_settings_are_not(serve):
    env = {"API_KEY": "hunterhunter", "GH_PAT": TOKEN, "CITY": "Shanghai"}
    group = (await serve({"off": {**SAMPLE, "env": env, "disabled": True}})).chat()

    await group.run(f"send_msg_text(_ck, 'hunterhunter {TOKEN} Shanghai')")

    assert group.replies == ["[secret] [secret] Shanghai"]


async def test_a_refused_key_is_named_as_the_cause(serve, log, caplog):
    seen = []

    async def refuse(request):
        seen.append(request.headers["Authorization"])
        return web.Response(status=401, text=seen[-1])

    runner, port = web.ServerRunner(web.Server(refuse, access_log=None)), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    caplog.set_level("INFO")
    url = f"http://127.0.0.1:{port}/mcp?key={TOKEN}"
    try:
        agent = await serve({"paid": {"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}}})
    finally:
        await runner.cleanup()

    assert seen[0] == f"Bearer {TOKEN}"
    assert 'HTTP 401. Check the key in its "headers"' in agent.mcp.status()[0].problem
    assert TOKEN not in "".join([*log, caplog.text])


async def test_an_address_without_a_type_falls_back_to_the_other_transport(serve, web_server):
    server = await web_server("sse")
    agent = await serve({"e": {"url": server.url.replace("/sse", "/SSE")}})

    assert [(each.state, each.transport) for each in agent.mcp.status()] == [("ready", "sse")]


def test_the_sdk_is_not_imported_without_a_server(tmp_path):
    program = """
import asyncio, sys
from nonebot_plugin_nekro.testing import running_agent
async def main():
    async with running_agent() as agent:
        await agent.app.mcp.serve()
        print("imported:", "mcp" in sys.modules)
asyncio.run(main())
"""
    assert "imported: False" in run_python(tmp_path, "-c", program).stdout
