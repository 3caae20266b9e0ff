"""Runs the whole agent in the test's own event loop."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from ..api import NekroPlugin
from ..app import App
from ..config import Config
from ..platforms.local import LocalPlatform
from ..storage import DataFolder
from .chat import FakeChat
from .model import ScriptedModel

UNHURRIED = {"debounce_seconds": 0, "turns_per_minute": 0, "sends_per_minute": 0, "language": "en"}


class TestAgent:
    __test__ = False

    def __init__(self, app: App, model: ScriptedModel, stack: AsyncExitStack) -> None:
        self.app = app
        self.model = model
        self._stack = stack

    def chat(self, channel: str = "group", *, private: bool = False) -> FakeChat:
        platform = self.app.platforms["local"]
        assert isinstance(platform, LocalPlatform)
        chat = FakeChat(self.app, platform, channel, private)
        self._stack.enter_context(platform.screen(channel, chat.sent.append))
        return chat


@asynccontextmanager
async def running_agent(
    *plugins: NekroPlugin, folder: Path | None = None, **settings: object
) -> AsyncIterator[TestAgent]:
    """`settings` are named without `NEKRO_`. Pass one `folder` twice to test a restart."""
    async with AsyncExitStack() as stack:
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = await stack.enter_async_context(ScriptedModel())
        config = Config(
            {"model": "scripted", "model_base_url": model.base_url, **UNHURRIED, **settings}
        )
        if config.problems:
            raise config.problems[0]
        app = App(config, DataFolder(folder / "data", folder / "cache"))
        for plugin in plugins:
            app.registry.add(plugin)
        yield TestAgent(await stack.enter_async_context(app), model, stack)
