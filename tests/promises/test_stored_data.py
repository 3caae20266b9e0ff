"""stored/ is an unpacked backup made by version 0.1.0. It is never edited."""

import json
import tarfile
from pathlib import Path

from nonebot_plugin_nekro.storage.backup import stage

STORED = Path(__file__).with_name("stored")


async def test_what_the_first_version_stored_opens_whole(start, database, tmp_path):
    with tarfile.open(tmp_path / "backup.tar.gz", "w:gz") as archive:
        for file in filter(Path.is_file, STORED.rglob("*")):
            archive.add(file, file.relative_to(STORED))
    agent = await start(**database)
    await stage(agent.app.database, agent.app.data, tmp_path / "backup.tar.gz")

    agent = await start(**database)

    for table, count in json.loads((STORED / "manifest.json").read_bytes())["rows"].items():
        assert await agent.app.database.tables[table].all().count() == count, table
    agent.model.will_write("send_msg_text(_ck, open('shared/plan.txt').read())")
    group = agent.chat()
    await group.say("@bot where do we eat, and who has an allergy?")
    assert group.replies == ["noodles at noon"]
    for kept in ("You are Kit", "我对花生过敏", "the blue door", "water the plants", "Be brief."):
        assert kept in agent.model.prompts[0]
