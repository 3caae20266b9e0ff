from pathlib import Path

from nonebot_plugin_nekro.testing import ADMIN, running_agent

MENU = Path(__file__).parents[1]


async def test_the_price_reaches_the_group():
    async with running_agent(MENU) as agent:
        group = agent.chat()
        await group.run('send_msg_text(_ck, price("noodles"))')
        assert group.replies == ["12.5"]
        assert "The dishes are: noodles, rice." in await group.run('price("soup")')


async def test_only_an_admin_clears_the_order():
    async with running_agent(MENU) as agent:
        group = agent.chat()
        await group.run('order("rice")')
        assert "admin" in await group.run("clear_order()")
        assert await agent.plugin("menu").store.get(group.key, store_key="order") == '["rice"]'
        await group.run("clear_order()", by=ADMIN)
        assert await agent.plugin("menu").store.get(group.key, store_key="order") is None
