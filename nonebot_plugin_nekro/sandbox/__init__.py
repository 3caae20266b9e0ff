"""Runs the model's Python in a jail that holds no authority."""

from .runs import Mounts, Result, Route, Run, SandboxStatus, StopRun
from .service import Sandbox

__all__ = ["Mounts", "Result", "Route", "Run", "Sandbox", "SandboxStatus", "StopRun"]
