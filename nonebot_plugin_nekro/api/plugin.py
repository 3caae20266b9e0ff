"""Declaring a plugin, its methods, its config, its commands and its tasks."""

from ..plugins.commands import Arg, CmdCtl, CommandExecutionContext, CommandPermission
from ..plugins.configs import ConfigBase, ExtraField
from ..plugins.methods import SandboxMethod, SandboxMethodType
from ..plugins.plugin import NekroPlugin
from .packages import dynamic_import_pkg
from .tasks import AsyncTaskHandle, TaskCtl, TaskSignal, task

__all__ = [
    "Arg",
    "AsyncTaskHandle",
    "CmdCtl",
    "CommandExecutionContext",
    "CommandPermission",
    "ConfigBase",
    "ExtraField",
    "NekroPlugin",
    "SandboxMethod",
    "SandboxMethodType",
    "TaskCtl",
    "TaskSignal",
    "dynamic_import_pkg",
    "task",
]
