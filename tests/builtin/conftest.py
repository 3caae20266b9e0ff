import pytest

from nonebot_plugin_nekro.chat.platform import ALL_FILES, ALL_MODERATION, Abilities
from nonebot_plugin_nekro.platforms.local import LocalPlatform
from tests.support.scenes import ALICE


class ModeratedPlatform(LocalPlatform):
    abilities = Abilities(mentions=True, files=ALL_FILES, moderation=ALL_MODERATION)

    def __init__(self):
        super().__init__()
        self.done = []

    async def mute(self, chat, user_id, seconds):
        self.done.append(("mute", user_id, seconds))

    async def kick(self, chat, user_id):
        self.done.append(("kick", user_id))

    async def delete(self, chat, message_id):
        self.done.append(("delete", message_id))


@pytest.fixture
def moderated():
    """Moves an agent's chats to a platform that can moderate."""

    def moderated(agent):
        platform = agent.app.platforms["local"] = ModeratedPlatform()
        return platform

    return moderated


@pytest.fixture
def run():
    """Has the model answer with this program, and returns what it is told back, if anything."""

    async def run(agent, chat, program, by=ALICE, **fields):
        answers, before = iter([program]), len(agent.model.requests)

        async def answer(request):
            return next(answers, "pass")

        agent.model.otherwise(answer)
        await chat.say("@bot please", by, **fields)
        if len(agent.model.requests) == before + 1:
            return ""
        content = agent.model.requests[-1]["messages"][-1]["content"]
        return content if isinstance(content, str) else content[0]["text"]

    return run
