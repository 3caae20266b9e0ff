"""All that plugin authors import."""

from ..chat.events import Role
from ..errors import MethodError
from . import message
from .plugin import ConfigBase, ExtraField, NekroPlugin, SandboxMethod, SandboxMethodType
from .schemas import AgentCtx

__all__ = [
    "AgentCtx",
    "ConfigBase",
    "ExtraField",
    "MethodError",
    "NekroPlugin",
    "Role",
    "SandboxMethod",
    "SandboxMethodType",
    "message",
]
