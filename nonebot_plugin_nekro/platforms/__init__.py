"""The chat platforms. Each is a folder whose `create(host)` returns it, or None if it is unused."""

from .connection import Connection, Refused, SupervisedPlatform
from .discovery import Host, discover, guides
from .hook import AdapterPlatform, listen
from .own import OwnPlatform

__all__ = [
    "AdapterPlatform",
    "Connection",
    "Host",
    "OwnPlatform",
    "Refused",
    "SupervisedPlatform",
    "discover",
    "guides",
    "listen",
]
