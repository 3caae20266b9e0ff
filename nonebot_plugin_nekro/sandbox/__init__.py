"""Runs the model's Python in a jail that holds no authority."""

from .runs import Mounts, Result, Run, SandboxStatus, StopRun
from .service import Sandbox

__all__ = ["Mounts", "Result", "Run", "Sandbox", "SandboxStatus", "StopRun"]
