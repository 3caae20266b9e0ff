from . import handlers  # noqa: F401
from .plugin import plugin

__all__ = ["plugin"]
