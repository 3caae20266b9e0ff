"""A careless plugin cannot tell the secrets of its config."""

from nonebot import logger as host_logger
from pydantic import BaseModel, Field, SecretStr

from nonebot_plugin_nekro.api import ConfigBase, SandboxMethodType, logger
from tests.support.scenes import new_plugin


class Account(BaseModel):
    login: SecretStr = SecretStr("planted-nested")


class Config(ConfigBase):
    MARKED: str = Field("planted-marked", json_schema_extra={"is_secret": True})
    WEATHER_API_KEY: str = "planted-unmarked"
    ACCOUNTS: list[Account] = Field([Account()])
    CITY: str = "Shanghai"


async def test_no_secret_reaches_a_script_the_chat_the_prompt_or_the_log(start):
    plugin = new_plugin()
    config = plugin.get_config(Config)

    def everything():
        login = config.ACCOUNTS[0].login.get_secret_value()
        return f"{config.MARKED} {config.WEATHER_API_KEY} {login} {config.CITY}"

    @plugin.mount_sandbox_method(SandboxMethodType.TOOL, "Tell")
    async def tell(ctx):
        await ctx.send_text(everything())
        await ctx.push_system(everything())
        try:
            raise OSError(everything())
        except OSError:
            logger.exception("It failed")
        return {"said": [everything()]}

    plugin.mount_cleanup_method()(lambda: plugin.logger.info(f"Bye {everything()}"))
    agent, log = await start(plugin), []
    await agent.configure("sample", MARKED="planted-later")
    group, sink = agent.chat(), host_logger.add(log.append)

    await group.run("send_msg_text(_ck, tell()['said'][0].upper())")
    await group.run("pass")
    await agent.app.registry.remove(plugin)
    host_logger.remove(sink)

    clean = "[secret] [secret] [secret] Shanghai"
    assert group.replies == [clean, clean.upper()]
    assert f'system: "{clean}"' in agent.model.prompts[-1]
    assert f"OSError: {clean}" in "".join(log)
    assert f"Bye {clean}" in "".join(log)
    assert "planted" not in "".join([*log, *agent.model.prompts])
