"""Where a chat's scripts keep their files."""

from .folders import Folders, Workspaces

__all__ = ["Folders", "Workspaces"]
