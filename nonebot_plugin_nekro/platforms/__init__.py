"""The chat platforms. Each is a folder whose `create(host)` returns it, or None if it is unused."""

from .discovery import Host, discover
from .hook import AdapterPlatform, listen

__all__ = ["AdapterPlatform", "Host", "discover", "listen"]
