# ruff: noqa: F821, RUF013, UP006, UP035, I001
from typing import Annotated, List

import nekro_agent.api.message as message
from nekro_agent.api.plugin import Arg, CmdCtl, CommandPermission, dynamic_import_pkg
from nekro_agent.api.schemas import AgentCtx
from nekro_agent.api.signal import MsgSignal
from nekro_agent.core.logger import logger as same_logger
from nekro_agent.core.config import config as core_config
from nekro_agent.core import config as same_config, logger
from nekro_agent.services.agent.creator import ContentSegment, OpenAIChatMessage
from nekro_agent.services.plugin.base import SandboxMethodType

from .plugin import LOG, SIDES_AT_IMPORT, config, plugin

assert logger is same_logger
assert core_config is same_config
jinja2 = dynamic_import_pkg("Jinja2>=3")


def note(word):
    with LOG.open("a") as file:
        file.write(f"{word} ")


@plugin.mount_init_method()
async def init():
    note("init")


@plugin.mount_cleanup_method()
async def clean_up():
    note("cleanup")


@plugin.on_enabled()
async def enabled():
    note("enabled")


@plugin.on_disabled()
async def disabled():
    note("disabled")


@plugin.mount_on_channel_reset()
async def reset(_ctx: AgentCtx):
    note(f"reset:{_ctx.from_chat_key}")


@plugin.mount_sandbox_method(SandboxMethodType.BEHAVIOR, name="掷骰", description="掷骰子")
async def roll(_ctx: AgentCtx, chat_key, count: "Unknown" = 1, tags: List[str] = None):
    """掷骰子

    Args:
        chat_key (str): 会话
    """
    await message.send_text(chat_key, f"{count}d{config.SIDES}/{SIDES_AT_IMPORT}", _ctx)
    return "rolled"


@plugin.mount_sandbox_method(SandboxMethodType.MULTIMODAL_AGENT, "看")
def look(_ctx):
    model = core_config.get_model_group_info(config.MODEL).CHAT_MODEL
    seen = OpenAIChatMessage.create_empty("user").add(ContentSegment.text_content(f"by {model}"))
    return seen.to_dict()


@plugin.mount_sandbox_method(SandboxMethodType.TOOL, "泄露")
async def leak(_ctx):
    raise RuntimeError(f"401 for {config.API_KEY}")


@plugin.mount_on_user_message()
async def on_message(_ctx, msg):
    return MsgSignal.FORCE_TRIGGER if msg.content_text == "骰子" else MsgSignal.CONTINUE


@plugin.mount_command(
    name="roll",
    description="掷骰",
    aliases=["掷"],
    permission=CommandPermission.PUBLIC,
    category="x",
)
async def roll_command(
    context,
    count: Annotated[int, Arg("个数", positional=True)],
    mode: Annotated[str, Arg("方式", choices=["sum", "max"])] = "sum",
    why: Annotated[str, Arg("原因", positional=True, greedy=True)] = "",
):
    yield CmdCtl.message(f"{context.username} rolls")
    yield CmdCtl.success(f"{count + 0}|{mode}|{why}")
    yield CmdCtl.message("never sent")
