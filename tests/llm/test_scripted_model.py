import openai
import pytest

from nonebot_plugin_nekro.errors import ModelError
from nonebot_plugin_nekro.testing.model import ScriptedModel

REQUEST = {"model": "any", "messages": [{"role": "user", "content": "hello"}]}


async def test_the_stock_sdk_understands_it(model):
    model.will_write("whole", "in several pieces")

    async with openai.AsyncOpenAI(base_url=model.base_url, api_key="k") as client:
        whole = await client.chat.completions.create(**REQUEST)
        stream = await client.chat.completions.create(**REQUEST, stream=True)
        pieces = [chunk.choices[0].delta.content or "" async for chunk in stream]

    assert whole.choices[0].message.content == "whole"
    assert "".join(pieces) == "in several pieces"
    assert len(pieces) > 2
    assert model.prompts == ["hello", "hello"]


async def test_an_empty_script_says_so(ask):
    with pytest.raises(ModelError, match="No answer was scripted"):
        await ask()


async def test_a_handlers_failure_fails_the_test(ask, config):
    async def picky(request):
        raise LookupError(request["model"])

    async def scene():
        async with ScriptedModel() as model:
            config.override("model_base_url", model.base_url)
            model.will(picky, "hi")
            await ask()

    with pytest.raises(LookupError, match="main"):
        await scene()
