import pytest
import pytest_asyncio

from nonebot_plugin_nekro.platforms.minecraft.platform import Minecraft
from tests.platforms.conformance import Conformance, in_module_loop, running
from tests.platforms.minecraft.peer import BOB, NAME, TOKEN, DiallingQueQiao

pytestmark = in_module_loop


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def scene(tmp_path_factory):
    settings = {"NEKRO_MINECRAFT_COMMAND_ROLE": "Member", "NEKRO_MINECRAFT_SERVERS": '{"open": {}}'}
    async with running(
        DiallingQueQiao(), tmp_path_factory.mktemp("minecraft"), **settings
    ) as scene:
        yield scene


class TestMinecraft(Conformance):
    abilities = Minecraft.abilities


@pytest.mark.parametrize(
    ("name", "token", "reason"),
    [
        (NAME, "guess", "access_token is wrong"),
        (NAME, None, "access_token is wrong"),
        ("open", "", "access_token is wrong"),
        ("stranger", TOKEN, "server_name is not one"),
        (NAME, TOKEN, "connected already"),
    ],
)
async def test_a_caller_is_turned_away(scene, name, token, reason):
    closing = await (await scene.peer.dial(name, token)).receive()

    assert (closing.data, reason in closing.extra) == (1008, True)
    assert reason in scene.bot.log
    assert "unharmed" in (await scene.turn("unharmed"))[0]


async def test_a_server_without_a_token_is_reported(scene):
    assert "Minecraft open is not connected. It has no url, so it needs a token" in scene.bot.log


async def test_a_member_builds_through_rcon_once_the_role_is_lowered(scene):
    wall = "mc_build([(x, y, 0, 'stone') for x in range(40) for y in range(10)])"
    await scene.turn("a wall please", wall, player=BOB)

    assert scene.peer.world.commands == ["fill 0 0 0 39 9 0 stone"]
    assert "send_rcon_command" not in {call["api"] for call in scene.peer.calls}
