import pytest

from tests.claude.anthropic import Anthropic
from tests.support.docker import docker_engine  # noqa: F401


@pytest.fixture
async def anthropic():
    async with Anthropic() as mock:
        yield mock


@pytest.fixture
def start_with(start, anthropic):
    """Gives the agent and a group. The web is off, so the CLI can reach the mock alone."""

    async def start_with(**settings):
        usual = {"sandbox": "bubblewrap", "sandbox_network": "off", **anthropic.settings}
        agent = await start(**usual | settings)
        return agent, agent.chat()

    return start_with
