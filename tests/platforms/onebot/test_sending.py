import asyncio
import base64
import hashlib
import random

import pytest

from nonebot_plugin_nekro.errors import SendFailed, SendUnknown
from tests.support.onebot import BOB, NO_ANSWER, Failure, OneBotPeer, array, at, new_id, segment

LARGE = random.Random(1).randbytes(8 * 2**20 + 1)


async def test_text_goes_out_as_segments_and_never_as_cq_code(core, qq, group):
    qq.answers["send_group_msg"] = {"message_id": -42}

    id = await core.send(group, (str(BOB), "Bob"), " [CQ:at,qq=all]", quote="17")

    assert id == "-42"
    expected = array(segment("reply", id="17"), at(BOB), " [CQ:at,qq=all]")
    assert qq.called("send_group_msg") == [{"group_id": group, "message": expected}]


@pytest.mark.parametrize("user", ["all", "0", "00"])
async def test_no_mention_pings_everyone(core, qq, group, user):
    await core.send(group, (user, ""))

    assert qq.sent_to(group)[0].params["message"] == array(f"@{user}")


async def test_an_image_goes_inline(core, qq, group):
    await core.send(group, file=("image", "a.png", b"png"))

    assert qq.sent_to(group)[0].params["message"] == [segment("image", file="base64://cG5n")]


@pytest.mark.parametrize("scope", ["group", "private"])
async def test_a_small_file_goes_inline(core, qq, group, scope):
    await core.send(f"{scope}_{group}", file=("file", "报告.zip", b"zip"))

    [call] = qq.sent_to(group)
    assert (call.action, call.params["name"]) == (f"upload_{scope}_file", "报告.zip")
    assert call.file == b"zip"


async def test_a_large_file_goes_in_chunks(core, qq, group):
    qq.answers["upload_file_stream"] = lambda p: {"file_path": p.get("is_complete") and "/far/a"}

    await core.send(group, file=("file", "../big.zip", LARGE))

    *chunks, last = qq.called("upload_file_stream")
    assert b"".join(base64.b64decode(chunk["chunk_data"]) for chunk in chunks) == LARGE
    assert [chunk["chunk_index"] for chunk in chunks] == list(range(chunks[0]["total_chunks"]))
    assert chunks[0]["expected_sha256"] == hashlib.sha256(LARGE).hexdigest()
    assert "/" not in chunks[0]["filename"]
    assert last == {"stream_id": chunks[0]["stream_id"], "is_complete": True}
    assert qq.sent_to(group)[0].params["file"] == "/far/a"


async def test_a_large_file_is_refused_clearly_without_chunked_upload(core, qq, group):
    with pytest.raises(SendFailed, match="Over 8 MB"):
        await core.send(group, file=("file", "big.zip", LARGE))
    assert qq.sent_to(group) == []


@pytest.mark.parametrize(
    ("reason", "outcome"),
    [
        ("risk control", SendFailed),
        ("Timeout: NTEvent serviceAndMethod:NodeIKernelMsgService/sendMsg", SendUnknown),
    ],
)
async def test_a_reported_timeout_is_unknown_and_a_refusal_is_failed(
    core, qq, group, reason, outcome
):
    qq.answers["send_group_msg"] = Failure(reason)

    with pytest.raises(outcome):
        await core.send(group, "hello")
    assert len(qq.sent_to(group)) == 1


async def test_a_send_with_no_answer_is_unknown(core, qq, group):
    qq.answers["send_group_msg"] = NO_ANSWER

    with pytest.raises(SendUnknown):
        await core.send(group, "hello")


async def test_a_reply_goes_through_its_own_account_or_not_at_all(core, qq, group):
    async with OneBotPeer(core.bot, account=new_id()) as second:
        await second.say(group, "hello")
        account = (await core.event(group)).address.account
        await core.send(group, "hi", account=account)
    while not await core.unreachable(group, account):
        await asyncio.sleep(0.01)

    with pytest.raises(SendFailed, match="not connected"):
        await core.send(group, "again", account=account)
    assert [call.text for call in second.sent_to(group)] == ["hi"]
    assert qq.sent_to(group) == []


async def test_owners_are_the_superusers_of_this_platform(core, qq):
    chats = await core("owner_chats", owners=["1", "onebot:2", "onebot:1", "telegram:3", "steve"])

    assert [chat.channel for chat in chats] == ["private_1", "private_2"]
