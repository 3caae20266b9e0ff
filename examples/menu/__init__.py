"""Methods, config, the store and a role. docs/plugin-tutorial.md builds it step by step."""

import json

from pydantic import Field

from nonebot_plugin_nekro.api import (
    AgentCtx,
    ConfigBase,
    MethodError,
    NekroPlugin,
    Role,
    SandboxMethodType,
)

plugin = NekroPlugin("Menu", "menu", "Takes lunch orders.", "0.1.0", author="example", url="")


@plugin.mount_config()
class Config(ConfigBase):
    PRICES: dict[str, float] = Field({"noodles": 12.5, "rice": 9}, title="Price of each dish")


config = plugin.get_config(Config)


@plugin.mount_sandbox_method(SandboxMethodType.TOOL, "Look up a price")
async def price(ctx: AgentCtx, dish: str) -> float:
    """The price of a dish on today's lunch menu."""
    if dish not in config.PRICES:
        raise MethodError(f"The dishes are: {', '.join(config.PRICES)}.")
    return config.PRICES[dish]


@plugin.mount_sandbox_method(SandboxMethodType.TOOL, "Order a dish")
async def order(ctx: AgentCtx, dish: str) -> None:
    """Add a dish to this chat's lunch order."""
    await price(ctx, dish)
    dishes = json.loads(await plugin.store.get(ctx.chat_key, store_key="order") or "[]")
    await plugin.store.set(ctx.chat_key, store_key="order", value=json.dumps([*dishes, dish]))


@plugin.mount_prompt_inject_method("Lunch order")
async def current_order(ctx: AgentCtx) -> str:
    return await plugin.store.get(ctx.chat_key, store_key="order") or ""


@plugin.mount_sandbox_method(SandboxMethodType.TOOL, "Clear the order", role=Role.ADMIN)
async def clear_order(ctx: AgentCtx) -> None:
    """Empty this chat's lunch order."""
    await plugin.store.delete(ctx.chat_key, store_key="order")
