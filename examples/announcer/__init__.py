"""A webhook that puts an event into a chat, and a command that needs no model."""

from nonebot_plugin_nekro.api import (
    AgentCtx,
    Arg,
    CmdCtl,
    CommandExecutionContext,
    NekroPlugin,
    Role,
    message,
)

plugin = NekroPlugin("Announcer", "announcer", "Tells of builds.", "0.1.0", "example", url="")


@plugin.mount_command("watch", "announce a project's builds here", permission=Role.ADMIN)
async def watch(context: CommandExecutionContext, project: str = Arg("Its name")) -> CmdCtl:
    await plugin.store.set(store_key=project, value=context.chat_key)
    return CmdCtl.success(f"Watching {project}.")


@plugin.mount_webhook_method("build", "A build has ended")
async def build_ended(ctx: AgentCtx) -> None:
    body = ctx.webhook_request.body
    if chat_key := await plugin.store.get(store_key=body["project"]):
        news = f"The build of {body['project']} ended: {body['result']}"
        await message.push_system(chat_key, news, trigger_agent=True)
