import pytest_asyncio

from tests.platforms.conformance import running
from tests.platforms.sse.peer import Bridge


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def scene(tmp_path_factory):
    settings = {"SUPERUSERS": "10001,onebot:10002,sse:10003,alice", "NEKRO_MAX_FILE_MB": 2}
    async with running(Bridge(), tmp_path_factory.mktemp("sse"), **settings) as scene:
        yield scene
