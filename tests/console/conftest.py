import pytest

from tests.support.console import PASSWORD, admin


@pytest.fixture
async def agent(start):
    return await start(admin_password=PASSWORD)


@pytest.fixture
async def client(agent):
    """A client with an API token."""
    async with await admin(agent.app) as client:
        yield client
