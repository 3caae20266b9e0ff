from pathlib import Path

from nonebot_plugin_nekro.testing import ADMIN, running_agent


async def test_a_watched_build_is_announced():
    async with running_agent(Path(__file__).parents[1], plugin_token="a-test-token") as agent:
        group = agent.chat()
        agent.model.will_write('send_msg_text(_ck, "The site is built.")')
        await group.say("/watch site", by=ADMIN)
        build = {"project": "site", "result": "passed"}
        await agent.http().post("/api/webhook/build?token=a-test-token", json=build)
        await agent.finish_tasks()
        assert "The build of site ended: passed" in agent.model.prompts[0]
        assert group.replies == ["Watching site.", "The site is built."]
