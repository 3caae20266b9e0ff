import pytest

from nonebot_plugin_nekro.chat.platform import ALL_FILES, ALL_MODERATION, Abilities
from nonebot_plugin_nekro.platforms.local import LocalPlatform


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
