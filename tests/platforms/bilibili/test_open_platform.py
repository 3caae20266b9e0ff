from dataclasses import replace

import pytest_asyncio

from nonebot_plugin_nekro.platforms.bilibili.platform import Bilibili
from tests.platforms.bilibili.peer import OpenPlatform, official
from tests.platforms.bilibili.studio import Studio
from tests.platforms.conformance import Conformance, in_module_loop, running

pytestmark = in_module_loop


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def scene(tmp_path_factory):
    peer, folder = OpenPlatform(), tmp_path_factory.mktemp("bilibili")
    async with Studio() as studio, running(peer, folder, NEKRO_VTUBE_URL=studio.url) as scene:
        scene.studio = studio
        await scene.until(lambda: studio.sessions)
        yield scene
    assert peer.ended == peer.games


class TestOpenPlatformWithTheStage(Conformance):
    abilities = replace(Bilibili.abilities, files=frozenset({"image"}))


async def test_the_end_of_our_session_starts_a_new_one(scene):
    peer, beats = scene.peer, scene.peer.heartbeats
    await peer.push(official("INTERACTION_END", game_id="another"))
    await scene.turn("not ours")
    assert peer.heartbeats == beats

    await peer.push(official("INTERACTION_END", game_id=peer.games[-1]))
    await scene.until(lambda: peer.heartbeats > beats)
    assert peer.ended == peer.games[:-1]


async def test_an_expression_replaces_only_our_last_one(scene):
    prompt, _ = await scene.turn("be sad", "set_expression('Smile')\nset_expression('Cry')")

    assert "Expressions: ['Smile', 'Cry', 'Coat']. Hotkeys: ['Wave']." in prompt
    assert scene.studio.active == {"Coat.exp3.json", "Cry.exp3.json"}


async def test_a_hotkey_that_changes_the_model_is_not_pressed(scene):
    scene.model.will_write("press_hotkey('Other model')")
    await scene.turn("wave", "press_hotkey('Wave')")

    assert "There is no hotkey 'Other model'. There are: ['Wave']" in scene.model.prompts[-1]
    assert scene.studio.pressed == ["id-Wave"]


async def test_the_streamer_is_asked_again_only_if_the_token_was_revoked(scene):
    studio = scene.studio
    await studio.sessions[0].close()
    await scene.until(lambda: len(studio.sessions) == 2)
    assert studio.asked == 1

    studio.token = None
    await studio.sessions[1].close()
    await scene.until(lambda: len(studio.sessions) == 3)
    [saved] = scene.bot.folder.glob("data/**/vtube.json")
    assert "token2" in saved.read_text()


async def test_a_file_that_cannot_be_shown_gets_a_clear_error(scene):
    scene.model.will_write("send_msg_file(_ck, 'data:image/svg+xml;base64,PHN2Zy8+')")
    await scene.turn("show it")

    assert "plays only images, audio and video" in scene.model.prompts[-1]
