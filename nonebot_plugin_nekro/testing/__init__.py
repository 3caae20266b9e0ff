"""For plugin authors: the real agent, with a scripted model and a fake chat."""

from .agent import TestAgent, running_agent
from .chat import FakeChat
from .model import ScriptedModel

__all__ = ["FakeChat", "ScriptedModel", "TestAgent", "running_agent"]
