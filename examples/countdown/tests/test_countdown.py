from pathlib import Path

from nonebot_plugin_nekro.testing import running_agent


async def test_the_end_of_the_countdown_wakes_the_agent():
    async with running_agent(Path(__file__).parents[1]) as agent:
        group = agent.chat()
        agent.model.will_write("start_countdown(0.1)", 'send_msg_text(_ck, "Zero!")')
        await group.say("@bot count down")
        await agent.finish_tasks()
        assert "has reached zero" in agent.model.prompts[1]
        assert group.replies == ["Zero!"]
