import pytest

from nonebot_plugin_nekro.chat.events import Kind, Sender
from tests.support.onebot import ALICE, BOB, BOT, segment

FILE = {"id": "/abc", "name": "notes.txt", "size": 5, "busid": 102}
FILE_SEGMENT = segment("file", file="notes.txt", file_id="another id", file_size="5")


@pytest.mark.parametrize(
    ("kind", "fields", "notice", "text"),
    [
        ("group_increase", {"sub_type": "approve"}, "join", "joined the group"),
        ("group_decrease", {"sub_type": "leave"}, "leave", "left the group"),
        ("group_decrease", {"sub_type": "kick"}, "leave", "was removed from the group"),
        ("notify", {"sub_type": "poke", "target_id": BOT}, "poke", f"poked [@id:{BOT}@]"),
        ("notify", {"sub_type": "poke", "target_id": BOB}, "poke_other", f"poked [@id:{BOB}@]"),
    ],
)
async def test_notices_say_who_did_what(core, qq, group, kind, fields, notice, text):
    await qq.notice(kind, group_id=group, user_id=ALICE, operator_id=BOB, **fields)

    event = await core.event(group)
    assert (event.kind, event.sender) == (Kind.NOTICE, Sender(str(ALICE), "Alice"))
    assert (event.notice, event.text, event.to_me) == (notice, text, notice == "poke")


async def test_a_recall_names_the_message_and_who_took_it_back(core, qq, group):
    await qq.notice("group_recall", group_id=group, user_id=ALICE, operator_id=BOB, message_id=5)
    await qq.notice("friend_recall", user_id=group, message_id=6)

    event = await core.event(group)
    assert (event.recalls, event.sender.name) == ("5", "Bob")
    assert event.text == f"recalled a message from [@id:{ALICE}@]"
    assert (await core.event(f"private_{group}")).recalls == "6"


async def test_a_message_that_its_recall_overtook_is_dropped(core, qq, group):
    await qq.notice("group_recall", group_id=group, user_id=ALICE, operator_id=ALICE, message_id=5)
    await core.events(group)
    await qq.say(group, "regretted", message_id=5)
    await qq.say(group, "kept")

    assert [event.text for event in await core.events(group, 2)] == ["recalled a message", "kept"]


async def test_typing_and_empty_messages_are_dropped(core, qq, group):
    await qq.notice("notify", sub_type="input_status", user_id=group, group_id=0, event_type=1)
    await qq.say(None, user=group)
    await qq.say(None, "done typing", user=group)

    assert (await core.event(f"private_{group}")).text == "done typing"


@pytest.mark.parametrize("notice_first", [True, False])
async def test_a_file_reported_twice_arrives_once(core, qq, group, notice_first):
    if notice_first:
        await qq.notice("group_upload", group_id=group, user_id=ALICE, file=FILE)
    id = await qq.say(group, FILE_SEGMENT)
    await qq.say(group, "oops")
    await core.events(group, 2)
    if not notice_first:
        await qq.notice("group_upload", group_id=group, user_id=ALICE, file=FILE)
    await qq.notice("group_recall", group_id=group, user_id=ALICE, operator_id=ALICE, message_id=id)

    file, _, recall = await core.events(group, 3)
    assert (file.kind, [item.name for item in file.attachments]) == (Kind.MESSAGE, ["notes.txt"])
    assert recall.recalls == file.message_id


async def test_a_file_that_is_really_sent_twice_arrives_twice(core, qq, group):
    for _ in range(2):
        await qq.say(group, FILE_SEGMENT)
        await qq.notice("group_upload", group_id=group, user_id=ALICE, file=FILE)
    await qq.say(group, "end")

    assert [len(event.attachments) for event in await core.events(group, 3)] == [1, 1, 0]


async def test_our_own_upload_does_not_come_back(core, qq, group):
    await core.send(group, file=("file", "notes.txt", b"12345"))
    await qq.notice("group_upload", group_id=group, user_id=BOT, file=FILE)
    await qq.say(group, FILE_SEGMENT, user=BOT, post_type="message_sent")
    await qq.say(group, "thanks")

    assert (await core.event(group)).text == "thanks"


async def test_an_offline_file_is_a_private_message(core, qq, group):
    await qq.notice("offline_file", user_id=group, file={"name": "cv.pdf", "size": 9})

    event = await core.event(f"private_{group}")
    assert (event.kind, event.attachments[0].name) == (Kind.MESSAGE, "cv.pdf")
