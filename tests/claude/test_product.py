"""The whole product: a bot process, a QQ group, the real CLI and the real jail."""

import re
from contextlib import suppress

from nonebot_plugin_nekro.testing.model import ScriptedModel
from tests.claude.anthropic import KEY, bash, use
from tests.claude.jobs import jailed
from tests.support.onebot import OneBotPeer, new_id
from tests.support.process import BotProcess, model_settings, until

OUT = "/app/shared/flows/1"
PRIMES = f"""
primes = [n for n in range(2, 30) if all(n % d for d in range(2, n))]
open("{OUT}/primes.txt", "w").write(" ".join(map(str, primes)))
"""
STRANGER = "sk-ant-meant-for-another-program"


def contents(process):
    """The environment and arguments of a process, and its jail's own files."""
    files = [process / "environ", process / "cmdline"]
    for folder in ("tmp", "app", "dev/shm", "opt/claude/briefing"):
        with suppress(FileNotFoundError, ProcessLookupError):  # Both come and go.
            files += [file for file in (process / "root" / folder).rglob("*") if file.is_file()]
    for file in files:
        with suppress(FileNotFoundError, ProcessLookupError):
            yield file.read_bytes()


async def test_a_program_is_written_and_run_and_its_file_reaches_the_group(tmp_path, anthropic):
    async def send_the_result(request):
        [path] = re.findall(r"\./shared/\S+\.txt", str(request["messages"]))
        return f"send_msg_file(_ck, {path!r})"

    anthropic.will(
        use("Write", file_path=f"{OUT}/primes.py", content=PRIMES),
        bash(f"mkfifo shared/hold; python3 {OUT}/primes.py; cat shared/hold"),
        "The primes are in primes.txt.",
    )
    settings = {f"NEKRO_{name.upper()}": value for name, value in anthropic.settings.items()}
    settings |= {"NEKRO_SANDBOX": "bubblewrap", "NEKRO_SANDBOX_NETWORK": "off"}
    settings |= {"ANTHROPIC_API_KEY": STRANGER, "CLAUDE_CODE_OAUTH_TOKEN": STRANGER}
    async with (
        ScriptedModel() as model,
        BotProcess(tmp_path, **model_settings(model), **settings) as bot,
        OneBotPeer(bot) as qq,
    ):
        group = new_id()
        model.will_write('claude_code(_ck, "List the primes below 30.")\nsend_msg_text(_ck, "Ok")')
        model.will('send_msg_text(_ck, "Still here.")', send_the_result)

        await qq.ask(group, "have the primes listed", role="admin")

        [made] = await until(lambda: [*tmp_path.rglob("primes.txt")], lambda: bot.log)
        await qq.ask(group, "are you there?")
        assert (await qq.replies(group, 2))[1].text == "Still here."
        seen = b"".join(part for each in jailed(made.parents[2]) for part in contents(each))
        (made.parents[2] / "hold").write_text("go on")
        sent = (await qq.replies(group, 3))[2]

    assert (sent.action, sent.params["name"]) == ("upload_group_file", "primes.txt")
    assert sent.file == b"2 3 5 7 11 13 17 19 23 29"
    assert "The primes are in primes.txt." in model.prompts[-1]
    assert {headers["x-api-key"] for headers in anthropic.headers} == {KEY}
    assert b"ANTHROPIC_API_KEY=added-by-the-host" in seen
    assert b"List the primes" in seen
    for secret in (KEY, STRANGER):
        assert secret.encode() not in seen
        assert secret not in anthropic.heard + bot.log + "".join(model.prompts)
