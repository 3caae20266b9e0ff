import json

import pytest

from nonebot_plugin_nekro.cli.client import execute
from nonebot_plugin_nekro.cli.subcommands import history, memory
from nonebot_plugin_nekro.storage.models.chats import MessageRow
from tests.memory.scenes import lesson, opened
from tests.support.scenes import ALICE

FIRST = {"id": 1, "sender": 1001, "time": "2024-05-01T12:00:00Z", "text": "I keep bees"}
SECOND = {"id": "b", "sender": "Bob", "time": "2024/5/3 8:00", "text": "我养了一只猫"}


@pytest.fixture
def log(tmp_path):
    def write(*lines):
        text = "\r\n\r\n".join(
            each if isinstance(each, str) else json.dumps(each) for each in lines
        )
        (path := tmp_path / "log.jsonl").write_bytes(text.encode("utf-8-sig"))
        return {"chat_key": "local-group", "path": str(path)}

    return write


async def test_a_log_is_imported_once_and_can_be_searched_and_exported(
    start, database, log, capsys
):
    agent = await start(**database, timezone="Asia/Shanghai")
    app, chat = agent.app, {"chat_key": "local-group"}
    await agent.chat().say("hello there")

    for _ in range(2):
        assert await execute(app, history.import_log, **log(SECOND, FIRST)) == 0
    await agent.chat().say("more talk")
    assert await execute(app, memory.reindex_all) == 0
    await execute(app, memory.search_chat, **chat, query="猫", limit=1, as_json=True)
    await execute(app, memory.export_chat, **chat, messages=True)

    lines = capsys.readouterr().out.splitlines()
    assert lines[:4] == [
        "Imported 2 messages.",
        "Imported 0 messages; 2 were there.",
        "Indexed 4 texts.",
        '{"message_ids": ["b"]}',
    ]
    times = [json.loads(each)["time"] for each in lines[5:7]]
    assert times == ["2024-05-01T20:00:00+08:00", "2024-05-03T08:00:00+08:00"]
    assert "bees" not in (await opened(agent, agent.chat())).history.text()


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("{oops", "not one whole JSON object"),
        (SECOND | {"text": None}, "has no 'text'"),
        (SECOND | {"time": "03/05/2024"}, "not ISO 8601"),
        (SECOND | {"id": 1}, "belongs to an earlier message"),
    ],
)
async def test_a_bad_line_is_named_and_nothing_is_imported(agent, log, capsys, bad, cause):
    assert await execute(agent.app, history.import_log, **log(FIRST, bad)) == 1

    error = capsys.readouterr().err
    assert "line 3" in error
    assert cause in error
    assert not await MessageRow.exists()


async def test_a_rebuild_replaces_what_was_distilled(agent, model, log, capsys):
    await execute(agent.app, history.import_log, **log(FIRST))
    for text in ("Keeps wasps", "Keeps bees"):
        model.will_write(json.dumps([lesson(text, ALICE, 1)]))
        await execute(agent.app, memory.rebuild_chat, chat_key="local-group", resume=False)
    capsys.readouterr()

    await execute(agent.app, memory.export_chat, chat_key="local-group", messages=False)

    record = json.loads(capsys.readouterr().out)
    assert (record["text"], record["about"], record["sources"]) == ("Keeps bees", "1001", [1])
