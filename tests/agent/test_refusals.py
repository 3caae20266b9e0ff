from nonebot_plugin_nekro.chat.events import Sender
from nonebot_plugin_nekro.chat.outcomes import Outcome
from nonebot_plugin_nekro.testing.model import RawResponse
from tests.support.scenes import BOB, new_plugin, saying

REFUSED = "Sorry. The model's provider refused it."


async def censor(request):
    if "forbidden" in str(request):
        return RawResponse.error(400, "Content Exists Risk")
    return saying("fine")


async def test_refused_history_is_set_aside_and_the_chat_goes_on(group, model):
    model.otherwise(censor)
    await group.say("a forbidden remark")
    await group.say("@bot hello")
    refused = await group.say("@bot something forbidden")
    asked = len(model.requests)
    await group.say("@bot hello again")

    assert group.replies == ["fine", REFUSED, "fine"]
    assert await group.outcome(refused) is Outcome.REFUSED
    assert len(model.requests) == asked + 1


async def test_one_refused_remark_does_not_cost_the_accepted_history(group, model):
    model.otherwise(censor)
    await group.say("@bot the plan is lunch")
    await group.say("a forbidden remark", BOB)

    await group.say("@bot and?")
    await group.say("@bot so?")

    assert group.replies == ["fine"] * 3
    assert "the plan is lunch" in model.prompts[-1]


async def test_a_refused_name_does_not_silence_its_bearer_or_the_group(group, model):
    model.otherwise(censor)

    for _ in range(2):
        await group.say("@bot hello", Sender("5", "forbidden"), chat_name="forbidden")

    assert group.replies == ["fine", "fine"]


async def test_a_refused_question_does_not_take_a_merged_one_with_it(start):
    agent = await start(debounce_seconds=1)
    agent.model.otherwise(censor)
    group = agent.chat()

    good = await group.post("@bot hello")
    bad = await group.say("@bot forbidden", BOB)

    assert group.replies == ["fine", REFUSED]
    assert [await group.outcome(each) for each in (good, bad)] == ["answered", "refused"]


async def test_an_unexplained_bad_request_is_the_providers_fault(agent, group, model):
    await group.say("the plan is lunch")
    model.will(RawResponse.error(400, "upstream error"), saying("fine"))
    await group.say("@bot hello")
    assert "the plan is lunch" in model.prompts[-1]

    model.otherwise(RawResponse.error(400, "upstream error"))
    event = await group.say("@bot hello")

    assert await group.outcome(event) is Outcome.MODEL_FAILED
    assert "model_failed" in agent.app.alerts.active


async def test_a_refused_injection_costs_no_history(start):
    plugin = new_plugin()
    plugin.mount_prompt_inject_method("Recalled")(lambda ctx: "a forbidden memory")
    agent = await start(plugin)
    agent.model.otherwise(censor)
    group = agent.chat()
    await group.say("the plan is lunch", BOB)

    for _ in range(2):
        await group.say("@bot and?")

    assert group.replies == ["fine", "fine"]
    assert "the plan is lunch" in agent.model.prompts[-1]
