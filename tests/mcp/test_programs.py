"""What the model's programs can do with real servers."""

import json

import pytest

from nonebot_plugin_nekro.api import SandboxMethodType
from nonebot_plugin_nekro.errors import MethodError
from tests.mcp.servers import SAMPLE, TIME, document
from tests.support.scenes import new_plugin, until

CLOCKS = """
rows = []
for zone in ["Asia/Tokyo", "Asia/Shanghai", "Asia/Kolkata"]:
    answer = time__convert_time(source_timezone="UTC", time="12:00", target_timezone=zone)
    rows.append(row(zone, answer["target"]["datetime"][11:16]))
open("shared/clocks.csv", "w").write("\\n".join(rows))
send_msg_file(_ck, "./shared/clocks.csv")
"""


async def test_one_program_loops_over_a_tool_feeds_a_plugin_and_sends_a_file(start, file):
    plugin = new_plugin()

    @plugin.mount_sandbox_method(SandboxMethodType.TOOL, "Row")
    def row(ctx, zone: str, clock: str) -> str:
        return f"{zone.partition('/')[2]},{clock}"

    file.write_text(document(time=TIME))
    # The server has not even been started when the turn begins.
    agent = await start(plugin, mcp_config=file, mcp_wait_seconds=100, plugin_hook_timeout=40)
    group = agent.chat()
    agent.model.will_write(CLOCKS)

    await group.say("@bot what is noon UTC in Asia?")

    assert len(agent.model.prompts) == 1
    assert "time__get_current_time(timezone: str)" in agent.model.prompts[0]
    assert "time__read_resource" not in agent.model.prompts[0]
    assert [(sent.name, sent.data) for sent in group.files] == [
        ("clocks.csv", b"Tokyo,21:00\nShanghai,20:00\nKolkata,17:30")
    ]


async def test_200_tools_keep_the_first_prompt_small_and_can_all_be_called(serve):
    agent = await serve({"big": {**SAMPLE, "args": [*SAMPLE["args"], "200"]}})
    group = agent.chat()
    agent.model.will_write("send_msg_text(_ck, big__search_records_in_collection_199('cats'))")

    await group.say("@bot look for cats")

    assert len(agent.mcp.methods(group.key)) > 200
    assert "big__" in agent.model.prompts[0]
    assert len(json.dumps(agent.model.requests[0]["messages"])) < 12_000
    assert group.replies == ["199:cats"]


@pytest.mark.parametrize("mode", ["stdio", "streamableHttp", "sse"])
async def test_results_are_data_text_and_files(serve, everything, web_server, mode):
    entry = everything if mode == "stdio" else {"url": (await web_server(mode)).url}
    agent = await serve({"every-thing": entry})
    group = agent.chat()
    agent.model.will_write("""
import json
before, picture, after = every_thing__get_tiny_image()
send_msg_file(_ck, picture)
uri = every_thing__list_resources()[0]["uri"]
send_msg_text(_ck, json.dumps([
    every_thing__echo(message="你好"),
    every_thing__get_sum(2, b="3"),
    every_thing__get_structured_content("Chicago")["conditions"],
    every_thing__read_resource(uri)[:1],
    open(every_thing__read_resource("demo://resource/dynamic/blob/1")).read()[:10],
]))
""")

    await group.say("@bot try everything")

    assert len(agent.model.prompts) == 1, agent.model.prompts[-1][-600:]
    assert group.files[0].data.startswith(b"\x89PNG")
    assert json.loads(group.replies[0]) == [
        "Echo: 你好",
        "The sum of 2 and 3 is 5.",
        "Light rain / drizzle",
        "#",
        "Resource 1",
    ]


async def test_a_wrong_call_shows_the_signature(serve):
    agent = await serve({"time": TIME})
    for arguments, said in [
        ({}, "missing a required argument: 'timezone'"),
        ({"zone": "UTC"}, "unexpected keyword argument 'zone'"),
        ({"timezone": ["UTC"]}, "timezone must be str"),
        ({"timezone": "Mars/Olympus"}, "Mars/Olympus"),
    ]:
        with pytest.raises(MethodError, match=said) as caught:
            await agent.mcp.test_call("time__get_current_time", arguments)
        assert "The signature is time__get_current_time(timezone: str)" in str(caught.value)


async def test_a_huge_result_is_kept_as_a_file_and_does_not_flood_the_model(serve):
    agent = await serve({"s": SAMPLE})
    agent.model.will_write(
        "r = s__flood(3_000_000)\nprint(len(open(r['file']).read()), r, s__flood(90_000))", "pass"
    )

    await agent.chat().say("@bot fetch it all")

    first, second = agent.model.prompts
    assert "3000000 {'too_long': 3000000, 'file': './uploads/mcp-" in second
    assert len(second) - len(first) < 5000


async def test_tools_that_look_alike_stay_apart_and_new_ones_appear(serve):
    agent = await serve({"s": SAMPLE})

    def functions():
        return {tool.name: tool.function for tool in agent.mcp.status()[0].tools}

    assert functions()["a_b"] == "s__a_b"
    for name in ("a-b", "a.b", "a_b"):
        assert await agent.mcp.test_call(functions()[name], {}) == name

    await agent.mcp.test_call("s__grow", {})
    await until(lambda: "grown" in functions(), 30)  # Sooner than the periodic look.
    assert await agent.mcp.test_call("s__grown", {}) == "new"
