from nonebot_plugin_nekro.api import AgentCtx, NekroPlugin, SandboxMethodType, actions

plugin = NekroPlugin("Reactions", "reactions", "Reacts.", "1.0", "tests", "")


@plugin.mount_sandbox_method(SandboxMethodType.TOOL, "React")
async def react(ctx: AgentCtx, number: int, emoji: str) -> None:
    """React to a message."""
    await actions.react(ctx.chat_key, number, emoji)
