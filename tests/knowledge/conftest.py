import re

import pytest

from nonebot_plugin_nekro.agent.prompt import text_of


@pytest.fixture
def with_upload():
    """Posts a file, has the model run the program on its `path`, and returns what it is told."""

    async def with_upload(agent, chat, name, data, program, by, kind="file", then=()):
        async def answer(request):
            shown = "\n".join(text_of(message) for message in request["messages"])
            path = re.findall(rf"\./uploads/\S*{re.escape(name)}", shown)[-1]
            return f"path = {path!r}\n{program}"

        before = len(agent.model.requests)
        agent.model.will(answer, *then)
        agent.model.otherwise("pass")
        await chat.say("@bot keep this", by, attachments=(chat.attachment(name, data, kind),))
        told = agent.model.requests[before + 1 + len(then) :]
        return text_of(told[0]["messages"][-1]) if told else ""

    return with_upload


@pytest.fixture
def offered():
    async def offered(agent, chat):
        await chat.run("pass")
        pattern = r"^(\w+_(?:knowledge|document|sticker))\("
        return set(re.findall(pattern, agent.model.prompts[-1], re.MULTILINE))

    return offered
