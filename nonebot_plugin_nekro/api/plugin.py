"""Declaring a plugin, its methods, its config, its commands and its tasks."""

from ..plugins.commands import Arg, CmdCtl, CommandExecutionContext, CommandPermission
from ..plugins.configs import ConfigBase, ExtraField
from ..plugins.methods import SandboxMethod, SandboxMethodType
from ..plugins.plugin import NekroPlugin

__all__ = [
    "Arg",
    "CmdCtl",
    "CommandExecutionContext",
    "CommandPermission",
    "ConfigBase",
    "ExtraField",
    "NekroPlugin",
    "SandboxMethod",
    "SandboxMethodType",
]
