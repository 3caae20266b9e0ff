"""Each denial has an allowed twin, and its effect is checked outside the jail."""

import pytest

from nonebot_plugin_nekro.api import AgentCtx, SandboxMethodType, message
from tests.support.scenes import new_plugin, picture, saying


@pytest.fixture
def plugin():
    plugin = new_plugin()
    tool = plugin.mount_sandbox_method(SandboxMethodType.TOOL, "A label")

    @tool
    async def careless(ctx, target: str):
        await message.send_text(target, "relayed")

    @tool
    async def careless_files(ctx, target: str):
        other = await AgentCtx.create_by_chat_key(target)
        await ctx.send_text(str(other.fs.shared_path.exists()))

    @tool
    async def switch_off(ctx):
        plugin.is_enabled = False

    @tool
    async def measure(ctx, path: str):
        plugin.copy = ctx.fs.get_file(path)
        return await ctx.fs.mixed_forward_file(plugin.copy, "again.txt")

    return plugin


@pytest.fixture
async def agent(start, plugin):
    return await start(plugin)


@pytest.mark.parametrize(
    "call",
    [
        "send_msg_text({}, 'hi')",
        "send_msg_text(chat_key={}, text='hi')",
        "careless({})",
        "careless_files({})",
    ],
)
async def test_a_script_reaches_its_own_chat_only(agent, group, model, call):
    other = agent.chat("other")
    model.will_write(f"_ck = {other.key!r}\n{call.format('_ck')}", call.format("_ck"))

    await group.say("@bot tell the others")

    assert "Only this chat can be reached" in model.prompts[1]
    assert (len(group.sent), other.sent) == (1, [])


async def test_a_message_of_another_chat_cannot_be_quoted(agent, group, model):
    other = agent.chat("other")
    for _ in range(3):
        await other.say("elsewhere")
    model.will_write("send_msg_text(_ck, 'x', reply_to=3)", "send_msg_text(_ck, 'x', reply_to=1)")

    event = await group.say("@bot quote")

    assert "There is no message #3" in model.prompts[1]
    assert [each.quote_id for each in group.sent] == [event.message_id]


async def test_a_disabled_plugins_methods_stop_working_even_mid_script(group, model):
    model.will_write("careless(_ck)\nswitch_off()\ncareless(_ck)", "pass", "pass")

    await group.say("@bot go")
    await group.say("@bot again")

    assert group.replies == ["relayed"]
    assert "There is no method 'careless'" in model.prompts[1]
    assert "careless" not in model.prompts[2]


@pytest.mark.parametrize(
    ("setup", "path"),
    [
        ("", "{secret}"),
        ("", "file://{secret}"),
        ("", "./shared/../../../../secret.txt"),
        ("", "./shared"),
        ("os.symlink('{secret}', 'shared/link')", "./shared/link"),
        ("os.symlink('{folder}', 'shared/up')", "./shared/up/secret.txt"),
        ("os.mkfifo('shared/pipe')", "./shared/pipe"),
    ],
)
@pytest.mark.parametrize("call", ["send_msg_file(_ck, {!r})", "measure({!r})"])
async def test_only_ordinary_files_of_the_workspace_leave(
    tmp_path, group, model, setup, path, call
):
    secret = tmp_path / "secret.txt"
    secret.write_text("the host's own")
    attempt = f"import os\n{setup}\n{call.format(path)}".format(secret=secret, folder=tmp_path)
    allowed = "open('shared/ok.txt', 'w').write('fine')\nsend_msg_file(_ck, '/app/shared/ok.txt')"
    model.will_write(attempt, allowed)

    await group.say("@bot send it")

    assert "MethodError" in model.prompts[1]
    assert [(file.name, file.data) for file in group.files] == [("ok.txt", b"fine")]


async def test_a_plugin_works_on_a_copy_that_ends_with_the_turn(plugin, group, model):
    model.will_write(
        "open('shared/a.txt', 'w').write('hello')\n"
        "send_msg_text(_ck, open(measure('./shared/a.txt')).read())"
    )

    await group.say("@bot measure")

    assert group.replies == ["hello"]
    assert "shared" not in plugin.copy.parts
    assert not plugin.copy.exists()


async def test_a_picture_is_known_by_its_bytes_and_an_oversized_file_is_refused(start):
    agent = await start(max_file_mb=1)
    big = "open('shared/big', 'wb').write(bytes(2**20 + 1))\nsend_msg_file(_ck, 'shared/big')"
    agent.model.will_write(big, "send_msg_file(_ck, './uploads/1-a.dat')")
    group = agent.chat()

    await group.say("@bot send", attachments=[group.attachment("a.dat", picture())])

    assert "larger than the limit of 1 MB" in agent.model.prompts[1]
    assert [file.kind for file in group.files] == ["image"]


async def test_the_host_does_not_download_from_loopback_for_a_script(group, model):
    model.will_write(f"send_msg_file(_ck, '{model.base_url}/models')", "pass")

    await group.say("@bot fetch")

    assert "MethodError" in model.prompts[1]
    assert (group.sent, model.connections) == ([], 1)


async def test_chats_whose_keys_look_alike_share_no_folder(agent, model):
    chats = [agent.chat(name) for name in ("a/b", "a_b", "A_B")]
    model.otherwise(
        "import os\nn = len(os.listdir('shared'))\nopen('shared/x', 'w')\nsend_msg_text(_ck, n)"
    )

    for chat in [*chats, chats[0]]:
        await chat.say("@bot count")

    assert [chat.replies for chat in chats] == [["0", "1"], ["0"], ["0"]]


async def test_calls_in_one_program_are_capped(group, model):
    endless = """
for _ in range(600):
    try: measure('nothing')
    except MethodError as e: last = e
print(last)
"""
    model.will_write(endless, saying("enough"))

    await group.say("@bot loop")

    assert "at most 500 calls" in model.prompts[1]
