"""Declaring a plugin and its methods."""

from ..plugins.methods import SandboxMethod, SandboxMethodType
from ..plugins.plugin import NekroPlugin

__all__ = ["NekroPlugin", "SandboxMethod", "SandboxMethodType"]
