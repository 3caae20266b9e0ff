"""A chat's workspace, without its secrets."""

from ..workspaces import Workspace
from .runtime import check_reach, services

__all__ = ["fetch", "granted_files", "instructions", "secret_names", "sources", "variables"]


def instructions(chat_key: str) -> str:
    return _of(chat_key).instructions


def variables(chat_key: str) -> dict[str, str]:
    return dict(_of(chat_key).variables)


def secret_names(chat_key: str) -> list[str]:
    return sorted(services().workspaces.secrets(_of(chat_key)))


def sources(chat_key: str) -> list[str]:
    """The workspaces that have granted files to the chat's."""
    return [source.name for source in services().workspaces.granted_to(_of(chat_key).key)]


async def granted_files(chat_key: str, source: str) -> list[str]:
    found = await services().spaces.contents.granted(_of(chat_key), source)
    return [entry.path for entry in found]


async def fetch(chat_key: str, source: str, path: str) -> str:
    """Copy a granted file, and return the copy's path as scripts write it."""
    return f"./shared/{await services().spaces.contents.fetch(_of(chat_key), source, path)}"


def _of(chat_key: str) -> Workspace:
    check_reach(chat_key)
    return services().workspaces.of(chat_key)
