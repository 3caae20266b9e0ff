"""The one handle through which the API's module-level functions reach the running agent."""

from typing import Protocol

from ..chat.chats import Chat, Chats
from ..chat.inbox import Inbox
from ..chat.outbox import Outbox
from ..chat.uploads import Uploads
from ..config import Config
from ..errors import PluginError
from ..plugins.grant import current_grant
from ..storage import DataFolder
from ..workspaces import Workspaces


class Services(Protocol):
    config: Config
    data: DataFolder
    chats: Chats
    inbox: Inbox
    outbox: Outbox
    uploads: Uploads
    workspaces: Workspaces


_services: Services | None = None


def attach(running: Services | None) -> None:
    global _services
    _services = running


def services() -> Services:
    if _services is None:
        raise PluginError("The agent is not running. Call this from a method or a hook.")
    return _services


def check_reach(chat_key: str) -> None:
    """While a plugin serves a turn, it reaches that turn's chat only."""
    if grant := current_grant():
        grant.check_chat(chat_key)


async def reach(chat_key: str) -> Chat:
    check_reach(chat_key)
    return await services().chats.open(chat_key)
