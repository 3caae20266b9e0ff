import pytest
import pytest_asyncio

from nonebot_plugin_nekro.platforms.bilibili.platform import Bilibili
from tests.platforms.bilibili.peer import BOT, ROOM, STREAMER, Site, bundle, danmaku, gift, packet
from tests.platforms.conformance import Conformance, in_module_loop, running

pytestmark = in_module_loop


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bilibili")
    async with running(Site(), folder, SUPERUSERS='["1001", "bilibili:uid5"]') as scene:
        yield scene


class TestWebRoute(Conformance):
    abilities = Bilibili.abilities


async def test_it_joins_the_real_room_as_the_logged_in_account(scene):
    auth = scene.peer.auths[0]

    assert (auth["roomid"], auth["uid"], auth["buvid"]) == (ROOM, BOT, "device")


async def test_the_echo_of_its_own_danmaku_is_not_answered(scene):
    await scene.turn("first", "send_msg_text(_ck, 'Nekro echoes')")
    asked = len(scene.model.requests)
    prompt, _ = await scene.turn("second")

    assert (prompt.count("Nekro echoes"), len(scene.model.requests)) == (1, asked + 1)


@pytest.mark.parametrize(
    ("viewer", "shown"),
    [
        ({"uid": 1001}, "(uid1001)"),
        ({"uid": 5}, "(uid5,owner)"),
        ({"uid": 6, "admin": 1}, "(uid6,admin)"),
        ({"uid": STREAMER}, f"(uid{STREAMER},admin)"),
    ],
)
async def test_roles_come_from_the_room_and_not_from_a_qq_number(scene, viewer, shown):
    prompt, _ = await scene.turn(f"who is {shown[1:5]}", **viewer)

    assert f'"Alice"{shown}: "who is' in prompt


async def test_viewer_zero_is_anonymous_and_the_operator_is_warned_once(scene):
    await scene.turn("masked one", uid=0, name="A***")
    prompt, _ = await scene.turn("masked two", uid=0, name="B***", admin=1)

    assert '"B***"(""): "masked two"' in prompt
    assert scene.bot.log.count("Bilibili hides who the viewers are") == 1


async def test_danmaku_stay_out_of_the_log(scene):
    await scene.turn("one of thousands")

    assert "one of thousands" not in scene.bot.log


async def test_a_paid_gift_starts_a_turn(scene):
    asked = len(scene.model.requests)
    scene.model.will_write("send_msg_text(_ck, 'Thank you')")
    await scene.peer.push(gift("小花花", 100))
    await scene.until(lambda: scene.peer.sent[-1].text == "Thank you")

    assert '"Bob"(uid1002): "gave 1 x 小花花 (0.1 yuan)"' in scene.model.prompts[asked]


async def test_malformed_packets_cost_only_themselves(scene):
    for message in (b"short", packet(5, b"not brotli", 3), bundle([b"\0" * 2**23])):
        await scene.peer.socket.send_bytes(message)
    asked, connections = len(scene.model.requests), len(scene.peer.auths)
    scene.model.will_write("send_msg_text(_ck, 'Unharmed')")
    await scene.peer.push(b"{", [], {"cmd": "DANMU_MSG", "info": []}, danmaku("the good one"))
    await scene.until(lambda: scene.peer.sent[-1].text == "Unharmed")

    assert "the good one" in scene.model.prompts[asked]
    assert len(scene.peer.auths) == connections
    assert scene.bot.log.count("malformed packet") == 1


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ({"code": 0, "message": "f"}, "A word filter hid the danmaku"),
        ({"code": 10030, "message": "频率过快"}, "refused the danmaku: 频率过快"),
    ],
)
async def test_the_model_learns_of_a_danmaku_that_did_not_show(scene, reply, told):
    scene.peer.send_replies.append(reply)
    scene.model.will_write("send_msg_text(_ck, 'lost')")
    await scene.turn("try")

    assert told in scene.model.prompts[-1]


async def test_a_stale_signing_key_is_renewed(scene):
    scene.peer.send_replies.append({"code": -352})
    _, sent = await scene.turn("again", "send_msg_text(_ck, 'once')")

    assert [each.text for each in sent[:-1]] == ["once"]


async def test_an_expired_login_is_reported(scene):
    scene.peer.send_replies.append({"code": -101})
    scene.model.will_write("send_msg_text(_ck, 'lost')")
    await scene.peer.say("last")
    await scene.bot.logs("NEKRO_BILIBILI_COOKIE has expired")

    assert "session%2C1" not in scene.bot.log
    await scene.peer.drop()
