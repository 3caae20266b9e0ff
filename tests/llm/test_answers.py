"""What counts as an answer, and what it costs."""

import asyncio
import json

import pytest

from nonebot_plugin_nekro.errors import ModelError, ModelRefused
from nonebot_plugin_nekro.llm import Usage
from nonebot_plugin_nekro.testing.model import RawResponse

USAGE = {"prompt_tokens": 100, "completion_tokens": 7}


def whole(finish="stop", usage=USAGE, **message):
    choice = {"message": message, "finish_reason": finish}
    return RawResponse.json({"choices": [choice], "usage": usage})


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


async def stalling(*lines):
    for line in lines:
        yield f"data: {line}\n\n"
    await asyncio.Event().wait()


@pytest.fixture
def streaming(config):
    config.override("model_stream", True)


@pytest.mark.parametrize("stream", [False, True])
async def test_answers_arrive_whole_over_one_connection(model, ask, config, stream):
    config.override("model_stream", stream)
    model.will_write("<think>嗯</think>你好 \u2028🙂\n\ndata: [DONE]", "again")

    first, second = await ask(), await ask()

    assert first.text == "<think>嗯</think>你好 \u2028🙂\n\ndata: [DONE]"
    assert (second.text, second.endpoint, second.model) == ("again", "default", "main")
    assert not first.usage.estimated
    assert model.connections == 1


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_reasoning_fields_are_kept_apart(model, ask, field):
    stream = RawResponse.events(delta(**{field: "hm"}), delta(**{field: "m"}), delta(content="hi"))
    model.will(whole(content="hi", **{field: "hmm"}), stream)

    for completion in await ask(), await ask():
        assert (completion.text, completion.reasoning) == ("hi", "hmm")


async def test_content_in_parts_is_joined_without_its_thinking(model, ask):
    model.will(whole(content=[{"type": "thinking"}, {"type": "text", "text": "hi"}]))

    assert (await ask()).text == "hi"


@pytest.mark.parametrize(
    "response",
    [
        RawResponse.json({"choices": [], "usage": None}),
        RawResponse.events(),
        whole(content=None, reasoning_content="let me see"),
        whole("tool_calls", content=None),
        whole("insufficient_system_resource", content="pass"),
        RawResponse.events(delta(content="pass"), done=False),
        RawResponse.events(delta(content="pass"), done=False, cut=True),
        RawResponse.events(delta(content="pass"), {"error": {"message": "overloaded"}}),
    ],
)
async def test_no_answer_is_charged_and_retried(model, ask, ledger, response):
    model.will(response, whole(content="second"))

    completion = await ask()

    assert completion.text == "second"
    assert ledger.today() == completion.usage
    assert completion.usage.total > 107


@pytest.mark.parametrize(
    "body",
    [
        *("", "[]", "null", "{", '{"choices": 3}', '{"choices": [null]}'),
        '{"choices": [{"message": {"content": 5}, "finish_reason": "stop"}]}',
        pytest.param("[" * 100_000, id="nested"),
    ],
)
async def test_nonsense_is_a_model_error(model, ask, body):
    model.otherwise(RawResponse(body))

    with pytest.raises(ModelError):
        await ask()


@pytest.mark.parametrize("content", ["", None])
async def test_an_empty_answer_is_an_answer(model, ask, content):
    model.will(whole(content=content))

    assert (await ask()).text == ""
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "response",
    [
        RawResponse.events(delta(content="hi")),
        RawResponse.events(delta("stop", content="hi"), done=False),
        RawResponse.events(delta("stop", content="hi"), done=False, cut=True),
        RawResponse(f": busy\r\n\r\ndata:{json.dumps(delta(content='hi'))}\r\n\r\ndata:[DONE]"),
        whole(None, content="hi"),
    ],
)
async def test_either_a_finish_reason_or_the_end_marker_suffices(model, ask, streaming, response):
    model.will(response)

    assert (await ask()).text == "hi"


async def test_a_stream_left_open_after_its_end_is_not_waited_for(model, ask, config, streaming):
    config.override("model_idle_timeout", 3600)
    config.override("model_timeout", 3600)
    model.will(RawResponse(stalling(json.dumps(delta(content="hi")), "[DONE]")))

    assert (await ask()).text == "hi"


async def test_a_stream_may_be_split_anywhere(model, ask, streaming):
    async def trickle():
        for character in RawResponse.events(delta(content="a"), delta(content="b")).body:
            yield character

    model.will(RawResponse(trickle()))

    assert (await ask()).text == "ab"


async def test_a_length_stop_is_marked_truncated(model, ask):
    model.will(whole("length", content="pass"), RawResponse.events(delta("length", reasoning="hm")))

    assert (await ask()).truncated
    assert (await ask()).truncated


@pytest.mark.parametrize("response", [whole("content_filter", content="so"), whole(refusal="No.")])
async def test_a_filtered_answer_is_refused_and_charged(model, ask, ledger, response):
    model.will(response)

    with pytest.raises(ModelRefused):
        await ask()
    assert ledger.today().total == 107


async def test_a_silent_stream_meets_the_idle_deadline(model, ask, config, ledger, streaming):
    config.override("model_idle_timeout", 0.2)
    model.will(RawResponse(stalling(json.dumps(delta(content="pass")))))

    with pytest.raises(ModelError, match="NEKRO_MODEL_IDLE_TIMEOUT"):
        await ask()
    assert ledger.today().estimated


async def test_a_stream_that_never_ends_meets_the_total_deadline(model, ask, config, streaming):
    async def endless():
        while True:
            yield ": keep-alive\n\n"
            await asyncio.sleep(0.01)

    config.override("model_timeout", 0.3)
    model.will(RawResponse(endless()))

    with pytest.raises(ModelError, match="NEKRO_MODEL_TIMEOUT"):
        await ask()


@pytest.mark.parametrize(
    ("status", "piece", "problem"),
    [
        (200, "x" * 65536, "too large"),
        (200, f"data: {json.dumps(delta(content='x' * 65536))}\n\n", "too large"),
        (401, "x" * 65536, "API key"),
    ],
    ids=["document", "stream", "error"],
)
async def test_an_endless_response_is_cut_off(model, ask, status, piece, problem):
    async def flood():
        while True:
            yield piece
            await asyncio.sleep(0)

    model.will(RawResponse(flood(), status))

    with pytest.raises(ModelError, match=problem) as error:
        await ask()
    assert len(str(error.value)) < 1000


@pytest.mark.parametrize(
    "cached", [{"prompt_tokens_details": {"cached_tokens": 64}}, {"prompt_cache_hit_tokens": 64}]
)
async def test_usage_is_read_from_a_late_chunk(model, ask, streaming, cached):
    late = {"choices": [], "usage": USAGE | cached}
    model.will(RawResponse.events(delta("stop", content="hi"), late))

    assert (await ask()).usage == Usage(100, 7, 64, estimated=False)


@pytest.mark.parametrize(
    "usage", [None, {"prompt_tokens": 0}, {"prompt_tokens": -5, "completion_tokens": 10**30}]
)
async def test_missing_usage_is_estimated_without_counting_base64(model, ask, config, usage):
    config.override("model_vision", True)
    model.will(whole(content="好" * 50, usage=usage))
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 500_000}}

    spent = (await ask([{"type": "text", "text": "字" * 200}, image])).usage

    assert spent.estimated
    assert 1200 < spent.prompt < 1300
    assert 50 <= spent.completion < 60
